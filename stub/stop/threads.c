#include "stub/stop/threads.h"
#include "remote/code.h"

KT_STUB_CODE;

#define MAX_THREADS (KT_IS_SMALL ? 256 : 1 << 20)

static void call_next(void *arg)
{
	uintptr_t *handle = arg;

	*handle = kt_port_thread_next(*handle);
}

/* Returns 0 at the end of the list, and where it is broken. */
static uintptr_t next(struct kt_thread_walk *walk, uintptr_t handle)
{
	if (kt_stop_try(call_next, &handle))
		return handle;
	walk->damaged = true;
	return 0;
}

#if KT_IS_SMALL

/* Count distinct threads. There are few, so each is sought among those before it. */
static size_t count_threads(struct kt_thread_walk *walk)
{
	size_t count = 0;

	for (uintptr_t handle = 0; (handle = next(walk, handle)); count++) {
		size_t before = 0;

		for (uintptr_t earlier = 0;
		     before < count && (earlier = next(walk, earlier)) != handle;)
			before++;
		if (before < count || count == MAX_THREADS) {
			walk->damaged = true;
			break;
		}
	}
	return count;
}

#else

/* How many threads come before the first one that the list yields again. */
static size_t count_until_repeat(struct kt_thread_walk *walk, size_t period)
{
	uintptr_t behind = next(walk, 0), ahead = behind;
	size_t count = 0;

	for (; count < period; count++)
		ahead = next(walk, ahead);
	for (; behind != ahead && count < MAX_THREADS; count++) {
		behind = next(walk, behind);
		ahead = next(walk, ahead);
	}
	return count;
}

/* Count distinct threads, finding a cycle by Brent's method. */
static size_t count_threads(struct kt_thread_walk *walk)
{
	uintptr_t handle = 0, landmark = 0;
	size_t count = 0, landmark_at = 0;

	while ((handle = next(walk, handle))) {
		if (++count > MAX_THREADS || handle == landmark) {
			walk->damaged = true;
			return handle == landmark ? count_until_repeat(walk, count - landmark_at)
						  : MAX_THREADS;
		}
		if (!(count & (count - 1))) {
			landmark = handle;
			landmark_at = count;
		}
	}
	return count;
}

#endif

static void call_describe(void *arg)
{
	struct kt_thread_walk *walk = arg;

	kt_port_thread_describe(walk->handle, &walk->thread);
}

static bool describe(struct kt_thread_walk *walk)
{
	walk->thread = (struct kt_thread){ 0 };
	walk->flags = 0;
	if (!walk->handle)
		return false;
	if (kt_stop_try(call_describe, walk) && walk->thread.tid && walk->thread.tid <= KT_TID_MAX)
		return true;
	walk->damaged = true;
	return false;
}

static void stand_in_for_cpu(struct kt_thread_walk *walk)
{
	bool has_threads = walk->handle || next(walk, 0) || walk->damaged;
	char *name = walk->thread.name;
	unsigned cpu = KT_MAX_CPUS > 1 ? walk->cpu : 0;
	size_t len = 4;

	walk->thread = (struct kt_thread){ .name = "cpu" };
	walk->thread.tid = (has_threads ? KT_TID_MAX : 0) + 1 + cpu;
	walk->flags = KT_THREAD_IS_CPU;
	for (unsigned rest = cpu; rest >= 10; rest /= 10)
		len++;
	for (unsigned rest = cpu; len > 3; rest /= 10)
		name[--len] = (char)('0' + rest % 10);
}

static void describe_on_cpu(struct kt_thread_walk *walk)
{
	const struct kt_stopped_cpu *stopped = kt_stop_cpu(walk->cpu);

	walk->handle = stopped ? stopped->thread : 0;
	if (!describe(walk))
		stand_in_for_cpu(walk);
	walk->thread.state = KT_THREAD_RUNNING;
	if (stopped) {
		walk->thread.regs = *stopped->regs;
		walk->thread.known_regs = stopped->known_regs;
	} else {
		walk->flags |= KT_THREAD_IS_SILENT;
	}
}

static bool describe_off_cpu(struct kt_thread_walk *walk)
{
	if (!describe(walk))
		return false;
	/* It is on a silent CPU, and what it saved when it last slept is stale. */
	if (walk->thread.state == KT_THREAD_RUNNING)
		walk->thread.known_regs = 0;
	return true;
}

bool kt_threads_next_on_cpu(struct kt_thread_walk *walk)
{
	unsigned self = kt_port_cpu();

	do {
		if (walk->cpus_done == KT_MAX_CPUS)
			return false;

		unsigned turn = walk->cpus_done++;

		walk->cpu = turn == 0 || KT_MAX_CPUS == 1 ? self : turn <= self ? turn - 1 : turn;
	} while (!kt_stop_is_online(walk->cpu));

	describe_on_cpu(walk);
	return true;
}

static bool is_on_a_cpu(uintptr_t handle)
{
	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++)
		if (kt_stop_cpu(cpu) && kt_stop_cpu(cpu)->thread == handle)
			return true;
	return false;
}

bool kt_threads_next(struct kt_thread_walk *walk)
{
	if (kt_threads_next_on_cpu(walk))
		return true;
	if (!walk->in_list) {
		walk->in_list = true;
		walk->left = count_threads(walk);
		walk->handle = 0;
		walk->cpu = KT_NO_CPU;
	}
	while (walk->left) {
		walk->left--;
		walk->handle = next(walk, walk->handle);
		if (!is_on_a_cpu(walk->handle) && describe_off_cpu(walk))
			return true;
	}
	return false;
}

#if !KT_IS_SMALL /* which has no stackshots */
void kt_threads_revisit(struct kt_thread_walk *walk, uintptr_t handle, uint32_t cpu)
{
	walk->handle = handle;
	walk->cpu = cpu;
	if (cpu == KT_NO_CPU)
		describe_off_cpu(walk);
	else
		describe_on_cpu(walk);
}
#endif
