#include <elf.h>

#include "inspect/arch/gdb.h"
#include "inspect/arch/ppc64le/ppc64le.h"

static const char *const reg_names[] = {
	"r0",  "r1",  "r2",  "r3",  "r4",  "r5",  "r6",  "r7",  "r8",  "r9",  "r10", "r11", "r12",
	"r13", "r14", "r15", "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "r24", "r25",
	"r26", "r27", "r28", "r29", "r30", "r31", "lr",  "pc",  "msr", "ctr", "xer", "cr",
};

/* clang-format off */
static const int8_t prstatus_regs[] = {
	0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
	16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
	KTI_PPC_PC, KTI_PPC_MSR, -1, KTI_PPC_CTR, KTI_PPC_LR, KTI_PPC_XER, KTI_PPC_CR,
};
/* clang-format on */

static const struct kt_remote_reg gdb_rows[] = {
	KTI_GDB_RUN(0, 32, 8, FEATURE, 0),    KTI_GDB_ONE(8, CODE_PTR, KTI_PPC_PC),
	KTI_GDB_ONE(8, INT, KTI_PPC_MSR),     KTI_GDB_ONE(4, INT, KTI_PPC_CR),
	KTI_GDB_ONE(8, CODE_PTR, KTI_PPC_LR), KTI_GDB_ONE(8, INT, KTI_PPC_CTR),
	KTI_GDB_ONE(4, INT, KTI_PPC_XER),
};

static const struct kt_remote_machine gdb = {
	"powerpc:common64\0power.core\0r\0pc\0msr\0cr\0lr\0ctr\0xer",
	gdb_rows,
	KTI_COUNT(gdb_rows),
};

static bool relocate(uint32_t type, uint64_t value, uint8_t *place, size_t room)
{
	size_t size = type == R_PPC64_ADDR64 || type == R_PPC64_UADDR64   ? 8
		      : type == R_PPC64_ADDR32 || type == R_PPC64_UADDR32 ? 4
									  : 0;

	return kti_store_relocated(&kti_arch_ppc64le, value, size, place, room);
}

/* QEMU 7.2 calls every pseries guest big-endian. The firmware is, whatever the kernel. */
static bool claims_swapped(const struct kti_regs *regs)
{
	return regs->value[KTI_PPC_MSR] & KTI_MSR_LITTLE_ENDIAN || kti_ppc64le_is_in_firmware(regs);
}

const struct kti_arch kti_arch_ppc64le = {
	.name = "ppc64le",
	.aliases = { "ppc64el", "powerpc64le" },
	.word_size = 8,
	.elf_machine = EM_PPC64,
	.bfd_name = "powerpc:common64",
	.code_alignment = 4,
	.reg_names = reg_names,
	.reg_count = KTI_COUNT(reg_names),
	.pc = KTI_PPC_PC,
	.sp = KTI_PPC_SP,
	.fp = KTI_PPC_SP, /* frames are chained through it */
	.link = KTI_PPC_LR,
	.callee_saved = (uint64_t)0x3ffff << KTI_PPC_R14,
	.half_bit = 63,
	.prstatus_regs = prstatus_regs,
	.prstatus_reg_count = KTI_COUNT(prstatus_regs),
	.prstatus_size = 504,
	.claims_swapped = claims_swapped,
	.gdb = &gdb,
	.isa = &kti_ppc64le_isa,
	.relocate = relocate,
};
