#include "remote/code.h"
#include "stub/arch/arch.h"

KT_STUB_CODE;

#define OF_EACH (KT_ARCH_MAX_POINTS / 2)

/* Fields of a slot's control register. */
#define ENABLED 1U
#define AT_EL1_AND_EL0 6U
#define LOADS 0x8U
#define STORES 0x10U
#define BYTES(control) ((control) >> 5 & 0xff)
#define MASKED_BITS(control) ((control) >> 24 & 31)

#define SYNDROME_STORE 0x40
#define WIDEST_ACCESS 64 /* dc zva */

struct slot {
	uint64_t value, control;
};

static unsigned existing_slots(void)
{
	uint64_t features;
	const unsigned half = (1U << OF_EACH) - 1;

	KT_ARM_READ(id_aa64dfr0_el1, features);
	return (((2U << (features >> 12 & 15)) - 1) & half) |
	       (((2U << (features >> 20 & 15)) - 1) & half) << OF_EACH;
}

bool kt_arch_slot_takes(unsigned slot, enum kt_point_type type)
{
	return existing_slots() >> slot & 1 && (slot < OF_EACH) == (type == KT_POINT_EXECUTE);
}

/* clang-format off */
#define SLOT(access, kind, first, number) \
	case (first) + (number): \
		access(dbg##kind##vr##number##_el1, slot.value); \
		access(dbg##kind##cr##number##_el1, slot.control); \
		break;
#define SLOTS(access, kind, first) \
	SLOT(access, kind, first, 0) SLOT(access, kind, first, 1) SLOT(access, kind, first, 2) \
	SLOT(access, kind, first, 3) SLOT(access, kind, first, 4) SLOT(access, kind, first, 5) \
	SLOT(access, kind, first, 6) SLOT(access, kind, first, 7)

static void set_slot(unsigned number, struct slot slot)
{
	switch (number) {
	SLOTS(KT_ARM_WRITE, b, 0)
	SLOTS(KT_ARM_WRITE, w, OF_EACH)
	}
}

static struct slot get_slot(unsigned number)
{
	struct slot slot = { 0 };

	switch (number) {
	SLOTS(KT_ARM_READ, b, 0)
	SLOTS(KT_ARM_READ, w, OF_EACH)
	}
	return slot;
}
/* clang-format on */

static struct slot slot_for(const struct kt_point *point)
{
	static const uint8_t accesses[] = { [KT_POINT_READ] = LOADS,
					    [KT_POINT_WRITE] = STORES,
					    [KT_POINT_ACCESS] = LOADS | STORES };
	uint64_t within = point->type == KT_POINT_EXECUTE ? 0 : point->address % 8;
	uint64_t bytes =
		point->type == KT_POINT_EXECUTE ? 15 : ((1UL << point->size) - 1) << within;

	return (struct slot){ point->address - within,
			      bytes << 5 | accesses[point->type] | AT_EL1_AND_EL0 | ENABLED };
}

unsigned kt_arch_enabled_slots(void)
{
	uint64_t control;
	unsigned enabled = 0;

	KT_ARM_READ(mdscr_el1, control);
	for (unsigned number = 0, existing = control & KT_ARM_HAS_POINTS ? existing_slots() : 0;
	     existing >> number; number++)
		if (existing >> number & 1 && get_slot(number).control & ENABLED)
			enabled |= 1U << number;
	return enabled;
}

/* Points stay on in MDSCR_EL1, since the kernel may count on that too. */
void kt_arch_load_points(const struct kt_point *points, unsigned slots)
{
	/* Until points are first on, the slots hold what a reset left in them. */
	unsigned written = kt_arm_set_debug(KT_ARM_HAS_POINTS, true) ? slots : existing_slots();

	for (unsigned number = 0; written >> number; number++)
		if (written >> number & 1)
			set_slot(number, points && slots >> number & 1 ? slot_for(&points[number])
								       : (struct slot){ 0 });
}

/* How far an access is from the slot's bytes. A wide one is mostly reported by its start, so a slot
 * above that counts as nearer than one below. */
static uint64_t distance(struct slot slot, uint64_t address, uint64_t size)
{
	uint64_t first = kt_arch_untag(slot.value),
		 last = first + (1UL << MASKED_BITS(slot.control)) - 1;

	for (unsigned byte = 0; byte < 8 && !MASKED_BITS(slot.control); byte++) {
		first += !(BYTES(slot.control) & ((2U << byte) - 1));
		last += BYTES(slot.control) >> byte > 1;
	}
	return address > last            ? address - last + WIDEST_ACCESS
	       : first >= address + size ? first - address
					 : 0;
}

static int hit_by_emulated_store(const struct kt_point *points, const struct kt_arch_step *step)
{
	for (int number = OF_EACH; step && step->stored_at && number < KT_ARCH_MAX_POINTS; number++)
		if (points[number].type && slot_for(&points[number]).control & STORES &&
		    !distance(slot_for(&points[number]), step->stored_at, step->reserved_size))
			return number;
	return KT_NO_POINT;
}

/* A wide access may report any of its addresses, so the nearest point wins, ours or the kernel's.
 */
int kt_arch_point_hit(const struct kt_regs *regs, const struct kt_point *points,
		      const struct kt_arch_step *step)
{
	uint64_t syndrome, address = regs->pc, best = UINT64_MAX;
	unsigned kernels = kt_arch_enabled_slots();
	int hit = KT_STALE_POINT;

	KT_ARM_READ(esr_el1, syndrome);

	bool is_watch = KT_ARM_CLASS(syndrome) == KT_ARM_WATCHPOINT;

	if (!is_watch && KT_ARM_CLASS(syndrome) != KT_ARM_BREAKPOINT)
		return hit_by_emulated_store(points, step);
	if (is_watch)
		KT_ARM_READ(far_el1, address);
	for (unsigned i = 0, number = is_watch ? OF_EACH : 0; i < OF_EACH; i++, number++) {
		bool is_kernels = kernels >> number & 1;

		if (!is_kernels && !points[number].type)
			continue;

		struct slot slot = is_kernels ? get_slot(number) : slot_for(&points[number]);
		bool wrong_way =
			is_watch && !(slot.control & (syndrome & SYNDROME_STORE ? STORES : LOADS));
		uint64_t far = distance(slot, kt_arch_untag(address), 1);
		/* Of two that are as near, ours comes first. The kernel's fires as gdb steps on. */
		uint64_t rank =
			(far < UINT32_MAX ? far : UINT32_MAX) << 2 | wrong_way << 1 | is_kernels;

		if (rank < best) {
			best = rank;
			hit = is_kernels ? KT_NO_POINT : (int)number;
		}
	}
	return hit;
}
