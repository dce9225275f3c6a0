#include "recorder.h"

#include <kt/clock.h>
#include <kt/panic.h>
#include <kt/sample.h>
#include <kt/stackshot.h>

#include "memory.h"

#define ENTRIES 2048
#define SYSCTLS_SIZE (48UL * KT_TRACE_SYSCTL_SIZE)
#define STACKSHOT_SIZE (64 * 1024UL)

/* Samples have an instance of their own, so that they crowd out no events. */
static struct kt_trace profile;

static int start(struct kt_trace *instance, const char *name, unsigned cpus)
{
	size_t size = KT_TRACE_SIZE(cpus, ENTRIES);

	return kt_trace_init(instance, &(struct kt_trace_config){ .name = name,
								  .cpus = cpus,
								  .buffer = memory_alloc(size, 0),
								  .size = size });
}

void recorder_init(unsigned cpus)
{
	static const struct kt_sample_trigger timer = {
		.period_ns = TICK_NS,
		.action.samplers = KT_SAMPLE_KERNEL_STACK | KT_SAMPLE_USER_STACK |
				   KT_SAMPLE_THREAD | KT_SAMPLE_CYCLES,
	};

	if (kt_clock_set(board_wall_time() * 1000000000) ||
	    start(&kt_trace_default, "default", cpus) || start(&profile, "profile", cpus) ||
	    kt_trace_register_static() ||
	    kt_trace_add_sysctls(memory_alloc(SYSCTLS_SIZE, 0), SYSCTLS_SIZE) ||
	    kt_sample_set(&profile, KT_CALLER_KERNEL, KT_OWNER_KERNEL, &timer, 1) ||
	    kt_stackshot_at_panic(memory_alloc(STACKSHOT_SIZE, 0), STACKSHOT_SIZE) ||
	    kt_corpses_init(memory_alloc(2 * PAGE_SIZE, 0), 2 * PAGE_SIZE))
		kt_panic("libkt refused to record");
}
