/* Function probes on each layout of sled that a compiler makes. */
#include <kt/probe.h>

#include "tests/unit/machine.h"
#include "tests/unit/rig.h"
#include "tests/unit/test.h"

/* clang-format off */
#define SUCCESSOR(name, prefix, start) \
	long name(long n); \
	__asm__(".pushsection .text\n" \
		"1: .fill 5, 1, 0x90\n" prefix "\n" \
		".globl " #name "; .type " #name ", @function\n" \
		#name ": " start "; lea 1(%rdi), %rax; ret\n" \
		".size " #name ", . - " #name "\n" \
		".section __patchable_function_entries, \"aw\"; .balign 8; .quad 1b\n" \
		".popsection")

#define TYPE_CHECK ".long 0xc105cafe, 0x12345678" /* for -fsanitize=function */

SUCCESSOR(of_gcc, "", "nop; nop");
SUCCESSOR(of_gcc_padded, "", "endbr64; nop; nop");
SUCCESSOR(of_clang, "", "xchg %ax, %ax");
SUCCESSOR(of_clang_checked, TYPE_CHECK, "xchg %ax, %ax");
SUCCESSOR(of_clang_checked_padded, TYPE_CHECK, "endbr64; xchg %ax, %ax");
/* clang-format on */

static void work(void)
{
	assert_int_equal(
		of_clang_checked_padded(of_clang_checked(of_clang(of_gcc_padded(of_gcc(0))))), 5);
}

TEST(a_function_keeps_its_probes_behind_a_type_check_or_a_landing_pad)
{
	static const char script[] = "#pragma D option quiet\n"
				     "fbt::of_*:entry { printf(\"%d\", arg0); }"
				     "fbt::of_*:return { printf(\"%d \", arg1); }";

	machine.stack = (const void *)MACHINE_PAGE;
	machine.stack_size = SIZE_MAX / 2;
	for (int round = 0; round < 2; round++) {
		assert_string_equal(rig_run(script, strlen(script), work), "01 12 23 34 45 \n");
		work();
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_keeps_its_probes_behind_a_type_check_or_a_landing_pad),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
