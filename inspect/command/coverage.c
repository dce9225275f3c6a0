#include <stdlib.h>
#include <string.h>

#include "inspect/command/fields.h"
#include "inspect/command/output.h"
#include "inspect/kernel/collector.h"

static struct kti_error *choose(struct kti_call *call, const char *name,
				struct kti_collector *chosen)
{
	struct kti_collectors all = { 0 };
	const char *names = "";

	KTI_TRY(call->target->ops->coverage(call->target, name, &call->arena, &all));
	KTI_EACH(other, &all.names)
		names = kti_arena_format(&call->arena, "%s%s%s", names, *names ? ", " : "", *other);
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

/* Takes the tallies of one file. */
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

static struct kti_error *run(struct kti_call *call)
{
	const char *name = kti_take_text(call, "--from"), *path;
	bool is_summary = kti_take_flag(call, "--summary"),
	     by_block = kti_take_flag(call, "--blocks");
	struct kti_collector collector = { 0 };

	KTI_TRY(kti_take_output(call, &path));
	KTI_TRY(kti_take_end(call));
	if (name && !*name)
		return kti_error(KTI_EUSAGE, "--from needs a collector's name");
	if (is_summary + by_block + (path != NULL) > 1)
		return kti_error(KTI_EUSAGE, "give only one of --summary, --blocks and -o");
	if (!call->target->ops->coverage)
		return kti_unsupported(call);
	KTI_TRY(choose(call, name, &collector));
	return by_block ? emit_blocks(call, &collector)
			: emit_files(call, &collector.blocks, is_summary, path);
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	if (kti_show_output(screen, row))
		return;
	if (kti_get(row, "lines")->kind) {
		show_lcov(screen, row);
		return;
	}
	if (kti_get(row, "pc")->kind) {
		kti_print(screen, KTI_PLAIN, "%10" PRIu64 "  0x%016" PRIx64 "  ",
			  number(row, "count"), number(row, "pc"));
		kti_show_frame(screen, row);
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

const struct kti_command kti_coverage_command = {
	.name = "coverage",
	.usage = "[--from COLLECTOR] [--summary | --blocks | -o FILE]",
	.summary = "which lines have run and which have not, as lcov",
	.details =
		"genhtml renders what it prints, or writes to FILE. --summary has a line for each\n"
		"source file. --blocks lists what was recorded: a trace in order, or the counters.\n"
		"It reads the whole kernel's collector, unless --from names another.\n"
		"Lines are exact for code built with -O0, and under clang also with\n"
		"-fsanitize-coverage=no-prune -grecord-command-line.\n",
	.needs = KTI_NEEDS_PROGRAM,
	.run = run,
	.show = show,
};
