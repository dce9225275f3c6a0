/* The port to a Linux process. Each thread stands for a CPU, so it has rings of its own. */
#ifndef KT_PORTS_PROCESS_H
#define KT_PORTS_PROCESS_H

#include <pthread.h>

#include "ports/hosted/host.h"

#define KT_LANE_NAME_SIZE 16
#define KT_BOOT_ID_SIZE 37

/* A lane is the number of a ring in each instance. ktinspect reads these members by name. */
struct kt_lane {
	/* Its tid; 0 while a thread moves in; or after that thread's end, the order of that end
	 * << 32. */
	uint64_t holder;
	pthread_mutex_t
		alive;    /* robust, and locked by the holder, so Linux marks it when that ends */
	uint32_t tid;     /* which it has, or had last */
	uint32_t threads; /* how many it has had */
	uint64_t wall_noted_at_ns;
	char name[KT_LANE_NAME_SIZE];
};

struct kt_process {
	struct kt_lane *lanes;
	uint32_t lane_count, lanes_used;
	/* It grows in each child. Linux zeroes its page in one, which is how a bare clone shows. */
	uint32_t *generation;
	uint32_t pid;
	char boot_id[KT_BOOT_ID_SIZE];
};

extern struct kt_process kt_process;

/* ---- lanes.c */

/* No other model is safe in a signal handler, or as quick. */
extern _Thread_local __attribute__((tls_model("initial-exec"))) struct kt_self {
	uint64_t who; /* as an event has it; 0 until it has a lane */
	uint32_t lane;
	uint32_t quick_lane; /* the same, once it has one and if ticks are the counter's */
	uint32_t generation; /* in which it got its lane */
	char name[KT_LANE_NAME_SIZE];
} kt_self;

#define KT_NO_LANE UINT32_MAX

/* For a thread that has had a lane: false if that was in the parent. */
static inline bool kt_lane_is_current(void)
{
	return KT_LOAD(kt_self.generation) == KT_LOAD(*kt_process.generation);
}

bool kt_lanes_init(unsigned count);

/* The tracer's `attend`. */
bool kt_lane_attend(struct kt_tracer *tracer, unsigned lane);

void kt_lanes_start_over(void);

/* ---- names.c */

/* The name that the program gave this thread, or "". */
void kt_name_copy(char name[KT_LANE_NAME_SIZE]);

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
