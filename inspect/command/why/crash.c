/* The finding for the report that ended the kernel. */
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/command/why/inquest.h"
#include "inspect/command/why/words.h"
#include "inspect/debug/code/listing.h"
#include "inspect/model/finding.h"

#define NS_PER_SECOND 1000000000
#define EXPLANATION_NS ((int64_t)10 * NS_PER_SECOND) /* how long before its report one may be */
#define EXPLANATIONS 3

static bool is(struct kti_meaning meaning, const char *kind)
{
	return !strcmp(meaning.kind, kind);
}

static struct kti_diagnosis *add(struct kti_inquest *inquest, struct kti_meaning meaning,
				 const char *subject)
{
	return kti_add_diagnosis(inquest->arena, &inquest->findings, meaning.kind,
				 meaning.certainty, "%s %s", subject, meaning.deed);
}

static const char *thread_of(const struct kti_inquest *inquest)
{
	return kti_thread_words(inquest->arena, inquest->cause->tid, inquest->cause->name);
}

static const char *site_of(const struct kti_inquest *inquest)
{
	return kti_frame_words(inquest->arena, kti_panic_site(inquest->cause, inquest->arena));
}

/* For a watchdog that names no thread, any cycle will do. */
static const struct kti_wait *cycle_behind(const struct kti_inquest *inquest,
					   struct kti_meaning meaning)
{
	const struct kti_wait *own = kti_wait_of_thread(inquest, inquest->cause->thread);

	if (own || meaning.certainty == KTI_PROVED)
		return own && (own->root == KTI_ROOT_CYCLE || kti_likely_cycle(inquest, own))
			       ? own
			       : NULL;
	KTI_EACH(wait, &inquest->waits)
		if (wait->is_deadlocked)
			return wait;
	return NULL;
}

/* A watchdog on one CPU may report another. */
static void explain_other_cpu(struct kti_inquest *inquest, struct kti_meaning meaning)
{
	struct kti_diagnosis *finding = kti_add_diagnosis(
		inquest->arena, &inquest->findings, meaning.kind, meaning.certainty,
		"CPU %d took no interrupt for too long", meaning.cpu);

	KTI_EACH(thread, &inquest->threads)
		if (thread->on_cpu && thread->cpu == meaning.cpu)
			kti_tell_thread(inquest, finding, "it was running", thread);
	kti_tell_spinners(inquest, finding);
}

/* A CPU that its hypervisor did not run for a while reports a lockup wherever it wakes. */
static bool was_idle(const struct kti_inquest *inquest)
{
	static const char *const halts[] = { "*safe_halt",     "default_idle*",
					     "arch_cpu_idle",  "cpu_do_idle",
					     "cpuidle_enter*", "intel_idle*",
					     "mwait_idle*",    NULL };
	const struct kti_stack *stack = &inquest->cause->stack;
	const struct kti_frame *site = kti_panic_site(inquest->cause, inquest->arena);
	bool has_halted = false;

	/* A paravirtual CPU also halts while it waits for a spinlock. */
	KTI_EACH(frame, &stack->frames) {
		if (frame->function && strstr(frame->function, "spin_lock_slowpath"))
			return false;
		has_halted |= site && frame <= site && kti_name_in(frame->function, halts);
	}
	return has_halted;
}

static bool awaited_other_cpu(const struct kti_inquest *inquest)
{
	static const char *const waiters[] = { "smp_call_function*", "multi_cpu_stop", NULL };

	KTI_EACH(frame, &inquest->cause->stack.frames)
		if (!frame->inlined)
			return kti_name_in(frame->function, waiters);
	return false;
}

static void explain_stall(struct kti_inquest *inquest, struct kti_meaning meaning)
{
	const struct kti_wait *wait = kti_wait_of_thread(inquest, inquest->cause->thread);
	const struct kti_wait *cycle = cycle_behind(inquest, meaning);

	if (cycle && is(meaning, "blocked")) {
		kti_explain_deadlock(inquest, cycle);
		return;
	}
	if (is(meaning, "lockup") && meaning.certainty == KTI_PROVED && was_idle(inquest)) {
		meaning.certainty = KTI_LIKELY;
		meaning.deed =
			"was idle, so its CPU may have been paused or its clock may have jumped";
	}

	struct kti_diagnosis *finding = add(inquest, meaning, thread_of(inquest));

	if (kti_panic_site(inquest->cause, inquest->arena))
		finding->text = kti_arena_format(inquest->arena, "%s, in %s", finding->text,
						 site_of(inquest));
	if (is(meaning, "lockup") && awaited_other_cpu(inquest))
		kti_add_evidence(finding, "that waits for other CPUs, so suspect one of those");
	if (wait)
		kti_tell_chain(inquest, finding, wait);
	if (is(meaning, "lockup"))
		kti_tell_spinners(inquest, finding);
}

