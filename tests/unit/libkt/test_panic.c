/* The real panic path on a fake machine, with everything that it relies on failing in turn. */
#include <kt/abi/core.h>
#include <kt/log.h>

#include "inspect/format/elfcore/elfcore.h"
#include "inspect/format/kt/armour.h"
#include "inspect/format/kt/frames.h"
#include "inspect/format/kt/record.h"
#include "panic/frame.h"
#include "tests/unit/machine.h"
#include "tests/unit/test.h"

#define THREADS 6
#define PAGES 20

static struct kti_arena arena;
static struct machine_thread threads[THREADS];

static void start(unsigned cpus)
{
	kti_arena_free(&arena);
	for (uint32_t i = 0; i < THREADS; i++)
		threads[i] = (struct machine_thread){ i + 1 < THREADS ? &threads[i + 1] : NULL,
						      .tid = 100 + i };
	machine = (struct machine){
		.cpus = cpus, .threads = threads, .pages = PAGES, .disk_size = 32 * MACHINE_PAGE
	};
}

static void crash(void)
{
	for (int i = 0; i < 30; i++)
		kt_log(KT_LOG_INFO, "line %d%80s", i, "");
	kt_panic("it is %d\n", 42);
}

static struct kti_cursor console_record(const struct wreck *wreck)
{
	kti_armoured_list found = { 0 };

	kti_armour_extract(&arena,
			   (struct kti_cursor){ .at = (const uint8_t *)wreck->console,
						.left = wreck->console_len },
			   &found);
	assert_int_equal(found.count, 1);
	return found.count ? found.items->bytes : (struct kti_cursor){ .at = wreck->record };
}

static struct kti_record whole_record(struct kti_cursor bytes)
{
	struct kti_record record;

	assert_ok(kti_record_parse(&record, &arena, bytes));
	return record;
}

static struct kti_error *open_core(const struct wreck *wreck, struct kti_core *core)
{
	struct kti_file file = { .bytes = { .at = wreck->disk, .left = machine.disk_size } };
	struct kti_pieces *stream = KTI_NEW(&arena, struct kti_pieces);

	if (machine.dump_flags & KT_DUMP_COMPRESSED)
		kti_frames_unpack(stream, &arena, file.bytes);
	else
		kti_pieces_open(stream, &arena, &file);
	return kti_elfcore.open(core, &arena, stream, 1);
}

static struct kti_record index_of(const struct wreck *wreck)
{
	struct kti_core core;

	assert_ok(open_core(wreck, &core));
	return whole_record(kti_core_note(&core, KT_NOTE_OWNER, KT_NOTE_INDEX, NULL)->payload);
}

/* Fails the test if any page reads wrongly, and returns how many can be read. */
static size_t count_right_pages(struct kti_core *core)
{
	size_t count = 0;

	for (size_t page = 0; page < machine.pages; page++) {
		uint8_t got[MACHINE_PAGE], right[MACHINE_PAGE];

		if (!kti_succeeded(kti_memory_read(&core->by_virtual.memory,
						   MACHINE_RAM_AT + page * MACHINE_PAGE, got,
						   sizeof(got), NULL)))
			continue;
		assert_int_equal(page % 2, 0);
		assert_int_equal(
			memcmp(got, memset(right, (uint8_t)page, sizeof(right)), sizeof(got)), 0);
		count++;
	}
	return count;
}

TEST(the_checksum_is_the_standard_one)
{
	assert_int_equal(kt_crc32(kt_crc32(0, "1234", 4), "56789", 5), 0xcbf43926);
}

TEST(a_record_holds_the_cause_every_cpu_and_the_newest_log_lines)
{
	start(3);

	struct kti_record record = whole_record(console_record(machine_crash(0, crash)));

	assert_int_equal(record.flags, 0);
	assert_string_equal(record.release, "fake 1.0");
	assert_string_equal(record.build_id, "12345678");
	assert_int_equal(record.load_offset, 0x200000);
	assert_int_equal(record.causes.count, 1);
	assert_string_equal(record.causes.items->message, "it is 42");
	assert_int_equal(record.threads.count, 3);
	KTI_EACH(thread, &record.threads) {
		assert_int_equal(thread->tid, 100 + thread->cpu);
		assert_int_equal(thread->frames.items[0], 0x4000 + thread->cpu);
	}
	assert_int_equal(record.log.count, 16);
	assert_true(record.log.items->after_gap);
	assert_contains(KTI_LAST(&record.log)->text, "line 29");
}

