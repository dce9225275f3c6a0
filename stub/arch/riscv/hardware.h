/* libkt does not use the triggers, which only M-mode can reach. */
#ifndef KT_STUB_ARCH_RISCV_HARDWARE_H
#define KT_STUB_ARCH_RISCV_HARDWARE_H

#include "remote/code.h"
#include "stub/arch/arch.h"

KT_STUB_CODE;

bool kt_arch_slot_takes(unsigned slot, enum kt_point_type type)
{
	(void)slot;
	(void)type;
	return false;
}

unsigned kt_arch_enabled_slots(void)
{
	return 0;
}

void kt_arch_load_points(const struct kt_point *points, unsigned slots)
{
	(void)points;
	(void)slots;
}

int kt_arch_point_hit(const struct kt_regs *regs, const struct kt_point *points,
		      const struct kt_arch_step *step)
{
	(void)regs;
	(void)points;
	(void)step;
	return KT_NO_POINT;
}

#endif
