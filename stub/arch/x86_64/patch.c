/* A sled is -fpatchable-function-entry=7,5. */
#include "stub/arch/patch.h"
#include "remote/code.h"

KT_STUB_CODE;

#define NOP 0x90
#define WIDE_NOP 0x9066
#define TEST_AL 0xa8
#define CALL 0xe8
#define JUMP 0xe9
#define SHORT_JUMP 0xeb
#define LANDING_PAD 0xfa1e0ff3 /* endbr64 */
#define BRANCH_SIZE 5
#define ADD_SIZE 5

static bool write_branch(uintptr_t from, uint8_t opcode, uintptr_t to)
{
	uint64_t code = opcode | (to - from - BRANCH_SIZE) << 8;

	return kt_code_write(from, &code, BRANCH_SIZE);
}

bool kt_arch_find_sled(uintptr_t start, struct kt_sled *sled)
{
	uint32_t pad;
	uint8_t first;

	*sled = (struct kt_sled){ .start = start, .entry = kt_entry_after(start + BRANCH_SIZE) };
	if (!kt_code_read(start, &first, 1) || !kt_code_read(sled->entry, &pad, sizeof(pad)))
		return false;
	sled->nop = sled->entry + (pad == LANDING_PAD ? sizeof(pad) : 0);
	return (first == NOP || first == CALL) && kt_code_read(sled->nop, &sled->original, 2) &&
	       (sled->original == WIDE_NOP ||
		(sled->original == (NOP << 8 | NOP) && sled->entry == start + BRANCH_SIZE)) &&
	       kt_reaches((uintptr_t)kt_arch_enter - sled->entry, 31);
}

static bool write_byte(uintptr_t address, uint8_t byte)
{
	return kt_code_write(address, &byte, 1);
}

/* The jump's second byte changes while the first makes it harmless. In clang's no-op it is then the
 * operand of a test. gcc's no-op is two, and a thread may be between them: there that byte is an
 * instruction, stc or cmc. Flags mean nothing at an entry. */
bool kt_arch_patch_sled(const struct kt_sled *sled, bool on)
{
	uintptr_t trampoline =
		(uintptr_t)kt_arch_enter - (sled->nop - sled->start - BRANCH_SIZE) / 4 * ADD_SIZE;

	return (!on || write_branch(sled->start, CALL, trampoline)) &&
	       write_byte(sled->nop, sled->original == WIDE_NOP ? TEST_AL : NOP) &&
	       write_byte(sled->nop + 1, on ? (uint8_t)(sled->start - sled->nop - 2) : NOP) &&
	       write_byte(sled->nop, on ? SHORT_JUMP : (uint8_t)sled->original);
}

bool kt_arch_patch_jump(uintptr_t from, uintptr_t to)
{
	return to ? write_branch(from, JUMP, to)
		  : kt_code_write(from, "\x0f\x1f\x44\0", BRANCH_SIZE);
}

/* On the way in the stack has `from` and `link`, and on the way out `fp` lies between them. */
/* clang-format off */
#define CALL_SAVING(function) \
	"	push (%rsp)\n" KT_CFI(".cfi_def_cfa_offset 24") \
	"	mov %rbp, 8(%rsp)\n" \
	"	lea 8(%rsp), %rbp\n" KT_CFI(".cfi_def_cfa %rbp, 16; .cfi_offset %rbp, -16") \
	"	push %r11; push %r10; push %rax; push %r9; push %r8\n" \
	"	push %rcx; push %rdx; push %rsi; push %rdi\n" \
	"	mov %rsp, %rdi\n" \
	"	and $-16, %rsp\n" \
	"	call " #function "\n" \
	"	lea -10*8(%rbp), %rsp\n" \
	"	pop %rdi; pop %rsi; pop %rdx; pop %rcx\n" \
	"	pop %r8; pop %r9; pop %rax; pop %r10; pop %r11\n" \
	"	mov (%rbp), %rbp\n" KT_CFI(".cfi_def_cfa %rsp, 24; .cfi_restore %rbp")

__asm__(".pushsection .text\n"

	KT_ASM_FUNCTION(kt_arch_enter_padded)
	KT_CFI(".cfi_startproc; .cfi_def_cfa_offset 16")
	"	.rept 3; addq $4, (%rsp); .endr\n"
	KT_ASM_END(kt_arch_enter_padded)
	KT_ASM_FUNCTION(kt_arch_enter)
	CALL_SAVING(kt_function_entered)
	"	addq $2, (%rsp)\n"
	"	ret $8\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_arch_enter)

	KT_ASM_FUNCTION(kt_arch_leave)
	KT_CFI(".cfi_startproc")
	"1:	push (%rsp)\n" KT_CFI(".cfi_def_cfa_offset 16")
	CALL_SAVING(kt_function_returned)
	"	add $16, %rsp\n" KT_CFI(".cfi_def_cfa_offset 8")
	"	ret\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_arch_leave)

	KT_ASM_GATES(KT_MAX_RETURNS, "call 1b")
	".popsection\n");
/* clang-format on */
