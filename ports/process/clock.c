/* Events are timed by CLOCK_MONOTONIC, as the Linux module's are. The CPU's counter is quicker to
 * read, and the tracer sets it by that clock so often that its rate need be only roughly known. */
#include <string.h>
#include <time.h>

#include "ports/process/process.h"
#include "stub/base/clock.h"

#define CALIBRATION_NS 200000
#define READINGS 8
#define UNDISTURBED_NS 20000

bool kt_has_counter;
static uint64_t rate = KT_NS_PER_SECOND, namespace_offset_ns;

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * KT_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t kt_port_time_ns(void)
{
	return read_clock(CLOCK_MONOTONIC) - namespace_offset_ns;
}

uint64_t kt_port_ticks_per_second(void)
{
	return rate;
}

void kt_clock_note_wall(void)
{
	for (int i = 0; i < READINGS; i++) {
		uint64_t before = kt_port_time_ns();

		kt_clock_set(read_clock(CLOCK_REALTIME));
		if (kt_port_time_ns() - before < UNDISTURBED_NS)
			break;
	}
}

/* The counter and the clock at one moment, from the reading that was disturbed least. */
static uint64_t read_both(uint64_t *ns)
{
	uint64_t least = UINT64_MAX, ticks = 0;

	for (int i = 0; i < READINGS; i++) {
		uint64_t before = kt_ticks(), now = kt_port_time_ns(), took = kt_ticks() - before;

		if (took < least) {
			least = took;
			ticks = before + took / 2;
			*ns = now;
		}
	}
	return ticks;
}

static uint64_t measure_rate(void)
{
	uint64_t start_ns = 0, end_ns = 0, start = read_both(&start_ns), end;

	do
		end = read_both(&end_ns);
	while (end_ns - start_ns < CALIBRATION_NS);
	return (uint64_t)((double)(end - start) * KT_NS_PER_SECOND / (double)(end_ns - start_ns));
}

void kt_clock_start(void)
{
	char text[256];

	kt_read_file("/proc/self/timens_offsets", text, sizeof(text));
	namespace_offset_ns = kt_monotonic_offset(text);
#ifdef __x86_64__
	/* The kernel takes it off this list if the CPUs' counters disagree. */
	kt_read_file("/sys/devices/system/clocksource/clocksource0/available_clocksource", text,
		     sizeof(text));
	kt_has_counter = strstr(text, "tsc ");
#endif
	if (kt_has_counter)
		rate = measure_rate();
	if (!rate || rate >> 34) {
		kt_has_counter = false;
		rate = KT_NS_PER_SECOND;
	}
	kt_clock_note_wall();
}
