/* What the sanitizers store: reports, shadow bytes and the heap's headers. See docs/formats.md. */
#ifndef KT_ABI_SANITIZE_H
#define KT_ABI_SANITIZE_H

#include <stdint.h>

/* A report is a series of fields: a u16 type, a u16 size and the payload. Numbers are little-endian
 * and unaligned. Type 0 ends it, and a reader skips the types that it does not know. */
enum kt_field_type {
	/* u32 its number, from 0; u32 CPU, u64 time, u64 tid; the thread's name */
	KT_FIELD_ORIGIN = 1,
	KT_FIELD_KIND = 2,    /* text, such as "use-after-free" */
	KT_FIELD_MESSAGE = 3, /* text */
	/* u8 enum kt_stack_role, u8 1 if the stack is deeper, u64 tid; each return address */
	KT_FIELD_STACK = 4,
	/* u8 enum kt_access, u64 the pointer, u64 size, u64 the first bad address, with no tag */
	KT_FIELD_ACCESS = 5,
	KT_FIELD_OBJECT =
		6, /* u8 enum kt_object_kind, u64 start, u64 size; its name or its heap's */
	/* u8 enum kt_shadow_mode, u64 address; the shadow of the memory from there on */
	KT_FIELD_SHADOW = 7,
	KT_FIELD_SOURCE = 8,  /* u32 line, u32 column; the file */
	KT_FIELD_OPERAND = 9, /* the value as text, a NUL, and its type's name */
};

enum kt_stack_role {
	KT_STACK_OF_BUG,
	KT_STACK_OF_ALLOCATION,
	KT_STACK_OF_FREE,
};

enum kt_access {
	KT_ACCESS_READ,
	KT_ACCESS_WRITE,
	KT_ACCESS_FREE,
};

enum kt_object_kind {
	KT_OBJECT_LIVE = 1, /* these two are of a heap */
	KT_OBJECT_FREED,
	KT_OBJECT_GLOBAL,
	KT_OBJECT_LOCAL,
};

/* Each is also the log2 of a granule: the bytes that one byte of shadow stands for. */
enum kt_shadow_mode {
	/* 0 allows the whole granule, and 1 to 7 that many of its bytes. */
	KT_SHADOW_ZONES = 3,
	/* The tag that a pointer must have; or 1 to 15, which allows that many bytes to the tag in
	 * the granule's last byte. */
	KT_SHADOW_TAGS = 4,
};

#define KT_TAG_SHIFT 56

/* In either mode these forbid a granule. The compilers fix those of stacks. */
enum kt_poison {
	KT_POISON_STACK_LEFT = 0xf1,
	KT_POISON_STACK_MIDDLE = 0xf2,
	KT_POISON_STACK_RIGHT = 0xf3,
	KT_POISON_ALLOCA = 0xf4,
	KT_POISON_FORBIDDEN = 0xf7,
	KT_POISON_OUT_OF_SCOPE = 0xf8,
	KT_POISON_GLOBAL = 0xf9,
	KT_POISON_HEAP = 0xfa,
	KT_POISON_HEADER = 0xfb, /* the first granule of a struct kt_chunk */
	KT_POISON_FREED = 0xfd,
};

/* A heap's object follows its header at this distance. */
#define KT_CHUNK_SIZE 64

/* A header holds this, which tells it from one that is stale or overwritten. It is never 0. */
static inline uint32_t kt_chunk_seal(uint64_t header, uint64_t size, uint64_t heap)
{
	const uint64_t mix = 0x9e3779b97f4a7c15;

	return (uint32_t)(((header * mix + size) * mix + heap) * mix >> 32) | 1;
}

/* The red zone after an object takes it to this size. */
static inline uint64_t kt_chunk_padded(uint64_t size)
{
	return (size + 32 + (size < 16384 ? size / 8 : 2048) + 15) & ~(uint64_t)15;
}

enum kt_coverage_mode {
	KT_COVERAGE_COUNTERS = 1, /* pairs of words, in no order: an address or 0, and its count */
	KT_COVERAGE_TRACE,        /* a word for each block that was entered: its address */
};

#endif