TEST(a_small_buffer_loses_old_log_lines_and_then_cpus)
{
	start(2);

	struct kti_record record =
		whole_record(console_record(machine_crash(KT_PANIC_MIN_RECORD_SIZE, crash)));

	assert_int_equal(record.flags, 0);
	assert_in_range(record.log.count, 1, 15);
	assert_contains(KTI_LAST(&record.log)->text, "line 29");

	start(8);
	record = whole_record(console_record(machine_crash(KT_PANIC_MIN_RECORD_SIZE, crash)));
	assert_int_equal(record.flags, KT_END_FULL);
	assert_string_equal(record.causes.items->message, "it is 42");
}

/* The record's length, without the armour's padding. */
static size_t length_of(struct kti_cursor bytes)
{
	struct kti_record record;

	while (kti_succeeded(kti_record_parse(&record, &arena, bytes)))
		bytes.left--;
	return bytes.left + 1;
}

static struct kti_error *parse_copy(struct kti_cursor whole, size_t len, size_t flipped,
				    struct kti_record *record)
{
	uint8_t *copy = memcpy(kti_arena_alloc(&arena, len, 1), whole.at, len);

	if (flipped < len)
		copy[flipped] ^= 0x10;
	return kti_record_parse(record, &arena, (struct kti_cursor){ .at = copy, .left = len });
}

TEST(a_record_cut_anywhere_is_reported_as_truncated)
{
	struct kti_record record;

	start(2);

	struct kti_cursor whole = console_record(machine_crash(0, crash));

	for (size_t cut = 0, len = length_of(whole); cut < len; cut++) {
		assert_fails(parse_copy(whole, cut, SIZE_MAX, &record), KTI_ETRUNCATED,
			     "cut short");
		if (cut > 200)
			assert_string_equal(record.causes.items->message, "it is 42");
	}
}

TEST(a_flipped_bit_is_noticed_and_costs_only_its_own_item)
{
	struct kti_record record;

	start(2);

	struct kti_cursor whole = console_record(machine_crash(0, crash));
	size_t items = whole_record(whole).items;

	for (size_t at = KT_RECORD_HEADER_SIZE, len = length_of(whole); at < len; at++) {
		assert_false(kti_succeeded(parse_copy(whole, len, at, &record)));
		assert_int_equal(record.items, items - 1);
	}
	assert_fails(parse_copy(whole, whole.left, KT_RECORD_MAGIC_SIZE, &record), KTI_EFAILED,
		     "version 17");
}

TEST(a_cpu_that_never_answers_is_marked_and_the_panic_goes_on)
{
	for (int kind = 0; kind < 3; kind++) {
		bool has_no_clock = kind == 1;

		start(2);
		machine.clock_stops_at = kind == 2 ? 5000000 : 0;
		machine.deaf_cpu = 1;
		machine.has_no_clock = has_no_clock;

		const struct wreck *wreck = machine_crash(0, crash);
		struct kti_record record = whole_record(console_record(wreck));

		assert_contains(wreck->console, "CPU 1 did not answer");
		assert_contains(wreck->console, "Core written");
		assert_int_equal(record.threads.items[1].flags,
				 KT_THREAD_IS_SILENT | KT_THREAD_IS_CPU);
		assert_int_equal(record.threads.items[1].regs.known, 0);
		assert_int_equal(record.causes.items->time_ns == KT_NO_TIME, has_no_clock);
	}
}

TEST(a_cpu_that_never_reaches_a_good_place_is_stopped_all_the_same)
{
	start(3);
	machine.nowhere_to_stop = true;

	struct kti_record record = whole_record(console_record(machine_crash(0, crash)));

	assert_int_equal(record.threads.count, 3);
	KTI_EACH(thread, &record.threads)
		assert_int_equal(thread->flags, 0);
}

static void crash_too(void)
{
	kt_panic("so is %s", "this");
}

static void crash_twice(void)
{
	machine_start_cpu(1, crash_too);
	crash();
}

TEST(of_two_cpus_that_panic_one_wins_and_both_are_heard)
{
	for (int round = 0; round < 20; round++) {
		start(2);

		/* Neither takes an interrupt before it panics, so whichever is first waits for
		 * both. */
		struct kti_record record =
			whole_record(console_record(machine_crash(0, crash_twice)));

		assert_int_equal(record.causes.count, 2);
		for (size_t i = 0; i < record.causes.count; i++) {
			const struct kti_record_cause *cause = &record.causes.items[i];

			assert_string_equal(cause->message, cause->cpu ? "so is this" : "it is 42");
			assert_int_equal(cause->flags, i ? KT_CAUSE_LATER : 0);
		}
	}
}

