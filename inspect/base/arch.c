#include "inspect/base/arch.h"

#include <elf.h>

/* Signal numbers, two signal sets, four ids and four times come before the registers. */
#define PRSTATUS_ID_AT(word) (16 + 2 * (word))
#define PRSTATUS_REGS_AT(word) (PRSTATUS_ID_AT(word) + 16 + 8 * (word))

static const char *const x86_64_names[] = {
	"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp",    "r8", "r9",
	"r10", "r11", "r12", "r13", "r14", "r15", "rip", "rflags", "cs", "ss",
};

static const int8_t x86_64_prstatus[] = {
	KTI_R15, KTI_R14, KTI_R13, KTI_R12, KTI_RBP,    KTI_RBX, KTI_R11,
	KTI_R10, KTI_R9,  KTI_R8,  KTI_RAX, KTI_RCX,    KTI_RDX, KTI_RSI,
	KTI_RDI, -1,      KTI_RIP, KTI_CS,  KTI_RFLAGS, KTI_RSP, KTI_SS,
};

static const char *const arm64_names[] = {
	"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",     "x10", "x11",
	"x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",    "x22", "x23",
	"x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc",  "pstate",
};

static const int8_t arm64_prstatus[] = {
	0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
	17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33,
};

static const char *const riscv_names[] = {
	"zero", "ra", "sp",  "gp",  "tp", "t0", "t1", "t2", "s0", "s1",      "a0", "a1",
	"a2",   "a3", "a4",  "a5",  "a6", "a7", "s2", "s3", "s4", "s5",      "s6", "s7",
	"s8",   "s9", "s10", "s11", "t3", "t4", "t5", "t6", "pc", "sstatus",
};

static const int8_t riscv_prstatus[] = {
	32, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
	16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
};

static const struct kti_arch architectures[] = {
	{
		.name = "x86_64",
		.elf_machine = EM_X86_64,
		.word_size = 8,
		.reg_names = x86_64_names,
		.reg_count = KTI_COUNT(x86_64_names),
		.pc = KTI_RIP,
		.sp = KTI_RSP,
		.fp = KTI_RBP,
		.callee_saved = 1 << KTI_RBX | 1 << KTI_RBP | 0xf << KTI_R12,
		.prstatus_regs = x86_64_prstatus,
		.prstatus_reg_count = KTI_COUNT(x86_64_prstatus),
		.prstatus_size = 336,
	},
	{
		.name = "aarch64",
		.elf_machine = EM_AARCH64,
		.word_size = 8,
		.reg_names = arm64_names,
		.reg_count = KTI_COUNT(arm64_names),
		.pc = KTI_ARM64_PC,
		.sp = KTI_ARM64_SP,
		.fp = KTI_X29,
		.link = KTI_X30,
		.callee_saved = 0x7ff << KTI_X19,
		.prstatus_regs = arm64_prstatus,
		.prstatus_reg_count = KTI_COUNT(arm64_prstatus),
		.prstatus_size = 392,
	},
	{
		.name = "riscv64",
		.elf_machine = EM_RISCV,
		.word_size = 8,
		.reg_names = riscv_names,
		.reg_count = KTI_COUNT(riscv_names),
		.pc = 32,
		.sp = 2,
		.fp = 8,
		.link = 1,
		.frame_record = -16,
		.callee_saved = 3 << 8 | 0x3ff << 18,
		.prstatus_regs = riscv_prstatus,
		.prstatus_reg_count = KTI_COUNT(riscv_prstatus),
		.prstatus_size = 376,
	},
};

const struct kti_arch *kti_arch_of_elf_machine(unsigned machine)
{
	for (size_t i = 0; i < KTI_COUNT(architectures); i++)
		if (architectures[i].elf_machine == machine)
			return &architectures[i];
	return NULL;
}

bool kti_regs_from_prstatus(const struct kti_arch *arch, struct kti_cursor note,
			    struct kti_regs *regs)
{
	struct kti_regs found = { 0 };

	kti_take_bytes(&note, PRSTATUS_REGS_AT(arch->word_size));
	for (size_t i = 0; i < arch->prstatus_reg_count; i++) {
		uint64_t value = kti_take(&note, arch->word_size);

		if (arch->prstatus_regs[i] >= 0)
			kti_regs_set(&found, (unsigned)arch->prstatus_regs[i], value);
	}
	if (!note.bad)
		*regs = found;
	return !note.bad;
}

struct kti_cursor kti_regs_to_prstatus(const struct kti_arch *arch, const struct kti_regs *regs,
				       uint64_t tid, struct kti_arena *arena)
{
	uint8_t *bytes = kti_arena_alloc(arena, arch->prstatus_size, 1);
	size_t word = arch->word_size;

	kti_encode(bytes + PRSTATUS_ID_AT(word), tid, 4, arch->big_endian);
	for (size_t i = 0; i < arch->prstatus_reg_count; i++)
		if (kti_regs_has(regs, (uint64_t)arch->prstatus_regs[i]))
			kti_encode(bytes + PRSTATUS_REGS_AT(word) + i * word,
				   regs->value[arch->prstatus_regs[i]], word, arch->big_endian);
	return (struct kti_cursor){ bytes, arch->prstatus_size, arch->big_endian, false };
}
