#include "panic/snapshot.h"
#include "panic/config.h"
#include "panic/kcdata.h"
#include "stub/account/account.h"
#include "stub/stop/threads.h"

#if !KT_IS_SMALL

#define PACKED __attribute__((packed))
#define CLOSING_SIZE (KT_KCDATA_SIZE(8) + KT_KCDATA_SIZE(0))
#define KERNEL_MUTEX 1

/* XNU's flags, states and structures. */
enum {
	USER_64 = 1,
	KERNEL_64 = 2,
	ON_CPU = 0x800,
	KERNEL_STACK_CUT = 0x4000,
	WORD_FLAGS = sizeof(void *) == 8 ? USER_64 | KERNEL_64 : 0,

	WAITING = 1,
	SUSPENDED = 2,
	RUNNABLE = 4,
	UNINTERRUPTIBLE = 8,
	ENDING = 0x10,
	IDLE = 0x80,
};

struct PACKED task {
	uint64_t id, flags, ended_user_ns, ended_system_ns, unused[3];
	uint32_t counts[7], pid;
	char name[32];
};

struct PACKED thread {
	uint64_t tid, waits_for, unused[4], user_ns, system_ns, flags, ran_at, runnable_at;
	uint32_t state, scheduling[3];
	uint64_t address;
};

struct PACKED delta_thread {
	uint64_t tid, voucher, flags, runnable_at;
	uint32_t state, scheduling[3];
};

struct PACKED wait {
	uint64_t owner, waiter, object;
	uint8_t type;
};

#define DELTA_TASK_SIZE 76 /* It begins as a task does. */

/* Threads are listed at the end of the buffer, to be sorted into tasks. */
struct entry {
	uintptr_t handle;
	uint32_t pid, tid, cpu;
	uint32_t rank, task_rank;
	bool is_brief, waits;
};

struct builder {
	struct kt_stackshot *shot;
	struct kt_kcdata out;
	struct kt_thread_walk walk;
	struct entry *entry; /* the one being written */
	uint32_t flags, left_out;
};

static uint32_t state_of(const struct kt_thread *thread)
{
	static const uint8_t states[] = {
		[KT_THREAD_RUNNING] = RUNNABLE,
		[KT_THREAD_RUNNABLE] = RUNNABLE,
		[KT_THREAD_SLEEPING] = WAITING,
		[KT_THREAD_BLOCKED] = WAITING | UNINTERRUPTIBLE,
		[KT_THREAD_STOPPED] = WAITING | SUSPENDED,
		[KT_THREAD_EXITED] = ENDING,
	};

	return (thread->state < KT_COUNT(states) ? states[thread->state] : 0) |
	       (thread->is_idle ? IDLE : 0);
}

static const struct kt_thread *revisit(struct builder *builder, const struct entry *entry)
{
	kt_threads_revisit(&builder->walk, entry->handle, entry->cpu);
	return &builder->walk.thread;
}

static void check_if_brief(void *arg)
{
	struct builder *builder = arg;
	const struct kt_thread *thread = &builder->walk.thread;

	builder->entry->is_brief = builder->walk.cpu == KT_NO_CPU && !thread->is_idle &&
				   thread->account &&
				   thread->account->active_ns < builder->shot->since_ns;
}

/* The walk begins with the threads that are on a CPU, and with the caller. */
static uint32_t rank_of_task(const struct entry *end, size_t count, uint32_t pid)
{
	for (const struct entry *entry = end; count-- && (--entry)->cpu != KT_NO_CPU;)
		if (entry->pid == pid)
			return entry->rank;
	return UINT32_MAX;
}

/* The list may take a quarter of the buffer, since a thread's items are larger than its entry. */
static size_t list_threads(struct builder *builder, struct entry *end)
{
	const struct kt_stackshot *shot = builder->shot;
	const struct kt_thread *thread = &builder->walk.thread;
	size_t room = (builder->out.limit - builder->out.len) / 4 / sizeof(*end), count = 0;

	while (kt_threads_next(&builder->walk)) {
		if (shot->one_process && thread->pid != shot->pid)
			continue;
		builder->left_out++;
		if (count == room)
			continue;
		builder->entry = end - ++count;
		*builder->entry = (struct entry){ .handle = builder->walk.handle,
						  .pid = thread->pid,
						  .tid = thread->tid,
						  .cpu = builder->walk.cpu,
						  .rank = (uint32_t)count,
						  .waits = thread->waits_for };
		builder->entry->task_rank = rank_of_task(end, count, thread->pid);
		kt_stop_try(check_if_brief, builder);
	}
	builder->out.limit -= count * sizeof(*end);
	return count;
}

/* Those on a CPU and their tasks come first, so that they are the last to be cut. */
static bool comes_before(const struct entry *a, const struct entry *b)
{
	return a->task_rank != b->task_rank ? a->task_rank < b->task_rank
	       : a->pid != b->pid           ? a->pid < b->pid
					    : a->rank < b->rank;
}

