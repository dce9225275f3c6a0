/* Views: their cells, their order, their sink, and the tables that show them. */
#include "inspect/model/view.h"
#include "inspect/render/json.h"
#include "inspect/render/table.h"
#include "tests/unit/test.h"

#include <sys/wait.h>
#include <unistd.h>

#define DISKS 4

static const char *const names[DISKS] = { "sda", "nvme0n1", "loop0", "sr0" };
static const uint64_t sizes[DISKS] = { 1536, 3 << 20, 0, 1023 };

static struct kti_arena arena;
static struct kti_report report;
static size_t bad_disk, disks_read;

static uint64_t size_of(struct kti_query *q, size_t disk)
{
	if (disk == bad_disk)
		kti_raise(q, KTI_EUNMAPPED, "no memory there");
	return q->error ? 0 : sizes[disk];
}

static uint64_t size_despite_damage(struct kti_query *q, size_t disk)
{
	uint64_t size = size_of(q, disk);

	kti_survive(q, "a partition");
	return size;
}

static void list_disks(struct kti_query *q, struct kti_rows *out)
{
	for (size_t i = 0; i < DISKS && !q->error; i++, disks_read++) {
		KTI_CELL(out, "size", size_of(q, i));
		KTI_CELL(out, "name", names[i]);
		kti_end_row(out);
	}
}

static void list_from_earlier_reads(struct kti_query *q, struct kti_rows *out)
{
	for (size_t i = 0; i < 2; i++) {
		KTI_CELL(out, "name", names[i]);

		uint64_t size = size_of(q, i);

		KTI_CELL(out, "size", 2 * size);
		kti_end_row(out);
	}
}

static void list_sums(struct kti_query *q, struct kti_rows *out)
{
	KTI_CELL(out, "name", names[0]);
	KTI_CELL(out, "size", size_despite_damage(q, 0));
	kti_end_row(out);
}

static void list_with_excuse(struct kti_query *q, struct kti_rows *out)
{
	(void)q;
	KTI_CELL(out, "name", names[0]);
	kti_cell_unknown(out, "size", "it is not counted");
	kti_end_row(out);
}

static const struct kti_column columns[] = { { "size", KTI_AS_BYTES },
					     { "name", KTI_AS_TEXT },
					     { 0 } };

struct collector {
	struct kti_row_sink sink;
	struct kti_table table;
	bool as_json;
	size_t wanted;
};

static bool collect(struct kti_query *q, struct kti_row_sink *sink, struct kti_value *row)
{
	struct collector *self = (struct collector *)sink;

	(void)q;
	if (self->as_json)
		kti_json_write(self->table.screen->file, row);
	else
		kti_table_add(&self->table, row);
	return --self->wanted;
}

/* The output of a view of `columns`, from a sink that wants that many rows, or with 0 all. */
static const char *run(struct kti_view view, bool as_json, size_t wanted)
{
	char *text;
	size_t len;
	struct kti_screen screen = { .file = open_memstream(&text, &len) };
	struct collector collector = { { .put = collect }, { .screen = &screen }, as_json, wanted };
	struct kti_query q = { .arena = &arena, .report = &report };

	view.name = "disks";
	view.columns = view.columns ? view.columns : columns;
	kti_view_run(&q, &view, &(struct kti_rows){ 0 }, &collector.sink);
	assert_true(!q.error || (wanted && kti_error_is(q.error, KTI_EINTERRUPTED)));
	kti_error_free(q.error);
	kti_table_end(&collector.table);
	fclose(screen.file);

	const char *copy = kti_arena_text(&arena, text, len);

	free(text);
	return copy;
}

static int reset(void **state)
{
	(void)state;
	kti_report_clear(&report);
	kti_arena_free(&arena);
	bad_disk = DISKS;
	disks_read = 0;
	return 0;
}

TEST(a_table_is_aligned_and_in_the_declared_order)
{
	assert_string_equal(
		run((struct kti_view){ .rows = list_disks, .order = "-size" }, false, 0),
		"   SIZE  NAME\n"
		"3.0 MiB  nvme0n1\n"
		"1.5 KiB  sda\n"
		" 1023 B  sr0\n"
		"    0 B  loop0\n");
	assert_int_equal(report.messages.count, 0);
}

