/* From QEMU's PVH entry, or a start-up IPI, to C in long mode. */
#include "x86.h"

#define LOW(symbol) ((symbol) - KERNEL_BASE)
#define BOOT_CODE32 0x18

	.cfi_sections .debug_frame

	.section .note.pvh, "a", @note
	.balign 4
	.long 4, 8, 18 /* XEN_ELFNOTE_PHYS32_ENTRY */
	.asciz "Xen"
	.quad LOW(boot_entry)

	.section .text.boot, "ax"
	.code32
	.globl boot_entry
boot_entry: /* %ebx is the start information, or 0 on a later CPU */
	lgdt LOW(boot_gdt_pointer)
	mov $KERNEL_DATA, %eax
	mov %eax, %ds
	mov %eax, %es
	mov %eax, %ss
	mov $1 << 5 | 1 << 9 | 3 << 20, %eax /* PAE, SSE, SMEP, SMAP */
	mov %eax, %cr4
	mov $LOW(boot_pml4), %eax
	mov %eax, %cr3
	mov $0xc0000080, %ecx /* EFER: long mode, no-execute */
	rdmsr
	or $1 << 8 | 1 << 11, %eax
	wrmsr
	mov $0x80010011, %eax /* paging, write protection, protected mode */
	mov %eax, %cr0
	ljmp $KERNEL_CODE, $LOW(1f)

	.code64
1:	mov $boot_long_mode, %rax
	jmp *%rax

	.type boot_long_mode, @function
boot_long_mode:
	.cfi_startproc
	.cfi_undefined rip
	mov x86_next_stack, %rsp
	xor %ebp, %ebp
	mov %ebx, %edi
	call x86_main
	ud2
	.cfi_endproc
	.size boot_long_mode, . - boot_long_mode

	.section .rodata
	.code16
	.globl x86_trampoline, x86_trampoline_end
x86_trampoline: /* runs from a copy at TRAMPOLINE */
	xor %ebx, %ebx
	lgdtl %cs:boot_gdt_pointer - x86_trampoline
	mov $0x11, %eax
	mov %eax, %cr0
	ljmpl $BOOT_CODE32, $LOW(boot_entry)
boot_gdt_pointer:
	.word 4 * 8 - 1
	.long LOW(boot_gdt)
x86_trampoline_end:

	.data
	.balign 8
boot_gdt:
	.quad 0, 0x00af9b000000ffff, 0x00cf93000000ffff, 0x00cf9b000000ffff

	.globl x86_next_stack
x86_next_stack:
	.quad boot_stack_top

	/* RAM at 0, at ram_alias and at KERNEL_BASE, until board_paging_on. */
	.balign 4096
boot_pml4:
	.quad LOW(boot_pdpt) + 3
	.fill 510, 8, 0
	.quad LOW(boot_pdpt) + 3
boot_pdpt:
	.quad LOW(boot_pd) + 3
	.fill 508, 8, 0
	.quad LOW(boot_pd) + 3, LOW(boot_pd) + 3, 0
boot_pd:
	.set page, 0
	.rept RAM_SIZE >> 21
	.quad page << 21 | 0x83
	.set page, page + 1
	.endr
	.balign 4096
