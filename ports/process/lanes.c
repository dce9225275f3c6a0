/* Which thread has which rings. A thread's first event may be in a signal handler, so nothing here
 * locks, or relies on being told when a thread ends. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ports/process/process.h"

/* Beyond so many ended threads, a new one goes on in the rings of the one that ended first. */
#define MOST_ENDED 32
/* Within so many events of either count's wrapping, a head needs more care than an addition. */
#define NEAR_WRAP 0xff000000U
#define NAMING_PERIOD_NS 100000000

#define STARTING_OVER UINT32_MAX

struct kt_process kt_process = { .live_pid = &kt_process.pid };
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
	uint32_t *page = kt_host_map(sizeof(*page));

	/* _Fork and clone run no handler of pthread_atfork's. */
	if (page && !madvise(page, sizeof(*page), MADV_WIPEONFORK))
		kt_process.live_pid = page;
	*kt_process.live_pid = kt_process.pid = (uint32_t)getpid();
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

/* The lane's holder, brought up to date. One that has our tid is an earlier thread. */
static uint64_t holder_of(struct kt_lane *lane, uint32_t self)
{
	static uint32_t ends;
	uint64_t holder = KT_LOAD(lane->holder);

	if ((uint32_t)holder &&
	    (holder == self || (syscall(SYS_tgkill, kt_process.pid, holder, 0) && errno == ESRCH)))
		hand_over(lane, holder,
			  (uint64_t)(__atomic_add_fetch(&ends, 2, __ATOMIC_RELAXED) | 1) << 32);
	return KT_LOAD(lane->holder);
}

static uint32_t find_lane(uint32_t tid)
{
	struct kt_lane *lanes = kt_process.lanes;

	for (;;) {
		uint32_t used = KT_LOAD(kt_process.lanes_used), ended = 0, oldest = 0;
		uint64_t first_end = UINT64_MAX;

		for (uint32_t i = 0; i < used; i++) {
			uint64_t holder = holder_of(&lanes[i], tid);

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
		if (hand_over(&lanes[oldest], first_end, tid))
			return oldest;
	}
}

static void settle_in(struct kt_lane *lane, uint32_t tid)
{
	lane->name[0] = '\0';
	lane->named_at_ns = 0;
	__atomic_fetch_add(&lane->threads, 1, __ATOMIC_RELEASE);
	__atomic_store_n(&lane->tid, tid, __ATOMIC_RELEASE);
	prctl(PR_GET_NAME, lane->name);
	KT_STORE(lane->holder, tid);
}

/* The child may have started threads of its own by now. */
static void notice_fork(void)
{
	if (__atomic_compare_exchange_n(kt_process.live_pid, &(uint32_t){ 0 }, STARTING_OVER, false,
					__ATOMIC_RELAXED, __ATOMIC_RELAXED))
		kt_after_fork();
	while (__atomic_load_n(kt_process.live_pid, __ATOMIC_ACQUIRE) == STARTING_OVER)
		kt_port_yield();
}

/* With none to be had, its lane is beyond the last. */
static void claim_lane(void)
{
	struct quiet quiet;

	begin_quiet(&quiet);
	notice_fork();
	if (!kt_has_lane()) {
		uint32_t tid = (uint32_t)syscall(SYS_gettid);

		kt_self.quick_lane = KT_NO_LANE;
		kt_self.lane = find_lane(tid);
		if (kt_self.lane < kt_process.lane_count)
			settle_in(&kt_process.lanes[kt_self.lane], tid);
		kt_self.who = (uint64_t)kt_process.pid << 32 | tid;
		if (kt_has_counter && kt_self.lane < kt_process.lane_count)
			kt_self.quick_lane = kt_self.lane;
	}
	end_quiet(&quiet);
}

/* Only this thread and its signal handlers write its rings, wherever it runs. */
void kt_port_pin(struct kt_pin *pin)
{
	if (!kt_has_lane())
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

	if (now - own->named_at_ns >= NAMING_PERIOD_NS) {
		int saved = errno;

		own->named_at_ns = now;
		prctl(PR_GET_NAME, own->name);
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

/* The parent keeps its events, which a merge would otherwise show twice. The slots stay mapped, in
 * case the fork was in a handler that interrupted an event. */
void kt_after_fork(void)
{
	struct quiet quiet;

	begin_quiet(&quiet);
	kt_keep_unlock();
	kt_print_unlock();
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
	kt_process.pid = (uint32_t)getpid();
	kt_self = (struct kt_self){ .quick_lane = KT_NO_LANE };
	__atomic_store_n(kt_process.live_pid, kt_process.pid, __ATOMIC_RELEASE);
	end_quiet(&quiet);
}
