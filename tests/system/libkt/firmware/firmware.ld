/* The test defines flash_start and ram_start. */
ENTRY(reset)

SECTIONS {
	. = flash_start;
	.text : { KEEP(*(.vectors)) *(.text .text.*) }
	.rodata : { *(.rodata .rodata.*) }
	.eh_frame : { KEEP(*(.eh_frame)) }
	.note.gnu.build-id : { build_id_note = .; *(.note.gnu.build-id) }

	. = ram_start;
	.data : { *(.data .data.*) }
	INCLUDE libkt.ld
	.bss : { *(.bss .bss.* COMMON) }

	process_stack = ram_start + 96K;
	process_stack_top = process_stack + 4K;
	main_stack = process_stack_top;
	main_stack_top = main_stack + 4K;
	/DISCARD/ : { *(.ARM.exidx*) }
}
