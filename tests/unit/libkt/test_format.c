#include <limits.h>

#include <kt/args.h>

#include "inspect/os/kt/ring.h"
#include "stub/base/format.h"
#include "tests/unit/test.h"

/* The kernel and the host must both expand what was packed to this. */
static void expect_unpacked(const char *right, const char *format, const uint64_t *args,
			    size_t count)
{
	uint64_t packed[KT_PACKED_WORDS];
	size_t words = kt_pack(packed, format, args, count);
	struct kti_details details = { 0 };
	struct kti_arena arena = { 0 };
	char text[400];

	kt_format_packed(text, sizeof(text), format, packed, count);
	assert_string_equal(text, right);
	kti_expand_format(format, (struct kti_cursor){ .at = (uint8_t *)packed, .left = 8 * words },
			  count, sizeof(long), &arena, &details);
	assert_string_equal(details.text, right);
	kti_arena_free(&arena);
}

#define UNPACKS_TO(right, ...)                                                                  \
	expect_unpacked(right, KT_FORMAT_(__VA_ARGS__), (uint64_t[]){ KT_WORDS_(__VA_ARGS__) }, \
			KT_ARG_COUNT_(__VA_ARGS__))

#define AS_LIBC(...)                                                                  \
	do {                                                                          \
		char ours[200], theirs[200];                                          \
		size_t len = kt_format(ours, sizeof(ours), __VA_ARGS__);              \
		assert_int_equal(len, snprintf(theirs, sizeof(theirs), __VA_ARGS__)); \
		assert_string_equal(ours, theirs);                                    \
		UNPACKS_TO(theirs, __VA_ARGS__);                                      \
	} while (0)

TEST(numbers_come_out_as_from_the_c_library)
{
	static const long long values[] = { 0,     1,       -1,      42,        -129,
					    65536, INT_MIN, INT_MAX, LLONG_MIN, LLONG_MAX };

	for (size_t i = 0; i < KTI_COUNT(values); i++) {
		long long value = values[i];
		int small = (int)value;

		AS_LIBC("%d %i %u %x %X %o", small, small, small, small, small, small);
		AS_LIBC("%lld %llu %llx %ld %zu %jd", value, value, value, (long)value,
			(size_t)value, (intmax_t)value);
		AS_LIBC("%hhd %hhu %hd %hx", (signed char)small, (unsigned char)small, (short)small,
			(unsigned short)small);
		AS_LIBC("[%8d] [%-8d] [%08d] [%.5d] [%8.3d] [%.0d]", small, small, small, small,
			small, small);
		AS_LIBC("[%+d] [% d] [%+06d] [%-+6d] [%.*d]", small, small, small, small, -1,
			small);
		AS_LIBC("[%#x] [%#010X] [%#o] [%*d] [%*d]", small, small, small, 6, small, -6,
			small);
	}
}

TEST(text_comes_out_as_from_the_c_library)
{
	AS_LIBC("%s|%8s|%-8s|%.2s|%.*s|%c|%3c|%%|%p", "a", "b", "c", "defg", 1, "hi", 'j', 'k',
		(void *)0x1234);
}

TEST(a_precision_keeps_a_string_from_being_overread)
{
	char *unended = memcpy(malloc(3), (char[]){ 'a', 'b', 'c' }, 3), text[16];

	kt_format(text, sizeof(text), "%.3s", unended);
	UNPACKS_TO("abc abc", "%.3s %.*s", unended, 3, unended);
	free(unended);
	assert_string_equal(text, "abc");
}

TEST(text_that_does_not_fit_says_so)
{
	char text[8];

	assert_int_equal(kt_format(text, sizeof(text), "%s", "1234567"), 7);
	assert_string_equal(text, "1234567");
	kt_format(text, sizeof(text), "%s", "12345678");
	assert_string_equal(text, "1234...");
	kt_format(text, sizeof(text), "%2000d", 1);
	assert_string_equal(text, "    ...");
}

TEST(no_argument_is_guessed_at_after_an_unknown_conversion)
{
	char text[32];

	kt_format(text, sizeof(text), "%d %f %s", 1, 2.0, "three");
	assert_string_equal(text, "1 %f %s");
	UNPACKS_TO("1 %f %s", "%d %f %s", 1, 2, "three");
}

TEST(copied_strings_share_their_room_and_say_when_they_are_cut)
{
	char text[KT_MAX_COPIED + 2] = { 0 }, right[2 * KT_MAX_COPIED];

	memset(text, 'x', KT_MAX_COPIED);
	UNPACKS_TO(text, "%s", text);
	snprintf(right, sizeof(right), "ab|%s...|...|7|(null)", text + 2);
	UNPACKS_TO(right, "%s|%s|%s|%d|%s", "ab", text, "cd", 7, NULL);
}

TEST(the_host_invents_no_argument_that_is_not_stored)
{
	const uint64_t packed[] = { 1, 200 };
	struct kti_cursor bytes = { .at = (const uint8_t *)packed, .left = sizeof(packed) };
	struct kti_details details = { 0 };
	struct kti_arena arena = { 0 };

	kti_expand_format("%d %d %d", bytes, 2, 8, &arena, &details);
	assert_null(details.text);
	kti_expand_format("%d %s", bytes, 2, 8, &arena, &details);
	assert_null(details.text);
	kti_arena_free(&arena);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_come_out_as_from_the_c_library),
		cmocka_unit_test(text_comes_out_as_from_the_c_library),
		cmocka_unit_test(a_precision_keeps_a_string_from_being_overread),
		cmocka_unit_test(text_that_does_not_fit_says_so),
		cmocka_unit_test(no_argument_is_guessed_at_after_an_unknown_conversion),
		cmocka_unit_test(copied_strings_share_their_room_and_say_when_they_are_cut),
		cmocka_unit_test(the_host_invents_no_argument_that_is_not_stored),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
