/* kt_port_read and kt_port_write for ranges of memory. */
#include "remote/code.h"
#include "stub/arch/cortex-m/system.h"

KT_STUB_CODE;

#define FPU_CONTROL_SIZE 8

/* How many of those bytes come before one that is in no range. Ranges may adjoin. */
static size_t covered(const struct kt_memory *ranges, size_t count, uint64_t address, size_t len,
		      bool takes_flash)
{
	size_t done = 0;

	for (size_t i = 0; i < count && done < len; i++) {
		uint64_t offset = address + done - ranges[i].address;

		if (offset < ranges[i].size && (takes_flash || !ranges[i].is_flash)) {
			size_t rest = ranges[i].size - (size_t)offset;

			done += rest < len - done ? rest : len - done;
			i = SIZE_MAX;
		}
	}
	return done;
}

/* The MPU may guard a stack or keep code read-only. Turning it off also changes what is cached, so
 * that is the last resort. */
static size_t copy(uintptr_t to, uintptr_t from, size_t len)
{
	size_t left = kt_arm_try_copy((void *)to, (const void *)from, len);

	if (left) {
		uintptr_t interrupts = kt_arch_mask_interrupts(), control = MPU_CTRL;

		MPU_CTRL = 0;
		kt_arch_sync_code();
		left = kt_arm_try_copy((void *)(to + len - left), (const void *)(from + len - left),
				       left);
		MPU_CTRL = control;
		kt_arch_sync_code();
		kt_arch_restore_interrupts(interrupts);
	}
	return len - left;
}

/* gdb unwinds an exception's extended frame only if it can read FPCCR and FPCAR. */
static bool has_fpu(void)
{
	return CPACR & CPACR_FPU;
}

static size_t read_fpu_control(void *dst, size_t offset, size_t len)
{
	const uint32_t words[] = { FPCCR, FPCAR };

	return copy((uintptr_t)dst, (uintptr_t)words + offset,
		    len < sizeof(words) - offset ? len : sizeof(words) - offset);
}

size_t kt_memory_read(const struct kt_memory *ranges, size_t count, void *dst, uint64_t src,
		      size_t len)
{
	if (src - (uintptr_t)&FPCCR < FPU_CONTROL_SIZE && has_fpu())
		return read_fpu_control(dst, (size_t)(src - (uintptr_t)&FPCCR), len);
	return copy((uintptr_t)dst, (uintptr_t)src, covered(ranges, count, src, len, true));
}

size_t kt_memory_write(const struct kt_memory *ranges, size_t count, uint64_t dst, const void *src,
		       size_t len)
{
	len = copy((uintptr_t)dst, (uintptr_t)src, covered(ranges, count, dst, len, false));
	kt_arm_clean_caches((uintptr_t)dst, len);
	return len;
}

bool kt_memory_region(const struct kt_memory *ranges, size_t count, unsigned index,
		      struct kt_region *region)
{
	for (const struct kt_memory *range = ranges; range < ranges + count; range++) {
		if (!range->is_flash && !index--) {
			*region = (struct kt_region){ range->address, range->size };
			return true;
		}
	}
	*region = (struct kt_region){ (uintptr_t)&FPCCR, FPU_CONTROL_SIZE };
	return !index && has_fpu();
}
