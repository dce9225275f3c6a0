/* The record format, which panic records and a core's index share. See docs/formats.md.
 *
 * A record is the magic, a u16 version, and items. An item is a u16 type, a u16 payload size, the
 * payload, zeros up to a multiple of 4, and a u32 CRC-32 of all that. Numbers are little-endian
 * and unaligned on every machine. A fixed payload grows only at its tail, and a reader skips the
 * types and the tails that it does not know. */
#ifndef KT_ABI_RECORD_H
#define KT_ABI_RECORD_H

#include <stddef.h>
#include <stdint.h>

#define KT_RECORD_MAGIC "KTREC\n"
#define KT_RECORD_MAGIC_SIZE 6
#define KT_RECORD_HEADER_SIZE 8
#define KT_RECORD_VERSION 1 /* changes only if an older reader would misread the record */

#define KT_ITEM_SIZE(payload) (4 + (((size_t)(payload) + 3) & ~(size_t)3) + 4)

/* Types stay below 256, which helps a reader find the next item after damage. */
enum kt_item_type {
	/* u32 KT_END_* flags, u32 CRC-32 of the items' CRCs so far */
	KT_ITEM_END = 1,
	/* u16 ELF machine, u8 word size, u8 big-endian, u32 CPUs online, u64 load offset; perhaps
	 * u64 the bits that a signature takes in a low address, u64 those in a high one */
	KT_ITEM_SYSTEM = 2,
	KT_ITEM_BUILD_ID = 3,   /* bytes */
	KT_ITEM_RELEASE = 4,    /* text */
	KT_ITEM_IMAGE_PATH = 5, /* text */
	/* u16 offset of the text, u16 KT_CAUSE_* flags, u32 CPU, u64 tid, u64 time; the message */
	KT_ITEM_CAUSE = 6,
	/* u64 tid, u64 pid, u64 address, u32 CPU or KT_NO_CPU, u16 state, u16 KT_THREAD_IS_*
	 * flags, char name[KT_THREAD_NAME_SIZE]; perhaps u64 what it waits for, u64 its owner's tid
	 */
	KT_ITEM_THREAD = 7,
	KT_ITEM_REGS = 8,   /* u64 tid, u64 mask; then a u64 for each bit set, lowest first */
	KT_ITEM_FRAMES = 9, /* u64 tid, u64 KT_FRAMES_* flags; the pc and each return address */
	KT_ITEM_STACK = 10, /* u64 tid, u64 address; memory from the top of its stack */
	/* u16 offset of the text, u8 level, u8 KT_LOG_AFTER_GAP, u32 CPU, u64 time,
	 * u32 lines lost before it, char subsystem[KT_PART_NAME_SIZE]; the line */
	KT_ITEM_LOG = 11,
	/* u32 offset, u32 size, u32 elements; then, each ending in NUL, the names of a structure,
	 * its member and the member's type. With no member's name it gives the structure's size. */
	KT_ITEM_LAYOUT = 12,
	/* u64 address; then, each ending in NUL, the names of a variable and of its type */
	KT_ITEM_VARIABLE = 13,
	KT_ITEM_PERCPU = 14, /* u32 CPU, u32 zero, u64 start, u64 size, u64 offset to its copy */
	/* u16 offset of the bytes, u16 KT_PART_* flags, u32 the CPU whose panic carried it or
	 * KT_NO_CPU, char name[KT_PART_NAME_SIZE]; the bytes */
	KT_ITEM_PART = 15,
	/* u32 how many reports the sanitizers have made; one of them, as in kt/abi/sanitize.h */
	KT_ITEM_REPORT = 16,
};

#define KT_END_FULL 1            /* items were left out for lack of room */
#define KT_END_FAULTED 2         /* items were left out because collecting them faulted */
#define KT_END_THREADS_MISSING 4 /* the kernel's thread list is corrupt */
#define KT_END_NO_PANIC 8        /* in an index: the kernel was running, so there is no record */
#define KT_END_NO_LAYOUTS 16     /* in an index: only the image describes libkt's buffers */

#define KT_CAUSE_TRAP 1  /* the registers are a trap's, not those of the call to panic */
#define KT_CAUSE_LATER 2 /* another CPU panicked first */

#define KT_NO_CPU UINT32_MAX
#define KT_THREAD_IS_SILENT 1 /* its CPU never answered, so the thread is not known */
#define KT_THREAD_IS_CPU 2    /* it stands for a CPU, and its tid is made up */

#define KT_FRAMES_CUT 1 /* the stack is deeper */

#define KT_LOG_AFTER_GAP 1

#define KT_PART_NAME_SIZE 32
#define KT_PART_CUT 1     /* it was too long, or not all of it could be read */
#define KT_PART_FAULTED 2 /* its hook did not finish */

/* Stored for a time when the kernel has no clock. */
#define KT_NO_TIME UINT64_MAX

/* The CRC-32 of zlib and Ethernet. Start with 0. */
static inline uint32_t kt_crc32(uint32_t crc, const void *data, size_t len)
{
	crc = ~crc;
	for (const uint8_t *byte = (const uint8_t *)data; len--; byte++) {
		crc ^= *byte;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return ~crc;
}

#endif
