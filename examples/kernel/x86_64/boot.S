/* From QEMU's PVH entry, or a start-up IPI, to C in long mode. */
#include "boot.inc"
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

	.data
	.balign 8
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
