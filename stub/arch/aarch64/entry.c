#include "stub/arch/entry.h"
#include "remote/code.h"

KT_STUB_CODE;

_Static_assert(sizeof(struct kt_regs) == 272 && KT_ARCH_SLOT(pc) == 32,
	       "the entries store by slot");

/* clang-format off */
#define FROM_1 "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30"

/* Until the registers are saved, the caller's pc is only in ELR_EL1. */
#define ENTRY(name, trap) \
	KT_ASM_FUNCTION(name) \
	KT_CFI(".cfi_startproc; .cfi_undefined x30") \
	"	sub sp, sp, 272\n" \
	"	str x0, [sp]\n" \
	"	mov x0, " #trap "\n" \
	"	b kt_arm_entry\n" \
	KT_CFI(".cfi_endproc") \
	KT_ASM_END(name)

__asm__(".pushsection .text\n.balign 4\n"

	KT_ASM_ENTRIES(ENTRY)

	KT_ASM_FUNCTION(kt_arm_entry)
	KT_CFI(".cfi_startproc; .cfi_signal_frame; .cfi_return_column 32; .cfi_undefined 32")
	".irp n, " FROM_1 "\n str x\\n, [sp, \\n * 8]\n.endr\n"
	"	add x1, sp, 272\n"
	"	mrs x2, elr_el1\n"
	"	mrs x3, spsr_el1\n"
	"	stp x1, x2, [sp, 31 * 8]\n"
	"	str x3, [sp, 33 * 8]\n"
	"	mov x19, sp\n" KT_CFI(".cfi_def_cfa x19, 272")
	KT_CFI(".irp n, 0," FROM_1 ",31,32; .cfi_offset \\n, \\n * 8 - 272; .endr")
	"	mov x20, x0\n"
	"	mov x0, sp\n"
	"	bl kt_entry_place\n"
	"	mov sp, x0\n"
	"	mov x1, 272\n"
	"1:	subs x1, x1, 8\n"
	"	ldr x2, [x19, x1]\n"
	"	str x2, [x0, x1]\n"
	"	b.ne 1b\n"
	"	mov x19, sp\n"
	"	ldr x2, [x19, 32 * 8]\n"
	"	stp x29, x2, [sp, -16]!\n" /* a frame record */
	"	mov x29, sp\n"
	"	mov x0, x20\n"
	"	mov x1, x19\n"
	"	bl kt_port_debug_trap\n"
	"	msr daifset, 15\n"
	"	mov x0, x19\n" KT_CFI(".cfi_def_cfa x0, 272")
	"	ldp x1, x2, [x0, 31 * 8]\n"
	"	ldr x3, [x0, 33 * 8]\n"
	"	mov sp, x1\n"
	"	msr elr_el1, x2\n"
	"	msr spsr_el1, x3\n"
	".irp n, " FROM_1 ",0\n ldr x\\n, [x0, \\n * 8]\n.endr\n" KT_CFI(".cfi_undefined 32")
	"	eret\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_arm_entry)

	".popsection\n");
/* clang-format on */
