/* The command `probe`. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "inspect/command/live/live.h"
#include "inspect/command/live/probe/rows.h"
#include "inspect/dtrace/compile.h"
#include "inspect/dtrace/control.h"

#define MAX_SOURCE (1 << 20)

struct request {
	struct kti_d_input input;
	bool lists, only_compiles;
	uint64_t most_ns;
};

/* ---- The arguments */

static struct kti_error *read_source(const char *path, struct kti_arena *arena,
				     struct kti_d_source *source)
{
	FILE *file = strcmp(path, "-") ? fopen(path, "r") : stdin;
	char *text = kti_arena_alloc(arena, MAX_SOURCE + 1, 1);
	size_t len = file ? fread(text, 1, MAX_SOURCE + 1, file) : 0;
	int error = !file || ferror(file) ? errno : len > MAX_SOURCE ? EFBIG : 0;

	if (file && file != stdin)
		fclose(file);
	*source = (struct kti_d_source){ path, text, len, KTI_PROBE_NAME };
	return error ? kti_error(KTI_EFAILED, "%s: %s", path, strerror(error)) : NULL;
}

/* The options are taken in order, since a later one overrides, and clauses run as they are given.
 */
static struct kti_error *take_option(struct kti_call *call, const struct kti_given *given,
				     struct kti_d_input *input)
{
	static const char by_last_field[] = "Pmfn";
	struct kti_arena *arena = &call->arena;
	char letter = *given->option->name;
	const char *field = strchr(by_last_field, letter);

	if (given->option->name[1] || letter == 'e')
		return NULL;
	if (letter == 's') {
		kti_target_add_input(call->target, given->text);
		return read_source(given->text, arena, KTI_PUSH(arena, &input->sources));
	}
	if (field)
		*KTI_PUSH(arena, &input->sources) =
			(struct kti_d_source){ kti_arena_format(arena, "-%c", letter), given->text,
					       strlen(given->text),
					       (enum kti_probe_field)(field - by_last_field) };
	else
		*KTI_PUSH(arena, &input->options) =
			letter == 'x'   ? given->text
			: letter == 'b' ? kti_arena_format(arena, "bufsize=%s", given->text)
			: letter == 'q' ? "quiet"
			: letter == 'F' ? "flowindent"
					: "zdefs";
	return NULL;
}

static struct kti_error *take_request(struct kti_call *call, struct request *request)
{
	*request = (struct request){ .lists = kti_option_given(&call->args, "l"),
				     .only_compiles = kti_option_given(&call->args, "e"),
				     .most_ns = kti_option_number(&call->args, "for", UINT64_MAX) };
	KTI_EACH(given, &call->args.given)
		KTI_TRY(take_option(call, given, &request->input));
	KTI_EACH(word, &call->args.operands) {
		if (**word == '-' && (*word)[1] && !isdigit((unsigned char)(*word)[1]))
			return kti_error(KTI_EUSAGE, "probe does not take %s", *word);
		*KTI_PUSH(&call->arena, &request->input.arguments) = *word;
	}
	return request->input.arguments.count && !request->input.sources.count
		       ? kti_error(KTI_EUSAGE,
				   "a script's file needs -s before it, and its text -n")
		       : NULL;
}

/* ---- Running */

static volatile sig_atomic_t is_asked_to_end;

/* The first signal lets END fire and the totals be printed, and the second does not wait. */
static void on_signal(int number)
{
	(void)number;
	kti_interrupted = is_asked_to_end;
	is_asked_to_end = true;
}

static const int end_signals[] = { SIGINT, SIGTERM, SIGHUP };

static void catch_signals(struct sigaction usual[KTI_COUNT(end_signals)])
{
	is_asked_to_end = false;
	for (size_t i = 0; i < KTI_COUNT(end_signals); i++)
		if (!sigaction(end_signals[i], NULL, &usual[i]) &&
		    (end_signals[i] != SIGHUP || usual[i].sa_handler != SIG_IGN))
			sigaction(end_signals[i],
				  &(struct sigaction){ .sa_handler = on_signal,
						       .sa_flags = SA_RESTART },
				  NULL);
}

static bool is_over(const struct kti_consumer *consumer)
{
	return is_asked_to_end || consumer->news.state > KT_SCRIPT_RUNNING;
}

static struct kti_error *poll_script(void *arg)
{
	struct kti_consumer *consumer = arg;
	const struct kti_call *call = consumer->arg;

	KTI_TRY(kti_script_poll(call->target->live, consumer));
	return is_over(consumer) ? kti_error(KTI_EINTERRUPTED, "the script is over") : NULL;
}

