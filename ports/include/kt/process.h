/* How a program or a shared object lists its sites. Nothing here is for use on its own. */
#ifndef KT_PROCESS_H
#define KT_PROCESS_H

#include <kt/hosted.h>

KT_BEGIN_DECLS

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,misc-definitions-in-headers) */
extern struct kt_trace_site *const __start_kt_trace_sites[]
	__attribute__((weak, visibility("hidden")));
extern struct kt_trace_site *const __stop_kt_trace_sites[]
	__attribute__((weak, visibility("hidden")));

/* Each source file has the constructor, and all those of one object share the flag. */
extern bool kt_adopted_;
__attribute__((weak, visibility("hidden"))) bool kt_adopted_;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,misc-definitions-in-headers) */

/* Before the program's own, which may have events. */
static __attribute__((constructor(101))) void kt_adopt_object_(void)
{
	if (!kt_adopted_)
		kt_adopt_(__start_kt_trace_sites,
			  ((uintptr_t)__stop_kt_trace_sites - (uintptr_t)__start_kt_trace_sites) /
				  sizeof(void *));
	kt_adopted_ = true;
}

KT_END_DECLS

/* With --gc-sections, lld keeps nothing for the sake of the two symbols above. */
#if __has_attribute(retain)
#define KT_RETAINED_ used, retain
#else
#define KT_RETAINED_ used
#endif

#define KT_LIST_SITE_(site, group)                                         \
	static struct kt_trace_site *site##_entry                          \
		__attribute__((KT_RETAINED_, section("kt_trace_sites"))) = \
			KT_IF_COMPILED_(site, group)

/* g++ refuses the variables of an inline function a section that others have, and ignores that of a
 * template's. So in C++ each site has a constructor, which each compiler takes in one form only. */
#define KT_LISTER_(site, group, attributes)                                                    \
	struct kt_lister_ {                                                                    \
		static attributes void adopt()                                                 \
		{                                                                              \
			struct kt_trace_site *const kt_listed_ = KT_IF_COMPILED_(site, group); \
			kt_adopt_(&kt_listed_, 1);                                             \
		}                                                                              \
	}

#ifndef __cplusplus
#define KT_LIST_LOCAL_SITE_ KT_LIST_SITE_
#elif defined(__clang__)
#define KT_LIST_LOCAL_SITE_(site, group) \
	KT_LISTER_(site, group, __attribute__((used, constructor(102))))
#else
extern "C++" {
template <class Lister> struct __attribute__((visibility("hidden"))) kt_at_load_ {
	kt_at_load_()
	{
		Lister::adopt();
	}
	static kt_at_load_ only;
};

template <class Lister>
kt_at_load_<Lister> kt_at_load_<Lister>::only __attribute__((init_priority(102)));
}

#define KT_LIST_LOCAL_SITE_(site, group) \
	KT_LISTER_(site, group, inline); \
	(void)&kt_at_load_<kt_lister_>::only
#endif

#endif
