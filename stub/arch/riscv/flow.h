#ifndef KT_STUB_ARCH_RISCV_FLOW_H
#define KT_STUB_ARCH_RISCV_FLOW_H

#include "stub/arch/flow.h"
#include "stub/arch/riscv/decode.h"

#define TRAP_RETURN (KT_RISCV_CSRS << 20 | 0x200073) /* sret or mret */
#define UNIMP 0xc0001073

static struct kt_flow short_flow(uintptr_t pc, uint32_t code)
{
	if (is_short_jump(code) || is_short_call(code))
		return (struct kt_flow){ is_short_call(code) ? KT_FLOW_CALLS : KT_FLOW_JUMPS, 2,
					 pc + offset_in(code, in_short_jump) };
	if (is_short_branch(code))
		return (struct kt_flow){ KT_FLOW_BRANCHES, 2,
					 pc + offset_in(code, in_short_branch) };
	if (!code || code == SHORT_EBREAK)
		return (struct kt_flow){ KT_FLOW_ENDS, 2, 0 };
	return (struct kt_flow){ (code & 0xf07f) == 0x8002 ? KT_FLOW_RETURNS /* c.jr */
							   : KT_FLOW_GOES_ON,
				 2, 0 };
}

static enum kt_flow_kind call_or_jump(uint32_t code)
{
	return field(code, 7, 5) ? KT_FLOW_CALLS : KT_FLOW_JUMPS;
}

struct kt_flow kt_arch_flow(uintptr_t pc)
{
	uint32_t code = fetch(pc), opcode = field(code, 0, 7);
	uint32_t next = opcode == OP_AUIPC ? fetch(pc + 4) : 0;

	if (is_short(code))
		return short_flow(pc, code);
	if (field(next, 0, 7) == OP_JALR && field(next, 15, 5) == field(code, 7, 5))
		return (struct kt_flow){ call_or_jump(next), 8,
					 pc + (uintptr_t)(int32_t)(code & ~0xfffU) +
						 (uintptr_t)((int32_t)next >> 20) };
	if (opcode == OP_JAL)
		return (struct kt_flow){ call_or_jump(code), 4, pc + offset_in(code, in_jal) };
	if (opcode == OP_BRANCH)
		return (struct kt_flow){ KT_FLOW_BRANCHES, 4, pc + offset_in(code, in_branch) };
	if (code == TRAP_RETURN || (opcode == OP_JALR && !field(code, 7, 5)))
		return (struct kt_flow){ KT_FLOW_RETURNS, 4, 0 };
	return (struct kt_flow){ code == EBREAK || code == UNIMP ? KT_FLOW_ENDS : KT_FLOW_GOES_ON,
				 4, 0 };
}

enum kt_trap_use kt_arch_trap_use(uintptr_t pc)
{
	uint32_t code = fetch(pc), csr = code >> 20;

	if (code == TRAP_RETURN ||
	    (csr >= CSR_EPC && csr <= CSR_TVAL && csr_action(code, csr) && field(code, 7, 5)))
		return KT_TRAP_USES_OLD;
	if (csr_action(code, CSR_TVEC) == CSR_WRITE)
		return KT_TRAP_SETS_VECTOR;
	return csr_action(code, CSR_EPC) == CSR_WRITE ? KT_TRAP_SETS_PC : KT_TRAP_USES_NONE;
}

/* Exceptions go to the base in either mode. */
uintptr_t kt_arch_vector(unsigned index)
{
	uintptr_t vector;

	__asm__ volatile("csrr %0, " KT_RISCV_MODE "tvec" : "=r"(vector));
	return index ? 0 : vector & ~3UL;
}

#endif
