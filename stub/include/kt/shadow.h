/* The address sanitizer: its shadow memory, and the hooks for a kernel's allocators. The same hooks
 * serve -fsanitize=kernel-address and -fsanitize=kernel-hwaddress.
 *
 * Unless it says otherwise, each works in any context but an NMI. Memory that is not covered is
 * never checked, and the hooks still work there. */
#ifndef KT_SHADOW_H
#define KT_SHADOW_H

#include <kt/abi/sanitize.h>
#include <kt/base.h>

KT_BEGIN_DECLS

#define KT_SHADOW_MAX_REGIONS 16
#define KT_SHADOW_ALIGN 16 /* of all that is given to these functions */

/* Name the members that you set. */
struct kt_shadow_config {
	enum kt_shadow_mode mode;
	/* The shadow of an address is the byte at (address >> mode) + offset. The compiler must be
	 * told the same offset. */
	uintptr_t offset;
	/* Keeps each different stack that allocates or frees, in 128 bytes. It must be zeroed. With
	 * NULL, or once it is full, reports lack those stacks. */
	void *history;
	size_t history_size;
};

/* Context: once, before other CPUs run. Then cover the kernel's image and run its constructors, by
 * which the compiler gives globals their red zones.
 * Returns 0, or KT_EINVAL for a bad mode or a history that is not 8-byte aligned. */
int kt_shadow_init(const struct kt_shadow_config *config);

/* Check this memory from now on, and allow all of it. Its shadow must be mapped for good. A range
 * that starts where another ends extends that one.
 * Context: one CPU at a time. Returns 0; KT_EINVAL if it is not aligned, or comes before
 * kt_shadow_init; KT_EEXIST if it overlaps another; or KT_EFULL. */
int kt_shadow_cover(uintptr_t start, size_t size);

/* Make memory ordinary, as a stack must be before it is used again or after a longjmp; or make any
 * access to it a bug. With tags, a pointer that has none is never checked. */
void kt_shadow_allow(const void *start, size_t size);
void kt_shadow_forbid(const void *start, size_t size);

/* Report if the caller could not make this access: for DMA, or a copy in assembly. Context: any. */
void kt_shadow_check(const void *start, size_t size, bool is_write);

/* The pointer with no tag, for arithmetic on addresses and for kt_port_read. Context: any. */
uintptr_t kt_untag(uintptr_t address);

/* ---- For an allocator of pages. They get no red zones and no history. */

/* Returns the pointer to hand out, which may have a tag. Give a stack to kt_untag. */
void *kt_pages_alloc(void *start, size_t size);
void kt_pages_free(void *start, size_t size);

/* ---- For an allocator of objects */

/* Set the first three members, and zero the rest. It must last as long as any of its blocks. */
struct kt_heap {
	const char *name;
	/* How many bytes of freed blocks are held back, so that a late use still finds them freed.
	 */
	size_t quarantine_size;
	/* Take back a block, which is ordinary memory again. No lock of libkt's is held. */
	void (*release)(struct kt_heap *heap, void *block, size_t block_size);

	struct kt_chunk *oldest, *newest; /* libkt's own */
	size_t held;
	unsigned lock;
};

/* How large a block an object needs, with its red zones. `align` is 0 or a power of two up to 2^30.
 * Returns 0 if there can be no such object. */
size_t kt_heap_block_size(size_t size, size_t align);

/* Make an object in a block of that size, and return the pointer to hand out. NULL gives NULL. */
void *kt_heap_alloc(struct kt_heap *heap, void *block, size_t size, size_t align);

/* Put an object in quarantine, and release the blocks that this pushes out, so hold no lock that
 * `release` takes. Anything but NULL or a live object of this heap is reported and left alone. */
void kt_heap_free(struct kt_heap *heap, void *object);

/* The size that a live object was given, as realloc needs it, or else 0. */
size_t kt_heap_object_size(const struct kt_heap *heap, const void *object);

/* Release all that is in quarantine, as when memory runs short. Returns how many bytes. */
size_t kt_heap_drain(struct kt_heap *heap);

KT_END_DECLS

#endif
