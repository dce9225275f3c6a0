/* A sled is -fpatchable-function-entry=3,2. It uses x16 and x17, which any call may change. */
#include "stub/arch/patch.h"
#include "remote/code.h"

KT_STUB_CODE;

#define NOP 0xd503201f
#define SAVE_LINK 0xaa1e03f1 /* mov x17, x30 */
#define JUMP 0x14000000
#define CALL 0x94000000
#define IS_LANDING_PAD(code) (((code) & ~0xc0U) == 0xd503241f) /* bti */
#define BRANCH_BITS 28
#define CALL_SIZE 8

static bool write(uintptr_t address, uint32_t code)
{
	return kt_code_write(address, &code, sizeof(code));
}

static bool write_branch(uintptr_t from, uint32_t opcode, uintptr_t to)
{
	return kt_reaches(to - from, BRANCH_BITS) &&
	       write(from, opcode | (uint32_t)((to - from) >> 2 & 0x3ffffff));
}

bool kt_arch_find_sled(uintptr_t start, struct kt_sled *sled)
{
	uintptr_t entry = kt_entry_after(start + CALL_SIZE);
	uint32_t code[4];

	if (!kt_code_read(start, code, CALL_SIZE) || !kt_code_read(entry, &code[2], 8))
		return false;

	size_t nop = IS_LANDING_PAD(code[2]) ? 3 : 2;

	*sled = (struct kt_sled){ start, entry, entry + 4 * (nop - 2), NOP };
	return (code[0] == SAVE_LINK || (code[0] == NOP && code[1] == NOP)) && code[nop] == NOP &&
	       kt_reaches((uintptr_t)kt_arch_enter - sled->entry, BRANCH_BITS);
}

bool kt_arch_patch_sled(const struct kt_sled *sled, bool on)
{
	uintptr_t trampoline = (uintptr_t)kt_arch_enter - (sled->nop - sled->start - CALL_SIZE);

	if (on &&
	    !(write(sled->start, SAVE_LINK) && write_branch(sled->start + 4, CALL, trampoline)))
		return false;
	return kt_arch_patch_jump(sled->nop, on ? sled->start : 0);
}

bool kt_arch_patch_jump(uintptr_t from, uintptr_t to)
{
	return to ? write_branch(from, JUMP, to) : write(from, NOP);
}

/* `from` comes in x30 and leaves in x16. `link` comes in x17 and leaves in x30. */
/* clang-format off */
#define EACH_PAIR(op) \
	op " x2, x3, [sp, 16];" op " x4, x5, [sp, 32];" op " x6, x7, [sp, 48];" \
	op " x8, x9, [sp, 64];" op " x10, x11, [sp, 80];" op " x12, x13, [sp, 96];" \
	op " x14, x15, [sp, 112]\n"

#define CALL_SAVING(function) \
	"	stp x0, x1, [sp, -160]!\n" KT_CFI(".cfi_def_cfa_offset 160") \
	EACH_PAIR("stp") \
	"	stp x18, x30, [sp, 128]\n" \
	"	stp x29, x17, [sp, 144]\n" KT_CFI(".cfi_offset x29, -16; .cfi_offset x30, -8") \
	"	add x29, sp, 144\n" \
	"	mov x0, sp\n" \
	"	bl " #function "\n" \
	"	ldp x29, x30, [sp, 144]\n" KT_CFI(".cfi_restore x29; .cfi_restore x30") \
	"	ldp x18, x16, [sp, 128]\n" \
	EACH_PAIR("ldp") \
	"	ldp x0, x1, [sp], 160\n" KT_CFI(".cfi_def_cfa_offset 0")

__asm__(".pushsection .text\n.balign 4\n"

	KT_ASM_FUNCTION(kt_arch_enter_padded)
	KT_CFI(".cfi_startproc; .cfi_register x30, x17")
	"	.rept 3; add x30, x30, 4; .endr\n"
	KT_ASM_END(kt_arch_enter_padded)
	KT_ASM_FUNCTION(kt_arch_enter)
	CALL_SAVING(kt_function_entered)
	"	add x16, x16, 4\n"
	"	ret x16\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_arch_enter)

	KT_ASM_FUNCTION(kt_arch_leave)
	KT_CFI(".cfi_startproc")
	"1:	sub x17, x30, 4\n"
	CALL_SAVING(kt_function_returned)
	"	ret\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_arch_leave)

	KT_ASM_GATES(KT_MAX_RETURNS, "bl 1b")
	".popsection\n");
/* clang-format on */
