/* The triggers belong to M-mode. */
#include "remote/code.h"
#include "stub/arch/arch.h"

KT_STUB_CODE;

bool kt_arch_slot_takes(unsigned slot, enum kt_point_type type)
{
	(void)slot;
	(void)type;
	return false;
}

void kt_arch_load_points(const struct kt_point *points)
{
	(void)points;
}

int kt_arch_point_hit(const struct kt_regs *regs, const struct kt_point *points)
{
	(void)regs;
	(void)points;
	return KT_NO_POINT;
}
