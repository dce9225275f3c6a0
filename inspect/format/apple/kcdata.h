/* The items of XNU's kcdata. */
#ifndef KTI_KCDATA_H
#define KTI_KCDATA_H

#include <kt/abi/kcdata.h>

#include "inspect/memory/memory.h"

#define KTI_KCDATA_MAX_SIZE ((size_t)256 << 20)

/* The kinds of buffer that libkt does not write. */
#define KTI_KCDATA_COMPRESSED 0x434f4d50U
#define KTI_KCDATA_REASON 0x53a20900U
#define KTI_KCDATA_BACKTRACE 0x46414e47U
#define KTI_KCDATA_SELF_TESTS 0x1e21c09fU

struct kti_kcdata_item {
	uint32_t type; /* for an array, the elements' type */
	bool is_array;
	uint64_t count;            /* of an array's elements */
	uint64_t id;               /* of a container */
	struct kti_cursor payload; /* without its padding */
};

/* False at the end item, and where the buffer is cut short, when the cursor is also left bad. */
bool kti_kcdata_take(struct kti_cursor *buffer, struct kti_kcdata_item *item);

/* Copy the stackshot or corpse that begins at an address, up to and with its end item. */
KTI_CHECKED struct kti_error *kti_kcdata_read(struct kti_memory *memory, uint64_t address,
					      bool big_endian, struct kti_arena *arena,
					      struct kti_cursor *buffer);

#endif
