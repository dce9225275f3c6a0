#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/output.h"
#include "inspect/model/collector.h"

static struct kti_error *choose(struct kti_call *call, const char *name,
				struct kti_collector *chosen)
{
	struct kti_collectors all = { 0 };

	KTI_TRY(KTI_ASK(call->target, &call->arena, KTI_OFFER(call->target, coverage), name, &all));

	const char *names = kti_join(&call->arena, all.names.items, all.names.count, ", ");

	*chosen = all.chosen;
	if (!all.names.count)
		return kti_error(KTI_ENOTFOUND, "the kernel has released all its collectors");
	if (!chosen->name)
		return kti_error(KTI_ENOTFOUND, "there is no collector %s; there are: %s", name,
				 names);
	if (!name && all.names.count > 1)
		kti_report_note(call->report, "this is the collector %s; --from chooses among: %s",
				chosen->name, names);
	if (chosen->lost)
		kti_report_damage(call->report,
				  kti_error(KTI_ETRUNCATED,
					    "the collector was full and missed %" PRIu64
					    " entries, so a line at 0 may have run",
					    chosen->lost));
	return NULL;
}

static struct kti_error *emit_blocks(struct kti_call *call, struct kti_collector *collector)
{
	struct kti_arena arena = { 0 };
	struct kti_error *err = NULL;

	if (!collector->is_trace)
		KTI_SORT(&collector->blocks, kti_compare_keys);
	for (size_t i = 0; i < collector->blocks.count && !err; i++, kti_arena_reset(&arena)) {
		struct kti_value *row = kti_row(&arena);
		struct kti_stack stack = { 0 };

		kti_stack_add(&call->target->program, collector->blocks.items[i].pc, false, &arena,
			      &stack);
		kti_put(row, "pc", KTI_ADDRESS, collector->blocks.items[i].pc);
		kti_put(row, "count", KTI_UNSIGNED, collector->blocks.items[i].count);
		kti_put_text(row, "function", stack.frames.items->function);
		kti_put_text(row, "file", stack.frames.items->file);
		kti_put(row, "line", stack.frames.items->line ? KTI_UNSIGNED : KTI_NULL,
			stack.frames.items->line);
		err = kti_emit(call, row);
	}
	kti_arena_free(&arena);
	kti_note_missing_image(call);
	return err;
}

/* Make a row of the tallies of one file, and move *next past them. */
static struct kti_value *row_of_file(struct kti_call *call, const struct kti_tally **next,
				     const struct kti_tally *end, bool is_summary)
{
	struct kti_value *row = kti_row(&call->arena);
	const char *file = (*next)->file;
	uint64_t found[2] = { 0 }, hit[2] = { 0 };

	kti_put_text(row, "file", file);

	struct kti_value *lists[] = { kti_put(row, "lines", is_summary ? KTI_NULL : KTI_LIST, 0),
				      kti_put(row, "functions", is_summary ? KTI_NULL : KTI_LIST,
					      0) };

	for (; *next < end && !strcmp((*next)->file, file); ++*next) {
		const struct kti_tally *tally = *next;
		bool is_function = tally->function;

		found[is_function]++;
		hit[is_function] += tally->count > 0;
		if (is_summary)
			continue;

		struct kti_value *out = kti_put(lists[is_function], NULL, KTI_RECORD, 0);

		if (is_function)
			kti_put_text(out, "name", tally->function);
		kti_put(out, "line", KTI_UNSIGNED, tally->line);
		kti_put(out, "count", KTI_UNSIGNED, tally->count);
	}
	kti_put(row, "lines_found", KTI_UNSIGNED, found[0]);
	kti_put(row, "lines_hit", KTI_UNSIGNED, hit[0]);
	kti_put(row, "functions_found", KTI_UNSIGNED, found[1]);
	kti_put(row, "functions_hit", KTI_UNSIGNED, hit[1]);
	return row;
}

static uint64_t number(const struct kti_value *row, const char *key)
{
	return kti_get(row, key)->number;
}

#define LINE(...) (kti_print(screen, KTI_PLAIN, __VA_ARGS__), kti_newline(screen))

static void show_lcov(struct kti_screen *screen, const struct kti_value *row)
{
	const struct kti_value *functions = kti_get(row, "functions");

	LINE("SF:%s", kti_get_text(row, "file", ""));
	for (const struct kti_value *one = functions->first; one; one = one->next)
		LINE("FN:%" PRIu64 ",%s", number(one, "line"), kti_get_text(one, "name", ""));
	for (const struct kti_value *one = functions->first; one; one = one->next)
		LINE("FNDA:%" PRIu64 ",%s", number(one, "count"), kti_get_text(one, "name", ""));
	LINE("FNF:%" PRIu64, number(row, "functions_found"));
	LINE("FNH:%" PRIu64, number(row, "functions_hit"));
	for (const struct kti_value *one = kti_get(row, "lines")->first; one; one = one->next)
		LINE("DA:%" PRIu64 ",%" PRIu64, number(one, "line"), number(one, "count"));
	LINE("LF:%" PRIu64, number(row, "lines_found"));
	LINE("LH:%" PRIu64, number(row, "lines_hit"));
	LINE("end_of_record");
}

