/* A process's core has no constants, so the tables of layouts are copied to memory that it has. */
#include "panic/layouts.h"
#include "ports/hosted/host.h"

/* Since it is not all zeros, it lies in the part of the file that is mapped last. */
struct kt_anchor kt_anchor = { .magic = KT_ANCHOR_MAGIC };

static void append(void *end, const void *bytes, size_t len)
{
	__builtin_memcpy(*(uint8_t **)end, bytes, len);
	*(uint8_t **)end += len;
}

void kt_anchor_drop(void)
{
	uint8_t *end = kt_anchor.index;
	struct kt_encoder encoder;

	kt_encode_begin(&encoder, append, &end, sizeof(kt_anchor.index));
	kt_encode_layouts(&encoder);
	kt_encode_end(&encoder);
	kt_anchor.size = encoder.len;
	__atomic_store_n(&kt_anchor.self, (uintptr_t)&kt_anchor, __ATOMIC_RELEASE);
}
