#include "stub/drivers/fpb.h"
#include "remote/code.h"
#include "stub/drivers/device.h"

KT_STUB_CODE;

#define FP_CTRL 0
#define FP_COMP(index) (8 + 4 * (size_t)(index))
#define DEMCR 0xcdfc /* It is in the system control space, this far on. */

#define ENABLE 1U
#define CTRL_KEY 2U
#define DEMCR_MON_EN (1U << 16)
#define CODE_REGION_END 0x20000000U

static uint32_t get(uintptr_t base, size_t offset)
{
	return kt_device_read(&(struct kt_device){ .base = base }, offset, 4);
}

static void put(uintptr_t base, size_t offset, uint32_t value)
{
	kt_device_write(&(struct kt_device){ .base = base }, offset, 4, value);
}

static unsigned comparators(uint32_t control)
{
	return (control >> 8 & 0x70) | (control >> 4 & 0xf);
}

/* What a comparator holds to break there, or 0 if it cannot. The first revision matches a word of
 * the code region, and has a bit for each half. */
static uint32_t match(uint32_t control, uintptr_t address)
{
	uint32_t revision = control >> 28, low = (uint32_t)address;

	if (low % 2 || revision > 1 || (!revision && low >= CODE_REGION_END))
		return 0;
	return (revision ? low : (low & ~3U) | (low & 2 ? 2U : 1U) << 30) | ENABLE;
}

bool kt_fpb_takes(uintptr_t base, unsigned index, uintptr_t address)
{
	uint32_t control = get(base, FP_CTRL);

	return index < comparators(control) && match(control, address) &&
	       !(get(base, FP_COMP(index)) & ENABLE);
}

void kt_fpb_set(uintptr_t base, unsigned index, uintptr_t address, bool on)
{
	put(base, FP_COMP(index), on ? match(get(base, FP_CTRL), address) : 0);
	if (on) {
		put(base, DEMCR, get(base, DEMCR) | DEMCR_MON_EN);
		put(base, FP_CTRL, CTRL_KEY | ENABLE);
	}
}

bool kt_fpb_is_set(uintptr_t base, uintptr_t address)
{
	uint32_t control = get(base, FP_CTRL), wanted = match(control, address);

	for (unsigned index = 0; wanted && index < comparators(control); index++)
		if (get(base, FP_COMP(index)) == wanted)
			return true;
	return false;
}
