#include <ktinspect.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/command/focus.h"
#include "inspect/command/line.h"
#include "inspect/command/settings.h"
#include "inspect/library/guard.h"
#include "inspect/library/sink.h"
#include "inspect/model/inputs.h"

#define TEXT_WIDTH 100

struct ktinspect {
	struct kti_settings settings;
	struct kti_target *target;
	struct kti_report report;
	struct kti_focus focus;
	char *messages;
	size_t messages_len;
	const char *mishap; /* in place of the messages, if the last call was abandoned */
	bool defers_signals;

	struct kti_link link;
	ktinspect_ask_fn *ask;
	void *context;
	char *reply;
};

/* One call of the API. It owns what must be freed even if the call is abandoned. */
struct request {
	struct ktinspect *kt;
	struct kti_error *(*serve)(struct request *request);
	enum kti_status status;
	struct kti_call call;
	struct kti_line_sink sink;

	const char *text, *value;
	struct kti_link *link;
	uint64_t address;
	void *result;
	size_t len;
};

int ktinspect_api(void)
{
	return KTINSPECT_API;
}

struct ktinspect *ktinspect_new(void)
{
	struct ktinspect *kt = calloc(1, sizeof(*kt));

	if (kt)
		kt->settings.options.report = &kt->report;
	return kt;
}

const char *ktinspect_messages(const struct ktinspect *kt)
{
	return !kt ? "out of memory\n" : kt->mishap ? kt->mishap : kt->messages ? kt->messages : "";
}

void ktinspect_interrupt(void)
{
	kti_interrupted = true;
}

void ktinspect_defer_signals(struct ktinspect *kt)
{
	if (kt)
		kt->defers_signals = true;
}

static void close_target(void *arg)
{
	struct ktinspect *kt = arg;
	struct kti_target *target = kt->target;

	kt->target = NULL;
	kti_target_close(target);
	kti_arena_free(&kt->focus.arena);
	kt->focus = (struct kti_focus){ 0 };
}

void ktinspect_free(struct ktinspect *kt)
{
	if (!kt)
		return;
	kti_guard_begin((struct kti_guard){ 0 });
	kti_guard_run(close_target, kt);
	kti_guard_end();
	kti_report_clear(&kt->report);
	kti_arena_free(&kt->settings.arena);
	free(kt->messages);
	free(kt->reply);
	free(kt);
}

static void keep_messages(struct ktinspect *kt)
{
	free(kt->messages);
	kt->messages = NULL;

	struct kti_screen screen = { .file = open_memstream(&kt->messages, &kt->messages_len) };

	if (!screen.file)
		kti_out_of_memory();
	kti_print_report(&screen, "", &kt->report);
	kti_close_memstream(screen.file, &kt->messages);
}

static void answer(void *arg)
{
	struct request *request = arg;
	struct kti_error *err = request->serve(request);

	kti_target_touch_ends(request->kt->target);
	if (err)
		request->status = err->code == KTI_EUSAGE ? KTI_BAD_USAGE : KTI_NO_ANSWER;
	kti_report_damage(&request->kt->report, err);
	keep_messages(request->kt);
}

/* An abandoned call may have left the target's caches half made, so the target is closed. */
static enum ktinspect_status submit(struct request *request)
{
	struct ktinspect *kt = request->kt;

	if (!kt)
		return KTINSPECT_NO_ANSWER;
	request->call.report = &kt->report;
	request->call.focus = &kt->focus;
	kti_guard_begin((struct kti_guard){ .may_leave_work = request->sink.take || !kt->target ||
							      kt->target->live,
					    .defers_signals = kt->defers_signals });
	kt->mishap = kti_guard_run(answer, request);
	kti_line_sink_close(&request->sink);
	kti_arena_free(&request->call.arena);
	if (kt->mishap) {
		kti_guard_run(close_target, kt);
		kti_report_clear(&kt->report);
	}
	kti_guard_end();
	return kt->mishap ? KTINSPECT_NO_ANSWER : (enum ktinspect_status)request->status;
}

/* ---- Opening */

static struct kti_error *check_unopened(const struct ktinspect *kt)
{
	return kt->target ? kti_error(KTI_EUSAGE, "a target is open already") : NULL;
}

static struct kti_error *set(struct request *request)
{
	KTI_TRY(check_unopened(request->kt));
	return kti_settings_set(&request->kt->settings, request->text, request->value);
}

enum ktinspect_status ktinspect_set(struct ktinspect *kt, const char *option, const char *value)
{
	return submit(&(struct request){ kt, set, .text = option, .value = value });
}

/* Opening leaves a running kernel stopped, so hold and release it to let it run on. */
static struct kti_error *open_target(struct request *request)
{
	struct ktinspect *kt = request->kt;
	struct kti_open_options options = kt->settings.options;

	options.link = request->link;
	KTI_TRY(check_unopened(kt));
	KTI_TRY(kti_target_open(kti_arena_format(&kt->settings.arena, "%s", request->text),
				&options, &kt->target));
	kti_target_hold(kt->target);
	return kti_target_release(kt->target);
}

