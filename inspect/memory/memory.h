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
};

/* A hint that these bytes will be read after a few dozen other pages. It changes no result. */
static inline void kti_memory_expect(struct kti_memory *memory, struct kti_span span)
{
	if (memory->expect)
		memory->expect(memory, span);
}

/* Read all `len` bytes or fail: with KTI_EUNMAPPED, KTI_EABSENT or KTI_ETRUNCATED, and a message
 * that names the first bad address. If `done` is not NULL it is set to how many came before. */
KTI_CHECKED struct kti_error *kti_memory_read(struct kti_memory *memory, uint64_t address,
					      void *buffer, size_t len, size_t *done);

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
