#include "inspect/command/triage/triage.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "inspect/base/map.h"
#include "inspect/command/triage/pool.h"

#define DEFAULT_TIMEOUT 600
#define MAX_WORKERS 1024
#define INDENT 8

/* In the order in which they are shown. */
enum outcome {
	CRASHED,
	NO_PANIC,
	FAILED,
};

struct group {
	enum outcome outcome;
	const char *key;
	const struct kti_value *example;
	size_t count, partial;
};

struct triage {
	struct kti_call *call;
	kti_triage_inputs inputs;
	uint64_t timeout;
	bool wants_groups;
	KTI_VECTOR(struct group *) groups;
	struct kti_map by_key;
	size_t rows, failed, partial;
};

static void work(size_t job, FILE *out, void *arg)
{
	const struct triage *triage = arg;
	const struct kti_triage_input *input = &triage->inputs.items[job];
	struct stat status;

	/* A pipe gets no time limit, since it takes as long as its writer does. */
	if (strcmp(input->path, "-") != 0 && !stat(input->path, &status) &&
	    !S_ISFIFO(status.st_mode))
		alarm((unsigned)KTI_MIN(triage->timeout, UINT32_MAX));
	kti_triage_examine(input, triage->call->images, out);
}

static enum outcome outcome_of(const struct kti_value *row)
{
	if (kti_get(row, "error")->text)
		return FAILED;
	return kti_triage_is_crash(row) ? CRASHED : NO_PANIC;
}

/* A row of an earlier `triage --groups` stands for many inputs. */
static size_t inputs_in(const struct kti_value *row)
{
	return KTI_MAX(kti_get(row, "count")->number, 1);
}

static size_t partial_inputs_in(const struct kti_value *row)
{
	const struct kti_value *partial = kti_get(row, "partial");

	return partial->text ? 1 : partial->number;
}

/* With no signature only equal messages are grouped, and each bad input stands alone. */
static void add_to_group(struct triage *triage, const struct kti_value *row)
{
	struct kti_arena *arena = &triage->call->arena;
	enum outcome outcome = outcome_of(row);
	const char *key = kti_get_text(row, outcome == FAILED ? "path" : "signature",
				       kti_get_text(row, "message", ""));
	struct group *group = outcome == FAILED ? NULL : kti_map_get(&triage->by_key, key, outcome);
	bool is_partial = partial_inputs_in(row) == inputs_in(row);

	if (!group) {
		group = *KTI_PUSH(arena, &triage->groups) = KTI_NEW(arena, struct group);
		*group = (struct group){ .outcome = outcome,
					 .key = kti_arena_format(arena, "%s", key) };
		kti_map_add(&triage->by_key, group->key, outcome, group);
	}
	/* The example is the first that is whole. */
	if (!group->count || (group->partial == group->count && !is_partial))
		group->example = kti_value_copy(arena, row);
	group->count += inputs_in(row);
	group->partial += partial_inputs_in(row);
}

static struct kti_error *take_row(struct triage *triage, struct kti_value *row)
{
	triage->rows += inputs_in(row);
	triage->failed += outcome_of(row) == FAILED ? inputs_in(row) : 0;
	triage->partial += partial_inputs_in(row);
	if (!triage->wants_groups)
		return kti_emit(triage->call, row);
	add_to_group(triage, row);
	return NULL;
}

static struct kti_error *collect(size_t job, char *output, const char *failure, void *arg)
{
	struct triage *triage = arg;
	const char *path = triage->inputs.items[job].path;
	struct kti_arena arena = { 0 };
	struct kti_error *err = NULL;

	for (char *line; !err && (line = strsep(&output, "\n")) && output;
	     kti_arena_reset(&arena)) {
		struct kti_value *row = kti_triage_parse(line, &arena);

		if (!row)
			row = kti_triage_failure(
				path,
				kti_arena_format(&arena, "a line is not one of triage's: %.40s",
						 line),
				&arena);
		err = take_row(triage, row);
	}
	if (!err && failure)
		err = take_row(triage, kti_triage_failure(path, failure, &arena));
	kti_arena_free(&arena);
	return err;
}

static int by_count(const void *left, const void *right)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

	return a->outcome != b->outcome ? KTI_COMPARE(a->outcome, b->outcome)
	       : a->count != b->count   ? KTI_COMPARE(b->count, a->count)
					: strcmp(a->key, b->key);
}

static struct kti_error *emit_groups(struct triage *triage)
{
	static const char *const keys[] = { "signature", "message",  "kind", "path",
					    "host",      "hostname", "error" };

	KTI_SORT(&triage->groups, by_count);
	KTI_EACH(group, &triage->groups) {
		struct kti_value *row = kti_row(&triage->call->arena);

		kti_put(row, "count", KTI_UNSIGNED, (*group)->count);
		kti_put(row, "partial", KTI_UNSIGNED, (*group)->partial);
		for (size_t i = 0; i < KTI_COUNT(keys); i++)
			kti_put_text(row, keys[i], kti_get((*group)->example, keys[i])->text);
		KTI_TRY(kti_emit(triage->call, row));
	}
	return NULL;
}

static uint64_t count_cpus(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed)
		       ? (uint64_t)KTI_MAX(sysconf(_SC_NPROCESSORS_ONLN), 1)
		       : (uint64_t)CPU_COUNT(&allowed);
}