TEST(a_kernel_without_threads_shows_a_thread_for_each_cpu)
{
	start(2);
	machine.threads = NULL;

	struct kti_record index = index_of(machine_crash(0, crash));

	assert_int_equal(index.flags, 0);
	assert_int_equal(index.threads.count, 2);
	assert_int_equal(index.threads.items[1].tid, 2);
	assert_string_equal(index.threads.items[1].name, "cpu1");
}

TEST(every_cycle_in_the_thread_list_yields_each_thread_once)
{
	for (size_t last = 0; last < THREADS; last++) {
		for (size_t back_to = 0; back_to <= last; back_to++) {
			start(1);
			threads[last].next = &threads[back_to];

			struct kti_record index = index_of(machine_crash(0, crash));

			assert_int_equal(index.flags, KT_END_THREADS_MISSING);
			assert_int_equal(index.threads.count, last + 1);
			assert_int_equal(KTI_LAST(&index.threads)->tid, 100 + last);
		}
	}
}

TEST(a_core_holds_the_mapped_pages_and_not_the_holes)
{
	struct kti_core core;

	start(1);
	assert_ok(open_core(machine_crash(0, crash), &core));
	assert_null(core.truncation);
	assert_int_equal(count_right_pages(&core), PAGES / 2);
}

TEST(a_core_may_have_more_segments_than_an_elf_header_can_count)
{
	struct kti_core core;

	start(1);
	machine.pages = (size_t)2 * 70000;
	machine.disk_size = 4 << 20 | 1 << 18; /* enough for the table, and for a few pages */
	assert_ok(open_core(machine_crash(0, crash), &core));
	assert_int_equal(core.by_virtual.list.count, 70000);
	assert_in_range(count_right_pages(&core), 10, 200);
}

TEST(what_lies_on_a_disk_after_a_failed_write_never_passes_for_memory)
{
	struct kti_core core;

	start(1);
	for (unsigned write = 2, writes = machine_crash(0, crash)->writes; write <= writes;
	     write++) {
		machine.failing_write = write;

		const struct wreck *wreck = machine_crash(0, crash);

		assert_contains(wreck->console, "Core cut short by an error");
		assert_ok(open_core(wreck, &core));
		assert_contains(core.truncation, "cut short");
		assert_in_range(count_right_pages(&core), 0, PAGES / 2 - 1);
	}
}

/* Losing the power is as if all further writes failed. The buffer holds two blocks. */
TEST(a_dump_that_is_interrupted_keeps_all_but_its_last_write)
{
	struct kti_core core;

	start(1);
	for (unsigned write = 5, writes = machine_crash(0, crash)->writes; write <= writes;
	     write++) {
		machine.failing_write = write;

		const struct wreck *wreck = machine_crash(0, crash);
		size_t pages = 0;

		while (wreck->disk[(2 + pages) * MACHINE_PAGE] != 0xee)
			pages++;
		assert_ok(open_core(wreck, &core));
		assert_in_range(count_right_pages(&core), pages - 2, pages);
	}
}

static void assert_a_whole_core_is_on_the_console(const struct wreck *wreck)
{
	struct kti_pieces *stream = KTI_NEW(&arena, struct kti_pieces);
	struct kti_core core;

	assert_contains(wreck->console, "in the lines above");
	kti_frames_unpack_last(
		stream, &arena,
		kti_armour_extract_core(&arena,
					(struct kti_cursor){ .at = (const uint8_t *)wreck->console,
							     .left = wreck->console_len }));
	assert_ok(kti_elfcore.open(&core, &arena, stream, 1));
	assert_int_equal(count_right_pages(&core), PAGES / 2);
}

TEST(the_core_goes_to_the_console_whenever_the_device_fails)
{
	for (unsigned flags = 0; flags <= KT_DUMP_COMPRESSED; flags += KT_DUMP_COMPRESSED) {
		start(1);
		machine.dump_flags = flags | KT_DUMP_TO_CONSOLE;

		const struct wreck *sound = machine_crash(0, crash);
		unsigned writes = sound->writes;

		assert_null(strstr(sound->console, KT_CORE_MARK));
		for (machine.failing_write = 1; machine.failing_write <= writes;
		     machine.failing_write++)
			assert_a_whole_core_is_on_the_console(machine_crash(0, crash));
	}
}

TEST(a_full_disk_keeps_all_that_fits)
{
	struct kti_core core;

	for (size_t pages = 0; pages < PAGES / 2; pages++) {
		start(1);
		machine.disk_size =
			(2 + pages) * MACHINE_PAGE; /* The headers and notes take two. */

		const struct wreck *wreck = machine_crash(0, crash);

		assert_contains(wreck->console, "Core cut short by a full device");
		assert_ok(open_core(wreck, &core));
		assert_int_equal(count_right_pages(&core), pages);
	}
}

