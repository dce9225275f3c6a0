/* The four functions that the compiler and libkt expect of any freestanding program. */
#include <stddef.h>

void *memmove(void *dst, const void *src, size_t len);
void *memcpy(void *dst, const void *src, size_t len);
void *memset(void *dst, int byte, size_t len);
int memcmp(const void *left, const void *right, size_t len);

/* Each loop is volatile, or the compiler would turn it into a call to the function itself. */

void *memmove(void *dst, const void *src, size_t len)
{
	volatile unsigned char *to = dst;
	const unsigned char *from = src;

	for (size_t i = 0; i < len; i++) {
		size_t at = to < from ? i : len - 1 - i;

		to[at] = from[at];
	}
	return dst;
}

void *memcpy(void *dst, const void *src, size_t len)
{
	return memmove(dst, src, len);
}

void *memset(void *dst, int byte, size_t len)
{
	for (volatile unsigned char *to = dst; len--;)
		*to++ = (unsigned char)byte;
	return dst;
}

int memcmp(const void *left, const void *right, size_t len)
{
	const volatile unsigned char *a = left, *b = right;

	for (size_t i = 0; i < len; i++)
		if (a[i] != b[i])
			return a[i] - b[i];
	return 0;
}
