/* There is no MMU. The MPU forbids the low addresses and the page below the running thread's stack.
 * Otherwise the pages' flags bind only the kernel's own checks, and a user task could reach all
 * RAM. */
#include "memory.h"
#include "mps2.h"

#define MPU_CONTROL REGISTER(0xe000ed94)
#define MPU_BASE REGISTER(0xe000ed9c)
#define MPU_ATTRIBUTES REGISTER(0xe000eda0)

#define MPU_ON 5 /* with the default map for the kernel */
#define SELECTS_REGION 16
#define FORBIDDEN (1U << 28)
#define OPEN_RAM (3U << 24 | 1U << 17)

enum region {
	REGION_NULL,
	REGION_RAM,
	REGION_GUARD,
};

/* Only a region that forbids is ever moved, and its size stays. */
static void set_region(enum region region, uintptr_t base, unsigned size_bits, uint32_t attributes)
{
	MPU_BASE = base | SELECTS_REGION | region;
	MPU_ATTRIBUTES = attributes | (size_bits - 1) << 1 | 1;
	__asm__ volatile("dsb; isb" ::: "memory");
}

void mps2_guard_stack(uintptr_t stack_top)
{
	set_region(REGION_GUARD, stack_top - STACK_SIZE - PAGE_SIZE, 12, FORBIDDEN);
}

void board_paging_on(void)
{
	set_region(REGION_NULL, 0, 29, FORBIDDEN);
	set_region(REGION_RAM, (uintptr_t)ram_start, 24, OPEN_RAM);
	mps2_guard_stack((uintptr_t)boot_stack_top);
	MPU_CONTROL = MPU_ON;
}

/* Byte by byte, since gdb may have a breakpoint in memcpy. */
static NO_BREAK size_t copy(volatile uint8_t *to, const volatile uint8_t *from, size_t len)
{
	for (size_t done = 0; done < len; done++)
		to[done] = from[done];
	return len;
}

NO_BREAK size_t kt_port_read(void *dst, uint64_t src, size_t len)
{
	return copy(dst, (const uint8_t *)(uintptr_t)src, board_mapped(src, len));
}

NO_BREAK size_t kt_port_write(uint64_t dst, const void *src, size_t len)
{
	return copy((uint8_t *)(uintptr_t)dst, src, board_mapped(dst, len));
}