/* The function that a stack has most often, if that is more than twice. */
static void tell_recursion(struct kti_diagnosis *finding, const struct kti_stack *stack)
{
	const struct kti_frame *commonest = NULL;
	struct kti_map counts = { 0 };
	size_t most = 2;

	KTI_EACH(frame, &stack->frames) {
		if (frame->inlined || !frame->function)
			continue;
		kti_map_add(&counts, frame->function, 0, KTI_NEW(finding->arena, size_t));

		size_t *count = kti_map_get(&counts, frame->function, 0);

		if (++*count > most) {
			most = *count;
			commonest = frame;
		}
	}
	kti_map_free(&counts);
	if (commonest)
		kti_add_evidence(finding, "%s is on the stack %zu times", commonest->function,
				 most);
}

static void explain_overflow(const struct kti_inquest *inquest, struct kti_diagnosis *finding)
{
	const struct kti_panic *cause = inquest->cause;

	tell_recursion(finding, &cause->stack);
	if (cause->stack.overflowed && finding->certainty == KTI_LIKELY)
		kti_add_evidence(finding,
				 "a corrupt stack pointer or a stray access is reported alike");
}

/* The finding blames the caller of a library function in which a check failed. */
static void tell_checker(const struct kti_inquest *inquest, struct kti_diagnosis *finding)
{
	const struct kti_stack *stack = &inquest->cause->stack;
	const struct kti_frame *first = kti_outer_frame(stack, 0);
	const struct kti_frame *site = kti_panic_site(inquest->cause, inquest->arena);

	if (first && site && first < site && stack->frames.items->interrupted &&
	    kti_name_in(finding->kind,
			(const char *[]){ "assertion", "double_free", "oops", NULL }))
		kti_add_evidence(finding, "the trap was in %s, which ran on its behalf",
				 kti_frame_words(inquest->arena, first));
}

static void tell_deed(struct kti_diagnosis *finding, const char *verb, const struct kti_deed *deed)
{
	const char *where = deed->is_known ? kti_stack_words(finding->arena, &deed->stack) : NULL;

	if (where)
		kti_add_evidence(finding, "%s by thread %" PRIu64 ", in %s", verb, deed->tid,
				 where);
}

static const char *subject_of(const struct kti_inquest *inquest, struct kti_meaning meaning)
{
	if (is(meaning, "machine_check"))
		return "the hardware";
	if (is(meaning, "init_exited"))
		return "init";
	return is(meaning, "requested") || is(meaning, "out_of_memory") ? thread_of(inquest)
									: site_of(inquest);
}

static void explain(struct kti_inquest *inquest, struct kti_meaning meaning)
{
	const struct kti_panic *cause = inquest->cause;

	if ((is(meaning, "bad_access") || is(meaning, "panic") || is(meaning, "oops")) &&
	    kti_explain_fault(inquest, meaning))
		return;
	if (meaning.has_cpu && meaning.cpu != cause->cpu) {
		explain_other_cpu(inquest, meaning);
		return;
	}
	if (is(meaning, "blocked") || is(meaning, "lockup")) {
		explain_stall(inquest, meaning);
		return;
	}

	struct kti_diagnosis *finding = add(inquest, meaning, subject_of(inquest, meaning));

	if (is(meaning, "stack_overflow"))
		explain_overflow(inquest, finding);
	tell_checker(inquest, finding);
	if (is(meaning, "requested") && meaning.certainty == KTI_LIKELY &&
	    kti_panic_site(cause, inquest->arena))
		kti_add_evidence(finding, "it was in %s", site_of(inquest));
	if (cause->finding) {
		tell_deed(finding, "freed", &cause->finding->freed);
		tell_deed(finding, "allocated", &cause->finding->allocated);
	}
}

static void quote_log(const struct kti_inquest *inquest, struct kti_diagnosis *finding)
{
	int64_t time_ns = inquest->cause->time_ns;
	size_t told = 0;

	KTI_EACH(line, &inquest->lines)
		if (time_ns >= 0 && line->time_ns <= time_ns &&
		    line->time_ns > time_ns - EXPLANATION_NS && !line->from_user &&
		    kti_line_explains(line->text, finding->kind) && told++ < EXPLANATIONS)
			kti_add_evidence(finding, "%s", line->text);
}

/* Only a dump that is whole can show that there was no crash. */
static void explain_stop(struct kti_inquest *inquest)
{
	const struct kti_target *target = inquest->target;

	if (inquest->has_all_panics && target->core && !target->damage && target->kernel &&
	    strcmp(target->kernel, "process") != 0)
		kti_add_diagnosis(
			inquest->arena, &inquest->findings, "requested",
			target->live ? KTI_PROVED : KTI_LIKELY,
			target->live && target->live->is_kcore
				? "the kernel has not crashed: it is running"
				: "the kernel had not crashed: it was stopped while it ran");
}

void kti_explain_crash(struct kti_inquest *inquest)
{
	if (inquest->cause)
		explain(inquest, kti_panic_meaning(inquest->cause));
	else
		explain_stop(inquest);
}

void kti_quote_crash(struct kti_inquest *inquest)
{
	if (!inquest->cause)
		return;

	struct kti_diagnosis *finding = *inquest->findings.items;

	quote_log(inquest, finding);
	if (inquest->cause->message)
		kti_add_evidence(finding, "%s", inquest->cause->message);
	if (!finding->next.count)
		kti_add_next(finding, "panic");
}
