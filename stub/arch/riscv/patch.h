/* A sled is -fpatchable-function-entry=5,4, or 3,2 with no compressed instructions. It uses t0, the
 * other link register. */
#ifndef KT_STUB_ARCH_RISCV_PATCH_H
#define KT_STUB_ARCH_RISCV_PATCH_H

#include "remote/code.h"
#include "stub/arch/patch.h"

KT_STUB_CODE;

#define NOP 0x13
#define ADD_TO_PC 0x297 /* auipc t0, 0 */
#define CALL 0x282e7    /* jalr t0, 0(t0) */
#define JUMP 0x6f
#define CALL_SIZE 8

#ifdef __riscv_compressed
#define SLED_NOP 0x0001
#define SLED_NOP_SIZE 2
#define JUMP_BACK_8 0xbfe5
#define JUMP_BACK_16 0xbfc5
#define RESUME "jr 2(t0)"
#else
#define SLED_NOP NOP
#define SLED_NOP_SIZE 4
#define JUMP_BACK_8 0xff9ff06f
#define JUMP_BACK_16 0xff1ff06f
#define RESUME "jr 4(t0)"
#endif

bool kt_arch_find_sled(uintptr_t start, struct kt_sled *sled)
{
	uintptr_t entry = kt_entry_after(start + CALL_SIZE);
	uint32_t first = 0;

	*sled = (struct kt_sled){ start, entry, entry, 0 };
	return kt_code_read(start, &first, SLED_NOP_SIZE) &&
	       (first == SLED_NOP || (first & 0xfff) == ADD_TO_PC) &&
	       kt_code_read(sled->nop, &sled->original, SLED_NOP_SIZE) &&
	       sled->original == SLED_NOP && kt_reaches((uintptr_t)kt_arch_enter - start, 31);
}

bool kt_arch_patch_sled(const struct kt_sled *sled, bool on)
{
	uintptr_t gap = sled->nop - sled->start - CALL_SIZE;
	uint32_t distance = (uint32_t)((uintptr_t)kt_arch_enter - gap - sled->start);
	uint32_t jump = gap ? JUMP_BACK_16 : JUMP_BACK_8;
	uint32_t call[] = { ADD_TO_PC | ((distance + 0x800) & ~0xfffU), CALL | distance << 20 };

	return (!on || kt_code_write(sled->start, call, sizeof(call))) &&
	       kt_code_write(sled->nop, &(uint32_t){ on ? jump : SLED_NOP }, SLED_NOP_SIZE);
}

bool kt_arch_patch_jump(uintptr_t from, uintptr_t to)
{
	uint32_t distance = (uint32_t)(to - from);
	uint32_t jump = JUMP | (distance & 0xff000) | (distance >> 11 & 1) << 20 |
			(distance & 0x7fe) << 20 | (distance >> 20 & 1) << 31;

	return (!to || kt_reaches(to - from, 21)) &&
	       kt_code_write(from, &(uint32_t){ to ? jump : NOP }, sizeof(jump));
}

/* `from` is in t0, and `link` in ra. */
/* clang-format off */
#define WORD KT_RISCV_WORD
#define FRAME "((18 * " WORD " + 15) / 16 * 16)"
#define FROM_TOP(words) FRAME " / " WORD " - " #words

_Static_assert(sizeof(struct kt_call_frame) == (18 * sizeof(uintptr_t) + 15) / 16 * 16, "that is FRAME");

#define EACH_SAVED(move) \
	".irp n, 0,1,2,3,4,5,6,7\n" move("a\\n", "\\n", "sp") ".endr\n" \
	".irp n, 1,2,3,4,5,6\n" move("t\\n", "7 + \\n", "sp") ".endr\n" \
	move("t0", FROM_TOP(3), "sp") move("s0", FROM_TOP(2), "sp") move("ra", FROM_TOP(1), "sp")

#define CALL_SAVING(function) \
	"	addi sp, sp, -" FRAME "\n" KT_CFI(".cfi_def_cfa_offset " FRAME) \
	EACH_SAVED(KT_RISCV_PUT) KT_CFI(".cfi_offset s0, -2 * " WORD "; .cfi_offset ra, -" WORD) \
	"	addi s0, sp, " FRAME "\n" \
	"	mv a0, sp\n" \
	"	call " #function "\n" \
	EACH_SAVED(KT_RISCV_GET) KT_CFI(".cfi_restore s0; .cfi_restore ra") \
	"	addi sp, sp, " FRAME "\n" KT_CFI(".cfi_def_cfa_offset 0")

__asm__(".pushsection .text\n"

	KT_ASM_FUNCTION(kt_arch_enter_padded)
	KT_CFI(".cfi_startproc")
	"	.option push; .option norvc; .rept 2; addi t0, t0, 4; .endr; .option pop\n"
	KT_ASM_END(kt_arch_enter_padded)
	KT_ASM_FUNCTION(kt_arch_enter)
	CALL_SAVING(kt_function_entered)
	RESUME "\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_arch_enter)

	KT_ASM_FUNCTION(kt_arch_leave)
	KT_CFI(".cfi_startproc")
	"1:\n"
	CALL_SAVING(kt_function_returned)
	"	ret\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_arch_leave)

	KT_ASM_GATES(KT_MAX_RETURNS, "jal t0, 1b")
	".popsection\n");
/* clang-format on */

#endif
