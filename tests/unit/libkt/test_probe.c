/* The D language, from a script's text to what it prints. */
#include <kt/probe.h>

#include "stub/base/probed.h"
#include "tests/unit/machine.h"
#include "tests/unit/rig.h"
#include "tests/unit/test.h"

#define QUIET "#pragma D option quiet\n"

/* Strings are read a piece at a time, so this one has room after it. */
struct sample {
	char name[64];
	int low : 3;
	unsigned high : 9;
	struct sample *next;
} sample = { "first", -2, 300, &sample };

static void work(void)
{
	for (long n = 0; n < 5000; n++) {
		machine_become_cpu(n % 2);
		KT_PROBE(one__step, n);
	}
	machine_become_cpu(0);
}

static const char *output(const char *script)
{
	machine.stack = (const void *)MACHINE_PAGE;
	machine.stack_size = SIZE_MAX / 2;
	return rig_run(script, strlen(script), work);
}

static void assert_value(const char *expression, long long value)
{
	char script[512], expected[32];

	snprintf(
		script, sizeof(script),
		QUIET
		"int i; unsigned u; long l; char c; BEGIN { i = -7; u = 3; l = 1L << 40; c = 100; trace((long)(%s)); }",
		expression);
	snprintf(expected, sizeof(expected), "%lld\n", value);
	assert_string_equal(output(script), expected);
}

#define AS_IN_C(expression) assert_value(#expression, (long long)(expression))

TEST(arithmetic_agrees_with_the_c_compiler)
{
	int i = -7;
	unsigned u = 3;
	long l = 1L << 40;
	char c = 100;

	AS_IN_C(i / 2 * 10 + i % 4);
	AS_IN_C(i / u + i * u);
	AS_IN_C(i + u - l);
	AS_IN_C(-u >> 1 ^ i >> 1);
	AS_IN_C((char)(c + c) + (unsigned char)i + ~c);
	AS_IN_C((i < 0) + 2 * (u >= 3) + 4 * (l <= 5) + 8 * (c != 100) + 16 * (c > i));
	AS_IN_C((i && !u) + 2 * (l || c) + (l ? i : 5) + (!l ? 1 : 2));
	AS_IN_C(&((int *)l)[u] - (int *)l + sizeof(c) + sizeof(short));
	assert_value("i < u", 0);
	assert_value("i++ + ++i + (c += 100) + (int)(u <<= 2) + (1 ^^ l)", -7 - 5 - 56 + 12);
	assert_value("`sample.next->low * 1000 + `sample.high + $1", -2000 + 300 + 42);
}

TEST(scripts_print_what_dtrace_would)
{
	static const char *const cases[][2] = {
		{ "BEGIN { trace(1); trace(\"a\"); } END",
		  "CPU     ID                    FUNCTION:NAME\n"
		  "  0      1                           :BEGIN         1  a                                \n"
		  "  0      2                             :END \n\n" },
		{ QUIET
		  "BEGIN { printf(\"%-4d|%05x|%c|%.2s|%*u|%S\", -3, 255, 'a', \"xyz\", 3, 7, \"\\t\"); }",
		  "-3  |000ff|a|xy|  7|\\t\n" },
		{ QUIET
		  "BEGIN /`sample.name == \"first\"/ { s = strjoin(`sample.name, \"ly\"); self->t[s, 1] = substr(s, -4, 2);"
		  "printf(\"%s %d %s [%s] %d\", self->t[\"firstly\", 1], strlen(s), strstr(s, \"rs\"), strstr(s, \"x\"), s < \"g\"); }",
		  "st 7 rstly [] 1\n" },
		{ QUIET
		  "END { trace(x); } BEGIN { x = 0; } BEGIN { this->a = 1L << 33; x = this->a; }",
		  "8589934592\n" },
		{ QUIET "BEGIN { trace(1); exit(0); } BEGIN { trace(2); } END { trace(3); }",
		  "13\n" },
		{ QUIET
		  "one-step { @a[arg0 % 2] = avg(arg0); @b[arg0 % 2] = min(arg0 - 5); @c[arg0 % 2] = max(arg0); }"
		  "END { printa(\"%d:%@d,%@d,%@d \", @a, @b, @c); }",
		  "0:2499,-5,4998 1:2500,-4,4999 \n" },
		{ QUIET
		  "one-step { @ = count(); } one-step /arg0 % 2000 == 1999/ { printa(\"%@d \", @); clear(@); }"
		  "END { printa(\"%@d\", @); }",
		  "2000 2000 1000\n" },
		{ QUIET
		  "one-step /arg0 < 9/ { @[arg0 % 4] = sum(arg0); } END { trunc(@, 2); printa(\"%d=%@d \", @); }",
		  "3=10 0=12 \n" },
		{ QUIET "one-step /arg0 < 4/ { @ = quantize(arg0); }",
		  "\n\n           value  ------------- Distribution ------------- count    \n"
		  "              -1 |                                         0        \n"
		  "               0 |@@@@@@@@@@                               1        \n"
		  "               1 |@@@@@@@@@@                               1        \n"
		  "               2 |@@@@@@@@@@@@@@@@@@@@                     2        \n"
		  "               4 |                                         0        \n\n" },
		{ QUIET
		  "one-step { this->s = speculation(); speculate(this->s); trace(arg0); }"
		  "one-step /arg0 == 77/ { commit(this->s); } one-step /arg0 != 77/ { discard(this->s); }",
		  "77\n" },
		{ QUIET "int a[int]; BEGIN { a[-1] = 4; trace(a[0xffffffff]); }", "4\n" },
		{ QUIET "short* a; char *b, **c, d; BEG* { b = (unsigned char *)0; a = (void *)0;"
			"printf(\"%d %d %d\", sizeof(*a), sizeof(*c), sizeof(d)); }",
		  "2 8 1\n" },
		{ "\xef\xbb\xbf#!/bin/x\r\n" QUIET
		  "inline int N = 4; /* \" */ BEGIN /N / 2 == 2/ { trace(N) } // end",
		  "4\n" },
	};

	for (size_t i = 0; i < KTI_COUNT(cases); i++)
		assert_string_equal(output(cases[i][0]), cases[i][1]);
}

