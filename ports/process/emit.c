/* The commonest event, written as the tracer's own quick path would, but with no pin, no frame and
 * no compare-and-swap, which on Intel's CPUs cost as much as the clock. Any other goes to the
 * tracer. */
#include "ports/process/process.h"

#ifdef __x86_64__
/* Only this thread and its handlers write the ring. If those lap it before the slot is marked, one
 * of their records is replaced, whole, and so is counted as lost. */
static inline void put(struct kt_trace_cpu *cpu, const struct kt_trace_site *site, uint64_t ticks,
		       const uint64_t *args)
{
	uint64_t head = (uint64_t)1 << 32 | 1;

	__asm__ volatile("xadd %0, %1" : "+r"(head), "+m"(cpu->ring.head) : : "memory");

	uint64_t stamp = KT_STAMP(KT_RING_NUMBER(head), KT_RING_POSITION(head), 0) | KT_STAMP_FIRST;
	struct kt_slot *slot = &cpu->ring.slots[KT_RING_POSITION(head) & (cpu->ring.count - 1)];

	if (__builtin_expect(KT_LOAD(slot->stamp) & KT_STAMP_BUSY, 0)) {
		kt_ring_give_up(&cpu->ring, KT_RING_POSITION(head) + 1);
		return;
	}
	KT_STORE(slot->stamp, KT_STAMP_BUSY | stamp);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	KT_STORE(slot->words[KT_EVENT_TICKS], ticks + cpu->offset);
	KT_STORE(slot->words[KT_EVENT_WHO], kt_self.who);
	KT_STORE(slot->words[KT_EVENT_WHAT], (uintptr_t)site);
#pragma GCC unroll 4
	for (size_t i = KT_EVENT_HEADER_WORDS; i < KT_SLOT_WORDS; i++)
		KT_STORE(slot->words[i], args[i - KT_EVENT_HEADER_WORDS]);
	kt_ring_publish(slot, stamp);
}
#endif

void kt_hosted_emit_(struct kt_trace_site *site, const uint64_t *args, const void *caller)
{
#ifdef __x86_64__
	unsigned lane = __atomic_load_n(&kt_self.quick_lane, __ATOMIC_ACQUIRE);

	if (__builtin_expect(__atomic_load_n(&site->enabled, __ATOMIC_ACQUIRE) == KT_SITE_QUICK &&
				     lane != KT_NO_LANE && kt_lane_is_current(),
			     1)) {
		struct kt_trace_cpu *cpu = &site->tracer->cpus[lane];
		uint64_t ticks = __builtin_ia32_rdtsc();

		if (__builtin_expect(ticks - cpu->synced_at < cpu->plain_span, 1) &&
		    __builtin_expect(cpu->ring.room == UINT32_MAX, 1)) {
			put(cpu, site, ticks, args);
			return;
		}
	}
#endif
	kt_trace_emit_(site, args, caller);
}