static struct kti_error *emit_files(struct kti_call *call, const kti_blocks *blocks,
				    bool is_summary, const char *path)
{
	struct kti_coverage coverage;
	struct kti_output output;
	size_t files = 0;

	KTI_TRY(kti_coverage_of(&call->target->program, blocks, &call->arena, &coverage));
	if (coverage.rough)
		kti_report_note(
			call->report,
			"%zu functions show only each block's first line, which an optimiser can misplace; "
			"`help coverage` has the flags for exact lines",
			coverage.rough);
	if (coverage.strays)
		kti_report_damage(
			call->report,
			kti_error(
				KTI_ENOTFOUND,
				"%zu recorded addresses follow no call in the image, so a line at 0 may have run; "
				"they are a module's, or the kernel needs -fno-optimize-sibling-calls",
				coverage.strays));
	if (path)
		KTI_TRY(kti_output_open(call, path, KTI_OUTPUT_TEXT, &output));
	for (const struct kti_tally *next = coverage.tallies.items,
				    *end = next + coverage.tallies.count;
	     next < end; files++) {
		struct kti_value *row = row_of_file(call, &next, end, is_summary);

		if (path)
			show_lcov(&(struct kti_screen){ .file = output.file }, row);
		else
			KTI_TRY(kti_emit(call, row));
	}
	return path ? kti_output_finish(call, &output, files, "source file") : NULL;
}

static struct kti_error *check(const struct kti_call *call)
{
	return KTI_OFFER(call->target, coverage) ? NULL : kti_unsupported(call);
}

static struct kti_error *run(struct kti_call *call)
{
	const char *name = kti_option_text(&call->args, "from"), *path = kti_output_path(call);
	bool is_summary = kti_option_given(&call->args, "summary"),
	     by_block = kti_option_given(&call->args, "blocks");
	struct kti_collector collector = { 0 };

	if (is_summary + by_block + (path != NULL) > 1)
		return kti_error(KTI_EUSAGE, "give only one of --summary, --blocks and -o");
	KTI_TRY(choose(call, name, &collector));
	return by_block ? emit_blocks(call, &collector)
			: emit_files(call, &collector.blocks, is_summary, path);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	if (kti_get(row, "lines")->kind) {
		show_lcov(screen, row);
		return;
	}
	if (kti_get(row, "pc")->kind) {
		kti_print(screen, KTI_PLAIN, "%10" PRIu64 "  0x%016" PRIx64 "  ",
			  number(row, "count"), number(row, "pc"));
		kti_print(screen, KTI_NAME, "%s", kti_get_text(row, "function", "??"));
		if (kti_get(row, "file")->text) {
			kti_print(screen, KTI_PLAIN, " at ");
			kti_print(screen, KTI_PATH, "%s:%" PRIu64, kti_get(row, "file")->text,
				  number(row, "line"));
		}
		kti_newline(screen);
		return;
	}
	if (is_first) {
		kti_print(screen, KTI_HEADING, "%13s %5s %11s  FILE", "LINES", "", "FUNCTIONS");
		kti_newline(screen);
	}
	kti_print(screen, KTI_PLAIN,
		  "%6" PRIu64 "/%-6" PRIu64 " %4" PRIu64 "%% %5" PRIu64 "/%-5" PRIu64 "  ",
		  number(row, "lines_hit"), number(row, "lines_found"),
		  100 * number(row, "lines_hit") / KTI_MAX(number(row, "lines_found"), 1),
		  number(row, "functions_hit"), number(row, "functions_found"));
	kti_print(screen, KTI_PATH, "%s", kti_get_text(row, "file", ""));
	kti_newline(screen);
}

static const struct kti_column tally_columns[] = {
	{ "name", KTI_AS_TEXT },
	{ "line", KTI_AS_NUMBER },
	{ "count", KTI_AS_NUMBER },
	{ 0 },
};

const struct kti_command kti_coverage_command = {
	.name = "coverage",
	.summary = "which lines have run and which have not, as lcov",
	.details =
		"genhtml renders its output. Lines are exact for code built with -O0, and under\n"
		"clang also with -fsanitize-coverage=no-prune -grecord-command-line.\n",
	.group = KTI_GROUP_TRACE,
	.options = KTI_OPTIONS({ "from", KTI_TAKES_TEXT("COLLECTOR"),
				 .help = "read this collector, and not the whole kernel's" },
			       { "summary", KTI_FLAG, .help = "a line for each source file" },
			       { "blocks", KTI_FLAG,
				 .help = "what was recorded: a trace in order, or the counters" },
			       { "o", KTI_TAKES_TEXT("FILE"), .help = "write the lcov there" }),
	.columns = KTI_COLUMNS(
		{ "file", KTI_AS_TEXT }, { "lines", KTI_AS_LIST, .fields = tally_columns },
		{ "functions", KTI_AS_LIST, .fields = tally_columns },
		{ "lines_found", KTI_AS_NUMBER }, { "lines_hit", KTI_AS_NUMBER },
		{ "functions_found", KTI_AS_NUMBER }, { "functions_hit", KTI_AS_NUMBER },
		{ "pc", KTI_AS_ADDRESS }, { "count", KTI_AS_NUMBER }, { "function", KTI_AS_TEXT },
		{ "line", KTI_AS_NUMBER }, { "path", KTI_AS_TEXT }),
	.check = check,
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
	.show = show,
};
