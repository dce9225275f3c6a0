/* Which thread has which rings. A thread's first event may be in a signal handler, so nothing here
 * waits for it, or relies on being told when a thread ends. It may be in a sandbox too: the system
 * calls that an event can make are listed in docs/processes.md. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ports/process/process.h"

/* Beyond so many ended threads, a new one goes on in the rings of the one that ended first. */
#define MOST_ENDED 32
/* Within so many events of either count's wrapping, a head needs more care than an addition. */
#define NEAR_WRAP 0xff000000U
#define WALL_PERIOD_NS 100000000
#define STARTING_OVER UINT32_MAX /* as a generation */

struct kt_process kt_process;
_Thread_local struct kt_self kt_self = { .quick_lane = KT_NO_LANE };

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_lane),
	KT_LAYOUT_MEMBER(kt_lane, tid, "unsigned"),
	KT_LAYOUT_MEMBER(kt_lane, threads, "unsigned"),
	KT_LAYOUT_ARRAY(kt_lane, name, "char"),

	KT_LAYOUT_STRUCTURE(kt_process),
	KT_LAYOUT_MEMBER(kt_process, lanes, "*kt_lane"),
	KT_LAYOUT_MEMBER(kt_process, lanes_used, "unsigned"),
	KT_LAYOUT_MEMBER(kt_process, pid, "unsigned"),
	KT_LAYOUT_ARRAY(kt_process, boot_id, "char"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_process, rows);

bool kt_lanes_init(unsigned count)
{
	kt_process.generation = kt_host_map(sizeof(*kt_process.generation));
	if (!kt_process.generation)
		return false;
	*kt_process.generation = 1;
	madvise(kt_process.generation, sizeof(*kt_process.generation), MADV_WIPEONFORK);
	kt_process.pid = (uint32_t)getpid();
	kt_process.lanes = kt_host_map(count * sizeof(*kt_process.lanes));
	kt_process.lane_count = kt_process.lanes ? count : 0;
	kt_layouts_publish(&layouts);
	return kt_process.lanes;
}

/* What a handler's event must not come in the middle of, and must leave no trace of. */
struct quiet {
	sigset_t signals;
	int error;
};

static void begin_quiet(struct quiet *quiet)
{
	sigset_t all;

	quiet->error = errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &quiet->signals);
}

static void end_quiet(const struct quiet *quiet)
{
	pthread_sigmask(SIG_SETMASK, &quiet->signals, NULL);
	errno = quiet->error;
}

static bool hand_over(struct kt_lane *lane, uint64_t from, uint64_t to)
{
	return __atomic_compare_exchange_n(&lane->holder, &from, to, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_RELAXED);
}

static bool has_ended(struct kt_lane *lane)
{
	int error = pthread_mutex_trylock(&lane->alive);

	if (error == EOWNERDEAD)
		error = pthread_mutex_consistent(&lane->alive);
	if (!error)
		pthread_mutex_unlock(&lane->alive);
	return !error;
}

/* The lane's holder, brought up to date. */
static uint64_t holder_of(struct kt_lane *lane)
{
	static uint32_t ends;
	uint64_t holder = __atomic_load_n(&lane->holder, __ATOMIC_ACQUIRE);

	if ((uint32_t)holder && has_ended(lane))
		hand_over(lane, holder,
			  (uint64_t)(__atomic_add_fetch(&ends, 2, __ATOMIC_RELAXED) | 1) << 32);
	return KT_LOAD(lane->holder);
}

static uint32_t find_lane(void)
{
	struct kt_lane *lanes = kt_process.lanes;

	for (;;) {
		uint32_t used = KT_LOAD(kt_process.lanes_used), ended = 0, oldest = 0;
		uint64_t first_end = UINT64_MAX;

		for (uint32_t i = 0; i < used; i++) {
			uint64_t holder = holder_of(&lanes[i]);

			ended += holder >> 32 != 0;
			if (holder >> 32 && holder < first_end) {
				first_end = holder;
				oldest = i;
			}
		}
		if (ended <= MOST_ENDED)
			while (used < kt_process.lane_count)
				if (__atomic_compare_exchange_n(&kt_process.lanes_used, &used,
								used + 1, false, __ATOMIC_RELAXED,
								__ATOMIC_RELAXED))
					return used;
		if (!ended)
			return kt_process.lane_count;
		if (hand_over(&lanes[oldest], first_end, 0))
			return oldest;
	}
}

