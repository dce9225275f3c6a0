/* What -fsanitize=kernel-hwaddress calls. */
#include "stub/sanitize/access.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */

KT_CHECK_ENTRIES(kt_check, __hwasan_, N, _noabort)
KT_CHECK_ENTRIES(kt_check, __hwasan_, N, )

KT_ENTRY(void __hwasan_tag_memory(const void *start, unsigned char tag, size_t size))
{
	kt_shadow_fill(kt_address_of((uintptr_t)start), size, tag);
}

KT_ENTRY(unsigned char __hwasan_generate_tag(void))
{
	return kt_new_tag();
}

/* clang's constructors call this for a kernel at low addresses. kt_shadow_init has done the work.
 */
KT_ENTRY(void __hwasan_init(void))
{
}

/* NOLINTEND(bugprone-reserved-identifier) */
