/* Text built in memory of a fixed size, for where there are too many lines for printf. */
#ifndef KTI_BUFFER_H
#define KTI_BUFFER_H

#include <string.h>

#include "inspect/base/alloc.h"

/* An append that does not fit sets `is_cut`, which stays set. The text must not be used then. */
struct kti_buffer {
	char *start, *at, *end;
	bool is_cut;
};

/* The last byte is kept for a NUL. */
#define KTI_BUFFER(array) ((struct kti_buffer){ array, array, (array) + sizeof(array) - 1, false })

/* Append `*len` bytes for the caller to fill in, or as many as fit. */
static inline char *kti_buffer_extend(struct kti_buffer *buffer, size_t *len)
{
	if (*len > (size_t)(buffer->end - buffer->at)) {
		*len = (size_t)(buffer->end - buffer->at);
		buffer->is_cut = true;
	}
	buffer->at += *len;
	return buffer->at - *len;
}

static inline void kti_buffer_add(struct kti_buffer *buffer, const void *bytes, size_t len)
{
	size_t taken = len;
	char *room = kti_buffer_extend(buffer, &taken);

	/* Two calls, so that a constant length needs none. */
	if (taken == len)
		memcpy(room, bytes, len);
	else
		memcpy(room, bytes, taken);
}

static inline void kti_buffer_text(struct kti_buffer *buffer, const char *text)
{
	kti_buffer_add(buffer, text, strlen(text));
}

static inline void kti_buffer_char(struct kti_buffer *buffer, char c)
{
	if (buffer->at < buffer->end)
		*buffer->at++ = c;
	else
		buffer->is_cut = true;
}

static inline size_t kti_buffer_len(const struct kti_buffer *buffer)
{
	return (size_t)(buffer->at - buffer->start);
}

static inline const char *kti_buffer_string(struct kti_buffer *buffer)
{
	*buffer->at = '\0';
	return buffer->start;
}

/* A count that is not positive adds nothing. */
void kti_buffer_fill(struct kti_buffer *buffer, char c, ptrdiff_t count);
/* In base 8, 10 or 16, with `pad` before it to make up the width. */
void kti_buffer_number(struct kti_buffer *buffer, uint64_t number, unsigned base, int width,
		       char pad);

#endif