/* Shell's sort. */
static void sort(struct entry *entries, size_t count)
{
	for (size_t gap = count; gap > 1;) {
		gap = gap / 3 + (gap < 3);
		for (size_t i = gap, at; i < count; i++) {
			struct entry moving = entries[i];

			for (at = i; at >= gap && comes_before(&moving, &entries[at - gap]);
			     at -= gap)
				entries[at] = entries[at - gap];
			entries[at] = moving;
		}
	}
}

static void put_kernel_image(struct kt_kcdata *out)
{
	struct PACKED {
		uint64_t load_offset;
		uint8_t id[16];
	} *image =
		kt_kcdata_array(out, KT_KCDATA_IMAGE, !!kt_settings.build_id_len, sizeof(*image));

	if (image) {
		image->load_offset = kt_settings.config.load_offset;
		__builtin_memcpy(image->id, kt_settings.build_id, sizeof(image->id));
	}
}

struct peek {
	const struct kt_account *account;
	bool of_task;
	uint64_t now;
	struct kt_usage usage;
	unsigned metrics;
	uint64_t active_ns;
};

static void peek(void *arg)
{
	struct peek *peek = arg;
	const struct kt_account *account = peek->of_task ? peek->account->parent : peek->account;

	peek->metrics = kt_account_peek(account, peek->now, &peek->usage);
	peek->active_ns = account->active_ns;
}

static struct peek usage_of(const struct builder *builder, bool of_task)
{
	struct peek found = { .account = builder->walk.thread.account,
			      .of_task = of_task,
			      .now = builder->shot->time_ns };

	if (found.account && !kt_stop_try(peek, &found))
		found = (struct peek){ 0 };
	return found;
}

static uint64_t open_task(struct builder *builder, const struct entry *first, bool is_brief)
{
	const struct kt_thread *thread = revisit(builder, first);
	struct peek ended = usage_of(builder, true);
	struct task task = { .id = thread->task_id ? thread->task_id : first->pid,
			     .flags = WORD_FLAGS,
			     .ended_user_ns = ended.usage.of[KT_USER_NS],
			     .ended_system_ns = ended.usage.of[KT_SYSTEM_NS],
			     .pid = first->pid };
	const char *name = *thread->task_name ? thread->task_name
			   : first->pid       ? thread->name
					      : "kernel";

	__builtin_memcpy(task.name, name, kt_text_len(name, sizeof(task.name) - 1));
	kt_kcdata_open(&builder->out, KT_KCDATA_TASK_CONTAINER, task.id);
	kt_kcdata_put(&builder->out, is_brief ? KT_KCDATA_DELTA_TASK : KT_KCDATA_TASK, &task,
		      is_brief ? DELTA_TASK_SIZE : sizeof(task));
	if (!first->pid && !is_brief)
		put_kernel_image(&builder->out);
	return task.id;
}

static void put_thread(void *arg)
{
	struct builder *builder = arg;
	struct kt_kcdata *out = &builder->out;
	const struct entry *entry = builder->entry;
	const struct kt_thread *thread = revisit(builder, entry);
	struct peek used = usage_of(builder, false);
	char name[2 * KT_THREAD_NAME_SIZE] = { 0 };
	struct kt_stack kernel, user;

	kt_stacks_of(entry->handle, &thread->regs, thread->known_regs, &kernel, &user);
	kt_kcdata_open(out, KT_KCDATA_THREAD_CONTAINER, entry->tid);

	bool kernel_cut = kt_kcdata_stack(out, &kernel), user_cut = kt_kcdata_stack(out, &user);
	struct thread item = {
		.tid = entry->tid,
		.waits_for = thread->waits_for,
		.user_ns = used.usage.of[KT_USER_NS],
		.system_ns = used.usage.of[KT_SYSTEM_NS],
		.flags = WORD_FLAGS | (entry->cpu != KT_NO_CPU ? ON_CPU : 0) |
			 (kernel_cut ? KERNEL_STACK_CUT : 0),
		.ran_at = used.active_ns,
		.state = state_of(thread),
		.address = entry->handle,
	};

	kt_kcdata_put(out, KT_KCDATA_THREAD, &item, sizeof(item));
	__builtin_memcpy(name, thread->name, sizeof(thread->name));
	kt_kcdata_put(out, KT_KCDATA_THREAD_NAME, name, sizeof(name));
	kt_kcdata_usage(out, &used.usage, used.metrics);
	kt_kcdata_place(out, entry->cpu,
			(builder->walk.flags & KT_THREAD_IS_SILENT ? KT_PLACE_SILENT : 0) |
				(user_cut ? KT_PLACE_USER_STACK_CUT : 0));
	kt_kcdata_mark(out, KT_KCDATA_CLOSE, entry->tid);
}

