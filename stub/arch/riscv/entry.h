#ifndef KT_STUB_ARCH_RISCV_ENTRY_H
#define KT_STUB_ARCH_RISCV_ENTRY_H

#include "remote/code.h"
#include "stub/arch/entry.h"

KT_STUB_CODE;

_Static_assert(KT_ARCH_SLOTS == 34 && KT_ARCH_SLOT(pc) == 32, "the entries store by slot");

/* clang-format off */
#define OTHERS "1,3,4,5,6,7,8,9,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

#define WORD KT_RISCV_WORD
#define FRAME "((34 * " WORD " + 15) / 16 * 16)"

/* Until the registers are saved, the caller's pc is only in a CSR. Each can be the traps' vector. */
#define ENTRY(name, trap) \
	".balign 4\n" \
	KT_ASM_FUNCTION(name) \
	KT_CFI(".cfi_startproc; .cfi_undefined ra") \
	"	addi sp, sp, -" FRAME "\n" \
	KT_RISCV_PUT("a0", "10", "sp") \
	"	li a0, " #trap "\n" \
	"	j kt_riscv_entry\n" \
	KT_CFI(".cfi_endproc") \
	KT_ASM_END(name)

__asm__(".pushsection .text\n"

	KT_ASM_ENTRIES(ENTRY)

	/* DWARF has no pc, so that goes by the number of x0. */
	KT_ASM_FUNCTION(kt_riscv_entry)
	KT_CFI(".cfi_startproc; .cfi_signal_frame; .cfi_return_column 0; .cfi_undefined 0")
	".irp n, 0," OTHERS "\n" KT_RISCV_PUT("x\\n", "\\n", "sp") ".endr\n"
	"	addi t0, sp, " FRAME "\n" KT_RISCV_PUT("t0", "2", "sp")
	"	csrr t0, " KT_RISCV_MODE "epc\n" KT_RISCV_PUT("t0", "32", "sp")
	"	csrr t0, " KT_RISCV_MODE "status\n" KT_RISCV_PUT("t0", "33", "sp")
	"	mv s1, sp\n" KT_CFI(".cfi_def_cfa s1, " FRAME "; .cfi_offset 0, 32 * " WORD " - " FRAME)
	KT_CFI(".irp n, 2,10," OTHERS "; .cfi_offset \\n, \\n * " WORD " - " FRAME "; .endr")
	"	mv s2, a0\n"
	"	mv a0, sp\n"
	"	call kt_entry_place\n"
	"	mv sp, a0\n"
	"	mv t0, s1; addi t1, s1, 34 * " WORD "\n"
	"1:\n" KT_RISCV_GET("t2", "0", "t0") KT_RISCV_PUT("t2", "0", "a0")
	"	addi t0, t0, " WORD "; addi a0, a0, " WORD "\n"
	"	bne t0, t1, 1b\n"
	"	mv s1, sp\n"
	"	addi sp, sp, -16\n" /* a frame record */
	KT_RISCV_GET("t0", "32", "s1") KT_RISCV_PUT("s0", "-2", "s1") KT_RISCV_PUT("t0", "-1", "s1")
	"	mv s0, s1\n"
	"	mv a0, s2; mv a1, s1\n"
	"	call kt_port_debug_trap\n"
	"	mv sp, s1\n" KT_CFI(".cfi_def_cfa sp, " FRAME)
	KT_RISCV_GET("t0", "33", "sp") "csrw " KT_RISCV_MODE "status, t0\n"
	KT_RISCV_GET("t0", "32", "sp") "csrw " KT_RISCV_MODE "epc, t0\n"
	".irp n, 10," OTHERS ",2\n" KT_RISCV_GET("x\\n", "\\n", "sp") ".endr\n" KT_CFI(".cfi_undefined 0")
	KT_RISCV_MODE "ret\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_riscv_entry)

	".popsection\n");
/* clang-format on */

#endif
