/* An address space. */
#ifndef KTI_MEMORY_H
#define KTI_MEMORY_H

#include "inspect/base/cursor.h"
#include "inspect/base/error.h"

struct kti_span {
	uint64_t start, size;
};

static inline bool kti_span_has(struct kti_span span, uint64_t address)
{
	return address - span.start < span.size;
}

struct kti_memory {
	/* Copy at least one and at most *len bytes, and set *len to how many. */
	struct kti_error *(*read_some)(struct kti_memory *memory, uint64_t address, void *buffer,
				       size_t *len);
	bool is_changing; /* its owner runs on, even during one read */
	/* These may be NULL. Whoever gives the first its hints must call the second at the end. */
	void (*expect)(struct kti_memory *memory, struct kti_span span);
	void (*close)(struct kti_memory *memory);
	/* For an address that cannot be read: the last of a run of them that fail in the same way.
	 * The run need not be the longest, and `last` is as far as the caller cares. May be NULL.
	 */
	uint64_t (*end_of_hole)(struct kti_memory *memory, uint64_t address, uint64_t last);
};

/* A hint that these bytes will be read after a few dozen other pages. It changes no result. */
static inline void kti_memory_expect(struct kti_memory *memory, struct kti_span span)
{
	if (memory->expect)
		memory->expect(memory, span);
}

/* As that operation, and at least to the end of the smallest page. It may lie beyond `last`. */
uint64_t kti_memory_end_of_hole(struct kti_memory *memory, uint64_t address, uint64_t last);

/* Read all `len` bytes or fail: with KTI_EUNMAPPED, KTI_EABSENT or KTI_ETRUNCATED, and a message
 * that names the first bad address. If `done` is not NULL it is set to how many came before. */
KTI_CHECKED struct kti_error *kti_memory_read(struct kti_memory *memory, uint64_t address,
					      void *buffer, size_t len, size_t *done);

#define KTI_READ_AHEAD ((size_t)256 << 10) /* bytes that are worth expecting at a time */

/* The same for a range of many pages, which this expects as it goes. */
KTI_CHECKED struct kti_error *kti_memory_read_table(struct kti_memory *memory, uint64_t address,
						    void *buffer, size_t len);

struct kti_segment {
	uint64_t start;
	uint64_t size;
	uint64_t stored;         /* how many bytes the dump meant to hold */
	struct kti_cursor bytes; /* the stored bytes that survive */
	uint64_t reach;          /* the last address of this or any earlier segment */
	unsigned omission;       /* why libkt left the segment out: enum kt_omission */
};

/* Memory made of ranges of a file, which may overlap. */
struct kti_segments {
	struct kti_memory memory;
	KTI_VECTOR(struct kti_segment) list;
	const char *noun;        /* "address" or "physical address" */
	enum kti_code hole_code; /* the error for an address in no segment */
	const char *hole_text;   /* the end of its message */
};

void kti_segments_add(struct kti_segments *segments, struct kti_arena *arena,
		      struct kti_segment segment);
/* Call after the last kti_segments_add. */
void kti_segments_finish(struct kti_segments *segments);

#endif
