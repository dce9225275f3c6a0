#include <math.h>

#include "inspect/render/json.h"
#include "inspect/render/screen.h"
#include "tests/unit/test.h"

/* An escape sequence, a C1 control, a stray byte, an overlong form, a surrogate, and sound text. */
#define HOSTILE "\033[2J\n\xc2\x9b\xff\xc0\x80\xed\xa0\x80\"\\\xc3\xa9"

static struct kti_arena arena;
static char text[256];

static FILE *capture(void)
{
	return fmemopen(text, sizeof(text), "w");
}

TEST(json_is_valid_and_exact_whatever_it_holds)
{
	struct kti_value *row = kti_row(&arena), *list = kti_put(row, "l", KTI_LIST, 0);
	FILE *file = capture();

	kti_put(list, NULL, KTI_UNSIGNED, UINT64_MAX);
	kti_put(list, NULL, KTI_SIGNED, (uint64_t)INT64_MIN);
	kti_put(list, NULL, KTI_ADDRESS, 255);
	kti_put(list, NULL, KTI_REAL, 0)->real = INFINITY;
	kti_put_known(list, NULL, -1);
	kti_put_text(row, "t", HOSTILE);
	kti_json_write(file, row);
	fclose(file);
	assert_string_equal(
		text,
		"{\"l\":[18446744073709551615,-9223372036854775808,\"0xff\",\"inf\",null],\"t\":"
		"\"\\u001b[2J\\n\\u009b\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\\ufffd\\\"\\\\\xc3\xa9\"}");
}

TEST(no_control_character_reaches_the_screen)
{
	struct kti_screen screen = { .file = capture() };

	kti_print(&screen, KTI_ALARM, "%s", HOSTILE);
	fclose(screen.file);
	assert_string_equal(text,
			    "\\x1b[2J\\n\\xc2\\x9b\\xff\\xc0\\x80\\xed\\xa0\\x80\"\\\xc3\xa9");
}

TEST(a_clipped_line_fits_and_says_so)
{
	struct kti_screen screen = { .file = capture(), .width = 10, .clipping = true };

	kti_print(&screen, KTI_PLAIN, "12345");
	kti_print(&screen, KTI_PLAIN, "67890abc");
	kti_print(&screen, KTI_PLAIN, "def");
	kti_newline(&screen);
	kti_print(&screen, KTI_PLAIN, "the next is whole");
	fclose(screen.file);
	assert_string_equal(text, "1234567...\nthe next is whole");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(json_is_valid_and_exact_whatever_it_holds),
		cmocka_unit_test(no_control_character_reaches_the_screen),
		cmocka_unit_test(a_clipped_line_fits_and_says_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
