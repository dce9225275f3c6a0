/* Private to libkt. */
#ifndef KT_STUB_BASE_H
#define KT_STUB_BASE_H

#include <kt/abi/record.h>
#include <kt/port.h>

#define KT_WEAK __attribute__((weak))
#define KT_COUNT(array) (sizeof(array) / sizeof(*(array)))

#if KT_IS_SMALL
_Static_assert(KT_MAX_CPUS == 1, "the small profile serves one CPU");

static inline unsigned kt_only_cpu(void)
{
	return 0;
}

#define kt_port_cpu() kt_only_cpu()
#endif

/* Qualifies a variable that CPUs share, and only load and store. With one CPU that needs no
 * barrier. */
#if KT_MAX_CPUS > 1
#define KT_SHARED_WORD _Atomic
#else
#define KT_SHARED_WORD volatile
#endif

/* The length of a string, or `limit` if it is no shorter. */
static inline size_t kt_text_len(const char *text, size_t limit)
{
	/* Volatile, or the compiler may turn the loop into a call to the C library. */
	const volatile char *at = text;
	size_t len = 0;

	while (len < limit && at[len])
		len++;
	return len;
}

#endif
