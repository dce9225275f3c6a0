#include <elf.h>
#include <string.h>

#include "inspect/arch/cortex-m/cortex_m.h"
#include "inspect/arch/gdb.h"

static const char *const reg_names[] = {
	"r0",  "r1",  "r2", "r3", "r4", "r5",   "r6",  "r7",  "r8",      "r9",      "r10",
	"r11", "r12", "sp", "lr", "pc", "xpsr", "msp", "psp", "primask", "basepri", "control",
};

static const int8_t prstatus_regs[] = {
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, -1
};

static const struct kt_remote_reg gdb_rows[] = {
	KTI_GDB_RUN(0, 13, 4, FEATURE, 0),     KTI_GDB_ONE(4, DATA_PTR, KTI_ARM_SP),
	KTI_GDB_ONE(4, INT, KTI_ARM_LR),       KTI_GDB_ONE(4, CODE_PTR, KTI_ARM_PC),
	KTI_GDB_ONE(4, INT, KTI_ARM_XPSR),     KTI_GDB_ONE(4, FEATURE, KTI_ARM_MSP),
	KTI_GDB_ONE(4, DATA_PTR, KTI_ARM_PSP),
};

static const struct kt_remote_machine gdb = {
	"arm\0arm.m-profile\0r\0sp\0lr\0pc\0xpsr\0arm.m-system\0msp\0psp",
	gdb_rows,
	KTI_COUNT(gdb_rows),
};

/* The section begins with the standard attributes of the whole file, in the order of their tags. */
static bool fits_attributes(struct kti_cursor section)
{
	enum {
		RAW_NAME = 4,
		NAME = 5,
		PROFILE = 7,
		CONFORMANCE = 67
	};
	static const char vendor[] = "aeabi";

	kti_take_bytes(&section, 5);
	if (section.left < sizeof(vendor) || memcmp(section.at, vendor, sizeof(vendor)) != 0)
		return false;
	kti_take_bytes(&section, sizeof(vendor) + 5);
	for (uint64_t tag;
	     (tag = kti_take(&section, 1)) && (tag <= PROFILE || tag == CONFORMANCE);) {
		uint64_t value = kti_take(&section, 1);

		if (tag == PROFILE)
			return value == 'M';
		while (value && (tag == RAW_NAME || tag == NAME || tag == CONFORMANCE))
			value = kti_take(&section, 1);
	}
	return false;
}

const struct kti_arch kti_arch_cortex_m = {
	.name = "arm",
	.word_size = 4,
	.elf_machine = EM_ARM,
	.symbol_mode_bits = 1,
	.bfd_name = "arm",
	.bfd_options = "force-thumb",
	.code_alignment = 2,
	.attributes_section = ".ARM.attributes",
	.fits_attributes = fits_attributes,
	.reg_names = reg_names,
	.reg_count = KTI_COUNT(reg_names),
	.pc = KTI_ARM_PC,
	.sp = KTI_ARM_SP,
	.fp = KTI_ARM_R7,
	.link = KTI_ARM_LR,
	.callee_saved = 0xff0 | 1 << KTI_ARM_PSP,
	.half_bit = 31,
	.stacking = &kti_cortex_m_stacking,
	.runs_from_flash = true,
	.has_data_in_code = true,
	.prstatus_regs = prstatus_regs,
	.prstatus_reg_count = KTI_COUNT(prstatus_regs),
	.prstatus_size = 148,
	.gdb = &gdb,
	.isa = &kti_thumb_isa,
};
