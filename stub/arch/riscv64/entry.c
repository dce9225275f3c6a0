#include "stub/arch/entry.h"
#include "remote/code.h"

KT_STUB_CODE;

_Static_assert(sizeof(struct kt_regs) == 272 && KT_ARCH_SLOT(pc) == 32,
	       "the entries store by slot");

/* clang-format off */
#define OTHERS "1,3,4,5,6,7,8,9,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

/* Until the registers are saved, the caller's pc is only in sepc. Each can be put in stvec. */
#define ENTRY(name, trap) \
	".balign 4\n" \
	KT_ASM_FUNCTION(name) \
	KT_CFI(".cfi_startproc; .cfi_undefined ra") \
	"	addi sp, sp, -272\n" \
	"	sd a0, 10 * 8(sp)\n" \
	"	li a0, " #trap "\n" \
	"	j kt_riscv_entry\n" \
	KT_CFI(".cfi_endproc") \
	KT_ASM_END(name)

__asm__(".pushsection .text\n"

	KT_ASM_ENTRIES(ENTRY)

	/* DWARF has no pc, so that goes by the number of x0. */
	KT_ASM_FUNCTION(kt_riscv_entry)
	KT_CFI(".cfi_startproc; .cfi_signal_frame; .cfi_return_column 0; .cfi_undefined 0")
	".irp n, 0," OTHERS "\n sd x\\n, \\n * 8(sp)\n.endr\n"
	"	addi t0, sp, 272; sd t0, 2 * 8(sp)\n"
	"	csrr t0, sepc; sd t0, 32 * 8(sp)\n"
	"	csrr t0, sstatus; sd t0, 33 * 8(sp)\n"
	"	mv s1, sp\n" KT_CFI(".cfi_def_cfa s1, 272; .cfi_offset 0, -16")
	KT_CFI(".irp n, 2,10," OTHERS "; .cfi_offset \\n, \\n * 8 - 272; .endr")
	"	mv s2, a0\n"
	"	mv a0, sp\n"
	"	call kt_entry_place\n"
	"	mv sp, a0\n"
	"	mv t0, s1; addi t1, s1, 272\n"
	"1:	ld t2, 0(t0); sd t2, 0(a0)\n"
	"	addi t0, t0, 8; addi a0, a0, 8\n"
	"	bne t0, t1, 1b\n"
	"	mv s1, sp\n"
	"	addi sp, sp, -16\n" /* a frame record */
	"	ld t0, 32 * 8(s1); sd s0, 0(sp); sd t0, 8(sp)\n"
	"	mv s0, s1\n"
	"	mv a0, s2; mv a1, s1\n"
	"	call kt_port_debug_trap\n"
	"	mv sp, s1\n" KT_CFI(".cfi_def_cfa sp, 272")
	"	ld t0, 33 * 8(sp); csrw sstatus, t0\n"
	"	ld t0, 32 * 8(sp); csrw sepc, t0\n"
	".irp n, 10," OTHERS ",2\n ld x\\n, \\n * 8(sp)\n.endr\n" KT_CFI(".cfi_undefined 0")
	"	sret\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_riscv_entry)

	".popsection\n");
/* clang-format on */
