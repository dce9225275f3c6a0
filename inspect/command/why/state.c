/* What was wrong with the machine, whatever ended it. */
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/command/why/inquest.h"
#include "inspect/command/why/words.h"

/* ---- Modules */

const struct kti_frame *kti_out_of_tree_frame(struct kti_program *program,
					      const struct kti_stack *stack)
{
	KTI_EACH(frame, &stack->frames) {
		if (!frame->module)
			continue;
		kti_error_free(kti_program_list_modules(program));
		KTI_EACH(module, &program->modules)
			if (module->is_out_of_tree && !strcmp(frame->module, module->name))
				return frame;
	}
	return NULL;
}

void kti_suspect_module(struct kti_inquest *inquest, const struct kti_stack *stack,
			const char *role)
{
	const struct kti_frame *frame = kti_out_of_tree_frame(&inquest->target->program, stack);

	if (!frame || kti_diagnosis_of_kind(&inquest->findings, "module"))
		return;

	struct kti_diagnosis *finding = kti_add_diagnosis(
		inquest->arena, &inquest->findings, "module", KTI_LIKELY,
		"the out-of-tree module %s is on the stack %s", frame->module, role);

	kti_add_evidence(finding, "its innermost frame there is %s",
			 kti_frame_words(inquest->arena, frame));
	kti_add_next(finding, "modules");
}

/* ---- Hints */

/* A hint that is not listed gives a finding of its own kind. */
static const char *kind_of_hint(const struct kti_hint *hint)
{
	static const char *const kinds[][2] = { { "low_memory", "out_of_memory" },
						{ "stalled_cpu", "lockup" },
						{ "out_of_tree", "module" } };

	for (size_t i = 0; i < KTI_COUNT(kinds); i++)
		if (!strcmp(hint->kind, kinds[i][0]))
			return kinds[i][1];
	return hint->kind;
}

static const char *text_of_hint(const struct kti_inquest *inquest, const struct kti_hint *hint)
{
	struct kti_arena *arena = inquest->arena;

	return hint->time_ns < 0
		       ? hint->text
		       : kti_arena_format(arena, "at %s, %s",
					  kti_uptime_words(arena, (uint64_t)hint->time_ns),
					  hint->text);
}

static bool is_of_cause(const struct kti_inquest *inquest, const struct kti_hint *hint)
{
	return inquest->cause && inquest->cause->message &&
	       strstr(hint->text, inquest->cause->message);
}

/* A hint adds to a finding of its kind, if there is one. */
static void explain_hint(struct kti_inquest *inquest, const struct kti_hint *hint)
{
	const struct kti_wait *wait = kti_wait_of_thread(inquest, hint->thread);
	struct kti_diagnosis *finding =
		kti_diagnosis_of_kind(&inquest->findings, kind_of_hint(hint));

	if ((wait && kti_is_told(inquest, wait)) ||
	    (finding && !strcmp(finding->kind, "module") && strstr(finding->text, hint->text)))
		return;
	if (finding && !is_of_cause(inquest, hint))
		kti_add_evidence(finding, "%s", text_of_hint(inquest, hint));
	else if (!finding)
		finding = kti_add_diagnosis(inquest->arena, &inquest->findings, kind_of_hint(hint),
					    KTI_LIKELY, "%s%s", text_of_hint(inquest, hint),
					    hint->count > 1
						    ? kti_arena_format(inquest->arena,
								       " (and %zu more like it)",
								       hint->count - 1)
						    : "");
	if (hint->detail)
		kti_add_evidence(finding, "%s", hint->detail);
	if (hint->next)
		kti_add_next(finding, "%s", hint->next);
	if (wait)
		kti_tell_chain(inquest, finding, wait);
	KTI_EACH(thread, &inquest->threads)
		if (!wait && hint->thread && !strcmp(thread->id, hint->thread))
			kti_tell_thread(inquest, finding, "that is", thread);
	if (!strcmp(hint->kind, "stalled_cpu"))
		kti_tell_spinners(inquest, finding);
	kti_tell_waiters(inquest, finding, hint);
}

/* Whatever code was running is not to blame for these. */
static bool is_excused(const struct kti_inquest *inquest, const struct kti_hint *hint)
{
	const struct kti_diagnosis *first =
		inquest->findings.count ? *inquest->findings.items : NULL;

	return !strcmp(hint->kind, "stack_overflow") ||
	       (!strcmp(hint->kind, "out_of_tree") && first &&
		(!strcmp(first->kind, "machine_check") ||
		 (!strcmp(first->kind, "requested") && first->certainty == KTI_PROVED)));
}

/* ---- Reports that the kernel survived */

/* An oops leaves its locks held, and corruption spreads. A mere warning does neither. */
static bool may_have_done_harm(const struct kti_panic *panic)
{
	static const char *const kinds[] = { "list_corruption", "use_after_free", "double_free",
					     "out_of_bounds", NULL };

	return panic->message &&
	       (panic->kind == KTI_OOPS || kti_name_in(kti_panic_meaning(panic).kind, kinds));
}

static void explain_survived(struct kti_inquest *inquest)
{
	struct kti_arena *arena = inquest->arena;
	const struct kti_panic *first = NULL;
	size_t count = 0;

	KTI_EACH(panic, &inquest->panics)
		if (panic->was_survived && !panic->from_earlier_boot && may_have_done_harm(panic) &&
		    !count++)
			first = panic;
	if (!first)
		return;

	struct kti_diagnosis *finding = kti_add_diagnosis(
		arena, &inquest->findings, "earlier_report", KTI_LIKELY,
		"%sthe kernel ran on after: %s",
		first->time_ns < 0
			? ""
			: kti_arena_format(arena, "at %s, ",
					   kti_uptime_words(arena, (uint64_t)first->time_ns)),
		first->message);

	kti_add_evidence(finding, "it was in %s, in %s",
			 kti_frame_words(arena, kti_panic_site(first, arena)),
			 kti_thread_words(arena, first->tid, first->name));
	if (count > 1)
		kti_add_evidence(finding, "it is the first of %zu such reports", count);
	kti_add_next(finding, "panic");
}

void kti_explain_state(struct kti_inquest *inquest)
{
	kti_explain_waits(inquest);
	KTI_EACH(hint, &inquest->vitals.hints)
		if (!is_excused(inquest, hint))
			explain_hint(inquest, hint);
	explain_survived(inquest);
}
