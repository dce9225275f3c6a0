#include "inspect/os/linux/lib/taint.h"

const char *kti_linux_taint(struct kti_query *q, uint64_t mask)
{
	char *letters = kti_arena_alloc(q->arena, (size_t)__builtin_popcountll(mask) + 1, 1);
	struct kti_object flags = kti_global(q, "taint_flags", "struct taint_flag []");

	for (size_t len = 0; mask; mask &= mask - 1) {
		unsigned bit = (unsigned)__builtin_ctzll(mask);

		if (!(letters[len++] = (char)kti_read(q, kti_element(q, flags, bit), "c_true")))
			kti_raise(q, KTI_ECORRUPT,
				  "the dump is damaged: taint_flags has no letter for bit %u", bit);
	}
	return q->error ? NULL : letters;
}
