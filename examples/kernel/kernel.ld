/* The board's script defines ram_start, ram_alias and physical_offset, and ram_size if that is not 32M. */

ENTRY(boot_entry)

PHDRS {
	text PT_LOAD FLAGS(5);
	rodata PT_LOAD FLAGS(4);
	user PT_LOAD FLAGS(5);
	data PT_LOAD FLAGS(6);
	note PT_NOTE;
}

SECTIONS {
	. = ram_start + 2M;
	text_start = .;
	text_physical = ABSOLUTE(.) - physical_offset;
	.text : AT(ADDR(.text) - physical_offset) {
		KEEP(*(.text.boot))
		*(.text.trap) /* which may run on into the next */
		no_break_start = .;
		*(.text.trap_exit) *(.text.no_break*) */kernel/port.*o(.text .text.*)
		no_break_end = .;
		EXCLUDE_FILE(*user.*o) *(.text .text.*)
	} :text

	. = ALIGN(4K);
	text_end = .;
	/* On x86 QEMU finds the entry point in the first of these notes. */
	.note.pvh : { KEEP(*(.note.pvh)) } :rodata :note
	.note.gnu.build-id : { build_id_note = .; *(.note.gnu.build-id) } :rodata :note
	.rodata : { EXCLUDE_FILE(*user.*o) *(.rodata .rodata.* .srodata*) } :rodata
	.init_array : {
		constructors_start = .;
		KEEP(*(.init_array*))
		constructors_end = .;
	} :rodata
	.eh_frame : { *(.eh_frame) } :rodata

	. = ALIGN(4K);
	rodata_end = .;
	.user : { *user.*o(.text .text.* .rodata .rodata.* .srodata*) } :user

	. = ALIGN(4K);
	user_end = .;
	.data : { *(.data .data.* .sdata* .got*) } :data
	INCLUDE libkt.ld
	.bss : {
		percpu_start = .;
		*(.bss.percpu)
		percpu_end = .;
		*(.bss .bss.* .sbss* COMMON)
	}

	. = ALIGN(4K);
	data_end = .;
	boot_stack = data_end + 4K; /* after a guard page */
	boot_stack_top = boot_stack + 16K;
	ram_end = ram_start + (DEFINED(ram_size) ? ram_size : 32M);
	kept_start = ram_end - 1M; /* No firmware of these boards clears this in a reset. */
	shadow_start = kept_start - 4M; /* An eighth of RAM, for the address sanitizer. */

	/DISCARD/ : { *(.note.GNU-stack .note.gnu.property .comment .fini_array* .ARM.exidx*) }
}
