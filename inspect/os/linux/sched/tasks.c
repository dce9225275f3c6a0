#include "inspect/os/linux/sched/tasks.h"

#include "inspect/os/linux/sched/runqueues.h"

struct kti_object kti_linux_task_of(struct kti_query *q, const struct kti_thread *thread)
{
	return kti_struct_at(q, "task_struct", thread->address);
}

struct kti_object kti_linux_pid_namespace(struct kti_query *q, struct kti_object task)
{
	struct kti_object pid = kti_follow(q, task, "thread_pid");

	return kti_follow(
		q, kti_element(q, kti_member(q, pid, "numbers"), kti_read(q, pid, "level")), "ns");
}

bool kti_linux_claims_cpu(struct kti_query *q, struct kti_object task)
{
	return kti_has(task, "on_cpu") && kti_read(q, task, "on_cpu");
}

struct kti_iterator *kti_linux_processes(struct kti_query *q)
{
	struct kti_object head =
		kti_member(q, kti_global(q, "init_task", "struct task_struct"), "tasks");

	return kti_named(kti_list(q, head, "task_struct", "tasks"), "the list of processes");
}

struct kti_iterator *kti_linux_thread_group(struct kti_query *q, struct kti_object task)
{
	uint64_t pid = kti_read(q, task, "tgid");
	struct kti_iterator *threads = kti_list(q, kti_member(q, task, "signal.thread_head"),
						"task_struct", "thread_node");

	return threads ? kti_named(threads, kti_arena_format(&threads->arena,
							     "the threads of process %" PRId64,
							     (int64_t)pid))
		       : NULL;
}

/* Each CPU's "curr" or "idle" task. */
static struct kti_iterator *cpu_tasks(struct kti_query *q, const char *member,
				      struct kti_arena *arena)
{
	kti_objects tasks = { 0 };

	KTI_FOR(q, queue, kti_linux_run_queues(q)) {
		struct kti_object task =
			kti_linux_queued_task(q, queue, (unsigned)KTI_KEY(queue), member);

		if (kti_survive(q, "the run queue of CPU %" PRIu64, KTI_KEY(queue)) && task.address)
			*KTI_PUSH(arena, &tasks) = task;
	}
	kti_survive(q, "the CPUs");
	return kti_vector(q, tasks);
}

/* The iterator's `source` yields the leaders, and `inner` the tasks before the next leader. */
struct tasks {
	struct kti_iterator iterator;
	bool has_ended_list;
};

static bool next_candidate(struct kti_query *q, struct tasks *tasks)
{
	struct kti_iterator *self = &tasks->iterator;

	if (kti_next(q, self->inner, &self->object))
		return true;
	kti_iterator_free(&self->inner);
	if (kti_next(q, self->source, &self->object)) {
		self->inner = kti_linux_thread_group(q, self->object);
		kti_survive(q, "the task at 0x%" PRIx64, self->object.address);
		return !q->error;
	}
	if (tasks->has_ended_list || q->error)
		return false;
	tasks->has_ended_list = true;
	self->inner = cpu_tasks(q, "curr", &self->arena);
	return kti_next(q, self->inner, &self->object);
}

static bool next_task(struct kti_query *q, struct kti_iterator *self)
{
	while (next_candidate(q, (struct tasks *)self))
		if (kti_map_add(&self->seen, NULL, self->object.address, self))
			return true;
	return false;
}

struct kti_iterator *kti_linux_tasks(struct kti_query *q)
{
	/* With no types there is no answer, but the CPUs' tasks survive the loss of the list. */
	kti_global(q, "init_task", "struct task_struct");

	struct kti_iterator *self = kti_iterator_new(q, sizeof(struct tasks), next_task, NULL);

	if (!self)
		return NULL;
	self->source = kti_linux_processes(q);
	kti_survive(q, "the list of processes");
	self->inner = cpu_tasks(q, "idle", &self->arena);
	return self;
}

/* THREAD_SIZE is a macro, but the first task's stack lies between two symbols. */
uint64_t kti_linux_stack_size(struct kti_query *q)
{
	uint64_t size = kti_linux_span(q->program, "__start_init_stack", "__end_init_stack").size;

	if (!size &&
	    !(size = kti_linux_span(q->program, "__start_init_task", "__end_init_task").size))
		kti_raise(q, KTI_ENOTFOUND, "the size of a task's stack is not known");
	return size;
}

/* Some kernels allocate only as much of the structure as the CPU's registers need. */
static uint64_t task_size(struct kti_query *q)
{
	uint64_t declared = kti_sizeof(q, kti_struct_at(q, "task_struct", 0));

	return kti_program_symbol(q->program, "arch_task_struct_size")
		       ? kti_read(q, kti_global(q, "arch_task_struct_size", "int"), "")
		       : declared;
}

static void add_part(struct kti_query *q, kti_facts *facts, uint64_t address, const char *kind,
		     const char *part, struct kti_span span)
{
	struct kti_object task = kti_struct_at(q, "task_struct", address);
	const char *name = kti_read_text(q, task, "comm");

	kti_add_fact(q, facts, kind, name, span, "the %s of thread %" PRIu64 " \"%s\"", part,
		     kti_read(q, task, "pid"), name);
	kti_survive(q, "the task at 0x%" PRIx64, address);
}

/* They are kept, since each word of a stack may be looked up among thousands of tasks. */
static kti_linux_task_places task_places(struct kti_query *q)
{
	kti_linux_task_places *kept = &kti_linux_of(q->program)->task_places, found = { 0 };
	size_t damage = q->damage;

	if (kept->count)
		return *kept;
	KTI_FOR(q, task, kti_linux_tasks(q))
		*KTI_PUSH(q->arena, &found) =
			(struct kti_linux_task_place){ task.address, kti_read(q, task, "stack") };
	if (!q->error && q->damage == damage && !q->program->is_live)
		KTI_EACH(place, &found)
			*KTI_PUSH(&q->program->arena, kept) = *place;
	return found;
}

static void whatis(struct kti_query *q, uint64_t address, kti_facts *facts)
{
	uint64_t own_size = task_size(q);

	if (q->error)
		return;

	uint64_t stack_bytes = kti_linux_stack_size(q);

	kti_survive(q, "the tasks' stacks");

	kti_linux_task_places places = task_places(q);

	KTI_EACH(place, &places) {
		struct kti_span own = { place->task, own_size },
				stack = { place->stack, stack_bytes };

		if (kti_span_has(own, address))
			add_part(q, facts, place->task, "thread", "task_struct", own);
		if (stack.start && kti_span_has(stack, address))
			add_part(q, facts, place->task, "stack", "stack", stack);
	}
}

const struct kti_subject kti_linux_tasks_subject = {
	.walkers = KTI_WALKERS({ .name = "task",
				 .summary = "every thread, as `threads` lists them",
				 .yields = "task_struct",
				 .brief = "pid comm",
				 .all = kti_linux_tasks },
			       { .name = "process",
				 .summary = "each process's first thread",
				 .yields = "task_struct",
				 .all = kti_linux_processes },
			       { .name = "thread",
				 .summary = "the threads of a task's process",
				 .takes = "task_struct",
				 .yields = "task_struct",
				 .from = kti_linux_thread_group }),
	.whatis = whatis,
};
