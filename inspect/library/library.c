#include <ktinspect.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/command/line.h"
#include "inspect/command/settings.h"

#define TEXT_WIDTH 100

struct ktinspect {
	struct kti_settings settings;
	struct kti_target *target;
	struct kti_report report;
	char *messages;
	bool defers_signals;

	struct kti_link link;
	ktinspect_ask_fn *ask;
	void *context;
	char *reply;
};

int ktinspect_api(void)
{
	return KTINSPECT_API;
}

struct ktinspect *ktinspect_new(void)
{
	struct ktinspect *kt = kti_alloc(1, sizeof(*kt));

	kt->settings.options.report = &kt->report;
	return kt;
}

void ktinspect_free(struct ktinspect *kt)
{
	if (!kt)
		return;
	kti_target_close(kt->target);
	kti_report_clear(&kt->report);
	kti_arena_free(&kt->settings.arena);
	free(kt->messages);
	free(kt->reply);
	free(kt);
}

const char *ktinspect_messages(const struct ktinspect *kt)
{
	return kt->messages ? kt->messages : "";
}

void ktinspect_interrupt(void)
{
	kti_interrupted = true;
}

static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
static struct sigaction usual[KTI_COUNT(endings)];
static volatile sig_atomic_t deferred;
static bool is_deferring;

void ktinspect_defer_signals(struct ktinspect *kt)
{
	kt->defers_signals = true;
}

static void defer(int number)
{
	deferred = number;
	kti_interrupted = true;
}

static void begin(const struct ktinspect *kt)
{
	is_deferring = kt->defers_signals;
	for (size_t i = 0; is_deferring && i < KTI_COUNT(endings); i++)
		if (!sigaction(endings[i], NULL, &usual[i]) && usual[i].sa_handler != SIG_IGN)
			sigaction(endings[i], &(struct sigaction){ .sa_handler = defer }, NULL);
}

static void deliver_signal(void)
{
	for (size_t i = 0; is_deferring && i < KTI_COUNT(endings); i++)
		sigaction(endings[i], &usual[i], NULL);

	int number = deferred;

	deferred = kti_interrupted = 0;
	is_deferring = false;
	if (number)
		raise(number);
}

static enum ktinspect_status finish(struct ktinspect *kt, struct kti_error *err,
				    enum kti_status status)
{
	if (err)
		status = err->code == KTI_EUSAGE ? KTI_BAD_USAGE : KTI_NO_ANSWER;
	kti_report_damage(&kt->report, err);
	free(kt->messages);

	struct kti_screen screen = { .file = open_memstream(&kt->messages, &(size_t){ 0 }) };

	if (!screen.file)
		kti_out_of_memory();
	kti_print_report(&screen, "", &kt->report);
	fclose(screen.file);
	deliver_signal();
	return (enum ktinspect_status)status;
}

static struct kti_error *check_unopened(const struct ktinspect *kt)
{
	return kt->target ? kti_error(KTI_EUSAGE, "a target is open already") : NULL;
}

enum ktinspect_status ktinspect_set(struct ktinspect *kt, const char *option, const char *value)
{
	struct kti_error *err = check_unopened(kt);

	return finish(kt, err ? err : kti_settings_set(&kt->settings, option, value), KTI_WHOLE);
}

/* A running kernel is still stopped from being opened. */
static enum ktinspect_status open_target(struct ktinspect *kt, const char *name,
					 struct kti_link *link)
{
	struct kti_open_options options = kt->settings.options;
	struct kti_error *err = check_unopened(kt);

	begin(kt);
	options.link = link;
	if (err || (err = kti_target_open(kti_arena_format(&kt->settings.arena, "%s", name),
					  &options, &kt->target)))
		return finish(kt, err, KTI_NO_ANSWER);
	kti_target_hold(kt->target);
	return finish(kt, kti_target_release(kt->target), KTI_WHOLE);
}

enum ktinspect_status ktinspect_open(struct ktinspect *kt, const char *target)
{
	return open_target(kt, target, NULL);
}

static struct kti_error *ask_lender(struct kti_link *link, const char *request,
				    struct kti_cursor *reply)
{
	struct ktinspect *kt = KTI_CONTAINER(link, struct ktinspect, link);
	size_t len = 0;
	const char *body = kt->ask(kt->context, request, &len);

	if (!body)
		return kti_error(KTI_EFAILED, "the debugger's link failed");
	kt->reply = memcpy(kti_realloc(kt->reply, len + 1), body, len);
	kt->reply[len] = '\0';
	*reply = (struct kti_cursor){ .at = (uint8_t *)kt->reply, .left = len };
	return NULL;
}

enum ktinspect_status ktinspect_attach(struct ktinspect *kt, ktinspect_ask_fn *ask, void *context)
{
	if (!kt->target) {
		kt->link = (struct kti_link){ .ask = ask_lender };
		kt->ask = ask;
		kt->context = context;
	}
	return open_target(kt, "the debugger's target", &kt->link);
}

