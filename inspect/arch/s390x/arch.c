#include <elf.h>

#include "inspect/arch/gdb.h"
#include "inspect/arch/s390x/s390x.h"

static const char *const reg_names[] = {
	"r0",  "r1",  "r2",  "r3",  "r4", "r5",  "r6",  "r7",  "r8",   "r9",   "r10", "r11",
	"r12", "r13", "r14", "r15", "f0", "f2",  "f4",  "f6",  "f1",   "f3",   "f5",  "f7",
	"f8",  "f10", "f12", "f14", "f9", "f11", "f13", "f15", "pswm", "pswa",
};

static const int8_t prstatus_regs[] = {
	KTI_PSW_MASK, KTI_PSW_ADDRESS, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
};

static const struct kt_remote_reg gdb_rows[] = {
	KTI_GDB_ONE(8, FEATURE, KTI_PSW_MASK),
	KTI_GDB_ONE(8, INT, KTI_PSW_ADDRESS),
	KTI_GDB_RUN(0, 16, 8, INT, 0),
	/* gdb insists on the access registers and the floating-point ones. */
	{ .count = 16, .size = 4, .type = KT_REMOTE_FEATURE },
	{ .size = 4, .type = KT_REMOTE_FEATURE },
	{ .count = 16, .size = 8, .type = KT_REMOTE_IEEE_DOUBLE },
};

static const struct kt_remote_machine gdb = {
	"s390:64-bit\0s390.core\0pswm\0pswa\0r\0s390.acr\0acr\0s390.fpr\0fpc\0f",
	gdb_rows,
	KTI_COUNT(gdb_rows),
};

static bool relocate(uint32_t type, uint64_t value, uint8_t *place, size_t room)
{
	size_t size = type == R_390_64 ? 8 : type == R_390_32 ? 4 : 0;

	return kti_store_relocated(&kti_arch_s390x, value, size, place, room);
}

const struct kti_arch kti_arch_s390x = {
	.name = "s390x",
	.word_size = 8,
	.big_endian = true,
	.elf_machine = EM_S390,
	.bfd_name = "s390:64-bit",
	.code_alignment = 2,
	.reg_names = reg_names,
	.reg_count = KTI_COUNT(reg_names),
	.pc = KTI_PSW_ADDRESS,
	.sp = KTI_S390X_SP,
	.fp = KTI_S390X_SP, /* the back chain hangs from the stack pointer */
	.link = KTI_S390X_LINK,
	.callee_saved = 0xff << KTI_S390X_R6,
	.cfa_above_sp = KTI_S390X_SAVE_AREA,
	.half_bit = 63,
	.prstatus_regs = prstatus_regs,
	.prstatus_reg_count = KTI_COUNT(prstatus_regs),
	.prstatus_size = 336,
	.gdb = &gdb,
	.isa = &kti_s390x_isa,
	.relocate = relocate,
};
