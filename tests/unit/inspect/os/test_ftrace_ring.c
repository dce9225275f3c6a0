/* ftrace's rings, laid out in this program's own memory, in states that are hard to get from a
 * real kernel. The members' order is not the kernel's, since only their names may matter. */
#include "inspect/base/buffer.h"
#include "inspect/os/linux/ftrace/ring.h"
#include "tests/unit/self.h"
#include "tests/unit/test.h"

#define PAGES 4
#define WORDS 60
#define KIND 7
#define SECOND ((uint64_t)1000000000)

typedef struct {
	struct {
		long counter;
	} a;
} local_t;

struct buffer_data_page {
	local_t commit;
	uint64_t time_stamp;
	uint32_t data[WORDS];
};

struct buffer_page {
	local_t entries;
	struct buffer_data_page *page;
	struct {
		uintptr_t next, prev;
	} list;
	unsigned read;
};

/* The last page is the reader's. */
static struct ring_buffer_per_cpu {
	struct buffer_page *reader_page, *commit_page;
	local_t committing, overrun, commit_overrun, dropped_events;
	unsigned long lost_events, last_overrun;
	struct buffer_page pages[PAGES + 1];
	struct buffer_data_page data[PAGES + 1];
} cpu;

static void put(size_t page, uint32_t word)
{
	cpu.data[page].data[cpu.data[page].commit.a.counter / 4] = word;
	cpu.data[page].commit.a.counter += 4;
}

static void put_record(size_t page, uint32_t delta, char name, bool is_long)
{
	put(page, delta << 5 | (is_long ? 0 : 2));
	if (is_long)
		put(page, 12);
	put(page, KIND);
	put(page, (uint32_t)name);
	cpu.pages[page].entries.a.counter += 1 + (1 << 20);
}

/* The pages from `head` on have three records each: abc, def and so on. */
static void lay_out(size_t head, size_t count)
{
	memset(&cpu, 0, sizeof(cpu));
	for (size_t i = 0; i <= PAGES; i++) {
		cpu.pages[i].page = &cpu.data[i];
		cpu.pages[i].list.next =
			(uintptr_t)&cpu.pages[(i + 1) % PAGES].list | ((i + 1) % PAGES == head);
		cpu.pages[i].list.prev = (uintptr_t)&cpu.pages[(i + PAGES - 1) % PAGES].list;
	}
	cpu.reader_page = cpu.commit_page = &cpu.pages[PAGES];
	for (size_t i = 0; i < count; i++) {
		size_t page = (head + i) % PAGES;

		cpu.commit_page = &cpu.pages[page];
		cpu.data[page].time_stamp = 10 * SECOND * (i + 1);
		for (size_t j = 0; j < 3; j++)
			put_record(page, 1, (char)('a' + 3 * i + j), j == 1);
	}
}

static bool is_known(const struct kti_ftrace_ring *ring, struct kti_cursor bytes)
{
	(void)ring;
	return kti_take(&bytes, 4) == KIND;
}

static uint64_t times[128];
static bool is_damaged;

/* Going back to any record or gap must yield it again, and the one after it. */
static void check_seeks(struct kti_ftrace_ring *ring)
{
	KTI_VECTOR(struct kti_ftrace_record) all = { 0 };
	struct kti_ftrace_record record;

	kti_ftrace_ring_seek(ring, 0);
	while (kti_ftrace_ring_next(ring, &record))
		*KTI_PUSH(ring->arena, &all) = record;
	for (size_t first = all.count; first--;) {
		kti_ftrace_ring_seek(ring, first);
		for (size_t i = first; i < KTI_MIN(first + 2, all.count); i++) {
			assert_true(kti_ftrace_ring_next(ring, &record));
			assert_int_equal(record.time, all.items[i].time);
			assert_int_equal(record.lost, all.items[i].lost);
			assert_ptr_equal(record.bytes.at, all.items[i].bytes.at);
		}
	}
}

/* Each record's name, and each gap's size in brackets. */
static const char *read_all(void)
{
	static char text[1024];
	struct kti_buffer out = KTI_BUFFER(text);
	struct kti_arena arena = { 0 };
	struct kti_program *program = self_program();
	struct kti_ftrace_ring ring = { program, &arena, "ring", sizeof(*cpu.data),
					.is_known = is_known };
	struct kti_query q = kti_query_of(program, &arena);
	struct kti_object object = kti_struct_at(&q, "ring_buffer_per_cpu", (uintptr_t)&cpu);
	uint64_t last = 0;

	assert_ok(q.error);
	kti_ftrace_ring_open(&q, &ring, object);
	kti_report_damage(program->report, q.error);
	for (struct kti_ftrace_record record; kti_ftrace_ring_next(&ring, &record);
	     last = record.time) {
		assert_true(record.time >= last);
		if (record.lost) {
			kti_buffer_text(&out, record.lost < 0
						      ? "[?]"
						      : kti_arena_format(&arena, "[%" PRId64 "]",
									 record.lost));
		} else {
			kti_buffer_char(&out, (char)record.bytes.at[4]);
			times[record.bytes.at[4] % KTI_COUNT(times)] = record.time;
		}
	}
	is_damaged = program->report->damaged;
	check_seeks(&ring);
	kti_report_clear(program->report);
	kti_arena_free(&arena);
	return kti_buffer_string(&out);
}