/* ---- Commands */

struct sink {
	ktinspect_line_fn *take;
	void *context;
	struct kti_arena arena;
	KTI_VECTOR(char) line;
	bool has_had_enough;
};

static ssize_t split_lines(void *cookie, const char *bytes, size_t len)
{
	struct sink *sink = cookie;

	for (size_t i = 0; i < len && !sink->has_had_enough; i++) {
		*KTI_PUSH(&sink->arena, &sink->line) = (char)(bytes[i] == '\n' ? '\0' : bytes[i]);
		if (bytes[i] == '\n') {
			sink->has_had_enough = sink->take(sink->context, sink->line.items);
			sink->line.count = 0;
		}
	}
	return sink->has_had_enough ? 0 : (ssize_t)len;
}

static struct kti_error *need_target(struct ktinspect *kt)
{
	return kt->target ? kti_target_refresh(&kt->target)
			  : kti_error(KTI_EUSAGE, "no target is open");
}

static struct kti_error *prepare(struct ktinspect *kt, const char *line, struct kti_call *call)
{
	struct kti_statement statement;

	KTI_TRY(kti_take_statement(&line, &call->arena, &statement));
	if (!statement.words.count || statement.sink || line[strspn(line, " \t\n")])
		return kti_error(KTI_EUSAGE,
				 "give one command, with no pipe to a program or a file");
	if (!(call->command = kti_command_find(*statement.words.items)))
		return kti_error(KTI_EUSAGE, "there is no command %s; `help` lists them",
				 *statement.words.items);
	if (call->command->needs)
		KTI_TRY(need_target(kt));
	call->target = kt->target;
	call->words = statement.words.items + 1;
	call->word_count = statement.words.count - 1;
	return NULL;
}

static enum ktinspect_status run(struct ktinspect *kt, const char *line, bool json,
				 struct sink sink)
{
	struct kti_screen screen = {
		.file = fopencookie(&sink, "w", (cookie_io_functions_t){ .write = split_lines }),
		.width = TEXT_WIDTH,
	};
	struct kti_call call = { .report = &kt->report,
				 .screen = &screen,
				 .json = json,
				 .images = &kt->settings.options.images };

	if (!screen.file)
		kti_out_of_memory();
	begin(kt);

	struct kti_error *err = prepare(kt, line, &call);
	enum kti_status status = err ? KTI_NO_ANSWER : kti_command_run(&call);

	fclose(screen.file);
	if (sink.has_had_enough && status != KTI_WHOLE) {
		kti_report_clear(&kt->report);
		status = KTI_WHOLE;
	}
	kti_arena_free(&call.arena);
	kti_arena_free(&sink.arena);
	return finish(kt, err, status);
}

enum ktinspect_status ktinspect_rows(struct ktinspect *kt, const char *command,
				     ktinspect_line_fn *take, void *context)
{
	return run(kt, command, true, (struct sink){ .take = take, .context = context });
}

enum ktinspect_status ktinspect_text(struct ktinspect *kt, const char *command,
				     ktinspect_line_fn *take, void *context)
{
	return run(kt, command, false, (struct sink){ .take = take, .context = context });
}

/* ---- Values */

static struct kti_error *hold_program(struct ktinspect *kt)
{
	begin(kt);
	KTI_TRY(need_target(kt));
	if (!kt->target->program.arch || !kt->target->program.memory)
		return kti_error(KTI_EABSENT, "the target has no memory");
	kti_target_hold(kt->target);
	return NULL;
}

static enum ktinspect_status release_program(struct ktinspect *kt, struct kti_error *err)
{
	struct kti_error *broken = kti_target_release(kt->target);

	kti_fail(&broken, err);
	return finish(kt, broken, KTI_WHOLE);
}

static struct kti_error *evaluate(struct kti_call *call, const char *text, uint64_t *value)
{
	struct kti_error *err = NULL;
	struct kti_object object;
	struct kti_expr expr;

	KTI_TRY(kti_take_expr(call, &expr));
	KTI_TRY(kti_expr_evaluate(&expr, text, &object));
	*value = kti_read(object, "", &err);
	return err;
}

enum ktinspect_status ktinspect_evaluate(struct ktinspect *kt, const char *expression,
					 uint64_t *value)
{
	struct kti_error *err = hold_program(kt);
	struct kti_call call = { .target = kt->target };

	if (err)
		return finish(kt, err, KTI_NO_ANSWER);
	err = evaluate(&call, expression, value);
	kti_arena_free(&call.arena);
	return release_program(kt, err);
}

enum ktinspect_status ktinspect_read(struct ktinspect *kt, uint64_t address, void *buffer,
				     size_t len)
{
	struct kti_error *err = hold_program(kt);

	return err ? finish(kt, err, KTI_NO_ANSWER)
		   : release_program(kt, kti_memory_read(kt->target->program.memory, address,
							 buffer, len, NULL));
}
