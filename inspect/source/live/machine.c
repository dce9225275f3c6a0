#include "inspect/source/live/machine.h"

#include <elf.h>
#include <string.h>

#include "inspect/base/text.h"
#include "remote/packet.h"

/* clang-format off */
#define RUN(first, count, size, type, reg) \
	{ first, count, size, KT_REMOTE_##type, KT_REMOTE_GENERAL, size, 8 * (reg) }
#define ONE(size, type, reg) RUN(0, 0, size, type, reg)
#define ABSENT { .size = 4 }

/* gdb rejects a description that lacks any of these. */
static const struct kt_remote_reg x86_64[] = {
	ONE(8, FEATURE, KTI_RAX), ONE(8, INT, KTI_RBX), ONE(8, INT, KTI_RCX), ONE(8, INT, KTI_RDX),
	ONE(8, INT, KTI_RSI), ONE(8, INT, KTI_RDI), ONE(8, DATA_PTR, KTI_RBP),
	ONE(8, DATA_PTR, KTI_RSP), RUN(8, 8, 8, INT, KTI_R8), ONE(8, CODE_PTR, KTI_RIP),
	ONE(4, INT, KTI_RFLAGS), ONE(4, INT, KTI_CS), ONE(4, INT, KTI_SS),
	ABSENT, ABSENT, ABSENT, ABSENT, { .count = 8, .size = 10, .type = KT_REMOTE_I387_EXT },
	ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT, ABSENT,
};

static const struct kt_remote_reg aarch64[] = {
	RUN(0, 31, 8, FEATURE, 0), ONE(8, DATA_PTR, KTI_ARM64_SP), ONE(8, CODE_PTR, KTI_ARM64_PC),
	ONE(4, INT, KTI_PSTATE),
	/* Without these, gdb 13 takes the masks for vector registers. */
	{ .count = 32, .size = 16, .type = KT_REMOTE_FEATURE | KT_REMOTE_UINT128 }, ABSENT, ABSENT,
	{ .size = 8, .type = KT_REMOTE_FEATURE, .bank = KT_REMOTE_SIGNATURE_MASK },
	{ .size = 8, .bank = KT_REMOTE_SIGNATURE_MASK },
};

static const struct kt_remote_reg riscv64[] = {
	ONE(8, FEATURE, 0), ONE(8, CODE_PTR, 1), ONE(8, DATA_PTR, 2), ONE(8, DATA_PTR, 3),
	ONE(8, DATA_PTR, 4), RUN(0, 3, 8, INT, 5), ONE(8, DATA_PTR, 8), ONE(8, INT, 9),
	RUN(0, 8, 8, INT, 10), RUN(2, 10, 8, INT, 18), RUN(3, 4, 8, INT, 28), ONE(8, CODE_PTR, 32),
};

static const struct {
	unsigned elf_machine;
	struct kt_remote_machine machine;
} machines[] = {
	{ EM_X86_64, { "i386:x86-64\0i386.core\0"
		       "rax\0rbx\0rcx\0rdx\0rsi\0rdi\0rbp\0rsp\0r\0rip\0eflags\0cs\0ss\0ds\0es\0fs\0gs\0"
		       "st\0fctrl\0fstat\0ftag\0fiseg\0fioff\0foseg\0fooff\0fop",
		       x86_64, KTI_COUNT(x86_64) } },
	{ EM_AARCH64, { "aarch64\0aarch64.core\0x\0sp\0pc\0cpsr\0aarch64.fpu\0v\0fpsr\0fpcr\0"
			"aarch64.pauth\0pauth_dmask\0pauth_cmask",
			aarch64, KTI_COUNT(aarch64) } },
	{ EM_RISCV, { "riscv:rv64\0riscv.cpu\0zero\0ra\0sp\0gp\0tp\0t\0fp\0s1\0a\0s\0t\0pc",
		      riscv64, KTI_COUNT(riscv64) } },
};
/* clang-format on */

const struct kt_remote_machine *kti_machine_of(const struct kti_arch *arch)
{
	for (size_t i = 0; i < KTI_COUNT(machines); i++)
		if (machines[i].elf_machine == arch->elf_machine)
			return &machines[i].machine;
	return NULL;
}

const struct kti_arch *kti_arch_described(const char *description)
{
	const char *tag = strstr(description, "<architecture>");

	for (size_t i = 0; tag && i < KTI_COUNT(machines); i++) {
		const char *rest = kti_after(strchr(tag, '>') + 1, machines[i].machine.names);

		if (rest && *rest == '<')
			return kti_arch_of_elf_machine(machines[i].elf_machine);
	}
	return NULL;
}

struct kti_regs kti_regs_from_reply(const struct kti_arch *arch, struct kti_cursor reply)
{
	struct kti_regs regs = { 0 };
	struct kt_remote_reg reg;

	for (unsigned number = 0; kt_remote_find_reg(kti_machine_of(arch), number, &reg);
	     number++) {
		struct kti_cursor digits = kti_take_bytes(&reply, 2 * (size_t)reg.size);
		uint8_t value[KT_REMOTE_MAX_REG_SIZE];

		if (digits.bad)
			break;

		struct kt_scan scan = { (const char *)digits.at,
					(const char *)digits.at + digits.left, false };

		kt_scan_hex(&scan, value, reg.size);
		if (reg.bank == KT_REMOTE_GENERAL && !scan.bad)
			kti_regs_set(&regs, reg.offset / 8U,
				     kti_decode(value, reg.size, arch->big_endian));
	}
	return regs;
}
