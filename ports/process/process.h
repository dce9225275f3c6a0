/* The port to a Linux process. Each thread stands for a CPU, so it has rings of its own. */
#ifndef KT_PORTS_PROCESS_H
#define KT_PORTS_PROCESS_H

#include "ports/hosted/host.h"

#define KT_LANE_NAME_SIZE 16
#define KT_BOOT_ID_SIZE 37

/* A lane is the number of a ring in each instance. ktinspect reads these members by name. */
struct kt_lane {
	uint64_t holder;  /* its tid; or after that thread's end, the order of that end << 32 */
	uint32_t tid;     /* which it has, or had last */
	uint32_t threads; /* how many it has had */
	uint64_t named_at_ns;
	char name[KT_LANE_NAME_SIZE];
};

struct kt_process {
	struct kt_lane *lanes;
	uint32_t lane_count, lanes_used;
	uint32_t pid;
	char boot_id[KT_BOOT_ID_SIZE];
	uint32_t *live_pid; /* the same, in a page that any kind of fork leaves zeroed */
};

extern struct kt_process kt_process;

/* ---- lanes.c */

/* No other model is safe in a signal handler, or as quick. */
extern _Thread_local __attribute__((tls_model("initial-exec"))) struct kt_self {
	uint64_t who; /* as an event has it; 0 until it has a lane */
	uint32_t lane;
	uint32_t quick_lane; /* the same, once it has one and if ticks are the counter's */
} kt_self;

#define KT_NO_LANE UINT32_MAX

/* False before this thread's first event, and again in a child of it. */
static inline bool kt_has_lane(void)
{
	uint64_t who = KT_LOAD(kt_self.who);

	return who && who >> 32 == KT_LOAD(*kt_process.live_pid);
}

bool kt_lanes_init(unsigned count);

/* The tracer's `attend`. */
bool kt_lane_attend(struct kt_tracer *tracer, unsigned lane);

/* In a child: before its first event at the latest. */
void kt_after_fork(void);

/* ---- clock.c */

extern bool kt_has_counter;

void kt_clock_start(void);
void kt_clock_note_wall(void);

static inline uint64_t kt_ticks(void)
{
#ifdef __x86_64__
	if (__builtin_expect(kt_has_counter, true))
		return __builtin_ia32_rdtsc();
#endif
	return kt_port_time_ns();
}

/* ---- system.c */

/* As much of a file as fits, with a NUL. It is empty if it cannot be read. */
void kt_read_file(const char *path, char *text, size_t size);

/* ---- settings.c */

unsigned long kt_setting(const char *name, unsigned long usual, unsigned long least,
			 unsigned long most);

#endif
