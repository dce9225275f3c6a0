/* What was wrong with the machine, whatever ended it. */
#include <string.h>

#include "inspect/base/match.h"
#include "inspect/command/data/address.h"
#include "inspect/command/why/inquest.h"
#include "inspect/command/why/words.h"

#define NS_PER_SECOND 1000000000
#define LONG_WAIT_NS ((uint64_t)5 * NS_PER_SECOND) /* for a lock */
#define LINKS_TOLD 4
#define ROOTS_TOLD 3

static const struct kti_hint *hint_of_kind(const struct kti_inquest *inquest, const char *kind)
{
	KTI_EACH(hint, &inquest->vitals.hints)
		if (!strcmp(hint->kind, kind))
			return hint;
	return NULL;
}

const struct kti_wait *kti_wait_of_thread(const struct kti_inquest *inquest, const char *id)
{
	KTI_EACH(wait, &inquest->waits)
		if (id && !strcmp(wait->thread->id, id))
			return wait;
	return NULL;
}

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

/* ---- Waits */

static const char *name_of(const struct kti_inquest *inquest, const struct kti_thread *thread)
{
	return kti_thread_words(inquest->arena, thread->tid, thread->name);
}

/* As in "mutex table_lock" or "io \"sda\"". */
static const char *object_of(const struct kti_inquest *inquest, const struct kti_thread *thread)
{
	struct kti_arena *arena = inquest->arena;
	const char *kind = thread->wait.kind, *name = NULL;

	if (thread->wait.label)
		name = kti_arena_format(arena, "\"%s\"", thread->wait.label);
	else if (thread->waits_for &&
		 !(name = kti_symbol_at(&inquest->target->program, thread->waits_for, arena)))
		name = kti_arena_format(arena, "0x%" PRIx64, thread->waits_for);
	if (!kind || !strcmp(kind, "unknown"))
		return name ? name : "something unknown";
	return name ? kti_arena_format(arena, "%s %s", kind, name) : kind;
}

static void tell_wait(const struct kti_inquest *inquest, struct kti_diagnosis *finding,
		      const struct kti_wait *wait)
{
	struct kti_arena *arena = inquest->arena;
	const struct kti_thread *thread = wait->thread;

	kti_add_evidence(
		finding, "%s %s %s%s%s%s%s", name_of(inquest, thread),
		thread->on_cpu ? "spins on" : "waits for", object_of(inquest, thread),
		thread->wait.function ? " in " : "",
		thread->wait.function ? thread->wait.function : "",
		thread->wait.detail ? kti_arena_format(arena, " (%s)", thread->wait.detail) : "",
		wait->owner == thread ? ", which it holds itself"
		: wait->owner
			? kti_arena_format(arena, ", held by %s", name_of(inquest, wait->owner))
			: "");
}

static struct kti_stack stack_of(const struct kti_inquest *inquest, const struct kti_thread *thread)
{
	struct kti_target *target = inquest->target;
	struct kti_stack stack = { 0 };

	kti_error_free(KTI_ASK_QUIETLY(target, inquest->arena, target->ops->stack, thread, &stack));
	return stack;
}

void kti_tell_thread(struct kti_inquest *inquest, struct kti_diagnosis *finding, const char *role,
		     const struct kti_thread *thread)
{
	struct kti_stack stack = stack_of(inquest, thread);
	const char *where = kti_stack_words(inquest->arena, &stack);

	kti_add_evidence(finding, "%s %s, %s%s%s", role, name_of(inquest, thread),
			 thread->on_cpu ? kti_arena_format(inquest->arena, "on CPU %d", thread->cpu)
					: kti_arena_format(inquest->arena, "in state %s",
							   thread->state ? thread->state : "?"),
			 where ? ": " : "", where ? where : "");
}

/* Each kind of wait, and the hint that would explain it. */
static const char *const hints_of_waits[][2] = {
	{ "io", "stuck_io" },
	{ "freeze", "frozen" },
	{ "flush", "stuck_work" },
	{ "rcu", "stalled_cpu" },
};

static const struct kti_hint *hint_behind(const struct kti_inquest *inquest,
					  const struct kti_wait *wait)
{
	const char *kind = wait->root == KTI_ROOT_OBJECT ? wait->end->wait.kind : NULL;

	for (size_t i = 0; kind && i < KTI_COUNT(hints_of_waits); i++)
		if (!strcmp(kind, hints_of_waits[i][0]))
			return hint_of_kind(inquest, hints_of_waits[i][1]);
	return NULL;
}

void kti_tell_chain(struct kti_inquest *inquest, struct kti_diagnosis *finding,
		    const struct kti_wait *wait)
{
	const struct kti_wait *last = kti_wait_of_thread(inquest, wait->end->id), *link = wait;
	const struct kti_hint *hint = hint_behind(inquest, wait);

	/* A cycle's links come round again, and evidence is not repeated. */
	for (size_t told = 0; link && told < LINKS_TOLD; told++, link = link->next)
		tell_wait(inquest, finding, link);
	if (last)
		tell_wait(inquest, finding, last);
	else
		kti_tell_thread(inquest, finding, "the root is", wait->end);
	if (hint)
		kti_add_evidence(finding, "%s", hint->text);
	kti_add_next(finding, "waits");
	if (wait->end->tid > 0)
		kti_add_next(finding, "bt %" PRId64, wait->end->tid);
	*KTI_PUSH(inquest->arena, &inquest->roots_told) = wait->end;

	struct kti_stack stack = stack_of(inquest, wait->end);

	kti_suspect_module(inquest, &stack, "at the root of the waits");
}

