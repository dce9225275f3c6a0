/* The checked mem functions. The linker's --wrap sends every call here, and gives the kernel's own
 * functions the names that begin with __real_. Some compilers call the other two sets directly. */
#include "stub/sanitize/access.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */

void *__real_memcpy(void *dst, const void *src, size_t len);
void *__real_memmove(void *dst, const void *src, size_t len);
void *__real_memset(void *dst, int byte, size_t len);
int __real_memcmp(const void *left, const void *right, size_t len);

#define COPY(name, real)                                                      \
	KT_ENTRY(void *name(void *dst, const void *src, size_t len))          \
	{                                                                     \
		kt_check((uintptr_t)src, len, KT_ACCESS_READ, KT_CALLER_PC);  \
		kt_check((uintptr_t)dst, len, KT_ACCESS_WRITE, KT_CALLER_PC); \
		return real(dst, src, len);                                   \
	}

#define WRITERS(prefix)                                                       \
	COPY(prefix##memcpy, __real_memcpy)                                   \
	COPY(prefix##memmove, __real_memmove)                                 \
	KT_ENTRY(void *prefix##memset(void *dst, int byte, size_t len))       \
	{                                                                     \
		kt_check((uintptr_t)dst, len, KT_ACCESS_WRITE, KT_CALLER_PC); \
		return __real_memset(dst, byte, len);                         \
	}

WRITERS(__wrap_)
WRITERS(__asan_)
WRITERS(__hwasan_)

/* Only as far as the first difference, since a comparison with a shorter text is common. */
KT_ENTRY(int __wrap_memcmp(const void *left, const void *right, size_t len))
{
	size_t of_left = kt_shadow_allows((uintptr_t)left, len);
	size_t good = kt_shadow_allows((uintptr_t)right, of_left);
	int order = __real_memcmp(left, right, good);

	if (order || good == len)
		return order;
	kt_check((uintptr_t)(good == of_left ? left : right), len, KT_ACCESS_READ, KT_CALLER_PC);
	return __real_memcmp(left, right, len);
}

/* NOLINTEND(bugprone-reserved-identifier) */
