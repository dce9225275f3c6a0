/* What -fsanitize=kernel-address calls. */
#include "stub/sanitize/access.h"
#include "stub/sanitize/globals.h"

/* The compiler leaves this much room on each side of an alloca, after rounding it up to as much. */
#define ALLOCA_ZONE 32

/* NOLINTBEGIN(bugprone-reserved-identifier) */

KT_CHECK_ENTRIES(kt_check, __asan_, N, _noabort)
KT_CHECK_ENTRIES(kt_check, __asan_, N, )

/* An inline check has failed. */
KT_CHECK_ENTRIES(kt_check, __asan_report_, _n, _noabort)
KT_CHECK_ENTRIES(kt_check_fatally, __asan_report_, _n, )

KT_ENTRY(void __asan_register_globals(void *globals, intptr_t count))
{
	kt_globals_add(globals, (size_t)count);
}

KT_ENTRY(void __asan_unregister_globals(void *globals, intptr_t count))
{
	kt_globals_remove(globals, (size_t)count);
}

KT_ENTRY(void __asan_poison_stack_memory(void *start, intptr_t size))
{
	kt_shadow_fill((uintptr_t)start, (size_t)size, KT_POISON_OUT_OF_SCOPE);
}

KT_ENTRY(void __asan_unpoison_stack_memory(void *start, intptr_t size))
{
	kt_shadow_grant((uintptr_t)start, (size_t)size);
}

KT_ENTRY(void __asan_alloca_poison(void *start, intptr_t size))
{
	size_t rounded = ((size_t)size + ALLOCA_ZONE - 1) / ALLOCA_ZONE * ALLOCA_ZONE;

	kt_shadow_fill((uintptr_t)start - ALLOCA_ZONE, ALLOCA_ZONE + rounded + ALLOCA_ZONE,
		       KT_POISON_ALLOCA);
	kt_shadow_grant((uintptr_t)start, (size_t)size);
}

KT_ENTRY(void __asan_allocas_unpoison(void *low, intptr_t high))
{
	if (low && (uintptr_t)low < (uintptr_t)high)
		kt_shadow_fill((uintptr_t)low, (uintptr_t)high - (uintptr_t)low, 0);
}

/* clang's long runs of a frame's shadow. */
#define SET_SHADOW(value)                                                   \
	KT_ENTRY(void __asan_set_shadow_##value(void *shadow, size_t size)) \
	{                                                                   \
		__builtin_memset(shadow, 0x##value, size);                  \
	}

/* clang-format off */
SET_SHADOW(00) SET_SHADOW(01) SET_SHADOW(02) SET_SHADOW(03) SET_SHADOW(04) SET_SHADOW(05)
SET_SHADOW(06) SET_SHADOW(07) SET_SHADOW(f1) SET_SHADOW(f2) SET_SHADOW(f3) SET_SHADOW(f5)
SET_SHADOW(f8)

/* libkt does not know where a stack ends, so the kernel cleans one with kt_shadow_allow. */
KT_ENTRY(void __asan_handle_no_return(void)) {}

/* The order of C++'s constructors is not checked. */
KT_ENTRY(void __asan_before_dynamic_init(const void *file)) { (void)file; }
KT_ENTRY(void __asan_after_dynamic_init(void)) {}
/* clang-format on */

/* NOLINTEND(bugprone-reserved-identifier) */