static void hook(struct kt_panic_part *part)
{
	part->size = kt_port_cpu_online(0); /* This call can be made to fault. */
}

static void crash_with_hooks(void)
{
	static struct kt_panic_part parts[] = { { .name = "a", .hook = hook },
						{ .name = "b", .hook = hook } };

	if (kt_panic_register(&parts[0]) || kt_panic_register(&parts[1]))
		abort();
	crash();
}

static void assert_ends_and_keeps_the_cause(void)
{
	const struct wreck *wreck = machine_crash(0, crash_with_hooks);
	struct kti_record record = whole_record(
		(struct kti_cursor){ .at = wreck->record, .left = sizeof(wreck->record) });
	struct kti_core core;

	assert_string_equal(record.causes.items->message, "it is 42");
	assert_contains(wreck->console, "it is 42");
	if (kti_succeeded(open_core(wreck, &core)))
		count_right_pages(&core);
}

TEST(a_fault_in_any_hook_or_call_of_the_port_and_any_failed_write_ends_and_keeps_the_cause)
{
	for (unsigned flags = 0; flags <= KT_DUMP_COMPRESSED; flags += KT_DUMP_COMPRESSED) {
		start(1);
		machine.dump_flags = flags;

		const struct wreck *sound = machine_crash(0, crash_with_hooks);
		unsigned calls = sound->calls, writes = sound->writes;

		for (machine.faulting_call = 1; machine.faulting_call <= calls;
		     machine.faulting_call++)
			assert_ends_and_keeps_the_cause();
		machine.faulting_call = 0;
		for (unsigned turn = 0; turn < 2 * writes; turn++) {
			machine.failing_write = 1 + turn / 2;
			machine.fails_once = turn % 2;
			assert_ends_and_keeps_the_cause();
		}
	}
}

TEST(any_block_comes_back_from_its_frame)
{
	uint8_t block[KT_FRAME_BLOCK], back[KT_FRAME_BLOCK];
	uint32_t noise = 1;

	for (unsigned alphabet = 1; alphabet <= 256; alphabet++) {
		struct kti_pieces stream;
		struct kti_cursor frame = { 0 };

		for (size_t i = 0; i < sizeof(block); i++) {
			noise = noise * 1664525 + 1013904223;
			block[i] = alphabet % 2 && i > alphabet && noise >> 26
					   ? block[i - alphabet]
					   : (uint8_t)((noise >> 16) % alphabet);
		}
		frame.at = kt_frame(1, 0, block, &frame.left);
		kti_frames_unpack(&stream, &arena, frame);
		assert_int_equal(kti_pieces_copy(&stream, 0, back, sizeof(back)), sizeof(back));
		assert_memory_equal(back, block, sizeof(block));
	}
}

TEST(a_frame_in_the_memory_of_a_damaged_frame_does_not_end_the_dump)
{
	static uint8_t blocks[4][KT_FRAME_BLOCK], bytes[5 * KT_FRAME_BLOCK];
	struct kti_pieces stream;
	size_t used = 0, len;
	uint32_t noise = 1;

	for (size_t i = 0; i < KT_FRAME_BLOCK; i++)
		blocks[2][i] = (uint8_t)((noise = noise * 1664525 + 1013904223) >> 24);
	for (uint32_t number = 0; number < 4; number++, used += len) {
		const uint8_t *frame = kt_frame(1, number, blocks[number], &len);

		memcpy(bytes + used, frame, len);
		if (number == 1)
			memcpy(blocks[2] + 100, frame, len);
		bytes[used] ^= number == 2;
	}
	kti_frames_unpack(&stream, &arena, (struct kti_cursor){ .at = bytes, .left = used });
	assert_int_equal(stream.size, sizeof(blocks));
	assert_int_equal(stream.lost_bytes, KT_FRAME_BLOCK);
}

TEST(the_next_boot_fetches_what_a_reset_left_of_the_record)
{
	static uint8_t kept[sizeof(((struct wreck *)0)->record)], fetched[sizeof(kept)];

	start(1);
	memcpy(kept, machine_crash(0, crash)->record, sizeof(kept));
	assert_int_equal(kt_panic_init(&(struct kt_panic_config){ .record_buffer = kept,
								  .record_size = sizeof(kept) }),
			 0);

	size_t len = kt_panic_fetch(fetched, sizeof(fetched));

	assert_string_equal(whole_record((struct kti_cursor){ .at = fetched, .left = len })
				    .causes.items->message,
			    "it is 42");
	kept[len / 2] ^= 1;
	assert_int_equal(kt_panic_fetch(NULL, 0), len);
	memset(kept + len / 2, 0, len - len / 2);
	assert_in_range(kt_panic_fetch(NULL, 0), len / 4, len / 2);
	kt_panic_clear();
	assert_int_equal(kt_panic_fetch(NULL, 0), 0);
}

