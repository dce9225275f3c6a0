/* The one checked reader of untrusted bytes. Reading past the end yields zeros and sets `bad` for
 * good, so a parser checks once, after a run of reads. */
#ifndef KTI_CURSOR_H
#define KTI_CURSOR_H

#include "inspect/base/alloc.h"

struct kti_cursor {
	const uint8_t *at;
	size_t left;
	bool big_endian;
	bool bad;
};

/* A number of up to 8 bytes. */
uint64_t kti_decode(const void *bytes, size_t size, bool big_endian);
/* The reverse. Returns where the bytes end. */
uint8_t *kti_encode(uint8_t *bytes, uint64_t number, size_t size, bool big_endian);
uint64_t kti_sign_extend(uint64_t value, unsigned bits);

uint64_t kti_take(struct kti_cursor *cursor, size_t size);
uint64_t kti_take_uleb(struct kti_cursor *cursor);
int64_t kti_take_sleb(struct kti_cursor *cursor);
/* The next `len` bytes as a cursor of their own, which is empty and bad if they are not there. */
struct kti_cursor kti_take_bytes(struct kti_cursor *cursor, uint64_t len);
/* A string that ends in NUL, or "". */
const char *kti_take_string(struct kti_cursor *cursor);

/* Up to `len` bytes from `offset` on, leaving `whole` as it is. */
struct kti_cursor kti_cursor_slice(struct kti_cursor whole, uint64_t offset, uint64_t len);

#endif
