#include "remote/code.h"
#include "stub/arch/arch.h"

KT_STUB_CODE;

#define OF_EACH (KT_ARCH_MAX_POINTS / 2)
#define ENABLED_AT_EL1_AND_EL0 7U
#define WIDEST_ACCESS 64 /* dc zva */

/* Classes of exception. The low bit tells from which level. */
#define CLASS_BREAKPOINT 0x30
#define CLASS_WATCHPOINT 0x34

bool kt_arch_slot_takes(unsigned slot, enum kt_point_type type)
{
	uint64_t features;

	KT_ARM_READ(id_aa64dfr0_el1, features);
	return slot < OF_EACH ? type == KT_POINT_EXECUTE && slot <= (features >> 12 & 15)
			      : type != KT_POINT_EXECUTE && slot - OF_EACH <= (features >> 20 & 15);
}

/* clang-format off */
#define SLOT(kind, first, number) \
	case (first) + (number): \
		KT_ARM_WRITE(dbg##kind##vr##number##_el1, value); \
		KT_ARM_WRITE(dbg##kind##cr##number##_el1, control); \
		break;
#define SLOTS(kind, first) \
	SLOT(kind, first, 0) SLOT(kind, first, 1) SLOT(kind, first, 2) SLOT(kind, first, 3) \
	SLOT(kind, first, 4) SLOT(kind, first, 5) SLOT(kind, first, 6) SLOT(kind, first, 7)

static void set_slot(unsigned slot, uint64_t value, uint64_t control)
{
	switch (slot) {
	SLOTS(b, 0)
	SLOTS(w, OF_EACH)
	}
}
/* clang-format on */

void kt_arch_load_points(const struct kt_point *points)
{
	static const uint8_t accesses[] = {
		[KT_POINT_READ] = 1, [KT_POINT_WRITE] = 2, [KT_POINT_ACCESS] = 3
	};

	for (unsigned slot = 0; points && slot < KT_ARCH_MAX_POINTS; slot++) {
		const struct kt_point *point = &points[slot];
		uint64_t within = slot < OF_EACH ? 0 : point->address % 8;
		uint64_t bytes = slot < OF_EACH ? 15 : ((1UL << point->size) - 1) << within;

		if (kt_arch_slot_takes(slot, slot < OF_EACH ? KT_POINT_EXECUTE : KT_POINT_WRITE))
			set_slot(slot, point->address - within,
				 point->type ? bytes << 5 | (uint64_t)accesses[point->type] << 3 |
						       ENABLED_AT_EL1_AND_EL0
					     : 0);
	}
	kt_arm_set_debug(KT_ARM_HAS_POINTS, points);
}

/* A wide access may report an address below the watched one, so the nearest is taken. */
int kt_arch_point_hit(const struct kt_regs *regs, const struct kt_point *points)
{
	uint64_t syndrome, address, nearest = WIDEST_ACCESS;
	int hit = KT_STALE_POINT;

	KT_ARM_READ(esr_el1, syndrome);
	KT_ARM_READ(far_el1, address);

	uint64_t class_number = syndrome >> 26 & 0x3e;

	if (class_number != CLASS_BREAKPOINT && class_number != CLASS_WATCHPOINT)
		return KT_NO_POINT;
	for (int slot = 0; slot < KT_ARCH_MAX_POINTS; slot++) {
		const struct kt_point *point = &points[slot];
		uint64_t distance =
			address - point->address < point->size ? 0 : point->address - address;

		if (class_number == CLASS_BREAKPOINT)
			distance = point->address == regs->pc ? 0 : nearest;
		if (point->type && (slot < OF_EACH) == (class_number == CLASS_BREAKPOINT) &&
		    distance < nearest) {
			nearest = distance;
			hit = slot;
		}
	}
	return hit;
}