TEST(a_cell_that_cannot_be_read_costs_only_itself)
{
	bad_disk = 1;
	assert_contains(
		run((struct kti_view){ .rows = list_disks }, true, 0),
		"{\"size\":null,\"name\":\"nvme0n1\",\"unknown\":{\"size\":\"no memory there\"}}"
		"{\"size\":0,\"name\":\"loop0\"}");
	assert_true(report.damaged);
	assert_contains(run((struct kti_view){ .rows = list_disks, .order = "size" }, false, 0),
			"1.5 KiB  sda\n      ?  nvme0n1\n");
}

TEST(what_is_computed_from_a_failed_read_is_null)
{
	bad_disk = 0;
	assert_string_equal(run((struct kti_view){ .rows = list_from_earlier_reads }, false, 0),
			    "   SIZE  NAME\n      ?  sda\n6.0 MiB  nvme0n1\n");
	assert_true(report.damaged);
	assert_contains(run((struct kti_view){ .rows = list_sums }, true, 0), "\"size\":null");
}

TEST(a_value_that_a_sound_dump_may_lack_is_no_damage)
{
	bad_disk = 0;
	assert_contains(run((struct kti_view){ .rows = list_with_excuse }, true, 0),
			"\"unknown\":{\"size\":\"it is not counted\"}");
	assert_contains(run((struct kti_view){ .rows = list_disks,
					       .columns = KTI_COLUMNS({ "size", KTI_AS_BYTES,
									.best_effort = true },
								      { "name", KTI_AS_TEXT }) },
			    true, 0),
			"\"size\":null");
	assert_int_equal(report.messages.count, 2);
	assert_false(report.damaged);
}

TEST(a_sink_that_has_enough_ends_the_view)
{
	assert_string_equal(run((struct kti_view){ .rows = list_disks }, true, 1),
			    "{\"size\":1536,\"name\":\"sda\"}");
	assert_int_equal(disks_read, 1);
}

TEST(amounts_are_written_for_people)
{
	static const struct {
		enum kti_unit unit;
		int64_t number;
		const char *text;
	} cases[] = {
		{ KTI_IN_BYTES, 1024, "1.0 KiB" },
		{ KTI_IN_BYTES, (1 << 20) - 1, "1.0 MiB" },
		{ KTI_IN_BYTES, INT64_MAX, "8.0 EiB" },
		{ KTI_IN_NS, 999, "999 ns" },
		{ KTI_IN_NS, 1500, "1.5 us" },
		{ KTI_IN_NS, -2500000, "-2.5 ms" },
		{ KTI_IN_NS, 59999999999, "59.9 s" },
		{ KTI_IN_NS, 61000000000, "1 min 01 s" },
		{ KTI_IN_NS, 90000000000000, "1 d 01 h" },
		{ KTI_IN_UNIX_SECONDS, 1000000000, "2001-09-09 01:46:40 UTC" },
	};

	for (size_t i = 0; i < KTI_COUNT(cases); i++)
		assert_string_equal(
			kti_value_text(&arena,
				       &(struct kti_value){ .kind = KTI_SIGNED,
							    .number = (uint64_t)cases[i].number },
				       cases[i].unit),
			cases[i].text);
}

TEST(a_key_that_is_no_column_does_not_read_as_null)
{
	struct kti_value *row = kti_row(&arena);
	int status;

	row->columns = columns;
	assert_int_equal(kti_get(row, "size")->kind, KTI_NULL);

	pid_t child = fork();

	if (!child) {
		signal(SIGABRT, SIG_DFL);
		close(STDERR_FILENO);
		_exit(kti_get(row, "szie")->kind);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(a_table_is_aligned_and_in_the_declared_order, reset),
		cmocka_unit_test_setup(a_cell_that_cannot_be_read_costs_only_itself, reset),
		cmocka_unit_test_setup(what_is_computed_from_a_failed_read_is_null, reset),
		cmocka_unit_test_setup(a_value_that_a_sound_dump_may_lack_is_no_damage, reset),
		cmocka_unit_test_setup(a_sink_that_has_enough_ends_the_view, reset),
		cmocka_unit_test_setup(amounts_are_written_for_people, reset),
		cmocka_unit_test_setup(a_key_that_is_no_column_does_not_read_as_null, reset),
	};

	return cmocka_run_group_tests(tests, NULL, reset);
}
