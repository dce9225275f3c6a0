KERNEL_BASE = 0xffffffff80000000;

ENTRY(boot_entry)

PHDRS {
	text PT_LOAD FLAGS(5);
	rodata PT_LOAD FLAGS(4);
	user PT_LOAD FLAGS(5);
	data PT_LOAD FLAGS(6);
	note PT_NOTE;
}

SECTIONS {
	. = KERNEL_BASE + 1M;
	text_start = .;
	.text : AT(ADDR(.text) - KERNEL_BASE) {
		KEEP(*(.text.boot))
		/* The debugger may break in the parts of libkt that only the kernel calls. */
		*libkt.a:panic.*(.text .text.*) *libkt.a:parts.*(.text .text.*)
		*libkt.a:log.*(.text .text.*) *libkt.a:format.*(.text .text.*)
		*libkt.a:tree.*(.text .text.*) *libkt.a:value.*(.text .text.*)
		*libkt.a:account.*(.text .text.*) *libkt.a:ring.*(.text .text.*)
		*libkt.a:pack.*(.text .text.*) *libkt.a:emit.*(.text .text.*)
		*libkt.a:sites.*(.text .text.*) *libkt.a:control.*(.text .text.*)
		*libkt.a:sample.*(.text .text.*) *libkt.a:corpse.*(.text .text.*)
		no_break_start = .;
		*(.text.no_break) *port.*o(.text .text.*) *libkt.a:*(.text .text.*)
		no_break_end = .;
		EXCLUDE_FILE(*user.*o) *(.text .text.*)
	} :text

	. = ALIGN(4K);
	text_end = .;
	/* QEMU finds the entry point in the first of these notes. */
	.note.pvh : { KEEP(*(.note.pvh)) } :rodata :note
	.note.gnu.build-id : { build_id_note = .; *(.note.gnu.build-id) } :rodata :note
	.rodata : { EXCLUDE_FILE(*user.*o) *(.rodata .rodata.*) } :rodata
	.eh_frame : { *(.eh_frame) } :rodata
	kt_sysctls : { KEEP(*(kt_sysctls)) } :rodata

	. = ALIGN(4K);
	rodata_end = .;
	.user : { *user.*o(.text .text.* .rodata .rodata.*) } :user

	. = ALIGN(4K);
	user_end = .;
	.data : { *(.data .data.*) } :data
	kt_trace_sites : { KEEP(*(kt_trace_sites)) }
	.bss : {
		percpu_start = .;
		*(.bss.percpu)
		percpu_end = .;
		*(.bss .bss.* COMMON)
	}

	. = ALIGN(4K);
	data_end = .;
	boot_stack = data_end + 4K; /* after a guard page */
	boot_stack_top = boot_stack + 16K;
	ram_end = KERNEL_BASE + 32M;

	/DISCARD/ : { *(.note.GNU-stack .note.gnu.property .comment) }
}
