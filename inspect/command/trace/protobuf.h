/* Writes protocol buffers. */
#ifndef KTI_PROTOBUF_H
#define KTI_PROTOBUF_H

#include "inspect/base/alloc.h"

/* A message being written. Zero the structure to start, and free `bytes` when done. */
struct kti_proto {
	uint8_t *bytes;
	size_t len, room;
};

void kti_proto_number(struct kti_proto *out, unsigned field, uint64_t number);
/* NULL writes nothing. Bytes that are not UTF-8 become '?'. */
void kti_proto_text(struct kti_proto *out, unsigned field, const char *text);

/* Begin a message within the current one. Returns what kti_proto_end takes. */
size_t kti_proto_begin(struct kti_proto *out, unsigned field);
void kti_proto_end(struct kti_proto *out, size_t begun);

#endif
