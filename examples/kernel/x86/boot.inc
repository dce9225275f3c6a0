/* The start of each mode's boot.S: from QEMU's PVH entry, or a start-up IPI, to protected mode. */
#include "x86.h"

#define LOW(symbol) ((symbol) - KERNEL_BASE)
#define BOOT_CODE32 0x18

	.cfi_sections .debug_frame

	.section .note.pvh, "a", @note
	.balign 4
	.long 4, 8, 18 /* XEN_ELFNOTE_PHYS32_ENTRY */
	.asciz "Xen"
	.long LOW(boot_entry), 0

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
	.quad 0, CODE_SEGMENT, 0x00cf93000000ffff, 0x00cf9b000000ffff

	.section .text.boot, "ax"
	.code32
	.globl boot_entry
boot_entry: /* %ebx is the start information, or 0 on a later CPU */
	lgdt LOW(boot_gdt_pointer)
	mov $KERNEL_DATA, %eax
	mov %eax, %ds
	mov %eax, %es
	mov %eax, %ss
