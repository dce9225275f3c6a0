#include "remote/code.h"
#include "stub/arch/arch.h"

KT_STUB_CODE;

#define WRITE_DR(number, value) \
	__asm__ volatile("mov %0, %%dr" #number : : "r"((uint64_t)(value)) : "memory")
#define DR6_CLEAR 0xffff0ff0

/* No slot can watch only reads. gdb then watches all accesses, and compares the values. */
bool kt_arch_slot_takes(unsigned slot, enum kt_point_type type)
{
	(void)slot;
	return type != KT_POINT_READ;
}

void kt_arch_load_points(const struct kt_point *points)
{
	static const uint8_t types[] = { [KT_POINT_WRITE] = 1, [KT_POINT_ACCESS] = 3 };
	static const uint8_t sizes[] = { [2] = 1, [4] = 3, [8] = 2 };
	uint64_t control = 0;

	if (points) {
		WRITE_DR(0, points[0].address);
		WRITE_DR(1, points[1].address);
		WRITE_DR(2, points[2].address);
		WRITE_DR(3, points[3].address);
	}
	for (unsigned slot = 0; points && slot < KT_ARCH_MAX_POINTS; slot++)
		if (points[slot].type)
			control |=
				2U << 2 * slot |
				(uint64_t)(types[points[slot].type] | sizes[points[slot].size] << 2)
					<< (16 + 4 * slot);
	WRITE_DR(7, control);
}

int kt_arch_point_hit(const struct kt_regs *regs, const struct kt_point *points)
{
	const uint64_t stepped = 1 << 14;
	uint64_t status;

	(void)regs;
	__asm__ volatile("mov %%dr6, %0" : "=r"(status));
	WRITE_DR(6, DR6_CLEAR);
	/* The bits of slots that are off can be set too. */
	for (int slot = 0; slot < KT_ARCH_MAX_POINTS; slot++)
		if (status >> slot & 1 && points[slot].type)
			return slot;
	return status & stepped ? KT_NO_POINT : KT_STALE_POINT;
}
