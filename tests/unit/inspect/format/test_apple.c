#include "inspect/format/apple/kcdata_file.h"
#include "inspect/format/apple/kcdata_table.h"
#include "inspect/format/apple/kcdata_tree.h"
#include "inspect/format/apple/kdebug.h"
#include "tests/unit/test.h"

#define ITEM(type, size, flags) type, size, flags, 0

/* So that ASan sees any read past the end. */
static struct kti_cursor copy_exactly(const void *bytes, size_t len)
{
	return (struct kti_cursor){ .at = memcpy(kti_alloc(len, 1), bytes, len), .left = len };
}

static size_t size_of(uint32_t number, struct kti_arena *arena)
{
	const struct kti_kcdata_field *last = KTI_LAST(&kti_kcdata_type(number, arena)->fields);

	return last->offset + last->size * last->count;
}

TEST(the_table_has_each_number_once_and_the_sizes_that_xnu_writes)
{
	static const uint32_t sizes[][2] = {
		{ 0x31, 24 },     { 0x39, 56 },  { 0x808, 232 }, { 0x836, 640 }, { 0x841, 520 },
		{ 0x901, 160 },   { 0x902, 61 }, { 0x905, 120 }, { 0x906, 128 }, { 0x91d, 31 },
		{ 0x91e, 48 },    { 0x929, 28 }, { 0x92b, 96 },  { 0x930, 60 },  { 0x939, 85 },
		{ 0x940, 76 },    { 0x941, 64 }, { 0x943, 48 },  { 0x956, 88 },  { 0x1001, 20 },
		{ 0x1004, 2108 },
	};
	struct kti_arena arena = { 0 };

	for (const struct kti_kcdata_row *row = kti_kcdata_table; row->name; row++) {
		const struct kti_kcdata_type *type = kti_kcdata_type(row->number, &arena);

		assert_ptr_equal(type->name, row->name);
		KTI_EACH(field, &type->fields)
			assert_true(field->scalar && *field->name &&
				    (field->count || field == KTI_LAST(&type->fields)));
	}
	for (size_t i = 0; i < KTI_COUNT(sizes); i++)
		assert_int_equal(size_of(sizes[i][0], &arena), sizes[i][1]);
	kti_arena_free(&arena);
}

TEST(a_stackshot_cut_anywhere_is_damaged_and_keeps_its_whole_items)
{
	/* clang-format off */
	static const uint32_t whole[] = {
		ITEM(KT_KCDATA_STACKSHOT, 0, 0),
		ITEM(KT_KCDATA_TIMEBASE, 8, 0x80), 125, 3,
		ITEM(KT_KCDATA_OPEN, 4, 7), KT_KCDATA_TASK_CONTAINER,
		KT_KCDATA_ARRAY, 8, 2, 0x907, 40, 41,
		ITEM(KT_KCDATA_CLOSE, 0, 7),
		ITEM(KT_KCDATA_END, 0, 0),
	};
	/* clang-format on */

	for (size_t len = KT_KCDATA_HEADER_SIZE; len <= sizeof(whole); len++) {
		struct kti_cursor bytes = copy_exactly(whole, len);
		struct kti_arena arena = { 0 };
		kti_kcdata_buffers buffers = { 0 };
		const struct kti_kcdata *root;

		assert_ok(kti_kcdata_split(bytes, &arena, &buffers));
		assert_int_equal(buffers.count, 1);
		assert_int_equal(kti_succeeded(kti_kcdata_parse(*buffers.items, &arena, &root)),
				 len == sizeof(whole));

		const struct kti_kcdata *pids =
			kti_kcdata_find(kti_kcdata_find(root, "task_snapshots"), "donating_pids");

		assert_int_equal(
			kti_kcdata_number(kti_kcdata_get(root, "mach_timebase_info"), "denom", 0),
			len >= 40 ? 3 : 0);
		assert_int_equal(kti_kcdata_number(kti_kcdata_element(pids, 1), "value", 0),
				 len >= 84 ? 41 : 0);
		kti_arena_free(&arena);
		free((void *)bytes.at);
	}
}

TEST(a_trace_cut_anywhere_keeps_its_whole_records)
{
	enum {
		EVENTS_AT = 80,
		RECORD = 64
	};
	/* clang-format off */
	static const uint32_t whole[(EVENTS_AT + 2 * RECORD) / 4] = {
		0x55aa0300, 0, 40, 0, 125, 3,
		[14] = 0x1e00, 0, 8 + 2 * RECORD,
		[20] = 100, [32] = 0x040c000d,
		[36] = 200, [48] = 0x040c000e,
	};
	/* clang-format on */

	for (size_t len = 4; len <= sizeof(whole); len++) {
		struct kti_cursor bytes = copy_exactly(whole, len);
		struct kti_arena arena = { 0 };
		struct kti_kdebug file;

		/* Nothing shows a cut between two chunks. */
		assert_int_equal(kti_succeeded(kti_kdebug_parse(bytes, &arena, &file)),
				 len == 56 || len == sizeof(whole));
		assert_int_equal(file.runs.count ? file.runs.items->left / RECORD : 0,
				 len > EVENTS_AT ? (len - EVENTS_AT) / RECORD : 0);
		kti_arena_free(&arena);
		free((void *)bytes.at);
	}
}

TEST(ticks_become_nanoseconds_exactly_or_not_at_all)
{
	assert_int_equal(kti_ticks_to_ns((struct kti_timebase){ 125, 3 }, 200000000000000001),
			 8333333333333333375);
	assert_int_equal(
		kti_ticks_to_ns((struct kti_timebase){ 1000000000, 24000000 }, 7006023115068),
		291917629794500);
	assert_true(kti_ticks_to_ns((struct kti_timebase){ 125, 3 }, 300000000000000000) < 0);
	assert_true(kti_ticks_to_ns((struct kti_timebase){ 1, 0 }, 1) < 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_table_has_each_number_once_and_the_sizes_that_xnu_writes),
		cmocka_unit_test(a_stackshot_cut_anywhere_is_damaged_and_keeps_its_whole_items),
		cmocka_unit_test(a_trace_cut_anywhere_keeps_its_whole_records),
		cmocka_unit_test(ticks_become_nanoseconds_exactly_or_not_at_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
