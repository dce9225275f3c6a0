#include "stub/arch/entry.h"
#include "remote/code.h"

KT_STUB_CODE;

_Static_assert(sizeof(struct kt_regs) == 48 && KT_ARCH_SLOT(eip) == 8, "the entries store by slot");

/* clang-format off */
#define EACH_REGISTER_BUT_EAX(line) \
	".set .Lslot, 1\n" \
	".irp reg, ecx, edx, ebx, esp, ebp, esi, edi\n" \
	".if .Lslot != 4\n" line "\n.endif\n.set .Lslot, .Lslot + 1\n.endr\n"

/* The CPU has pushed eip, cs and eflags, and above them esp and ss if it came from user mode. The
 * bytes are DW_CFA_val_expression for esp: cfa + (*cfa - cfa) * ((cs & 3) != 0). */
#define INTERRUPTED(below) \
	KT_CFI(".cfi_def_cfa %esp, " #below " + 12; .cfi_offset %eip, -12") \
	KT_CFI(".cfi_escape 0x16, 4, 14, 0x12, 6, 0x14, 0x1c, 0x14, 0x38, 0x1c, 6, 0x33, 0x1a, 0x30, 0x2e, 0x1e, 0x22")

#define ENTRY(name, trap) \
	KT_ASM_FUNCTION(name) \
	KT_CFI(".cfi_startproc; .cfi_signal_frame") INTERRUPTED(0) \
	"	push $" #trap "\n" KT_CFI(".cfi_adjust_cfa_offset 4") \
	"	jmp kt_x86_entry\n" \
	KT_CFI(".cfi_endproc") \
	KT_ASM_END(name)

__asm__(".pushsection .text\n"

	KT_ASM_ENTRIES(ENTRY)

	KT_ASM_FUNCTION(kt_x86_entry)
	KT_CFI(".cfi_startproc; .cfi_signal_frame") INTERRUPTED(4)
	"	sub $48, %esp\n" KT_CFI(".cfi_adjust_cfa_offset 48")
	"	mov %eax, (%esp)\n"
	EACH_REGISTER_BUT_EAX("mov %\\reg, .Lslot * 4(%esp)")
	KT_CFI(".irp n, 0,1,2,3,5,6,7; .cfi_offset \\n, \\n * 4 - 64; .endr")
	"	mov 52(%esp), %eax; mov %eax, 8 * 4(%esp)\n"
	"	movzwl 56(%esp), %eax; mov %eax, 10 * 4(%esp)\n"
	"	mov 60(%esp), %eax; mov %eax, 9 * 4(%esp)\n"
	"	lea 64(%esp), %eax; mov %ss, %ecx\n"
	"	testb $3, 56(%esp)\n"
	"	jz 1f\n"
	"	mov 64(%esp), %eax; mov 68(%esp), %ecx\n"
	"1:	movzwl %cx, %ecx; mov %eax, 4 * 4(%esp); mov %ecx, 11 * 4(%esp)\n"
	KT_CFI(".cfi_def_cfa_offset 48")
	KT_CFI(".irp n, 0,1,2,3,4,5,6,7,8; .cfi_offset \\n, \\n * 4 - 48; .endr")
	"	mov %esp, %ebx\n" KT_CFI(".cfi_def_cfa_register %ebx")
	/* Even in kernel mode ds and es may still be a user's. ebp keeps both. */
	"	mov %es, %eax; shl $16, %eax; mov %ds, %ax; mov %eax, %ebp\n"
	"	mov %ss, %eax; mov %eax, %ds; mov %eax, %es\n"
	"	push $0; popf\n" /* A user may have set DF, or AC, which suspends SMAP. */
	"	and $-16, %esp; sub $12, %esp; push %ebx; mov %ebx, %eax\n"
	"	call kt_entry_place\n"
	"	mov 48(%ebx), %edx\n"
	"	mov %eax, %esp\n"
	"	mov %ebx, %esi; mov %eax, %edi; mov $12, %ecx; rep movsl\n"
	"	mov %esp, %ebx; mov %ebp, %esi\n"
	/* A frame record, which does not lead to a user's frames. */
	"	xor %ebp, %ebp\n"
	"	testb $3, 10 * 4(%ebx)\n"
	"	jnz 1f\n"
	"	push 8 * 4(%ebx); push 5 * 4(%ebx)\n"
	"	mov %esp, %ebp\n"
	"1:	and $-16, %esp; sub $8, %esp; push %ebx; push %edx\n"
	"	mov %edx, %eax; mov %ebx, %edx\n"
	"	call kt_port_debug_trap\n"
	"	mov %si, %ds; shr $16, %esi; mov %si, %es\n"
	/* A return to kernel mode loads no esp, so its frame must lie on the stack that it resumes.
	 * eax becomes the address above eflags in that frame. */
	"	mov %ebx, %esp\n" KT_CFI(".cfi_def_cfa_register %esp")
	"	push 11 * 4(%esp)\n" KT_CFI(".cfi_adjust_cfa_offset 4")
	"	push 4 + 4 * 4(%esp)\n" KT_CFI(".cfi_adjust_cfa_offset 4")
	"	mov %esp, %eax\n"
	"	testb $3, 8 + 10 * 4(%esp)\n"
	"	jnz 1f\n"
	"	mov (%esp), %eax\n"
	"1:	push 8 + 9 * 4(%esp)\n" KT_CFI(".cfi_adjust_cfa_offset 4")
	"	push 12 + 10 * 4(%esp)\n" KT_CFI(".cfi_adjust_cfa_offset 4")
	"	push 16 + 8 * 4(%esp)\n" KT_CFI(".cfi_adjust_cfa_offset 4")
	"	push 20(%esp)\n" KT_CFI(".cfi_adjust_cfa_offset 4")
	EACH_REGISTER_BUT_EAX("mov 24 + .Lslot * 4(%esp), %\\reg")
	"	push %ecx\n" KT_CFI(".cfi_adjust_cfa_offset 4")
	"	.irp at, 0, 4, 8, 12; mov 4 + \\at(%esp), %ecx; mov %ecx, %ss:\\at - 16(%eax); .endr\n"
	"	pop %ecx\n" KT_CFI(".cfi_adjust_cfa_offset -4")
	"	lea -16(%eax), %esp\n" INTERRUPTED(4)
	KT_CFI(".irp n, 1,2,3,5,6,7; .cfi_restore \\n; .endr; .cfi_offset %eax, -16")
	"	pop %eax\n" KT_CFI(".cfi_adjust_cfa_offset -4; .cfi_restore %eax")
	"	iret\n"
	KT_CFI(".cfi_endproc")
	KT_ASM_END(kt_x86_entry)

	".popsection\n");
/* clang-format on */
