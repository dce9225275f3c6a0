/* A process's threads, the signal that ended it, and its tracer. */

#include "inspect/base/text.h"
#include "inspect/model/live.h"
#include "inspect/model/trace.h"
#include "inspect/os/kt/hosted.h"
#include "inspect/os/process/process.h"

#define ABORT 6
#define SENT_BY_KERNEL 0x80

/* The signals that dump core, as every architecture that we read numbers them. */
static const struct signal {
	const char *name;
	unsigned number;
	bool has_address;
} signals[] = {
	{ "SIGQUIT", 3, false },     { "SIGILL", 4, true },    { "SIGTRAP", 5, false },
	{ "SIGABRT", ABORT, false }, { "SIGBUS", 7, true },    { "SIGFPE", 8, true },
	{ "SIGSEGV", 11, true },     { "SIGXCPU", 24, false }, { "SIGXFSZ", 25, false },
	{ "SIGSYS", 31, false },
};

static const struct signal *fatal_signal(const struct kti_process *process)
{
	for (size_t i = 0; i < KTI_COUNT(signals) && process->tasks.count; i++)
		if (signals[i].number == process->signal)
			return &signals[i];
	return NULL;
}

/* Whatever was linked with libkt.a has a tracer of its own. The program's comes first. */
static void find_anchors(struct kti_user *user)
{
	struct kti_target *target = &user->target;

	for (int pass = 0; pass < 2; pass++) {
		KTI_EACH(object, &user->objects) {
			if (!object->path || !pass != (object == user->program))
				continue;

			uint64_t anchor = kti_anchor_in(&target->program, object->data);

			if (!target->anchor)
				target->anchor = anchor;
			else if (anchor)
				user->other_tracer = object->path;
		}
	}
}

static struct kti_error *find_tracer(struct kti_target *target)
{
	if (!target->anchor)
		find_anchors(kti_user_of(&target->program));
	if (target->anchor)
		return NULL;
	return target->damage
		       ? kti_error(KTI_ETRUNCATED, "what is left of the core has no tracer")
		       : kti_error(KTI_ENOTFOUND, "this process does not use libkt's tracer%s",
				   target->live ? "" : ", or its core has no private memory");
}

static bool find_only_tracer(struct kti_query *q)
{
	const struct kti_user *user = kti_user_of(q->program);

	if (kti_check(q, find_tracer(kti_target_of(q))) && user->other_tracer)
		kti_report_damage(
			q->program->report,
			kti_error(KTI_EFAILED,
				  "%s has a second tracer, whose events and masks are left "
				  "out; link everything with libkt.so, not libkt.a",
				  user->other_tracer));
	return !q->error;
}

/* A core has only the name of the first thread, but the tracer notes the others'. */
static void threads(struct kti_query *q, kti_threads *all)
{
	const struct kti_process *process = &kti_user_of(q->program)->process;

	KTI_EACH(task, &process->tasks) {
		*KTI_PUSH(q->arena, all) = kti_thread_of_task(task, q->arena);
		KTI_LAST(all)->task = process->name;
	}
	if (!kti_target_of(q)->live && kti_succeeded(find_tracer(kti_target_of(q))))
		kti_hosted_name_threads(q, all);
	KTI_EACH(thread, all)
		if (!thread->name && thread->tid == process->pid)
			thread->name = process->name;
	if (kti_target_of(q)->damage && !process->mappings.count)
		kti_raise(q, KTI_ETRUNCATED, "some threads may be missing");
}

static void running(struct kti_query *q, kti_threads *all)
{
	kti_threads found = { 0 };

	if (kti_target_of(q)->is_snapshot)
		return;
	threads(q, &found);
	kti_worked(q);
	if (found.count)
		*KTI_PUSH(q->arena, all) = *found.items;
}

static void stack(struct kti_query *q, const struct kti_thread *thread, struct kti_stack *out)
{
	const struct kti_task *task = thread->own;

	if (!task->regs.known) {
		*out = (struct kti_stack){
			.note = "the process is not stopped; use a core from gcore"
		};
		return;
	}
	kti_check(q, kti_unwind(q->program, &task->regs, true, q->arena, out));
	/* The list of files or an object's first page may be what was lost. */
	if (kti_target_of(q)->damage &&
	    (out->note || !kti_user_of(q->program)->process.mappings.count))
		kti_raise(q, KTI_ETRUNCATED, "the damage may hide its callers");
}

static const char *message_of(const struct kti_process *process, struct kti_arena *arena)
{
	const struct signal *signal = fatal_signal(process);

	if (process->has_cause && signal->has_address && process->code > 0 &&
	    process->code != SENT_BY_KERNEL)
		return kti_arena_format(arena, "%s at address 0x%" PRIx64, signal->name,
					process->cause);
	if (process->has_cause && !process->code && (uint32_t)process->cause != process->pid)
		return kti_arena_format(arena, "%s, sent by process %" PRIu32, signal->name,
					(uint32_t)process->cause);
	return signal->name;
}