static struct kti_error *tell_matches(struct kti_call *call, const struct kti_script *script,
				      const kti_probe_indexes *refused)
{
	size_t count = script->probes.count - refused->count;

	KTI_EACH(index, refused)
		kti_probe_notice(
			call->screen,
			kti_arena_format(
				&call->arena, "a probe in %s is refused: probes themselves need it",
				kti_script_text(script, script->probes.items[*index].function,
						&call->arena)));
	if (refused->count && !count)
		return kti_error(KTI_EFAILED, "the script has no probe left");
	if (!(script->header.flags & KT_SCRIPT_QUIET) && !call->json)
		kti_probe_notice(call->screen,
				 kti_arena_format(&call->arena, "the script matched %zu probe%s",
						  count, count == 1 ? "" : "s"));
	return NULL;
}

static void tell_lowered_sizes(struct kti_call *call, const struct kti_consumer *consumer)
{
	const struct kt_script *header = &consumer->script.header;
	const struct {
		const char *option, *member;
		uint32_t wish;
	} sizes[] = { { "bufsize", "buffer_size", header->buffer_size },
		      { "dynvarsize", "variable_size", header->variable_size },
		      { "specsize", "speculation_size", header->speculation_size } };

	for (size_t i = 0; i < KTI_COUNT(sizes); i++) {
		uint64_t size =
			sizes[i].wish ? kti_probing_figure(&consumer->probing, sizes[i].member) : 0;

		if (size && size < sizes[i].wish)
			kti_probe_notice(call->screen,
					 kti_arena_format(&call->arena,
							  "%s is lowered to %" PRIu64 " bytes",
							  sizes[i].option, size));
	}
}

static void tell_nested(struct kti_call *call, const struct kti_consumer *consumer)
{
	uint64_t count = kti_probing_figure(&consumer->probing, "nested");

	if (count)
		kti_report_note(
			call->report,
			"%" PRIu64
			" firing%s within another probe did not run: in an NMI, or in a function that probes themselves call",
			count, count == 1 ? "" : "s");
}

static struct kti_error *follow(struct kti_call *call, struct kti_consumer *consumer,
				uint64_t most_ns)
{
	struct kti_error *err = poll_script(consumer);

	if (!err)
		err = kti_follow_target(call,
					most_ns == UINT64_MAX ? most_ns : most_ns / 1000000 + 1,
					poll_script, consumer);
	if (!kti_error_is(err, KTI_EINTERRUPTED) || !is_over(consumer))
		return err;
	kti_error_free(err);
	return NULL;
}

static struct kti_error *run_script(struct kti_call *call, struct kti_consumer *consumer,
				    uint64_t most_ns)
{
	struct kti_live *live = call->target->live;
	kti_probe_indexes refused = { 0 };

	KTI_TRY(kti_script_start(live, consumer, &call->arena, &refused));

	struct kti_error *err = tell_matches(call, &consumer->script, &refused);

	tell_lowered_sizes(call, consumer);
	if (!err)
		err = follow(call, consumer, most_ns);
	/* Remove the probes from the kernel even after an error or Ctrl-C. */
	kti_interrupted = false;
	if (!live->has_died)
		kti_fail(&err, kti_script_stop(live));
	KTI_TRY(err);
	KTI_TRY(kti_consume(consumer));
	KTI_TRY(kti_consume_totals(consumer));
	tell_nested(call, consumer);
	call->status = (int)(consumer->news.exit_status & 0xff);
	if (live->has_died)
		return kti_error(KTI_EFAILED, "the script was cut short, and END has not fired");
	return consumer->news.state == KT_SCRIPT_ABANDONED
		       ? kti_error(KTI_EFAILED,
				   "the kernel had no word from ktinspect for %" PRIu32
				   " ms, and ended the script",
				   consumer->script.header.lease_ms)
		       : NULL;
}

static struct kti_error *list(struct kti_call *call, const struct kti_catalog *catalog,
			      const struct kti_script *script)
{
	for (size_t i = 0; i < (script ? script->probes.count : catalog->probes.count); i++) {
		uint32_t id = script ? script->probes.items[i].id : (uint32_t)i + 1;

		KTI_TRY(kti_emit_probe(call, &catalog->probes.items[id - 1], id));
	}
	return call->rows ? NULL : kti_error(KTI_ENOTFOUND, "no probe matches");
}

static struct kti_error *compile_and_run(struct kti_call *call, const struct request *request,
					 struct kti_consumer *consumer)
{
	struct kti_target *target = call->target;
	struct sigaction usual[KTI_COUNT(end_signals)];
	struct kti_catalog catalog;

	KTI_TRY(kti_catalog_read(target->live, &target->program, &call->arena, &catalog));
	if (!request->input.sources.count)
		return list(call, &catalog, NULL);
	KTI_TRY(kti_d_compile(&request->input, &target->program, &catalog, &call->arena,
			      &consumer->script));
	if (request->lists || request->only_compiles)
		return request->lists ? list(call, &catalog, &consumer->script) : NULL;
	catch_signals(usual);

