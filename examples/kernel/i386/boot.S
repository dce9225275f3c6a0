/* From QEMU's PVH entry, or a start-up IPI, to C with paging on. */
#include "boot.inc"
	mov %ebx, %edi
	mov $1, %eax
	cpuid
	mov $1 << 4 | 1 << 9 | 3 << 20, %esi /* large pages, SSE, SMEP, SMAP */
	mov $LOW(boot_directory), %ebx
	test $1 << 6, %edx /* PAE */
	jz 1f
	or $1 << 5, %esi
	mov $LOW(boot_pdpt), %ebx
	mov $0xc0000080, %ecx /* EFER: no-execute */
	rdmsr
	or $1 << 11, %eax
	wrmsr
1:	mov %esi, %cr4
	mov %ebx, %cr3
	mov $0x80010011, %eax /* paging, write protection, protected mode */
	mov %eax, %cr0
	ljmp $KERNEL_CODE, $boot_paged

	.type boot_paged, @function
boot_paged:
	.cfi_startproc
	.cfi_undefined eip
	mov x86_next_stack, %esp
	xor %ebp, %ebp
	sub $12, %esp
	push %edi
	call x86_main
	ud2
	.cfi_endproc
	.size boot_paged, . - boot_paged

	.data
	.globl x86_next_stack
x86_next_stack:
	.long boot_stack_top

	/* RAM at the start of each GiB, until board_paging_on. */
	.balign 32
boot_pdpt:
	.rept 4
	.long LOW(boot_pae_directory) + 1, 0
	.endr
	.balign 4096
boot_pae_directory:
	.set page, 0
	.rept RAM_SIZE >> 21
	.long page << 21 | 0x83, 0
	.set page, page + 1
	.endr
	.balign 4096
boot_directory:
	.rept 4
	.set page, 0
	.rept RAM_SIZE >> 22
	.long page << 22 | 0x83
	.set page, page + 1
	.endr
	.balign 1024
	.endr