static struct kti_error *take_arguments(struct triage *triage, uint64_t *workers)
{
	struct kti_call *call = triage->call;

	triage->wants_groups = kti_option_given(&call->args, "groups") || !call->json;
	triage->timeout = kti_option_number(&call->args, "timeout", DEFAULT_TIMEOUT);
	*workers = kti_option_number(&call->args, "j", count_cpus());
	if (!*workers)
		return kti_error(KTI_EUSAGE, "-j needs a number of at least 1");
	if (!call->word_count)
		return kti_error(KTI_EUSAGE, "name files or folders");
	for (size_t i = 0; i < call->word_count; i++) {
		if (*call->words[i] == '-' && call->words[i][1] && access(call->words[i], F_OK))
			return kti_error(KTI_EUSAGE, "triage does not take %s", call->words[i]);
		kti_triage_find(call->words[i], &call->arena, &triage->inputs);
	}
	KTI_EACH(input, &triage->inputs)
		kti_target_add_input(call->target, input->path);
	kti_triage_gather(&triage->inputs, &call->arena);
	return triage->inputs.count ? NULL : kti_error(KTI_EFAILED, "there are no files to triage");
}

static struct kti_error *run(struct kti_call *call)
{
	struct triage triage = { .call = call };
	uint64_t workers;

	KTI_TRY(take_arguments(&triage, &workers));

	struct kti_error *err =
		kti_pool_run(&(struct kti_pool){ triage.inputs.count, KTI_MIN(workers, MAX_WORKERS),
						 work, collect, call->progress, &triage });

	kti_map_free(&triage.by_key);
	KTI_TRY(err);
	KTI_TRY(emit_groups(&triage));
	if (!triage.rows)
		kti_report_note(call->report, "there is no core or log among these files");
	if (triage.partial)
		kti_report_damage(call->report,
				  kti_error(KTI_ETRUNCATED,
					    "%zu of %zu inputs could be read only in part",
					    triage.partial, triage.rows));
	return triage.failed ? kti_error(KTI_EFAILED, "%zu of %zu inputs could not be read",
					 triage.failed, triage.rows)
			     : NULL;
}

static void show_path(struct kti_screen *screen, const struct kti_value *row)
{
	const char *host = kti_get(row, "host")->text;
	struct utsname system;

	if (host && !uname(&system) && strcmp(host, system.nodename) != 0)
		kti_print(screen, KTI_PATH, "%s:", host);
	kti_print(screen, KTI_PATH, "%s", kti_get_text(row, "path", ""));
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	enum outcome outcome = outcome_of(row);
	uint64_t partial = kti_get(row, "partial")->number;

	(void)is_first;
	if (outcome == FAILED) {
		kti_print(screen, KTI_ALARM, "%6s  ", "error");
		show_path(screen, row);
		kti_print(screen, KTI_PLAIN, ": %s", kti_get(row, "error")->text);
		kti_newline(screen);
		return;
	}
	kti_print(screen, KTI_HEADING, "%6" PRIu64 "  %s", kti_get(row, "count")->number,
		  outcome == NO_PANIC ? "no panic"
				      : kti_get_text(row, "signature", "no signature"));
	if (partial)
		kti_print(screen, KTI_FAINT, " (%" PRIu64 " read only in part)", partial);
	kti_newline(screen);
	if (outcome == CRASHED) {
		screen->clipping = true;
		kti_tab(screen, INDENT);
		kti_print(screen, KTI_PLAIN, "%s",
			  kti_get_text(row, "message", "(the message is not known)"));
		kti_newline(screen);
	}
	kti_tab(screen, INDENT);
	show_path(screen, row);
	if (kti_get(row, "hostname")->text)
		kti_print(screen, KTI_FAINT, " (from %s)", kti_get(row, "hostname")->text);
	kti_newline(screen);
}

const struct kti_command kti_triage_command = {
	.name = "triage",
	.usage = "PATH...",
	.summary = "group many cores and logs by their bug; it needs no target",
	.details =
		"PATH is a file, a folder to search, or an earlier triage's JSON lines, which are merged.\n",
	.group = KTI_GROUP_TOOLS,
	.options = KTI_OPTIONS(
		{ "groups", KTI_FLAG,
		  .help = "with --json, a line for each group and not for each input" },
		{ "j", KTI_TAKES_NUMBER("COUNT"), .help = "how many inputs to read at once" },
		{ "timeout", KTI_TAKES_NUMBER("SECONDS"), .help = "how long one input may take" }),
	.columns = KTI_COLUMNS(
		{ "path", KTI_AS_TEXT }, { "host", KTI_AS_TEXT }, { "signature", KTI_AS_TEXT },
		{ "message", KTI_AS_TEXT }, { "hostname", KTI_AS_TEXT }, { "kind", KTI_AS_TEXT },
		{ "kernel", KTI_AS_TEXT }, { "release", KTI_AS_TEXT }, { "reports", KTI_AS_NUMBER },
		{ "partial", KTI_AS_ANY }, { "error", KTI_AS_TEXT }, { "count", KTI_AS_NUMBER }),
	.takes_dashes = true,
	.run = run,
	.show = show,
};
