/* With these, gdb's macros read a served target as they do a running one. */
#include <kt/abi/service.h>
#include <string.h>

#include "inspect/command/live/serve/session.h"
#include "inspect/model/explorer.h"
#include "remote/service.h"

static void put_padded(struct kt_answer *answer, const void *bytes, size_t len)
{
	kt_answer_put(answer, bytes, len);
	kt_answer_put_number(answer, 0, (0 - len) % 4);
}

static void put_note(struct kt_answer *answer, const struct kti_note *note)
{
	kt_answer_put_number(answer, strlen(note->owner) + 1, 4);
	kt_answer_put_number(answer, note->payload.left, 4);
	kt_answer_put_number(answer, note->type, 4);
	put_padded(answer, note->owner, strlen(note->owner) + 1);
	put_padded(answer, note->payload.at, note->payload.left);
}

static void put_notes(struct kti_server *server, const char *args, struct kt_answer *answer)
{
	const struct kti_target *target = server->call->target;

	(void)args;
	KTI_EACH(note, &target->core->notes)
		put_note(answer, note);
	if (target->found_note.owner)
		put_note(answer, &target->found_note);
}

/* For each call of a thread, innermost first: the registers that are known in it, and a comma. An
 * empty call ends a stack that is whole. */
static void put_calls(struct kti_server *server, const char *args, struct kt_answer *answer)
{
	const struct kti_arch *arch = server->call->target->program.arch;
	uint64_t id = 0;
	const struct kti_stack *stack =
		kti_parse_number(args, &id) ? kti_server_stack(server, id) : NULL;
	char text[64];

	/* Only a kernel with its own unwinder needs this. gdb unwinds the rest by DWARF. */
	if (!stack || !server->call->target->program.ops->unwind)
		return;
	KTI_EACH(frame, &stack->frames) {
		if (frame->depth || !frame->activation)
			continue;
		for (unsigned reg = 0; reg < arch->reg_count; reg++) {
			snprintf(text, sizeof(text), "%s=%" PRIx64 " ",
				 reg == arch->pc   ? "pc"
				 : reg == arch->sp ? "sp"
						   : arch->reg_names[reg],
				 frame->activation->state.regs.value[reg]);
			if (kti_regs_has(&frame->activation->state.regs, reg))
				kt_answer_put_text(answer, text);
		}
		kt_answer_put_text(answer, ",");
	}
	if (!stack->note)
		kt_answer_put_text(answer, ",");
}

static void put_extent(struct kti_server *server, const char *args, struct kt_answer *answer)
{
	struct kti_target *target = server->call->target;
	struct kti_arena arena = { 0 };
	kti_spans spans = { 0 };

	(void)args;
	if (KTI_OFFER(target, explorer))
		KTI_OFFER(target, explorer)->extent(target, &arena, &spans);
	KTI_EACH(span, &spans) {
		kt_answer_put_number(answer, span->start, 8);
		kt_answer_put_number(answer, span->size, 8);
	}
	kti_arena_free(&arena);
}

static void put_reason(struct kti_server *server, const char *args, struct kt_answer *answer)
{
	uint64_t address = 0;
	struct kti_error *err =
		kti_parse_number(args, &address)
			? kti_memory_read(kti_server_memory(server), address, &(char){ 0 }, 1, NULL)
			: NULL;

	if (err) {
		kt_answer_put_number(answer, err->code, 1);
		kt_answer_put_text(answer, err->message);
	}
	kti_error_free(err);
}

static enum kt_request_result serve(struct kt_remote *remote, struct kt_scan *request,
				    void (*put)(struct kti_server *, const char *,
						struct kt_answer *))
{
	struct kt_answer answer;
	const char *args = kt_answer_begin(&answer, &remote->reply, request, &(size_t){ 0 });

	if (!args)
		return KT_REQUEST_ERROR;
	put(remote->context, args, &answer);
	*remote->reply.data = answer.more ? KT_SERVICE_MORE : KT_SERVICE_LAST;
	return KT_REQUEST_DATA;
}

static enum kt_request_result notes(struct kt_remote *remote, struct kt_scan *request)
{
	return serve(remote, request, put_notes);
}

static enum kt_request_result calls(struct kt_remote *remote, struct kt_scan *request)
{
	return serve(remote, request, put_calls);
}

/* A client that gets an answer to this request knows that the target is read-only. */
static enum kt_request_result extent(struct kt_remote *remote, struct kt_scan *request)
{
	return serve(remote, request, put_extent);
}

static enum kt_request_result reason(struct kt_remote *remote, struct kt_scan *request)
{
	return serve(remote, request, put_reason);
}

static enum kt_request_result choose_memory(struct kt_remote *remote, struct kt_scan *request)
{
	((struct kti_server *)remote->context)->is_physical = kt_scan_number(request);
	return KT_REQUEST_OK;
}

static enum kt_request_result refuse_to_run(struct kt_remote *remote, struct kt_scan *request)
{
	static const char refusal[] = "ktinspect serves this target as a dump, which cannot run.\n";

	(void)request;
	kt_remote_print(remote, refusal, sizeof(refusal) - 1);
	kt_request_put_stop(remote, &(struct kt_remote_stop){ .thread = remote->stop.thread,
							      .signal = KT_REMOTE_SIGINT });
	remote->reg_thread = remote->stop.thread;
	return KT_REQUEST_DATA;
}

static const struct kt_request requests[] = {
	{ KT_SERVICE_REQUEST "notes:", notes },
	{ KT_SERVICE_REQUEST "calls:", calls },
	{ KT_SERVICE_REQUEST "dump:", extent },
	{ KT_SERVICE_REQUEST "why:", reason },
	{ KTI_PHYSICAL_MODE, choose_memory },
	{ "vCont;", refuse_to_run },
	{ 0 },
};

const struct kt_remote_part kti_server_requests = { requests, "" };
