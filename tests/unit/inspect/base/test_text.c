/* The pieces under the readers of logs. */
#include <stdlib.h>
#include <string.h>

#include "inspect/base/demangle.h"
#include "inspect/base/match.h"
#include "inspect/io/lines.h"
#include "inspect/io/stream.h"
#include "inspect/logs/scan.h"
#include "tests/unit/test.h"

static struct kti_arena arena;

static struct kti_file file_of(const void *bytes, size_t len)
{
	return (struct kti_file){ .bytes = { .at = bytes, .left = len } };
}

TEST(a_pattern_takes_numbers_and_words_and_refuses_what_overflows)
{
	struct kti_match match;

	assert_true(
		kti_match("CPU:  3 at 0xfF in a.b (x y): z", "CPU: %d at %x in %n (%s): ", &match));
	assert_int_equal(match.number[0], 3);
	assert_int_equal(match.number[1], 0xff);
	assert_true(kti_word_is(match.word[0], "a.b") && kti_word_is(match.word[1], "x y"));
	assert_string_equal(match.rest, "z");
	assert_true(kti_match("ffffffffffffffff", "%x%$", &match));
	assert_false(kti_match("1ffffffffffffffff", "%x", &match));
	assert_false(kti_match("9223372036854775808", "%d", &match));
	assert_false(kti_match("12 ", "%d%$", &match));
	assert_null(kti_match_within("DEBUG: x", "BUG: %n", &match));
}

static bool keep_last(char *line, size_t len, size_t number, void *last)
{
	(void)number;
	*(char **)last = kti_arena_text(&arena, line, len);
	return true;
}

TEST(a_character_or_a_colour_code_may_straddle_two_chunks)
{
	static const char coloured[] = "\na\033[1;31mb\033]0;title\ac\r\n";
	static const char wide[] = "\n\0a\0\x3d\xd8\x00\xde"
				   "b\0";
	char *bytes = kti_alloc(1, KTI_CHUNK_SIZE + sizeof(coloured)), *last = NULL;

	for (size_t back = 0; back < sizeof(coloured); back++) {
		struct kti_file file = file_of(bytes, KTI_CHUNK_SIZE - back + sizeof(coloured) - 1);

		memset(bytes, 'x', KTI_CHUNK_SIZE);
		memcpy(bytes + KTI_CHUNK_SIZE - back, coloured, sizeof(coloured));
		assert_null(kti_read_lines(&file, keep_last, &last, &(struct kti_reading){ 0 }));
		assert_string_equal(last, "abc");
	}
	for (size_t back = 0; back < sizeof(wide); back += 2) {
		struct kti_file file = file_of(bytes, KTI_CHUNK_SIZE - back + sizeof(wide) - 1);

		memset(bytes, 0, KTI_CHUNK_SIZE);
		memcpy(bytes, "\xff\xfe", 3);
		memcpy(bytes + KTI_CHUNK_SIZE - back, wide, sizeof(wide));
		assert_null(kti_read_lines(&file, keep_last, &last, &(struct kti_reading){ 0 }));
		assert_string_equal(last, "a\xf0\x9f\x98\x80"
					  "b");
	}
	free(bytes);
}

TEST(a_log_cut_anywhere_has_no_frame_that_the_whole_lacks)
{
	static const char log[] = "[ 1.000000] Oops: 0002 [#1] SMP\n"
				  "[ 1.000001] CPU: 1 PID: 20 Comm: a Not tainted 6.1.0 #1\n"
				  "[ 1.000002] RIP: 0010:first+0x11/0x40\n"
				  "[ 1.000003] Call Trace:\n"
				  "[ 1.000004]  ? stale+0x22/0x40\n"
				  "[ 1.000005]  second+0x33/0x40\n"
				  "[ 1.000006] ---[ end trace 0 ]---\n";
	size_t most = 0;

	for (size_t cut = 1; cut < sizeof(log); cut++) {
		struct kti_file file = file_of(log, cut);
		struct kti_scan scan = { .book.arena = &arena };

		assert_null(kti_scan(&file, &scan));
		assert_in_range(scan.book.reports.count, 0, 1);
		KTI_EACH(report, &scan.book.reports) {
			const struct kti_stack *stack = &report->panic.stack;

			most = KTI_MAX(most, stack->frames.count);
			KTI_EACH(frame, &stack->frames) {
				assert_string_equal(frame->function, frame == stack->frames.items
									     ? "first"
									     : "second");
				assert_int_equal(frame->offset,
						 frame == stack->frames.items ? 0x11 : 0x33);
			}
		}
	}
	assert_int_equal(most, 2);
}

TEST(a_name_is_demangled_unless_it_would_never_end)
{
	const char *bomb = "_Z1f1AIiE";

	assert_string_equal(kti_demangle("_ZN5Queue4pushEPvj.cold.1", &arena),
			    "Queue::push(void*, unsigned int).cold.1");
	assert_string_equal(kti_demangle("_Znonsense", &arena), "_Znonsense");
	/* Each parameter is a template of the one before, twice. */
	for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		bomb = kti_arena_format(&arena, "%sS_IS%c_S%c_E", bomb, *digit, *digit);
	assert_string_equal(kti_demangle("_Z1f1AIiES_IS0_S0_E", &arena),
			    "f(A<int>, A<A<int>, A<int> >)");
	assert_string_equal(kti_demangle(bomb, &arena), bomb);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pattern_takes_numbers_and_words_and_refuses_what_overflows),
		cmocka_unit_test(a_character_or_a_colour_code_may_straddle_two_chunks),
		cmocka_unit_test(a_log_cut_anywhere_has_no_frame_that_the_whole_lacks),
		cmocka_unit_test(a_name_is_demangled_unless_it_would_never_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
