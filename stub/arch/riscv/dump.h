#ifndef KT_STUB_ARCH_RISCV_DUMP_H
#define KT_STUB_ARCH_RISCV_DUMP_H

#include "stub/arch/arch.h"

#define QUOTE(name) #name
#define NAME_OF(member) QUOTE(member)

const char *kt_arch_reg_name(size_t slot)
{
	static const char names[KT_ARCH_SLOTS][8] = {
		"zero", "ra",
		"sp",   "gp",
		"tp",   "t0",
		"t1",   "t2",
		"s0",   "s1",
		"a0",   "a1",
		"a2",   "a3",
		"a4",   "a5",
		"a6",   "a7",
		"s2",   "s3",
		"s4",   "s5",
		"s6",   "s7",
		"s8",   "s9",
		"s10",  "s11",
		"t3",   "t4",
		"t5",   "t6",
		"pc",   NAME_OF(KT_RISCV_STATUS),
	};

	return names[slot];
}

void kt_arch_core_regs(const struct kt_regs *regs, uintptr_t out[KT_ARCH_CORE_REGS])
{
	__builtin_memcpy(out, regs, KT_ARCH_CORE_REGS * sizeof(*out));
	out[0] = regs->pc;
}

#endif
