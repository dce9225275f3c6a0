/* The tracer's own emit.c, compiled with the two functions that every event calls. */
#include "ports/process/process.h"

#include "stub/trace/emit.c" /* NOLINT(bugprone-suspicious-include) */

/* Only this thread and its signal handlers write its rings, wherever it runs. */
inline __attribute__((always_inline)) void kt_port_pin(struct kt_pin *pin)
{
	uint32_t tid = __atomic_load_n(&kt_self.tid, __ATOMIC_ACQUIRE);

	pin->tid = UNLIKELY(!tid) ? kt_lane_claim() : tid;
	pin->cpu = kt_self.lane;
	pin->pid = kt_process.pid;
	pin->ticks = kt_ticks();
}

void kt_port_unpin(const struct kt_pin *pin)
{
	(void)pin;
}

void kt_hosted_emit_(struct kt_trace_site *site, const uint64_t *args, const void *caller)
	__attribute__((alias("kt_trace_emit_")));
