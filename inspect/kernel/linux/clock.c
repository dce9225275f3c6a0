/* The kernel's own sense of time. */
#include "inspect/kernel/linux/linux.h"

#define NS_PER_SECOND 1000000000
#define MAX_HZ 10000

/* The configuration is not in the dump, but the clock that counts ticks knows their length. */
uint64_t kti_linux_hz(struct kti_program *program, struct kti_error **err)
{
	kti_program_prefer(program, "jiffies_read");

	struct kti_object clock = kti_variable(program, "clocksource_jiffies", err);
	uint64_t tick_ns = kti_read(clock, "mult", err) >> (kti_read(clock, "shift", err) & 63);

	if (tick_ns < NS_PER_SECOND / MAX_HZ || tick_ns > NS_PER_SECOND)
		kti_fail(err, kti_error(KTI_ECORRUPT, "the length of a tick is corrupt"));
	return *err || !tick_ns ? 1 : (NS_PER_SECOND + tick_ns / 2) / tick_ns;
}

uint64_t kti_linux_now(struct kti_program *program, struct kti_error **err)
{
	return kti_linux_read(program, "last_jiffies_update", 8, err);
}
