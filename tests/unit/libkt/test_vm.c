/* The VM for gdb's agent expressions. tests/system runs those that real gdb compiles. */
#include "stub/vm/vm.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"

#define CODE(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })
#define BYTE 0x22
#define END 0x27

static bool read_reg(const void *registers, unsigned number, uint64_t *value)
{
	*value = number < 2 ? ((const uint64_t *)registers)[number] : 0;
	return number < 2;
}

static bool run(const uint8_t *code, size_t len, uint64_t left, uint64_t right, uint64_t *result)
{
	assert_true(kt_vm_verify(code, len));
	return kt_vm_run(code, &(struct kt_vm_world){ read_reg, (uint64_t[]){ left, right } },
			 result);
}

static uint64_t value(const uint8_t *code, size_t len)
{
	uint64_t result = 0;

	assert_true(run(code, len, 0, 0, &result));
	return result;
}

static uint64_t combined(uint8_t op, int64_t left, int64_t right)
{
	uint64_t result = 0;

	assert_true(run(CODE(0x26, 0, 0, 0x26, 0, 1, op, END), (uint64_t)left, (uint64_t)right,
			&result));
	return result;
}

TEST(arithmetic_is_cs_and_has_no_undefined_case)
{
	static const int64_t cases[][4] = {
		{ 0x02, 5, -7, -2 },
		{ 0x03, 5, 7, -2 },
		{ 0x04, -5, 7, -35 },
		{ 0x05, -7, 2, -3 },
		{ 0x05, INT64_MIN, -1, INT64_MIN },
		{ 0x06, -2, 2, INT64_MAX },
		{ 0x07, -7, 2, -1 },
		{ 0x07, INT64_MIN, -1, 0 },
		{ 0x08, -1, 10, 5 },
		{ 0x09, 3, 4, 48 },
		{ 0x09, 3, 64, 0 },
		{ 0x0a, -8, 1, -4 },
		{ 0x0a, -8, 200, -1 },
		{ 0x0b, -8, 62, 3 },
		{ 0x0f, 6, 3, 2 },
		{ 0x10, 6, 3, 7 },
		{ 0x11, 6, 3, 5 },
		{ 0x13, 6, 6, 1 },
		{ 0x14, -1, 0, 1 },
		{ 0x15, -1, 0, 0 },
	};

	for (size_t i = 0; i < KTI_COUNT(cases); i++)
		assert_int_equal(combined((uint8_t)cases[i][0], cases[i][1], cases[i][2]),
				 cases[i][3]);
	assert_int_equal(value(CODE(BYTE, 0x80, 0x16, 8, END)), -128);
	assert_int_equal(value(CODE(0x23, 0x12, 0x34, 0x2a, 8, END)), 0x34);
}

TEST(the_stack_and_jumps_work_as_gdb_defines_them)
{
	assert_int_equal(value(CODE(BYTE, 1, BYTE, 2, BYTE, 3, 0x33, END)), 2); /* a b c => c a b */
	assert_int_equal(value(CODE(BYTE, 1, BYTE, 2, BYTE, 3, 0x33, 0x29, 0x29, END)), 3);
	assert_int_equal(value(CODE(BYTE, 1, BYTE, 2, BYTE, 3, 0x32, 2, END)), 1);
	assert_int_equal(value(CODE(BYTE, 9, BYTE, 2, 0x2b, 0x28, 0x02, END)), 18);
	assert_int_equal(value(CODE(BYTE, 1, 0x20, 0, 8, BYTE, 5, END, BYTE, 6, END)), 6);
	assert_int_equal(value(CODE(BYTE, 0, 0x20, 0, 8, BYTE, 5, END, BYTE, 6, END)), 5);
}

TEST(a_bad_read_or_division_ends_the_run)
{
	uint64_t result = 0;

	machine = (struct machine){ .pages = 3 };
	assert_true(
		run(CODE(0x26, 0, 0, 0x18, END), MACHINE_RAM_AT + 2 * MACHINE_PAGE, 0, &result));
	assert_int_equal(result, 0x0202);
	assert_false(
		run(CODE(0x26, 0, 0, 0x1a, END), MACHINE_RAM_AT + MACHINE_PAGE - 4, 0, &result));
	assert_false(run(CODE(0x26, 0, 2, END), 0, 0, &result));
	assert_false(run(CODE(BYTE, 1, BYTE, 0, 0x06, END), 0, 0, &result));
}

TEST(the_verifier_refuses_each_way_of_going_wrong)
{
	uint8_t deep[KT_VM_MAX_DEPTH + 3] = { BYTE, 1 };

	assert_false(kt_vm_verify(CODE(BYTE, 1, 0x21, 0, 0))); /* a loop */
	assert_false(kt_vm_verify(CODE(0x21, 0, 0)));
	assert_false(kt_vm_verify(CODE(BYTE, 1, 0x21, 0, 6, BYTE, END, END))); /* into an operand */
	assert_false(kt_vm_verify(CODE(BYTE, 1, 0x21, 0, 6, END)));            /* past the end */
	assert_false(kt_vm_verify(CODE(BYTE, 1)));
	assert_false(kt_vm_verify(CODE(0x25, 1, END)));
	assert_false(kt_vm_verify(CODE(BYTE, 1, 0x02, END))); /* too few words */
	assert_false(kt_vm_verify(CODE(BYTE, 1, 0x32, 1, END)));
	assert_false(
		kt_vm_verify(CODE(BYTE, 1, 0x28, 0x20, 0, 8, BYTE, 5, END))); /* depths differ */
	assert_false(kt_vm_verify(CODE(BYTE, 1, 0x2d, 0, 0, END)));           /* a store */
	memset(deep + 2, 0x28, KT_VM_MAX_DEPTH);
	deep[sizeof(deep) - 1] = END;
	assert_false(kt_vm_verify(deep, sizeof(deep)));
	deep[sizeof(deep) - 2] = END;
	assert_true(kt_vm_verify(deep, sizeof(deep)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arithmetic_is_cs_and_has_no_undefined_case),
		cmocka_unit_test(the_stack_and_jumps_work_as_gdb_defines_them),
		cmocka_unit_test(a_bad_read_or_division_ends_the_run),
		cmocka_unit_test(the_verifier_refuses_each_way_of_going_wrong),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
