/* A port like a kernel's, in a file of its own so that none of it is inlined. */
#include <kt/port.h>
#include <time.h>

static _Thread_local struct {
	unsigned cpu, preemption_off;
	uint32_t tid, pid;
} volatile current = { .tid = 1, .pid = 1 };

void kt_port_pin(struct kt_pin *pin)
{
	current.preemption_off++;
	pin->cpu = current.cpu;
	pin->tid = current.tid;
	pin->pid = current.pid;
	pin->ticks = __builtin_ia32_rdtsc();
}

void kt_port_unpin(const struct kt_pin *pin)
{
	(void)pin;
	current.preemption_off--;
}

uint64_t kt_port_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t kt_port_ticks_per_second(void)
{
	uint64_t start = kt_port_time_ns(), ticks = __builtin_ia32_rdtsc();

	nanosleep(&(struct timespec){ .tv_nsec = 10000000 }, NULL);
	return (__builtin_ia32_rdtsc() - ticks) * 1000000000 / (kt_port_time_ns() - start);
}
