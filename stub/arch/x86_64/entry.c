#include "stub/arch/entry.h"
#include "remote/code.h"

KT_STUB_CODE;

_Static_assert(sizeof(struct kt_regs) == 160 && KT_ARCH_SLOT(rip) == 16,
	       "the entries store by slot");

/* clang-format off */
#define EACH_REGISTER(line) \
	".set .Lslot, 0\n" \
	".irp reg, rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15\n" \
	".if .Lslot != 7\n" line "\n.endif\n.set .Lslot, .Lslot + 1\n.endr\n"

/* The CPU has pushed rip, cs, rflags, rsp and ss. */
#define INTERRUPTED(below) \
	KT_CFI(".cfi_startproc; .cfi_signal_frame; .cfi_def_cfa_offset " #below " + 40") \
	KT_CFI(".cfi_offset %rip, -40; .cfi_offset %rsp, -16")

#define ENTRY(name, trap) \
	KT_ASM_FUNCTION(name) \
	INTERRUPTED(0) \
	"	endbr64\n" \
	"	push $" #trap "\n" KT_CFI(".cfi_adjust_cfa_offset 8") \
	"	jmp kt_x86_entry\n" \
	KT_CFI(".cfi_endproc") \
	KT_ASM_END(name)

__asm__(".pushsection .text\n"

	KT_ASM_ENTRIES(ENTRY)

	KT_ASM_FUNCTION(kt_x86_entry)
	INTERRUPTED(8)
	"	sub $160, %rsp\n" KT_CFI(".cfi_adjust_cfa_offset 160")
	EACH_REGISTER("mov %\\reg, .Lslot * 8(%rsp)")
	"	mov 168(%rsp), %rax; mov %rax, 16 * 8(%rsp)\n"
	"	mov 176(%rsp), %rax; mov %rax, 18 * 8(%rsp)\n"
	"	mov 184(%rsp), %rax; mov %rax, 17 * 8(%rsp)\n"
	"	mov 192(%rsp), %rax; mov %rax, 7 * 8(%rsp)\n"
	"	mov 200(%rsp), %rax; mov %rax, 19 * 8(%rsp)\n"
	KT_CFI(".cfi_def_cfa_offset 160")
	KT_CFI(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16; .cfi_offset \\n, \\n * 8 - 160; .endr")
	"	mov %rsp, %rbx\n" KT_CFI(".cfi_def_cfa_register %rbx")
	"	mov 160(%rbx), %r12\n"
	"	push $0; popfq\n" /* A user may have set DF, or AC, which suspends SMAP. */
	"	mov %rbx, %rdi\n"
	"	call kt_entry_place\n"
	"	mov %rax, %rsp\n"
	"	mov %rbx, %rsi; mov %rax, %rdi; mov $20, %ecx; rep movsq\n"
	"	mov %rsp, %rbx\n"
	/* A frame record, which does not lead to a user's frames. */
	"	xor %ebp, %ebp\n"
	"	testb $3, 18 * 8(%rbx)\n"
	"	jnz 1f\n"
	"	push 16 * 8(%rbx); push 6 * 8(%rbx)\n"
	"	mov %rsp, %rbp\n"
	"1:	mov %r12d, %edi; mov %rbx, %rsi\n"
	"	call kt_port_debug_trap\n"
	"	mov %rbx, %rsp\n"
	"	push 19 * 8(%rbx); push 7 * 8(%rbx); push 17 * 8(%rbx)\n"
	"	push 18 * 8(%rbx); push 16 * 8(%rbx)\n" KT_CFI(".cfi_def_cfa %rsp, 200")
	EACH_REGISTER("mov 40 + .Lslot * 8(%rsp), %\\reg")
	"	iretq\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_x86_entry)

	".popsection\n");
/* clang-format on */
