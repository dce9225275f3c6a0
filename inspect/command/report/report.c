/* One page for a bug report. Its data is what the other commands answer. */
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/output.h"
#include "inspect/command/report/page.h"
#include "inspect/command/report/secrets.h"
#include "inspect/command/report/source.h"
#include "inspect/command/view.h"

#define EVENTS 5000
#define TEXT_WIDTH 160

struct part {
	const char *name;                  /* by which the page knows it */
	const struct kti_command *command; /* NULL if the page is to make no mention of it */
	const char *words[2];
	enum kti_page_form form;
};

struct writer {
	struct kti_call *call;
	struct kti_output output;
	struct kti_value *about;     /* the report itself, and how each part went */
	struct kti_secrets *secrets; /* NULL if the page may have them */
};

/* Whether a command that gave no answer was asked for what the target never had. Only a dump has
 * memory, so only from a dump can it be missing. */
static bool never_had(const struct kti_call *call, const struct kti_error *err)
{
	bool is_dump = call->target->has_all_threads && !call->target->is_snapshot;
	struct kti_error *unsupported = kti_unsupported(call);
	bool is_unsupported = !strcmp(err->message, unsupported->message);

	kti_error_free(unsupported);
	return is_unsupported || err->code == KTI_ENOTFOUND ||
	       (!is_dump && (err->code == KTI_EABSENT || err->code == KTI_EFAILED));
}

static void put_notes(struct kti_value *record, const struct kti_report *report)
{
	struct kti_value *notes = kti_put(record, "notes", KTI_LIST, 0);

	KTI_EACH(message, &report->messages)
		kti_put_text(notes, NULL, kti_arena_text(notes->arena, *message, SIZE_MAX));
	if (report->dropped)
		kti_put_text(notes, NULL,
			     kti_arena_format(notes->arena, "and %zu more", report->dropped));
}

/* Returns what the command wrote, to be freed. */
static char *ask(const struct writer *writer, struct part part, struct kti_report *report)
{
	struct kti_target *target = writer->call->target;
	struct kti_report *outer = target->program.report;
	char *answer;
	size_t len;
	struct kti_screen screen = { .file = open_memstream(&answer, &len), .width = TEXT_WIDTH };
	struct kti_call call = {
		.command = part.command,
		.target = target,
		.report = report,
		.words = part.words,
		.word_count = !!part.words[0] + !!part.words[1],
		.screen = &screen,
		.json = part.form == KTI_PAGE_JSON,
		.is_nested = true,
		.censor = writer->secrets ? kti_secrets_censor : NULL,
		.censor_arg = writer->secrets,
	};

	if (!screen.file)
		kti_out_of_memory();
	target->program.report = report;

	struct kti_error *err = kti_command_answer(&call);

	if (err && !call.rows && never_had(&call, err))
		kti_report_note(report, "%s", kti_error_to_text(&call.arena, err));
	else
		kti_report_damage(report, err);
	target->program.report = outer;
	kti_arena_free(&call.arena);
	kti_close_memstream(screen.file, &answer);
	return answer;
}

static void add_part(struct writer *writer, struct kti_value *outcomes, struct part part)
{
	struct kti_call *call = writer->call;
	struct kti_report report = { .why_absent = call->target->why_absent };
	struct kti_value *outcome = kti_put(outcomes, part.name, KTI_RECORD, 0);
	char *answer = ask(writer, part, &report);

	kti_page_add(writer->output.file, part.name, part.form, answer);
	free(answer);
	kti_put(outcome, "partial", KTI_TRUTH, report.damaged);
	put_notes(outcome, &report);
	/* A part's notes reach the terminal only if the part is damaged. The page has them all. */
	call->report->damaged |= report.damaged;
	for (size_t i = 0; report.damaged && i < report.messages.count; i++)
		kti_report_note(call->report, "%s", report.messages.items[i]);
	kti_report_clear(&report);
}

/* NULL if the target has no view of that name. */
static const struct kti_command *command_of_view(struct kti_call *call, const char *name)
{
	const struct kti_view *view = kti_target_view(call->target, name);

	if (!view)
		return NULL;

	struct kti_command *command = KTI_NEW(&call->arena, struct kti_command);

	*command = kti_command_of_view(view);
	return command;
}

static void add_parts(struct writer *writer, uint64_t events)
{
	struct kti_call *call = writer->call;
	struct kti_value *outcomes = kti_put(writer->about, "parts", KTI_RECORD, 0);
	const char *count = kti_arena_format(&call->arena, "%" PRIu64, events);
	/* Only a kernel whose settings have scopes knows what they were at first. */
	const char *changed = KTI_OFFER(call->target, has_sysctl_scopes) ? "--changed" : NULL;
	const struct part parts[] = {
		{ "summary", &kti_summary_command, { NULL }, KTI_PAGE_JSON },
		{ "text", &kti_summary_command, { NULL }, KTI_PAGE_TEXT },
		{ "panics", &kti_panic_command, { NULL }, KTI_PAGE_JSON },
		/* A process's arguments can hold a password. */
		{ "threads", &kti_threads_command, { "--brief" }, KTI_PAGE_JSON },
		{ "stacks", &kti_stacks_command, { NULL }, KTI_PAGE_JSON },
		{ "waits", &kti_waits_command, { NULL }, KTI_PAGE_JSON },
		{ "owners", command_of_view(call, "meminfo"), { "--owners" }, KTI_PAGE_JSON },
		{ "trace", &kti_trace_command, { "-n", count }, KTI_PAGE_JSON },
		{ "cpu_time", &kti_account_command, { "--by", "cpu" }, KTI_PAGE_JSON },
		{ "thread_time", &kti_account_command, { NULL }, KTI_PAGE_JSON },
		{ "flame", &kti_profile_command, { "--export", "svg" }, KTI_PAGE_SVG },
		{ "sysctls", &kti_sysctl_command, { changed }, KTI_PAGE_JSON },
		{ "log", &kti_log_command, { NULL }, KTI_PAGE_JSON },
	};

	kti_put(writer->about, "events", KTI_UNSIGNED, events);
	kti_put(writer->about, "only_changed", KTI_TRUTH, changed != NULL);
	for (size_t i = 0; i < KTI_COUNT(parts) && !kti_interrupted; i++)
		if (parts[i].command)
			add_part(writer, outcomes, parts[i]);
}