struct task_threads {
	struct entry *first, *end;
	size_t brief, waiting; /* of those that have been written */
};

/* What the task's two arrays and its end will take. */
static size_t room_to_close(size_t brief, size_t waiting)
{
	return (brief ? KT_KCDATA_SIZE(brief * sizeof(struct delta_thread)) : 0) +
	       (waiting ? KT_KCDATA_SIZE(waiting * sizeof(struct wait)) : 0) + KT_KCDATA_SIZE(0);
}

/* A thread goes in whole or not at all. */
static bool add_thread(struct builder *builder, struct task_threads *task, struct entry *entry)
{
	struct kt_kcdata *out = &builder->out;
	size_t len = out->len;

	builder->entry = entry;
	if (!entry->is_brief && !kt_stop_try(put_thread, builder)) {
		builder->flags |= KT_OUTCOME_THREADS_MISSING;
		entry->waits = false;
		out->len = len;
	}
	if (out->full ||
	    out->len + room_to_close(task->brief + entry->is_brief, task->waiting + entry->waits) >
		    out->limit) {
		out->len = len;
		return out->full = false;
	}
	task->brief += entry->is_brief;
	task->waiting += entry->waits;
	builder->left_out--;
	return true;
}

static void put_arrays(struct builder *builder, const struct task_threads *task)
{
	struct delta_thread *brief =
		kt_kcdata_array(&builder->out, KT_KCDATA_DELTA_THREAD, task->brief, sizeof(*brief));
	struct wait *wait =
		kt_kcdata_array(&builder->out, KT_KCDATA_WAIT, task->waiting, sizeof(*wait));

	for (const struct entry *entry = task->first; entry < task->end; entry++) {
		if (!entry->is_brief && !entry->waits)
			continue;

		const struct kt_thread *thread = revisit(builder, entry);

		if (brief && entry->is_brief)
			*brief++ = (struct delta_thread){ .tid = entry->tid,
							  .flags = WORD_FLAGS,
							  .state = state_of(thread) };
		if (wait && entry->waits)
			*wait++ = (struct wait){ thread->owner, entry->tid, thread->waits_for,
						 KERNEL_MUTEX };
	}
}

/* Returns false once the buffer is full. */
static bool add_task(struct builder *builder, struct entry *first, const struct entry *end)
{
	struct task_threads task = { first, first, 0, 0 };
	size_t len = builder->out.len;
	bool is_brief = true;

	for (const struct entry *entry = first; entry < end; entry++)
		is_brief &= entry->is_brief;

	uint64_t id = open_task(builder, first, is_brief);

	while (task.end < end && add_thread(builder, &task, task.end))
		task.end++;
	if (task.end == first) {
		builder->out.len = len;
		return false;
	}
	put_arrays(builder, &task);
	kt_kcdata_mark(&builder->out, KT_KCDATA_CLOSE, id);
	return task.end == end;
}

static void read_clock(void *now)
{
	*(uint64_t *)now = kt_port_time_ns();
}

void kt_snapshot(struct kt_stackshot *shot)
{
	size_t size = shot->size / 16 * 16, release_len = kt_text_len(kt_settings.release, 127);
	struct builder builder = { shot, .out = { shot->buffer, 0, size - CLOSING_SIZE, false } };
	struct entry *end = (struct entry *)((char *)shot->buffer + size);

	shot->time_ns = KT_NO_TIME;
	kt_stop_try(read_clock, &shot->time_ns);
	kt_kcdata_begin(&builder.out, shot->since_ns ? KT_KCDATA_DELTA : KT_KCDATA_STACKSHOT,
			shot->time_ns);
	if (shot->since_ns)
		kt_kcdata_put(&builder.out, KT_KCDATA_BASELINE, &shot->since_ns, 8);
	if (release_len)
		kt_kcdata_put(&builder.out, KT_KCDATA_OS_VERSION, kt_settings.release,
			      release_len + 1);

	size_t count = list_threads(&builder, end);

	sort(end - count, count);
	for (struct entry *first = end - count, *last = first; first < end; first = last) {
		while (last < end && last->pid == first->pid)
			last++;
		if (!add_task(&builder, first, last))
			break;
	}
	shot->is_cut = builder.left_out;
	builder.flags |= (shot->is_cut ? KT_OUTCOME_CUT : 0) |
			 (builder.walk.damaged ? KT_OUTCOME_THREADS_MISSING : 0);
	builder.out.limit = size;
	kt_kcdata_put(&builder.out, KT_KCDATA_OUTCOME,
		      (uint32_t[]){ builder.flags, builder.left_out }, 8);
	kt_kcdata_mark(&builder.out, KT_KCDATA_END, 0);
	shot->len = builder.out.len;
}

#endif
