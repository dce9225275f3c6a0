#include <elf.h>

#include "inspect/arch/aarch64/aarch64.h"
#include "inspect/arch/gdb.h"

static const char *const reg_names[] = {
	"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",     "x10", "x11",
	"x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",    "x22", "x23",
	"x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc",  "pstate",
};

static const int8_t prstatus_regs[] = {
	0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
	17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33,
};

static const struct kt_remote_reg gdb_rows[] = {
	KTI_GDB_RUN(0, 31, 8, FEATURE, 0),
	KTI_GDB_ONE(8, DATA_PTR, KTI_ARM64_SP),
	KTI_GDB_ONE(8, CODE_PTR, KTI_ARM64_PC),
	KTI_GDB_ONE(4, INT, KTI_PSTATE),
	/* Without these, gdb 13 takes the masks for vector registers. */
	{ .count = 32, .size = 16, .type = KT_REMOTE_FEATURE | KT_REMOTE_UINT128 },
	KTI_GDB_ABSENT,
	KTI_GDB_ABSENT,
	{ .size = 8, .type = KT_REMOTE_FEATURE, .bank = KT_REMOTE_SIGNATURE_MASK },
	{ .size = 8, .bank = KT_REMOTE_SIGNATURE_MASK },
};

static const struct kt_remote_machine gdb = {
	"aarch64\0aarch64.core\0x\0sp\0pc\0cpsr\0aarch64.fpu\0v\0fpsr\0fpcr\0"
	"aarch64.pauth\0pauth_dmask\0pauth_cmask",
	gdb_rows,
	KTI_COUNT(gdb_rows),
};

static bool relocate(uint32_t type, uint64_t value, uint8_t *place, size_t room)
{
	size_t size = type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;

	return kti_store_relocated(&kti_arch_aarch64, value, size, place, room);
}

const struct kti_arch kti_arch_aarch64 = {
	.name = "aarch64",
	.aliases = { "arm64", "arm64e" },
	.word_size = 8,
	.elf_machine = EM_AARCH64,
	.mach_cpu_type = 0x100000c,
	.bfd_name = "aarch64",
	.code_alignment = 4,
	.reg_names = reg_names,
	.reg_count = KTI_COUNT(reg_names),
	.pc = KTI_ARM64_PC,
	.sp = KTI_ARM64_SP,
	.fp = KTI_X29,
	.link = KTI_X30,
	.callee_saved = 0x7ff << KTI_X19,
	.half_bit = 55,
	.record_ends_frame = false, /* a record can be anywhere in its frame */
	.prstatus_regs = prstatus_regs,
	.prstatus_reg_count = KTI_COUNT(prstatus_regs),
	.prstatus_size = 392,
	.gdb = &gdb,
	.isa = &kti_aarch64_isa,
	.relocate = relocate,
};
