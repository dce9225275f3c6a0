/* Checking an access, and reporting a bad one. `pc` is where the code that made it will go on. */
#ifndef KT_STUB_ACCESS_H
#define KT_STUB_ACCESS_H

#include "stub/sanitize/caller.h"
#include "stub/sanitize/shadow.h"

void kt_check_slowly(uintptr_t pointer, size_t size, enum kt_access access, uintptr_t pc);

/* Most accesses lie within one granule, all of which is allowed. */
static inline void kt_check(uintptr_t pointer, size_t size, enum kt_access access, uintptr_t pc)
{
	uintptr_t address = kt_address_of(pointer);

	if ((kt_shadow.tag_mask && address == pointer) || !kt_shadow_reach(address))
		return;
	if (size > kt_granule() - (address & (kt_granule() - 1)) ||
	    *kt_shadow_of(address) != kt_tag_of(pointer & kt_shadow.tag_mask))
		kt_check_slowly(pointer, size, access, pc);
}

/* For an inline check that has failed, and that the compiler has given no way on. */
KT_NORETURN void kt_check_fatally(uintptr_t pointer, size_t size, enum kt_access access,
				  uintptr_t pc);

void kt_report_free(uintptr_t pointer, bool is_double, uintptr_t pc);

/* One entry point for each size and direction. */
#define KT_CHECK_ENTRY(check, name, size, access)                      \
	KT_ENTRY(void name(void *pointer))                             \
	{                                                              \
		check((uintptr_t)pointer, size, access, KT_CALLER_PC); \
	}
#define KT_CHECK_ENTRIES_OF(check, stem, any, suffix, access)                  \
	KT_CHECK_ENTRY(check, stem##1##suffix, 1, access)                      \
	KT_CHECK_ENTRY(check, stem##2##suffix, 2, access)                      \
	KT_CHECK_ENTRY(check, stem##4##suffix, 4, access)                      \
	KT_CHECK_ENTRY(check, stem##8##suffix, 8, access)                      \
	KT_CHECK_ENTRY(check, stem##16##suffix, 16, access)                    \
	KT_ENTRY(void stem##any##suffix(void *pointer, intptr_t size))         \
	{                                                                      \
		check((uintptr_t)pointer, (size_t)size, access, KT_CALLER_PC); \
	}
#define KT_CHECK_ENTRIES(check, prefix, any, suffix)                          \
	KT_CHECK_ENTRIES_OF(check, prefix##load, any, suffix, KT_ACCESS_READ) \
	KT_CHECK_ENTRIES_OF(check, prefix##store, any, suffix, KT_ACCESS_WRITE)

#endif
