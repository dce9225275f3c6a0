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

/* Memory that was left out is a PT_NULL segment, whose flags are this plus the reason. gdb would
 * show a PT_LOAD with no bytes as zeros, and on aarch64 refuses a core that has a type of our own.
 */
#define KT_PT_OMITTED 0
#define KT_PF_OMITTED 0x04b00000U

enum kt_omission {
	KT_OMITTED_FREE = 1,
	KT_OMITTED_SECRET,
	KT_OMITTED_MINIMAL,
	KT_OMITTED_LOST, /* from the dump that this file was saved from */
};

/* A compressed core is a series of frames, each with one block of the file: the magic, u32 the
 * dump's id, u32 the block's number, u16 its kind, u16 the payload's size, the payload, and a u32
 * CRC-32 of all that. Numbers are little-endian. */
#define KT_FRAME_MAGIC "KTz1"
#define KT_FRAME_HEADER_SIZE 16
#define KT_FRAME_BLOCK 4096

enum kt_frame_kind {
	KT_FRAME_ZEROS,
	KT_FRAME_PLAIN,
	KT_FRAME_SNAPPY,
	KT_FRAME_END, /* its number is how many blocks can be trusted */
};

/* On a console the frames are lines of this mark and base64. */
#define KT_CORE_MARK "@KTC:"

#endif
