#include <elf.h>

#include "inspect/arch/gdb.h"
#include "inspect/arch/riscv/riscv.h"

/* clang-format off */
#define REG_NAMES(status) { \
	"zero", "ra", "sp",  "gp",  "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", \
	"a2",   "a3", "a4",  "a5",  "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", \
	"s8",   "s9", "s10", "s11", "t3", "t4", "t5", "t6", "pc", status }

#define GDB_ROWS(word) { \
	KTI_GDB_ONE(word, FEATURE, 0),    KTI_GDB_ONE(word, CODE_PTR, 1), \
	KTI_GDB_ONE(word, DATA_PTR, 2),   KTI_GDB_ONE(word, DATA_PTR, 3), \
	KTI_GDB_ONE(word, DATA_PTR, 4),   KTI_GDB_RUN(0, 3, word, INT, 5), \
	KTI_GDB_ONE(word, DATA_PTR, 8),   KTI_GDB_ONE(word, INT, 9), \
	KTI_GDB_RUN(0, 8, word, INT, 10), KTI_GDB_RUN(2, 10, word, INT, 18), \
	KTI_GDB_RUN(3, 4, word, INT, 28), KTI_GDB_ONE(word, CODE_PTR, 32) }
/* clang-format on */

#define GDB_NAMES "\0riscv.cpu\0zero\0ra\0sp\0gp\0tp\0t\0fp\0s1\0a\0s\0t\0pc"

static const char *const names_64[] = REG_NAMES("sstatus"), *const names_32[] =
								    REG_NAMES("mstatus");
static const struct kt_remote_reg rows_64[] = GDB_ROWS(8), rows_32[] = GDB_ROWS(4);
static const struct kt_remote_machine gdb_64 = { "riscv:rv64" GDB_NAMES, rows_64,
						 KTI_COUNT(rows_64) };
static const struct kt_remote_machine gdb_32 = { "riscv:rv32" GDB_NAMES, rows_32,
						 KTI_COUNT(rows_32) };

static const int8_t prstatus_regs[] = {
	32, 1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
	16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
};

/* clang-format off */
#define DESCRIPTION(bits) \
	.name = "riscv" #bits, \
	.word_size = (bits) / 8, \
	.elf_machine = EM_RISCV, \
	.bfd_name = "riscv:rv" #bits, \
	.code_alignment = 2, \
	.reg_names = names_##bits, \
	.reg_count = KTI_COUNT(names_##bits), \
	.pc = KTI_RISCV_PC, \
	.sp = KTI_RISCV_SP, \
	.fp = KTI_RISCV_S0, \
	.link = KTI_RISCV_RA, \
	.callee_saved = 3 << KTI_RISCV_S0 | 0x3ff << KTI_RISCV_S2, \
	.half_bit = (bits) - 1, \
	.frame_record = -2 * (bits) / 8, \
	.record_ends_frame = true, \
	.has_short_leaf_record = true, /* with gcc */ \
	.prstatus_regs = prstatus_regs, \
	.prstatus_reg_count = KTI_COUNT(prstatus_regs), \
	.gdb = &gdb_##bits, \
	.isa = &kti_riscv##bits##_isa
/* clang-format on */

const struct kti_arch kti_arch_riscv64 = { DESCRIPTION(64), .prstatus_size = 376,
					   .relocate = kti_riscv64_relocate };
const struct kti_arch kti_arch_riscv32 = { DESCRIPTION(32), .prstatus_size = 204 };
