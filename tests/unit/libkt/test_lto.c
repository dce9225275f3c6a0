/* After link-time optimisation, a unit's functions take their names from another unit. */
#include "inspect/debug/unwind/unwind.h"
#include "tests/unit/self.h"
#include "tests/unit/test.h"

static volatile uintptr_t return_address;
static volatile unsigned line_of_call;

static __attribute__((noinline)) void note_caller(unsigned line)
{
	return_address = (uintptr_t)__builtin_return_address(0);
	line_of_call = line;
}

static inline __attribute__((always_inline)) void inlined_caller(void)
{
	note_caller(__LINE__);
}

TEST(an_inlined_call_has_its_name_and_line)
{
	static struct kti_arena arena;
	struct kti_stack stack = { 0 };

	inlined_caller();
	kti_stack_add(self_program(), return_address, false, &arena, &stack);
	assert_int_equal(stack.frames.count, 2);
	assert_contains(stack.frames.items->function, "inlined_caller");
	assert_int_equal(stack.frames.items->line, line_of_call);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_inlined_call_has_its_name_and_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
