#include "stub/arch/arch.h"

const char *kt_arch_reg_name(size_t slot)
{
	static const char names[KT_ARCH_SLOTS][7] = {
		"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",     "x7",  "x8",
		"x9",  "x10", "x11", "x12", "x13", "x14", "x15",    "x16", "x17",
		"x18", "x19", "x20", "x21", "x22", "x23", "x24",    "x25", "x26",
		"x27", "x28", "x29", "x30", "sp",  "pc",  "pstate",
	};

	return names[slot];
}

void kt_arch_core_regs(const struct kt_regs *regs, uintptr_t out[KT_ARCH_CORE_REGS])
{
	__builtin_memcpy(out, regs, sizeof(*regs));
}