/* *tree is NULL if no source is wanted. */
static struct kti_error *take_tree(struct kti_call *call, const char **tree)
{
	const char *folder = kti_option_text(&call->args, "source");

	*tree = NULL;
	if (kti_option_given(&call->args, "no-source"))
		return folder ? kti_error(KTI_EUSAGE, "--source and --no-source do not go together")
			      : NULL;
	if (!folder)
		return NULL;
	if (!kti_path_is_folder(folder))
		return kti_error(KTI_EUSAGE, "--source needs a folder");

	char *real = realpath(folder, NULL);

	*tree = real ? kti_arena_text(&call->arena, real, SIZE_MAX) : NULL;
	free(real);
	return NULL;
}

static void add_sources(struct writer *writer, const char *tree)
{
	struct kti_value *sources = kti_put(writer->about, "sources", KTI_LIST, 0);

	if (tree && kti_put_sources(sources, writer->call->target, tree) && !sources->count)
		kti_report_note(writer->call->report, "the kernel's source is not in %s", tree);
}

/* Whether the image's build id differs from the target's, either of which may be padded. The
 * warning from when the target was opened may be long gone in a shell, so the page repeats it. */
static bool has_wrong_image(const struct kti_target *target)
{
	const struct kti_image *image = target->program.kernel.image;

	return image && target->build_id &&
	       !(image->build_id && (kti_after(image->build_id, target->build_id) ||
				     kti_after(target->build_id, image->build_id)));
}

static struct kti_error *run(struct kti_call *call)
{
	struct writer writer = { .call = call, .about = kti_row(&call->arena) };
	struct kti_value *row = kti_row(&call->arena);
	uint64_t events = kti_option_number(&call->args, "events", EVENTS);
	bool keeps_secrets = kti_option_given(&call->args, "with-secrets");
	struct kti_secrets secrets = { 0 };
	const char *path = kti_output_path(call), *tree;

	KTI_TRY(take_tree(call, &tree));
	KTI_TRY(kti_output_open(call, path, KTI_OUTPUT_BYTES, &writer.output));
	kti_program_need_dwarf(&call->target->program);
	put_notes(writer.about, call->report);
	kti_put(writer.about, "wrong_image", KTI_TRUTH, has_wrong_image(call->target));
	kti_put(writer.about, "with_secrets", KTI_TRUTH, keeps_secrets);
	if (!keeps_secrets)
		kti_secrets_find(writer.secrets = &secrets, call->target, &call->arena);
	kti_page_begin(writer.output.file);
	add_parts(&writer, events);
	if (!keeps_secrets)
		kti_secrets_censor(&secrets, writer.about);
	kti_secrets_free(&secrets);
	add_sources(&writer, tree);
	/* This part comes last, so that the page can tell from its absence that the file is cut
	 * short. */
	kti_page_add_value(writer.output.file, "about", writer.about);
	KTI_TRY(kti_output_close(call, &writer.output, NULL));
	kti_put_text(row, "path", path);
	return strcmp(path, "-") ? kti_emit(call, row) : NULL;
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	kti_print(screen, KTI_PLAIN, "Wrote the report to ");
	kti_print_scalar(screen, KTI_PATH, kti_get(row, "path"));
	kti_newline(screen);
}

const struct kti_command kti_report_command = {
	.name = "report",
	.summary = "one HTML page to attach to a bug",
	.details =
		"The page needs no other file, and loads nothing from the network. It hides root-only\n"
		"sysctls, passwords, most values of boot arguments, and processes' arguments.\n",
	.group = KTI_GROUP_TOOLS,
	.options = KTI_OPTIONS(
		{ "o", KTI_TAKES_TEXT("FILE"), .is_required = true,
		  .help = "where to write the page" },
		{ "source", KTI_TAKES_TEXT("FOLDER"),
		  .help = "quote the source around the crash from this tree" },
		{ "no-source", KTI_FLAG, .help = "quote none, as is the default" },
		{ "events", KTI_TAKES_NUMBER("COUNT"),
		  .help = "how many of the last events the timeline has; 5000 by default" },
		{ "with-secrets", KTI_FLAG, .help = "hide nothing" }),
	.columns = KTI_COLUMNS({ "path", KTI_AS_TEXT }),
	.needs = KTI_NEEDS_KERNEL,
	.run = run,
	.show = show,
};
