/* A sled is -fpatchable-function-entry=7,5. */
#include "stub/arch/patch.h"
#include "remote/code.h"

KT_STUB_CODE;

#define NOP 0x90
#define WIDE_NOP 0x9066
#define CALL 0xe8
#define JUMP 0xe9
#define SHORT_JUMP 0xeb
#define LANDING_PAD 0xfa1e0ff3 /* endbr64 */
#define BRANCH_SIZE 5

extern const char kt_arch_enter[], kt_arch_enter_padded[];

static bool write_branch(uintptr_t from, uint8_t opcode, uintptr_t to)
{
	uint64_t code = opcode | (to - from - BRANCH_SIZE) << 8;

	return kt_code_write(from, &code, BRANCH_SIZE);
}

bool kt_arch_find_sled(uintptr_t start, struct kt_sled *sled)
{
	uint32_t pad;
	uint8_t first;

	*sled = (struct kt_sled){ .start = start, .entry = start + BRANCH_SIZE };
	if (!kt_code_read(start, &first, 1) || !kt_code_read(sled->entry, &pad, sizeof(pad)))
		return false;
	sled->nop = sled->entry + (pad == LANDING_PAD ? sizeof(pad) : 0);
	return (first == NOP || first == CALL) && kt_code_read(sled->nop, &sled->original, 2) &&
	       (sled->original == (NOP << 8 | NOP) || sled->original == WIDE_NOP) &&
	       kt_reaches((uintptr_t)kt_arch_enter - sled->entry, 31);
}

/* gcc's no-op is two, and a thread may be between them. The jump's second byte is then an
 * instruction, stc or cmc, and flags mean nothing at an entry. So that byte comes first and goes
 * last. */
bool kt_arch_patch_sled(const struct kt_sled *sled, bool on)
{
	const char *trampoline = sled->nop == sled->entry ? kt_arch_enter : kt_arch_enter_padded;

	if (!on)
		return kt_code_write(sled->nop, &sled->original, 1) &&
		       kt_code_write(sled->nop + 1, &(uint8_t){ NOP }, 1);
	return write_branch(sled->start, CALL, (uintptr_t)trampoline) &&
	       kt_code_write(sled->nop + 1, &(uint8_t){ (uint8_t)(sled->start - sled->nop - 2) },
			     1) &&
	       kt_code_write(sled->nop, &(uint8_t){ SHORT_JUMP }, 1);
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
	"	addq $4, (%rsp)\n"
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