static void crash_with_parts(void)
{
	static struct kt_panic_part gone = { .name = "gone" }, unreadable = { .size = 8 };
	static struct kt_panic_part across_a_hole = {
		.data = (void *)(MACHINE_RAM_AT + 3 * MACHINE_PAGE - 5), .size = 10
	};
	static struct kt_panic_part too_long = { .data = (void *)MACHINE_RAM_AT,
						 .size = MACHINE_PAGE };

	unreadable.name = across_a_hole.name = too_long.name = gone.name;
	if (kt_panic_register(&gone) || kt_panic_register(&gone) != KT_EEXIST ||
	    kt_panic_register(&unreadable) || kt_panic_register(&across_a_hole) ||
	    kt_panic_unregister(&gone) || kt_panic_unregister(&gone) != KT_ENOENT)
		abort();
	kt_panic_with(&too_long, "with parts");
}

TEST(a_part_that_is_not_all_there_is_marked_as_cut)
{
	const size_t sizes[] = { KT_PANIC_PART_MAX, 0, 5 };

	start(1);

	struct kti_record record = whole_record(console_record(machine_crash(0, crash_with_parts)));

	assert_int_equal(record.parts.count, KTI_COUNT(sizes));
	for (size_t i = 0; i < record.parts.count && i < KTI_COUNT(sizes); i++) {
		assert_int_equal(record.parts.items[i].bytes.left, sizes[i]);
		assert_int_equal(record.parts.items[i].flags, KT_PART_CUT);
		assert_int_equal(record.parts.items[i].cpu, i ? KT_NO_CPU : 0);
	}
}

TEST(a_bad_configuration_is_refused)
{
	static uint32_t buffer[1024];

	assert_int_equal(kt_panic_init(&(struct kt_panic_config){ .record_size = sizeof(buffer) }),
			 KT_EINVAL);
	assert_int_equal(kt_panic_init(&(struct kt_panic_config){ .record_buffer = buffer,
								  .record_size = 100 }),
			 KT_EINVAL);
	assert_int_equal(kt_panic_init(&(struct kt_panic_config){ .record_buffer = buffer,
								  .record_size = sizeof(buffer),
								  .build_id_note = buffer }),
			 KT_EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_checksum_is_the_standard_one),
		cmocka_unit_test(a_record_holds_the_cause_every_cpu_and_the_newest_log_lines),
		cmocka_unit_test(a_small_buffer_loses_old_log_lines_and_then_cpus),
		cmocka_unit_test(a_record_cut_anywhere_is_reported_as_truncated),
		cmocka_unit_test(a_flipped_bit_is_noticed_and_costs_only_its_own_item),
		cmocka_unit_test(a_cpu_that_never_answers_is_marked_and_the_panic_goes_on),
		cmocka_unit_test(a_cpu_that_never_reaches_a_good_place_is_stopped_all_the_same),
		cmocka_unit_test(of_two_cpus_that_panic_one_wins_and_both_are_heard),
		cmocka_unit_test(a_kernel_without_threads_shows_a_thread_for_each_cpu),
		cmocka_unit_test(every_cycle_in_the_thread_list_yields_each_thread_once),
		cmocka_unit_test(a_core_holds_the_mapped_pages_and_not_the_holes),
		cmocka_unit_test(a_core_may_have_more_segments_than_an_elf_header_can_count),
		cmocka_unit_test(what_lies_on_a_disk_after_a_failed_write_never_passes_for_memory),
		cmocka_unit_test(a_dump_that_is_interrupted_keeps_all_but_its_last_write),
		cmocka_unit_test(the_core_goes_to_the_console_whenever_the_device_fails),
		cmocka_unit_test(a_full_disk_keeps_all_that_fits),
		cmocka_unit_test(
			a_fault_in_any_hook_or_call_of_the_port_and_any_failed_write_ends_and_keeps_the_cause),
		cmocka_unit_test(any_block_comes_back_from_its_frame),
		cmocka_unit_test(a_frame_in_the_memory_of_a_damaged_frame_does_not_end_the_dump),
		cmocka_unit_test(the_next_boot_fetches_what_a_reset_left_of_the_record),
		cmocka_unit_test(a_part_that_is_not_all_there_is_marked_as_cut),
		cmocka_unit_test(a_bad_configuration_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