TEST(faults_drops_and_mistakes_are_reported)
{
	static const char *const cases[][2] = {
		{ QUIET
		  "BEGIN { trace(1); trace(*(int *)8); } BEGIN { trace(2); } ERROR { trace(arg5); }",
		  "dtrace:::BEGIN): invalid address (0x8) in action #2 at line 2\n82\n" },
		{ "BEGIN /1 / arg0/ {}", "divide-by-zero in predicate" },
		{ "one-step { @[arg0] = count(); }", " aggregation drops" },
		{ "one-step { a[arg0] = 1; }", " dynamic variable drops" },
		{ "one-step { x = speculation(); }", "4992 failed speculations" },
		{ "#pragma D option bufsize=4k\none-step", "4936 drops" },
		{ "BEGIN { @ = lquantize(11, 0, 10, 5); }",
		  "           >= 10 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@ 1 " },
		{ "BEGIN { tracemem(&`sample, 3); }",
		  "\n         0: 66 69 72                                         fir\n" },
		{ "BEGIN {\n\ttrace(1 +); }", "test: line 2, column 11: syntax error" },
		{ "BEGIN { trace(self->x); }", "column 15: self->x has not been declared" },
		{ "BEGIN { x = 1; x = \"a\"; }", "x is of type int, and this is of type string" },
		{ "BEGIN { p = &`sample; p = &`machine; }",
		  "p is of type struct sample *, and this" },
		{ "BEGIN { printf(\"%s\", 1); }", "expected a string" },
		{ "BEGIN { printf(\"%l\"); }", "%l is no conversion" },
		{ "BEGIN { @ = count(); @ = sum(1); }", "in another way" },
		{ "BEGIN { trace(`sample.nothing); }", "column 23" },
		{ "BEGIN {\n\ttrace(strlen(\"a\",\n\t2)); }",
		  "line 3, column 2: strlen has too many" },
		{ "BEGIN { @ = lquantize(1, 2); }",
		  "column 13: lquantize needs at least 3 arguments" },
		{ "BEGIN {\n\ttrace(1 +\n\t\t1 / 0); }", "line 3, column 3: division by zero" },
		{ "BEGIN { if (1) { exit(0); } }", "column 9: this version of D has no if" },
		{ "BEGIN { clear(x); }", "column 15: expected an aggregation" },
		{ "inline int a = a + 1; BEGIN { trace(a); }", "this expression is too deep" },
		{ "BEGIN { trace(\"a\n); }", "column 15: syntax error: this literal has no end" },
		{ "fbt::nothing:entry", "does not match any probes" },
	};

	for (size_t i = 0; i < KTI_COUNT(cases); i++)
		assert_contains(output(cases[i][0]), cases[i][1]);
}

static void fall_silent(void)
{
	const uint64_t second = 1000000000;

	assert_false(kt_end_if_deserted(4 * second));
	work();
	assert_true(kt_end_if_deserted(6 * second));
	work();
	assert_false(kt_end_if_deserted(60 * second));
}

TEST(a_client_that_falls_silent_in_a_stop_loses_its_script)
{
	static const char script[] = QUIET "one-step { @ = count(); }";

	assert_contains(rig_run(script, strlen(script), fall_silent), " 5000\n");
}

TEST(the_kernel_survives_damage_to_any_byte_of_a_script)
{
	static const char script[] =
		"BEGIN /!x/ { x = 1; @[\"k\"] = sum(x); a[1] = \"s\"; trace(a[1]); }";
	unsigned refusals = 0;

	machine.stack_size = 0;
	for (unsigned at = 0; at < 450; at++) {
		rig_damage = (struct kti_cursor){ .at = (uint8_t[]){ at & 0xff, at >> 8, 0xf0 },
						  .left = 3 };
		refusals += strstr(rig_run(script, strlen(script), NULL), "refused: ") != NULL;
	}
	rig_damage.left = 0;
	assert_in_range(refusals, 100, 400);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(arithmetic_agrees_with_the_c_compiler),
		cmocka_unit_test(scripts_print_what_dtrace_would),
		cmocka_unit_test(faults_drops_and_mistakes_are_reported),
		cmocka_unit_test(a_client_that_falls_silent_in_a_stop_loses_its_script),
		cmocka_unit_test(the_kernel_survives_damage_to_any_byte_of_a_script),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
