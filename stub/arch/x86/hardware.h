/* The debug registers. */
#ifndef KT_STUB_ARCH_X86_HARDWARE_H
#define KT_STUB_ARCH_X86_HARDWARE_H

#include "remote/code.h"
#include "stub/arch/arch.h"

KT_STUB_CODE;

/* No slot can watch only reads. gdb then watches all accesses, and compares the values. */
bool kt_arch_slot_takes(unsigned slot, enum kt_point_type type)
{
	(void)slot;
	return type != KT_POINT_READ;
}

unsigned kt_arch_enabled_slots(void)
{
	return kt_x86_enabled_slots();
}

static void set_address(unsigned slot, uintptr_t address)
{
	if (slot == 0)
		KT_X86_WRITE_DR(0, address);
	else if (slot == 1)
		KT_X86_WRITE_DR(1, address);
	else if (slot == 2)
		KT_X86_WRITE_DR(2, address);
	else
		KT_X86_WRITE_DR(3, address);
}

void kt_arch_load_points(const struct kt_point *points, unsigned slots)
{
	static const uint8_t types[] = { [KT_POINT_WRITE] = 1, [KT_POINT_ACCESS] = 3 };
	static const uint8_t sizes[] = { [2] = 1, [4] = 3, [8] = 2 };
	uintptr_t control;

	KT_X86_READ_DR(7, control);
	for (unsigned slot = 0; slot < KT_ARCH_MAX_POINTS; slot++) {
		if (!(slots >> slot & 1))
			continue;
		control &= ~(3UL << 2 * slot | 15UL << (16 + 4 * slot));
		if (!points)
			continue;
		set_address(slot, (uintptr_t)points[slot].address);
		control |= 2U << 2 * slot |
			   (uintptr_t)(types[points[slot].type] | sizes[points[slot].size] << 2)
				   << (16 + 4 * slot);
	}
	KT_X86_WRITE_DR(7, control);
}

int kt_arch_point_hit(const struct kt_regs *regs, const struct kt_point *points,
		      const struct kt_arch_step *step)
{
	uintptr_t status;

	(void)regs;
	(void)step;
	KT_X86_READ_DR(6, status);

	uintptr_t ours = status & ((1U << KT_ARCH_MAX_POINTS) - 1) & ~kt_x86_enabled_slots();

	KT_X86_WRITE_DR(6, status & ~ours);
	/* The bits of slots that were off can be set too. */
	for (int slot = 0; slot < KT_ARCH_MAX_POINTS; slot++)
		if (ours >> slot & 1 && points[slot].type)
			return slot;
	return ours ? KT_STALE_POINT : KT_NO_POINT;
}

#endif
