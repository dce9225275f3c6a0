/* Decoding Thumb instructions, as far as steps and flow.c need. */
#ifndef KT_STUB_ARCH_CORTEX_M_THUMB_H
#define KT_STUB_ARCH_CORTEX_M_THUMB_H

#include "stub/arch/cortex-m/system.h"

#define ALWAYS 14 /* a condition */

/* An instruction is a number: its one halfword, or its first << 16 and its second. */
#define UNREADABLE 0xde00 /* udf */

static inline uint32_t field(uint32_t code, unsigned low, unsigned bits)
{
	return code >> low & ((1U << bits) - 1);
}

static inline unsigned size_of(uint32_t code)
{
	return code > UINT16_MAX ? 4 : 2;
}

uint32_t kt_thumb_fetch(uintptr_t pc);

struct kt_thumb_branch {
	enum {
		THUMB_GOES_ON,
		THUMB_DIRECT,   /* to `target`, on `condition` */
		THUMB_COMPARES, /* cbz and cbnz, to `target` */
		THUMB_REGISTER, /* bx, blx, and a mov or add to the pc */
		THUMB_LOADS,    /* a pop, ldm or ldr of the pc */
		THUMB_TABLE,    /* tbb and tbh */
		THUMB_UNKNOWN,  /* ARMv8.1-M's loops, and branches to the other security state */
	} kind;
	bool links;
	unsigned condition;
	uintptr_t target;
};

struct kt_thumb_branch kt_thumb_branch(uintptr_t pc, uint32_t code);

/* The IT state of xPSR as eight bits: the condition, and then the mask. */
static inline unsigned it_state(uintptr_t xpsr)
{
	return field(xpsr, 10, 6) << 2 | field(xpsr, 25, 2);
}

#endif
