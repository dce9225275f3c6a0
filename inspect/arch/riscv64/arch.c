#include <elf.h>

#include "inspect/arch/gdb.h"
#include "inspect/arch/riscv64/riscv64.h"

static const char *const reg_names[] = {
	"zero", "ra", "sp",  "gp",  "tp", "t0", "t1", "t2", "s0", "s1",      "a0", "a1",
	"a2",   "a3", "a4",  "a5",  "a6", "a7", "s2", "s3", "s4", "s5",      "s6", "s7",
	"s8",   "s9", "s10", "s11", "t3", "t4", "t5", "t6", "pc", "sstatus",
};

static const int8_t prstatus_regs[] = {
	32, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
	16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
};

static const struct kt_remote_reg gdb_rows[] = {
	KTI_GDB_ONE(8, FEATURE, 0),    KTI_GDB_ONE(8, CODE_PTR, 1),
	KTI_GDB_ONE(8, DATA_PTR, 2),   KTI_GDB_ONE(8, DATA_PTR, 3),
	KTI_GDB_ONE(8, DATA_PTR, 4),   KTI_GDB_RUN(0, 3, 8, INT, 5),
	KTI_GDB_ONE(8, DATA_PTR, 8),   KTI_GDB_ONE(8, INT, 9),
	KTI_GDB_RUN(0, 8, 8, INT, 10), KTI_GDB_RUN(2, 10, 8, INT, 18),
	KTI_GDB_RUN(3, 4, 8, INT, 28), KTI_GDB_ONE(8, CODE_PTR, 32),
};

static const struct kt_remote_machine gdb = {
	"riscv:rv64\0riscv.cpu\0zero\0ra\0sp\0gp\0tp\0t\0fp\0s1\0a\0s\0t\0pc",
	gdb_rows,
	KTI_COUNT(gdb_rows),
};

const struct kti_arch kti_arch_riscv64 = {
	.name = "riscv64",
	.word_size = 8,
	.elf_machine = EM_RISCV,
	.bfd_name = "riscv:rv64",
	.code_alignment = 2,
	.reg_names = reg_names,
	.reg_count = KTI_COUNT(reg_names),
	.pc = KTI_RISCV_PC,
	.sp = KTI_RISCV_SP,
	.fp = KTI_RISCV_S0,
	.link = KTI_RISCV_RA,
	.callee_saved = 3 << KTI_RISCV_S0 | 0x3ff << KTI_RISCV_S2,
	.half_bit = 63,
	.frame_record = -16,
	.record_ends_frame = true,
	.has_short_leaf_record = true, /* with gcc */
	.prstatus_regs = prstatus_regs,
	.prstatus_reg_count = KTI_COUNT(prstatus_regs),
	.prstatus_size = 376,
	.gdb = &gdb,
	.isa = &kti_riscv64_isa,
	.relocate = kti_riscv64_relocate,
};