/* Every abort, failed assertion and uncaught exception goes the same way through the runtime. */
static size_t first_own_frame(const struct kti_stack *stack)
{
	static const char *const runtime[] = { "libc.so", "libc-",     "libstdc++.",
					       "libc++",  "libgcc_s.", NULL };

	for (size_t i = 0; i < stack->frames.count; i++)
		if (!stack->frames.items[i].module ||
		    !kti_starts_with_any(stack->frames.items[i].module, runtime))
			return i;
	return 0;
}

/* A signal handler that ends the process looks the same for every crash. Returns the index of the
 * frame that the signal interrupted, or 0. */
static size_t handled_frame(const struct kti_process *process, const struct kti_stack *stack)
{
	bool was_raised = process->has_cause && process->code <= 0 &&
			  (uint32_t)process->cause == process->pid;

	for (size_t i = 0; was_raised && i < stack->frames.count; i++)
		if (stack->frames.items[i].interrupted)
			return i;
	return 0;
}

static void panics(struct kti_query *q, kti_panics *all)
{
	const struct kti_process *process = &kti_user_of(q->program)->process;
	kti_threads crashed = { 0 };

	running(q, &crashed);
	if (!crashed.count)
		return;
	*KTI_PUSH(q->arena, all) = (struct kti_panic){
		.message = message_of(process, q->arena),
		.time_ns = KTI_UNKNOWN,
		.cpu = KTI_UNKNOWN,
		.tid = crashed.items->tid,
		.name = crashed.items->name,
		.thread = crashed.items->id,
	};

	struct kti_stack *own = &KTI_LAST(all)->stack;

	stack(q, crashed.items, own);

	size_t handled = handled_frame(process, own);

	if (handled) {
		*own = kti_stack_from(*own, handled);
		KTI_LAST(all)->message = kti_arena_format(
			q->arena, "%s, raised in a signal handler", KTI_LAST(all)->message);
	}
	if (process->signal == ABORT)
		*own = kti_stack_from(*own, first_own_frame(own));
}

static void trace(struct kti_query *q, struct kti_trace *out)
{
	const struct kti_process *process = &kti_user_of(q->program)->process;

	if (!find_only_tracer(q))
		return;
	out->process = process->name;
	out->origin = kti_arena_format(q->arena, "%s[%" PRId64 "]",
				       process->name ? process->name : "", process->pid);
	kti_hosted_trace(q, out);
}

static void sysctls(struct kti_query *q, const struct kti_sysctl_scope *scope, kti_sysctls *all)
{
	if (find_only_tracer(q))
		kti_hosted_sysctls(q, scope, all);
}

static struct kti_error *set_sysctl(struct kti_target *target, const char *name, const char *value,
				    struct kti_arena *arena)
{
	KTI_TRY(find_tracer(target));
	return kti_hosted_set_sysctl(target, name, value, arena);
}

static struct kti_error *control_trace(struct kti_target *target, enum kt_trace_order order,
				       const char *instance, const char *filter,
				       struct kti_arena *arena)
{
	(void)target, (void)order, (void)instance, (void)filter, (void)arena;
	return kti_error(KTI_EFAILED, "only the process can start or stop it; set its masks with "
				      "`sysctl debug.ktr.GROUP_enable=MASK`");
}

static const struct kti_subject subject = {
	.sysctls = sysctls,
	.trace = trace,
};

static const struct kti_target_ops ops = {
	.panics = panics,
	.threads = threads,
	.running = running,
	.stack = stack,
	.crashed_cpu = kti_no_crashed_cpu,
	.subjects = (const struct kti_subject *const[]){ &subject, NULL },
};

static const struct kti_control control = { .set_sysctl = set_sysctl, .trace = control_trace };

struct kti_error *kti_process_open(struct kti_input *input, struct kti_target **out)
{
	const struct kti_core *core = input->core;

	if (!core || !kti_core_is_of_process(core))
		return NULL;

	struct kti_user *user = kti_adapter_new(input, sizeof(*user), &ops, &kti_user_program_ops);
	struct kti_target *target = *out = &user->target;
	struct kti_arena *arena = &target->program.arena;
	struct kti_error *err = NULL;

	if (core->live)
		kti_process_from_proc(core->live, arena, &user->process);
	else
		err = kti_process_from_core(core, arena, &user->process);
	if (err && !target->damage)
		target->damage = kti_arena_format(arena, "%s", err->message);
	kti_error_free(err);
	user->images = input->options->images;
	user->held = core->live ? core->virtual : (struct kti_memory *)&core->by_virtual.memory;
	user->memory = (struct kti_memory){ kti_user_read, .is_changing = user->held->is_changing };
	target->program.memory = &user->memory;
	target->kernel = "process";
	target->format = core->live ? core->format : "process core";
	target->release = user->process.command ? user->process.command : user->process.name;
	target->has_all_threads = true;
	target->is_snapshot = !fatal_signal(&user->process);
	target->control = core->live ? &control : NULL;
	kti_user_find_objects(user);
	target->build_id = user->program ? user->program->build_id : NULL;
	return NULL;
}
