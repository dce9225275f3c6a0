/* Stepping through LDXR ... STXR. */
#ifndef KT_STUB_ARCH_AARCH64_EXCLUSIVE_H
#define KT_STUB_ARCH_AARCH64_EXCLUSIVE_H

#include "stub/arch/arch.h"

#define WITHOUT_REGISTER(code) ((code) & ~31U)
#define WRITE_ELR 0xd5184020

static inline uint32_t kt_arm_fetch(uintptr_t address)
{
	uint32_t code = 0;

	kt_port_read(&code, address, sizeof(code));
	return code;
}

/* Call these around each step. The first returns whether it has emulated the instruction. */
bool kt_arm_exclusive_begin(struct kt_regs *regs, struct kt_arch_step *step);
void kt_arm_exclusive_end(const struct kt_regs *regs, struct kt_arch_step *step);

#endif
