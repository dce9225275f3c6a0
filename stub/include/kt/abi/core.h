/* libkt's notes in an ELF core. See docs/formats.md. */
#ifndef KT_ABI_CORE_H
#define KT_ABI_CORE_H

#define KT_NOTE_OWNER "KT"

/* gdb reads small type numbers as Linux's, whoever owns the note. */
enum kt_note_type {
	KT_NOTE_PROGRESS =
		0x4b540001,         /* little-endian u64: how much of the file has been written */
	KT_NOTE_PANIC = 0x4b540002, /* the panic record */
	KT_NOTE_INDEX = 0x4b540003, /* a record of all threads and of libkt's own buffers */
};

#endif