static void settle_in(struct kt_lane *lane, uint32_t tid)
{
	if (!lane->threads) {
		pthread_mutexattr_t robust;

		pthread_mutexattr_init(&robust);
		pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
		pthread_mutex_init(&lane->alive, &robust);
	}
	/* Another thread may hold it for a moment, in has_ended. */
	while (pthread_mutex_trylock(&lane->alive) == EBUSY)
		continue;
	lane->name[0] = '\0';
	lane->wall_noted_at_ns = 0;
	__atomic_fetch_add(&lane->threads, 1, __ATOMIC_RELEASE);
	__atomic_store_n(&lane->tid, tid, __ATOMIC_RELEASE);
	kt_name_copy(lane->name);
	__atomic_store_n(&lane->holder, tid, __ATOMIC_RELEASE);
}

/* The parent keeps its events, which a merge would otherwise show twice. The slots stay mapped, in
 * case the fork was in a handler that interrupted an event. */
static void forget_parent(void)
{
	static uint32_t generations = 1;

	for (struct kt_tracer *tracer = kt_tracing.tracers; tracer; tracer = tracer->next) {
		tracer->strays = 0;
		for (uint32_t lane = 0; lane < kt_process.lanes_used; lane++) {
			struct kt_ring *ring = &tracer->cpus[lane].ring;
			size_t size = ring->count * sizeof(*ring->slots);

			if (size && madvise(ring->slots, size, MADV_DONTNEED))
				__builtin_memset(ring->slots, 0, size);
			kt_ring_restart(ring);
			tracer->cpus[lane].echoing = false;
		}
	}
	for (; kt_process.lanes_used; kt_process.lanes_used--)
		kt_process.lanes[kt_process.lanes_used - 1] = (struct kt_lane){ 0 };
	kt_process.pid = (uint32_t)syscall(SYS_getpid);
	__atomic_store_n(kt_process.generation, ++generations, __ATOMIC_RELEASE);
}

void kt_lanes_start_over(void)
{
	struct quiet quiet;

	begin_quiet(&quiet);
	forget_parent();
	end_quiet(&quiet);
}

/* A child of _Fork or of a bare clone runs no fork handlers, and is noticed at its first event. */
static uint32_t current_generation(void)
{
	for (;;) {
		uint32_t generation = 0;

		if (__atomic_compare_exchange_n(kt_process.generation, &generation, STARTING_OVER,
						false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)) {
			forget_parent();
			return *kt_process.generation;
		}
		if (generation != STARTING_OVER)
			return generation;
	}
}

static bool has_lane(void)
{
	return KT_LOAD(kt_self.who) && kt_lane_is_current();
}

/* With none to be had, its lane is beyond the last. */
static void claim_lane(void)
{
	struct quiet quiet;

	begin_quiet(&quiet);
	if (!has_lane()) {
		uint32_t tid = (uint32_t)syscall(SYS_gettid);

		kt_self.generation = current_generation();
		kt_self.lane = find_lane();
		if (kt_self.lane < kt_process.lane_count)
			settle_in(&kt_process.lanes[kt_self.lane], tid);
		kt_self.who = (uint64_t)kt_process.pid << 32 | tid;
		kt_self.quick_lane = kt_has_counter && kt_self.lane < kt_process.lane_count
					     ? kt_self.lane
					     : KT_NO_LANE;
	}
	end_quiet(&quiet);
}

/* Only this thread and its signal handlers write its rings, wherever it runs. */
void kt_port_pin(struct kt_pin *pin)
{
	if (!has_lane())
		claim_lane();
	pin->cpu = kt_self.lane;
	pin->tid = (uint32_t)kt_self.who;
	pin->pid = kt_process.pid;
	pin->ticks = kt_ticks();
}

void kt_port_unpin(const struct kt_pin *pin)
{
	(void)pin;
}

static void furnish(struct kt_ring *ring, uint32_t count)
{
	struct quiet quiet;

	begin_quiet(&quiet);

	struct kt_slot *slots = ring->count ? NULL : kt_host_map(count * sizeof(*slots));

	if (slots)
		kt_ring_furnish(ring, slots, count);
	end_quiet(&quiet);
}

bool kt_lane_attend(struct kt_tracer *tracer, unsigned lane)
{
	struct kt_ring *ring = &tracer->cpus[lane].ring;
	struct kt_lane *own = &kt_process.lanes[lane];
	uint64_t now = kt_port_time_ns(), head = KT_LOAD(ring->head);

	kt_name_copy(own->name);
	if (now - own->wall_noted_at_ns >= WALL_PERIOD_NS) {
		int saved = errno;

		own->wall_noted_at_ns = now;
		kt_clock_note_wall();
		errno = saved;
	}
	if (!ring->count)
		furnish(ring, KT_LOAD(tracer->instance->entries));
	tracer->cpus[lane].plain_span =
		KT_RING_POSITION(head) < NEAR_WRAP && KT_RING_NUMBER(head) < NEAR_WRAP
			? tracer->cpus[lane].sync_span
			: 0;
	return ring->count;
}
