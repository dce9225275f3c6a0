#include <kt/log.h>
#include <pthread.h>
#include <stdatomic.h>

#include "stub/log/log.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"

#define SLOTS 16
#define WRITERS 4
#define LINES_EACH 50000

static struct kt_log_reader reader;
static struct kt_log_line line;

static void start(void)
{
	static struct kt_slot slots[SLOTS];

	machine = (struct machine){ 0 };
	reader = (struct kt_log_reader){ 0 };
	assert_int_equal(kt_log_init(slots, sizeof(slots)), 0);
}

static void expect(const char *text, uint32_t lost)
{
	assert_true(kt_log_read(&reader, &line));
	assert_string_equal(line.text, text);
	assert_int_equal(line.lost, lost);
	assert_int_equal(line.after_gap, lost > 0);
}

TEST(a_bad_buffer_is_refused)
{
	static uint64_t buffer[256];

	assert_int_equal(kt_log_init(NULL, sizeof(buffer)), KT_EINVAL);
	assert_int_equal(kt_log_init(buffer, KT_LOG_MIN_SIZE - 1), KT_EINVAL);
	assert_int_equal(kt_log_init((char *)buffer + 1, KT_LOG_MIN_SIZE), KT_EINVAL);
}

TEST(lines_of_every_length_come_back_whole_or_marked_as_cut)
{
	char text[KT_LOG_LINE_MAX + 50];

	start();
	for (size_t len = 0; len < sizeof(text); len++) {
		for (size_t i = 0; i < len; i++)
			text[i] = (char)('a' + (i + len) % 26);
		kt_log(KT_LOG_WARNING, "%.*s\n", (int)len, text);
		if (len > KT_LOG_LINE_MAX)
			memset(text + KT_LOG_LINE_MAX - 3, '.', 3);
		text[KTI_MIN(len, KT_LOG_LINE_MAX)] = '\0';
		expect(text, 0);
		assert_int_equal(line.level, KT_LOG_WARNING);
		assert_false(kt_log_read(&reader, &line));
	}
}

TEST(a_reader_that_falls_behind_is_told_how_many_lines_it_missed)
{
	start();
	for (int i = 0; i < 100; i++)
		kt_log(KT_LOG_INFO, "%*s", 2 * i, "of many sizes");
	for (int i = 2; i < SLOTS; i++)
		kt_log(KT_LOG_INFO, "line %d", i);
	expect("line 2", 100);
	expect("line 3", 0);
}

TEST(a_line_dropped_for_a_slow_writer_holds_up_no_reader)
{
	start();
	kt_log_ring.ring.slots[0].stamp = KT_STAMP(-SLOTS, -SLOTS, 0) | KT_STAMP_BUSY;
	kt_log(KT_LOG_INFO, "dropped");
	kt_log(KT_LOG_INFO, "kept");
	expect("kept", 1);
}

KT_LOG_SUBSYSTEM(net);

TEST(a_subsystem_copies_its_strings_and_formats_when_read)
{
	char name[] = "eth0";

	start();
	KT_LOG(net, KT_LOG_ERROR, "%s is down after %d tries\n", name, 3);
	name[0] = 'X';
	assert_null(memmem(kt_log_ring.ring.slots, SLOTS * sizeof(struct kt_slot), "is down", 7));
	expect("eth0 is down after 3 tries", 0);
	assert_string_equal(line.subsystem, "net");
	assert_int_equal(line.level, KT_LOG_ERROR);
}

TEST(a_subsystem_skips_lines_below_its_level)
{
	int evaluated = 0;

	start();
	KT_LOG_LEVEL(net) = KT_LOG_WARNING;
	KT_LOG(net, KT_LOG_NOTICE, "%d", ++evaluated);
	KT_LOG(net, KT_LOG_WARNING, "%d", ++evaluated);
	KT_LOG_LEVEL(net) = KT_LOG_DEBUG;
	expect("1", 0);
}

static atomic_uint writers_left;

/* A line is one letter repeated, and the letter decides the length, so a mix of two shows. */
static size_t length_for(char letter)
{
	return 1 + (size_t)(letter - 'a') * 10;
}

static void *write_lines(void *first)
{
	char text[KT_LOG_LINE_MAX];

	for (uintptr_t i = (uintptr_t)first; i < LINES_EACH; i++) {
		char letter = (char)('a' + i % 26);

		kt_log_write(KT_LOG_INFO, memset(text, letter, sizeof(text)), length_for(letter));
	}
	writers_left--;
	return NULL;
}

TEST(racing_writers_never_yield_a_torn_line)
{
	pthread_t threads[WRITERS];
	size_t torn = 0;

	start();
	writers_left = WRITERS;
	for (uintptr_t i = 0; i < WRITERS; i++)
		pthread_create(&threads[i], NULL, write_lines, (void *)i);
	while (writers_left)
		if (kt_log_read(&reader, &line))
			torn += line.len != length_for(*line.text) ||
				strspn(line.text, (char[]){ *line.text, 0 }) != line.len;
	for (size_t i = 0; i < WRITERS; i++)
		pthread_join(threads[i], NULL);
	assert_int_equal(torn, 0);

	kt_log(KT_LOG_INFO, "the ring still works");
	while (kt_log_read_stopped(&reader, &line))
		continue;
	assert_string_equal(line.text, "the ring still works");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_bad_buffer_is_refused),
		cmocka_unit_test(lines_of_every_length_come_back_whole_or_marked_as_cut),
		cmocka_unit_test(a_reader_that_falls_behind_is_told_how_many_lines_it_missed),
		cmocka_unit_test(a_line_dropped_for_a_slow_writer_holds_up_no_reader),
		cmocka_unit_test(a_subsystem_copies_its_strings_and_formats_when_read),
		cmocka_unit_test(a_subsystem_skips_lines_below_its_level),
		cmocka_unit_test(racing_writers_never_yield_a_torn_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