enum ktinspect_status ktinspect_open(struct ktinspect *kt, const char *target)
{
	return submit(&(struct request){ kt, open_target, .text = target });
}

static struct kti_error *ask_lender(struct kti_link *link, const char *request,
				    struct kti_cursor *reply)
{
	struct ktinspect *kt = KTI_CONTAINER(link, struct ktinspect, link);
	size_t len = 0;

	kti_guard_pause();

	const char *body = kt->ask(kt->context, request, &len);

	kti_guard_resume();
	if (!body)
		return kti_error(KTI_EFAILED, "the debugger's link failed");
	kt->reply = memcpy(kti_realloc(kt->reply, len + 1), body, len);
	kt->reply[len] = '\0';
	*reply = (struct kti_cursor){ .at = (uint8_t *)kt->reply, .left = len };
	return NULL;
}

enum ktinspect_status ktinspect_attach(struct ktinspect *kt, ktinspect_ask_fn *ask, void *context)
{
	if (kt && !kt->target) {
		kt->link = (struct kti_link){ .ask = ask_lender };
		kt->ask = ask;
		kt->context = context;
	}
	return submit(&(struct request){ kt, open_target, .text = "the debugger's target",
					 .link = kt ? &kt->link : NULL });
}

/* ---- Commands */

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

/* Whether the command serves gdb. It keeps the kernel stopped for long, so its first row cannot
 * wait. */
static bool is_server(const struct kti_command *command)
{
	return command == &kti_serve_command || command == &kti_gdb_command;
}

static struct kti_error *run(struct request *request)
{
	struct ktinspect *kt = request->kt;
	struct kti_call *call = &request->call;
	struct kti_line_sink *sink = &request->sink;
	struct kti_screen screen = { .file = kti_line_sink_open(sink), .width = TEXT_WIDTH };

	call->screen = &screen;
	call->images = &kt->settings.options.images;
	KTI_TRY(prepare(kt, request->text, call));

	struct kti_live *live = kt->target && !is_server(call->command) ? kt->target->live : NULL;

	if ((sink->holds_back = kti_live_stops(live)))
		live->while_running = (struct kti_chore){ kti_line_sink_deliver, sink };
	request->status = kti_command_run(call);
	if (live)
		live->while_running = (struct kti_chore){ 0 };
	kti_line_sink_deliver(sink);
	if (sink->has_had_enough && request->status != KTI_WHOLE) {
		kti_report_clear(&kt->report);
		request->status = KTI_WHOLE;
	}
	return NULL;
}

enum ktinspect_status ktinspect_rows(struct ktinspect *kt, const char *command,
				     ktinspect_line_fn *take, void *context)
{
	return submit(&(struct request){ kt, run, .text = command, .call.json = true,
					 .sink = { .take = take, .context = context } });
}

enum ktinspect_status ktinspect_text(struct ktinspect *kt, const char *command,
				     ktinspect_line_fn *take, void *context)
{
	return submit(&(struct request){ kt, run, .text = command,
					 .sink = { .take = take, .context = context } });
}

/* ---- Values */

static struct kti_error *with_memory(struct request *request,
				     struct kti_error *(*use)(struct request *request))
{
	struct ktinspect *kt = request->kt;

	KTI_TRY(need_target(kt));
	if (!kt->target->program.arch || !kt->target->program.memory)
		return kti_error(KTI_EABSENT, "the target has no memory");
	request->call.target = kt->target;
	kti_target_hold(kt->target);

	struct kti_error *err = use(request), *broken = kti_target_release(kt->target);

	kti_fail(&broken, err);
	return broken;
}

static struct kti_error *evaluate_text(struct request *request)
{
	struct kti_query q = kti_query_of(&request->kt->target->program, &request->call.arena);
	struct kti_object object;
	struct kti_expr expr;

	KTI_TRY(kti_take_expr(&request->call, &expr));
	KTI_TRY(kti_expr_evaluate(&expr, request->text, &object));
	*(uint64_t *)request->result = kti_read(&q, object, "");
	return kti_take_error(&q);
}

static struct kti_error *evaluate(struct request *request)
{
	return with_memory(request, evaluate_text);
}

enum ktinspect_status ktinspect_evaluate(struct ktinspect *kt, const char *expression,
					 uint64_t *value)
{
	return submit(&(struct request){ kt, evaluate, .text = expression, .result = value });
}

static struct kti_error *copy_bytes(struct request *request)
{
	return kti_memory_read(request->kt->target->program.memory, request->address,
			       request->result, request->len, NULL);
}

static struct kti_error *read_bytes(struct request *request)
{
	return with_memory(request, copy_bytes);
}

enum ktinspect_status ktinspect_read(struct ktinspect *kt, uint64_t address, void *buffer,
				     size_t len)
{
	return submit(&(struct request){ kt, read_bytes, .address = address, .result = buffer,
					 .len = len });
}
