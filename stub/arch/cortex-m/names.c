/* Apart from dump.c, since the small profile prints no registers. */
#include "stub/arch/arch.h"

const char *kt_arch_reg_name(size_t slot)
{
	static const char names[KT_ARCH_SLOTS][8] = {
		"r0",   "r1",  "r2",  "r3",      "r4",      "r5",      "r6", "r7",
		"r8",   "r9",  "r10", "r11",     "r12",     "sp",      "lr", "pc",
		"xpsr", "msp", "psp", "primask", "basepri", "control",
	};

	return names[slot];
}
