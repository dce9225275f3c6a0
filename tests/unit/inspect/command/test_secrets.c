/* What a panic must not give away. */
#include <kt/abi/core.h>
#include <kt/stackshot.h>

#include "inspect/base/cursor.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"

#define MARK 0x5ec2e75ec2e75ec2

/* Two stacks, and further on the stackshot. The second stack is full of the mark. */
static _Alignas(MACHINE_PAGE) uint64_t stacks[7][MACHINE_PAGE / 8];
static uint64_t *const plain = stacks[0], *const marked = stacks[1];
static struct kt_regs regs, user_regs;
static struct machine_thread thread = { .tid = 1 };

static void start(const uint64_t *stack)
{
	machine = (struct machine){ .cpus = 1,
				    .threads = &thread,
				    .disk_size = 16 * MACHINE_PAGE,
				    .dump_flags = KT_DUMP_MINIMAL,
				    .stack = stacks,
				    .stack_size = sizeof(stacks),
				    .dumps_stack = true };
	for (size_t i = 0; i < KTI_COUNT(*stacks); i++) {
		plain[i] = 0x4000;
		marked[i] = MARK;
	}
	plain[KTI_COUNT(*stacks) - 4] = (uintptr_t)&marked[8];
	marked[8] = (uintptr_t)&marked[16];
	regs = (struct kt_regs){ .rip = 0x4000, .rsp = (uintptr_t)stack, .rbp = (uintptr_t)stack };
}

static void crash(void)
{
	kt_stackshot_at_panic(stacks[6], sizeof(stacks[6]));
	kt_panic_trap(&regs, "on a stack");
}

static bool has_mark(const void *bytes, size_t len)
{
	return memmem(bytes, len, &(uint64_t){ MARK }, 8) || memmem(bytes, len, "5ec2e75ec2", 10);
}

static bool is_in_record(const struct wreck *wreck)
{
	assert_non_null(strstr(wreck->console, "Core written"));
	return has_mark(wreck->record, sizeof(wreck->record)) ||
	       has_mark(wreck->console, wreck->console_len);
}

TEST(no_byte_of_a_secret_page_reaches_the_console_the_record_or_the_core)
{
	const uint64_t *places[] = { &marked[8], &plain[KTI_COUNT(*stacks) - 4] };

	for (size_t i = 0; i < KTI_COUNT(places); i++) {
		start(places[i]);
		assert_true(is_in_record(machine_crash(0, crash)));
		machine.secret_page = (uintptr_t)marked;

		const struct wreck *wreck = machine_crash(0, crash);

		assert_false(is_in_record(wreck) || has_mark(wreck->disk, machine.disk_size));
	}
}

TEST(a_user_that_points_at_the_kernels_memory_gets_none_of_it_out)
{
	start(&marked[8]);
	regs.cs = 3;
	assert_false(is_in_record(machine_crash(0, crash)));
	machine.users_read_nothing = true;

	const struct wreck *wreck = machine_crash(0, crash);

	assert_false(is_in_record(wreck) || has_mark(wreck->disk, machine.disk_size));
	assert_contains(wreck->console, "stack 0000000000004000\n");
}

TEST(a_backtrace_ends_where_the_thread_entered_the_kernel)
{
	start(plain);
	*plain = (uintptr_t)&marked[8];
	assert_true(is_in_record(machine_crash(0, crash)));
	user_regs = (struct kt_regs){ .rip = 0x9000, .rbp = (uintptr_t)&marked[8] };
	machine.user_regs = &user_regs;
	assert_false(is_in_record(machine_crash(0, crash)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			no_byte_of_a_secret_page_reaches_the_console_the_record_or_the_core),
		cmocka_unit_test(a_user_that_points_at_the_kernels_memory_gets_none_of_it_out),
		cmocka_unit_test(a_backtrace_ends_where_the_thread_entered_the_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
