/* What KT_TRACE and KT_LOG are made of. Nothing here is for use on its own. */
#ifndef KT_ARGS_H
#define KT_ARGS_H

#include <kt/base.h>

static inline KT_PRINTF(1, 2) void kt_check_format_(const char *format, ...)
{
	(void)format;
}

/* Each takes a format and up to twelve arguments. */
/* clang-format off */
#define KT_FORMAT_(...) KT_FIRST_(__VA_ARGS__, 0)
#define KT_ARG_COUNT_(...) KT_FOURTEENTH_(__VA_ARGS__, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 0)
#define KT_WORDS_(...) KT_JOIN_(KT_WORDS_, KT_ARG_COUNT_(__VA_ARGS__))(__VA_ARGS__)
/* The space demands a literal, and allows an empty one. */
#define KT_CHECK_FORMAT_(...) (0 ? kt_check_format_(" " __VA_ARGS__) : (void)0)

#define KT_FIRST_(first, ...) first
#define KT_FOURTEENTH_(f, a, b, c, d, e, g, h, i, j, k, l, m, count, ...) count
#define KT_JOIN_(left, right) KT_PASTE_(left, right)
#define KT_PASTE_(left, right) left##right

/* Floating point, whose class is 8, is refused. */
#define KT_WORD_(a) (KT_WIDEN_(a) * sizeof(char[__builtin_classify_type(a) == 8 ? -1 : 1]))

/* gcc would extend the sign of a 32-bit pointer, whose class is 5. */
#if __SIZEOF_POINTER__ == 8
#define KT_WIDEN_(a) ((uint64_t)(a))
#elif defined(__cplusplus)
#define KT_WIDEN_(a) (__builtin_classify_type(a) == 5 ? (uint64_t)(uintptr_t)(a) : (uint64_t)(a))
#else
#define KT_WIDEN_(a) \
	((uint64_t)__builtin_choose_expr(__builtin_classify_type(a) == 5, (uintptr_t)(a), (a)))
#endif

#define KT_WORDS_0(f) 0
#define KT_WORDS_1(f, a) KT_WORD_(a)
#define KT_WORDS_2(f, a, ...) KT_WORD_(a), KT_WORDS_1(f, __VA_ARGS__)
#define KT_WORDS_3(f, a, ...) KT_WORD_(a), KT_WORDS_2(f, __VA_ARGS__)
#define KT_WORDS_4(f, a, ...) KT_WORD_(a), KT_WORDS_3(f, __VA_ARGS__)
#define KT_WORDS_5(f, a, ...) KT_WORD_(a), KT_WORDS_4(f, __VA_ARGS__)
#define KT_WORDS_6(f, a, ...) KT_WORD_(a), KT_WORDS_5(f, __VA_ARGS__)
#define KT_WORDS_7(f, a, ...) KT_WORD_(a), KT_WORDS_6(f, __VA_ARGS__)
#define KT_WORDS_8(f, a, ...) KT_WORD_(a), KT_WORDS_7(f, __VA_ARGS__)
#define KT_WORDS_9(f, a, ...) KT_WORD_(a), KT_WORDS_8(f, __VA_ARGS__)
#define KT_WORDS_10(f, a, ...) KT_WORD_(a), KT_WORDS_9(f, __VA_ARGS__)
#define KT_WORDS_11(f, a, ...) KT_WORD_(a), KT_WORDS_10(f, __VA_ARGS__)
#define KT_WORDS_12(f, a, ...) KT_WORD_(a), KT_WORDS_11(f, __VA_ARGS__)
/* clang-format on */

/* In assembly, begins a list of pointers. */
#if __SIZEOF_POINTER__ == 8
#define KT_POINTERS_ ".balign 8; .quad "
#else
#define KT_POINTERS_ ".balign 4; .long "
#endif

#endif