	struct kti_error *err = run_script(call, consumer, request->most_ns);

	for (size_t i = 0; i < KTI_COUNT(end_signals); i++)
		sigaction(end_signals[i], &usual[i], NULL);
	return err;
}

/* ---- What a script has left */

static struct kti_error *show_remains(struct kti_call *call, struct kti_consumer *consumer)
{
	struct kti_cursor bytes;

	KTI_TRY(kti_probing_script(&consumer->probing, &call->arena, &bytes));
	KTI_TRY(kti_script_decode(bytes, &call->arena, &consumer->script));
	consumer->is_late = true;
	kti_report_damage(call->report, kti_consume(consumer));
	if (consumer->news.state > KT_SCRIPT_RUNNING)
		kti_report_note(call->report, "this is what the last script left; it had ended");
	for (size_t i = 0; i < consumer->script.maps.count; i++)
		if (consumer->news.generations[i])
			kti_report_note(
				call->report, "%s has only what came after its last clear or trunc",
				kti_script_text(&consumer->script,
						consumer->script.maps.items[i].name, &call->arena));
	tell_nested(call, consumer);
	return kti_consume_totals(consumer);
}

static struct kti_error *check(const struct kti_call *call)
{
	return !strcmp(call->target->kernel, "kt")
		       ? NULL
		       : kti_error(KTI_EFAILED, "only a kernel that links libkt has probes");
}

static struct kti_error *run(struct kti_call *call)
{
	struct request request;
	struct kti_consumer consumer = { .deliver = kti_emit_probe_event, .arg = call };

	KTI_TRY(take_request(call, &request));

	bool needs_kernel = request.lists || request.input.sources.count;

	KTI_TRY(needs_kernel ? kti_need_control(call, request.lists ? "listing probes" : "a script")
			     : NULL);
	KTI_TRY(kti_probing_find(call->target, &consumer.probing));

	struct kti_error *err = needs_kernel ? compile_and_run(call, &request, &consumer)
					     : show_remains(call, &consumer);

	kti_consumer_close(&consumer);
	return err;
}

const struct kti_command kti_probe_command = {
	.name = "probe",
	.usage = "[ARG...]",
	.summary = "run a D script in a running kernel, as dtrace does",
	.details =
		"The script runs until it calls exit, or until Ctrl-C. An ARG is $1 and so on. With no\n"
		"script, this shows what the last one left in the kernel or in its core.\n",
	.group = KTI_GROUP_LIVE,
	.options = KTI_OPTIONS(
		{ "s", KTI_TAKES_TEXT("FILE"), .help = "a script; may repeat" },
		{ "n", KTI_TAKES_TEXT("TEXT"), .help = "a script's text; may repeat" },
		{ "P", KTI_TAKES_TEXT("TEXT"),
		  .help = "like -n, but a description ends at its provider" },
		{ "m", KTI_TAKES_TEXT("TEXT"), .help = "the same, at its module" },
		{ "f", KTI_TAKES_TEXT("TEXT"), .help = "the same, at its function" },
		{ "l", KTI_FLAG, .help = "list all probes, or the script's" },
		{ "e", KTI_FLAG, .help = "only compile" },
		{ "x", KTI_TAKES_TEXT("OPTION[=VALUE]"), .help = "as in #pragma D option" },
		{ "b", KTI_TAKES_TEXT("SIZE"), .help = "the option bufsize" },
		{ "q", KTI_FLAG, .help = "the option quiet" },
		{ "F", KTI_FLAG, .help = "the option flowindent" },
		{ "Z", KTI_FLAG, .help = "the option zdefs" },
		{ "for", KTI_TAKES_SECONDS,
		  .help = "end the script once the kernel has run for that long" }),
	.columns = KTI_COLUMNS(
		{ "kind", KTI_AS_TEXT }, { "cpu", KTI_AS_NUMBER }, { "id", KTI_AS_NUMBER },
		{ "provider", KTI_AS_TEXT }, { "module", KTI_AS_TEXT }, { "function", KTI_AS_TEXT },
		{ "name", KTI_AS_TEXT }, { "values", KTI_AS_LIST }, { "aggregations", KTI_AS_LIST },
		{ "what", KTI_AS_TEXT }, { "address", KTI_AS_ADDRESS }, { "line", KTI_AS_NUMBER },
		{ "count", KTI_AS_NUMBER }, { "text", KTI_AS_TEXT }),
	.takes_dashes = true,
	.check = check,
	.needs = KTI_NEEDS_PROGRAM,
	.lingers = true,
	.run = run,
	.show = kti_show_probe_row,
};