static void check(const char *records, bool damaged)
{
	assert_string_equal(read_all(), records);
	assert_int_equal(is_damaged, damaged);
}

TEST(the_oldest_page_is_the_marked_one)
{
	for (size_t head = 0; head < PAGES; head++) {
		lay_out(head, PAGES);
		cpu.overrun.a.counter = 50;
		check("[50]abcdefghijkl", false);
	}
	lay_out(1, 2);
	put_record(3, 1, 'x', false);
	check("abcdef", false);
}

TEST(a_reader_leaves_the_rest_of_its_page_and_then_a_gap)
{
	lay_out(0, 1);
	put_record(PAGES, 5, 'x', false);
	put_record(PAGES, 6, 'y', true);
	cpu.pages[PAGES].read = 12;
	cpu.overrun.a.counter = 50;
	cpu.last_overrun = 20;
	cpu.dropped_events.a.counter = 4;
	check("y[30]abc[4]", false);
	assert_int_equal(times['y'], 11);
	cpu.commit_page = cpu.reader_page;
	check("y[4]", false);
}

TEST(time_is_extended_and_set_and_padding_is_skipped)
{
	lay_out(0, 1);
	put(0, 3 << 5 | 30);
	put(0, 2);
	put_record(0, 0, 'x', false);
	put(0, 1 << 5 | 29);
	put(0, 8);
	put(0, KIND);
	put(0, 4 << 5 | 31);
	put(0, 1000);
	put_record(0, 1, 'y', false);
	put(0, 29);
	put(0, 0xffffffff);
	check("abcxy", false);
	assert_int_equal(times['x'], 10 * SECOND + 3 + ((uint64_t)2 << 27) + 3);
	assert_int_equal(times['y'], ((uint64_t)1000 << 27) + 4 + 1);
}

TEST(an_event_that_was_being_written_is_no_damage)
{
	lay_out(0, 2);
	cpu.data[1].commit.a.counter -= 12;
	check("abcd[2]", true);
	cpu.committing.a.counter = 1;
	check("abcde", false);
}

TEST(a_bad_page_costs_only_its_own_records_which_are_counted)
{
	lay_out(0, 3);
	cpu.pages[1].page = NULL;
	check("abc[3]ghi", true);
	lay_out(0, 3);
	memset(&cpu.data[1], 0, sizeof(cpu.data[1]));
	check("abc[3]ghi", true);
	lay_out(0, 3);
	cpu.data[1].data[7] = 0;
	check("abcd[2]ghi", true);
}

TEST(a_bad_time_does_not_spread)
{
	lay_out(0, 3);
	cpu.data[1].time_stamp = 1000 * SECOND;
	check("abc[3]ghi", true);
	assert_int_equal(times['g'], 30 * SECOND + 1);
	cpu.data[1].time_stamp = 1;
	check("abc[3]ghi", true);
}

TEST(a_broken_list_is_read_from_both_ends)
{
	lay_out(2, PAGES);
	cpu.overrun.a.counter = 50;
	memset(&cpu.pages[3], 0, sizeof(cpu.pages[3]));
	check("[50]abc[?]ghijkl", true);
}

TEST(no_changed_byte_costs_records_without_a_word)
{
	lay_out(1, PAGES);

	const struct ring_buffer_per_cpu whole = cpu;
	size_t len = strlen(read_all());

	for (size_t i = 0; i < sizeof(cpu); i++, cpu = whole) {
		((uint8_t *)&cpu)[i] ^= 0xa5;
		if (strlen(read_all()) < len && !is_damaged)
			fail_msg("byte %zu: %s", i, read_all());
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_oldest_page_is_the_marked_one),
		cmocka_unit_test(a_reader_leaves_the_rest_of_its_page_and_then_a_gap),
		cmocka_unit_test(time_is_extended_and_set_and_padding_is_skipped),
		cmocka_unit_test(an_event_that_was_being_written_is_no_damage),
		cmocka_unit_test(a_bad_page_costs_only_its_own_records_which_are_counted),
		cmocka_unit_test(a_bad_time_does_not_spread),
		cmocka_unit_test(a_broken_list_is_read_from_both_ends),
		cmocka_unit_test(no_changed_byte_costs_records_without_a_word),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