void kti_tell_spinners(struct kti_inquest *inquest, struct kti_diagnosis *finding)
{
	size_t told = 0;

	KTI_EACH(wait, &inquest->waits)
		if (wait->thread->on_cpu && told++ < ROOTS_TOLD)
			kti_tell_chain(inquest, finding, wait);
}

/* Whether a finding has told of the root that this wait leads to. */
static bool is_told(const struct kti_inquest *inquest, const struct kti_wait *wait)
{
	KTI_EACH(end, &inquest->roots_told)
		if (*end == wait->end)
			return true;
	return false;
}

void kti_explain_deadlock(struct kti_inquest *inquest, const struct kti_wait *wait)
{
	const struct kti_wait *first = kti_wait_of_thread(inquest, wait->end->id);
	const char *locks = object_of(inquest, first->thread);
	size_t members = 0, behind = 0;
	bool can_end = false; /* a signal or a timeout ends an interruptible sleep */

	KTI_EACH(other, &inquest->waits) {
		can_end |= other->end == wait->end && other->is_deadlocked &&
			   kti_name_in(other->thread->state, (const char *[]){ "S", NULL });
		members += other->end == wait->end && other->is_deadlocked;
		behind += other->end == wait->end && !other->is_deadlocked;
	}
	if (members > 1)
		locks = kti_arena_format(
			inquest->arena, "%s%s%s%s", locks, members > 2 ? ", " : " and ",
			object_of(inquest, first->next->thread), members > 2 ? " and more" : "");

	struct kti_diagnosis *finding = kti_add_diagnosis(
		inquest->arena, &inquest->findings, "deadlock", can_end ? KTI_LIKELY : KTI_PROVED,
		"%s, on %s",
		members > 1 ? kti_arena_format(inquest->arena, "%zu threads wait for one another",
					       members)
			    : "a thread waits for itself",
		locks);

	kti_tell_chain(inquest, finding, first);
	if (can_end)
		kti_add_evidence(finding, "a signal or a timeout could still end one of the waits");
	if (behind)
		kti_add_evidence(finding, "%zu more %s stuck behind that", behind,
				 behind == 1 ? "thread is" : "threads are");
}

/* A process may wait for another for as long as it likes, so only a sleep that no signal ends
 * counts. A lock whose holder is not known is most often behind some other trouble. */
static bool is_too_long(const struct kti_inquest *inquest, const struct kti_wait_root *root)
{
	const struct kti_thread *waiter = root->longest->thread;
	bool is_alone = !inquest->roots_told.count && !inquest->vitals.hints.count;

	if (waiter->wait.ns < LONG_WAIT_NS || !waiter->state || *waiter->state != 'D')
		return false;
	return root->kind != KTI_ROOT_OBJECT ||
	       (is_alone &&
		kti_name_in(root->thread->wait.kind, (const char *[]){ "mutex", "rwsem", NULL }));
}

static void explain_long_wait(struct kti_inquest *inquest, const struct kti_wait_root *root)
{
	struct kti_diagnosis *finding = kti_add_diagnosis(
		inquest->arena, &inquest->findings, "blocked", KTI_LIKELY,
		"%s has held up %zu thread%s, for at least %s",
		root->kind == KTI_ROOT_OBJECT ? object_of(inquest, root->thread)
					      : name_of(inquest, root->thread),
		root->count, root->count == 1 ? "" : "s",
		kti_duration_words(inquest->arena, root->longest->thread->wait.ns));

	kti_tell_chain(inquest, finding, root->longest);
}

static void explain_waits(struct kti_inquest *inquest)
{
	kti_wait_roots roots = kti_roots_of(&inquest->waits, inquest->arena);
	size_t told = 0;

	KTI_EACH(root, &roots) {
		if ((root->kind != KTI_ROOT_CYCLE && !is_too_long(inquest, root)) ||
		    is_told(inquest, root->longest) || told++ >= ROOTS_TOLD)
			continue;
		if (root->kind == KTI_ROOT_CYCLE)
			kti_explain_deadlock(inquest, root->longest);
		else
			explain_long_wait(inquest, root);
	}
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

static void tell_waiters(const struct kti_inquest *inquest, struct kti_diagnosis *finding,
			 const struct kti_hint *hint)
{
	const struct kti_wait *longest = NULL;
	size_t count = 0;

	KTI_EACH(wait, &inquest->waits) {
		if (hint_behind(inquest, wait) != hint)
			continue;
		count++;
		longest = !longest || wait->thread->wait.ns > longest->thread->wait.ns ? wait
										       : longest;
	}
	if (!longest)
		return;
	tell_wait(inquest, finding, longest);
	if (count > 1)
		kti_add_evidence(finding, "%zu threads in all are held up by a wait of that kind",
				 count);
	kti_add_next(finding, "waits");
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

	if ((wait && is_told(inquest, wait)) ||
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
	if (!strcmp(hint->kind, "stalled_cpu"))
		kti_tell_spinners(inquest, finding);
	tell_waiters(inquest, finding, hint);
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
	explain_waits(inquest);
	KTI_EACH(hint, &inquest->vitals.hints)
		if (!is_excused(inquest, hint))
			explain_hint(inquest, hint);
	explain_survived(inquest);
}
