#include "inspect/command/why/inquest.h"

#include "inspect/base/match.h"
#include "inspect/command/why/words.h"

/* Report a part's failure as damage, since the other parts may still tell. Returns whether there
 * was none. */
static bool survive(struct kti_call *call, struct kti_error *err)
{
	bool is_whole = !err;

	kti_report_damage(call->report, err);
	return is_whole;
}

static void read_threads(struct kti_call *call, struct kti_inquest *inquest)
{
	struct kti_target *target = call->target;

	if (target->has_all_threads)
		survive(call,
			KTI_ASK(target, &call->arena, target->ops->threads, &inquest->threads));
	inquest->has_all_threads = target->has_all_threads && !call->report->damaged;
	KTI_EACH_SUBJECT(subject, target, find_waits)
		survive(call,
			KTI_ASK(target, &call->arena, (*subject)->find_waits, &inquest->threads));
	kti_waits_find(&inquest->threads, &call->arena, &inquest->waits);
	inquest->has_all_waits = target->has_waits && !call->report->damaged;
}

/* 0 unless the kernel says that it has over `most`. */
static uint64_t size_of_crowd(struct kti_call *call, uint64_t most)
{
	struct kti_target *target = call->target;
	uint64_t count = 0;

	return target->ops->count_threads &&
			       kti_succeeded(KTI_ASK_QUIETLY(target, &call->arena,
							     target->ops->count_threads, &count)) &&
			       count > most
		       ? count
		       : 0;
}

static bool is_stall(const struct kti_panic *cause)
{
	static const char *const kinds[] = { "blocked", "lockup", "deadlock", NULL };

	return cause &&
	       (cause->kind == KTI_STALL || kti_name_in(kti_panic_meaning(cause).kind, kinds));
}

static void add_hint(struct kti_inquest *inquest, const char *kind, const char *text,
		     const char *next)
{
	*KTI_PUSH(inquest->arena, &inquest->vitals.hints) =
		(struct kti_hint){ kind, text, KTI_UNKNOWN, 1, .next = next };
}

static void check_stack(struct kti_inquest *inquest, const struct kti_stack *stack)
{
	const struct kti_frame *frame = kti_out_of_tree_frame(&inquest->target->program, stack);
	struct kti_arena *arena = inquest->arena;

	if (stack->overflowed)
		add_hint(inquest, "stack_overflow", "the stack overflowed", "bt");
	if (!frame)
		return;
	add_hint(
		inquest, "out_of_tree",
		kti_arena_format(arena, "the out-of-tree module %s is on the stack", frame->module),
		"modules");
	KTI_LAST(&inquest->vitals.hints)->detail =
		kti_arena_format(arena, "its innermost frame is %s", kti_frame_words(arena, frame));
}

static void run_checks(struct kti_call *call, struct kti_inquest *inquest)
{
	const struct kti_evidence evidence = { &inquest->threads, &inquest->lines };
	struct kti_target *target = call->target;

	if (inquest->cause)
		check_stack(inquest, &inquest->cause->stack);
	KTI_EACH_SUBJECT(subject, target, vitals)
		survive(call, KTI_ASK(target, &call->arena, (*subject)->vitals, &evidence,
				      &inquest->vitals));
	KTI_EACH_SUBJECT(subject, target, check)
		survive(call, KTI_ASK(target, &call->arena, (*subject)->check, &evidence,
				      &inquest->vitals.hints));
}

const struct kti_instruction *kti_cause_instruction(struct kti_inquest *inquest)
{
	if (!inquest->has_decoded && inquest->cause)
		inquest->instruction = kti_faulting_instruction(&inquest->target->program,
								inquest->cause, inquest->arena);
	inquest->has_decoded = true;
	return inquest->instruction;
}

void kti_hold_inquest(struct kti_call *call, uint64_t most_threads, struct kti_inquest *inquest)
{
	struct kti_target *target = call->target;
	uint64_t crowd = size_of_crowd(call, most_threads);

	*inquest = (struct kti_inquest){
		.target = target,
		.arena = &call->arena,
		.vitals = { .uptime_ns = KTI_UNKNOWN,
			    .load = { KTI_UNKNOWN, KTI_UNKNOWN, KTI_UNKNOWN },
			    .memory_total = KTI_UNKNOWN,
			    .memory_free = KTI_UNKNOWN },
	};
	if (!crowd)
		read_threads(call, inquest);
	inquest->has_all_panics =
		survive(call, KTI_ASK(target, &call->arena, target->ops->panics, &inquest->panics));
	inquest->cause = kti_panic_cause(&inquest->panics);
	if (crowd && is_stall(inquest->cause))
		read_threads(call, inquest);
	else
		inquest->unread_threads = crowd;
	if (target->ops->log)
		survive(call, KTI_ASK(target, &call->arena, target->ops->log, &inquest->lines));
	run_checks(call, inquest);
	kti_explain_crash(inquest);
	kti_explain_state(inquest);
	kti_quote_crash(inquest);
}
