/* The system control space, the special registers, and the frame that an exception stacks. */
#ifndef KT_STUB_ARCH_CORTEX_M_SYSTEM_H
#define KT_STUB_ARCH_CORTEX_M_SYSTEM_H

#include <kt/cortex-m.h>

#include "stub/arch/arch.h"

#define SYSTEM(offset) (*(volatile uint32_t *)(0xe000e000 + (offset)))
#define SYSTEM_BYTE(offset) (*(volatile uint8_t *)(0xe000e000 + (offset)))
#define NVIC_PRIORITY(irq) SYSTEM_BYTE(0x400 + (irq))
#define ICSR SYSTEM(0xd04)
#define VTOR SYSTEM(0xd08)
#define AIRCR SYSTEM(0xd0c)
#define CCR SYSTEM(0xd14)
#define SYSTEM_PRIORITY(number) SYSTEM_BYTE(0xd14 + (number))
#define CFSR SYSTEM(0xd28)
#define HFSR SYSTEM(0xd2c)
#define MMFAR SYSTEM(0xd34)
#define BFAR SYSTEM(0xd38)
#define CPACR SYSTEM(0xd88)
#define MPU_CTRL SYSTEM(0xd94)
#define FPCCR SYSTEM(0xf34)
#define FPCAR SYSTEM(0xf38)
#define ICIMVAU SYSTEM(0xf58)
#define DCCMVAC SYSTEM(0xf68)

#define ICSR_RETTOBASE (1U << 11)
#define CCR_STKALIGN (1U << 9)
#define CCR_CACHES (3U << 16)
#define HFSR_VECTTBL (1U << 1)
#define HFSR_DEBUGEVT (1U << 31)
#define CPACR_FPU (3U << 20)
#define FPCCR_LSPACT 1U
#define FPCCR_TS (1U << 26)
#define CACHE_LINE 32

enum exception_number {
	NMI = 2,
	HARD_FAULT = 3,
	SECURE_FAULT = 7,
	DEBUG_MONITOR = 12,
	FIRST_IRQ = 16,
};

/* The bits of CFSR, by Arm's names. */
enum fault_bit {
	IACCVIOL = 0,
	DACCVIOL = 1,
	MUNSTKERR = 3,
	MSTKERR = 4,
	MLSPERR = 5,
	MMARVALID = 7,
	IBUSERR = 8,
	PRECISERR = 9,
	IMPRECISERR = 10,
	UNSTKERR = 11,
	STKERR = 12,
	LSPERR = 13,
	BFARVALID = 15,
	UNDEFINSTR = 16,
	INVSTATE = 17,
	INVPC = 18,
	NOCP = 19,
	STKOF = 20,
	UNALIGNED = 24,
	DIVBYZERO = 25,
};

/* EXC_RETURN, which a handler finds in lr. The two bits of security are set in ARMv7-M. */
#define RETURN_PREFIX 0xff000000U
#define RETURN_SECURE_HANDLER (1U << 0)
#define RETURN_ON_PSP (1U << 2)
#define RETURN_TO_THREAD (1U << 3)
#define RETURN_NO_FLOATS (1U << 4)
#define RETURN_SECURE_STACK (1U << 6)

#define XPSR_REALIGNED (1U << 9) /* in a frame: a word of padding lies above it */

struct frame {
	uintptr_t r0, r1, r2, r3, r12, lr, pc, xpsr;
};

#define FRAME_FLOAT_WORDS 18 /* s0 to s15, FPSCR and VPR follow in an extended frame */

static inline size_t frame_size(uint32_t exc_return)
{
	const size_t s16_to_s31 = 64;

	if (exc_return & RETURN_NO_FLOATS)
		return sizeof(struct frame);
	return sizeof(struct frame) + 4 * FRAME_FLOAT_WORDS + (FPCCR & FPCCR_TS ? s16_to_s31 : 0);
}

#define READ_SPECIAL(name)                                         \
	__extension__({                                            \
		uintptr_t value_;                                  \
		__asm__ volatile("mrs %0, " #name : "=r"(value_)); \
		value_;                                            \
	})
#define WRITE_SPECIAL(name, value) __asm__ volatile("msr " #name ", %0" : : "r"(value) : "memory")

#define BKPT 0xbe00 /* its low byte is free */

/* ARMv8-M has a limit for each stack pointer. */
#if __ARM_ARCH >= 8
#define IF_LIMITS(code) code
#else
#define IF_LIMITS(code)
#endif

#define THUMB_FUNCTION(name) ".balign 2\n.thumb_func\n" KT_ASM_FUNCTION(name)
#define THUMB_TEXT ".pushsection .text\n.syntax unified\n.thumb\n"

/* Copy bytes up to the first that faults, and return how many are left. entry.c ends the copy. */
size_t kt_arm_try_copy(void *dst, const void *src, size_t len);

/* Write those bytes back from the data cache, and drop them from the instruction cache. */
void kt_arm_clean_caches(uintptr_t address, size_t len);

#endif
