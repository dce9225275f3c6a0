/* What <kt/trace.h> adds in a process or a Linux module. Include that, and not this.
 *
 * Nothing has to be set up. Each program, shared object and module has its events registered when
 * it is loaded. The tracer keeps copies of their names and formats, so they stay readable, and keep
 * their masks, when it is unloaded. */
#ifndef KT_HOSTED_H
#define KT_HOSTED_H

#include <kt/trace.h>

KT_BEGIN_DECLS

/* At file scope, define `struct kt_trace variable`, for KT_TRACE_GROUP_IN(&variable, ...). All that
 * have the same name are one instance, which starts when the first event of such a group is
 * registered. `entries` is as below, or 0 for the size of the default instance. */
#define KT_TRACE_INSTANCE(variable, name, entries) \
	struct kt_trace variable = { 0, 0, name, entries }

/* Only for a process: set the size of the rings that an instance has not made yet. It makes one
 * at each thread's first event. An event with up to four numbers takes one entry.
 * Returns 0; KT_ENODEV if the instance has not started; or KT_EINVAL unless `entries` is from
 * KT_TRACE_MIN_ENTRIES to KT_TRACE_MAX_ENTRIES. It is rounded up to a power of two. */
#define KT_TRACE_MAX_ENTRIES (1 << 22)
int kt_trace_set_entries(struct kt_trace *instance, unsigned long entries);

/* Print the last events of all threads or CPUs, oldest first, on standard error or in the kernel's
 * log. Context: any, including a signal handler.
 * Returns how many; KT_ENODEV as above; or KT_EBUSY during another such call. */
int kt_trace_print_last(struct kt_trace *instance, unsigned count);

/* ---- The rest is libkt's own. */

/* A site's `next` is the copy that stands in for it. Until then that is itself, which is off. */
#define KT_FIRST_NEXT_(site) (&(site))
#define KT_SITE_IN_USE_(site) __atomic_load_n(&(site).next, __ATOMIC_ACQUIRE)

/* Under a name of its own, so that code that was compiled without KT_HOSTED fails to link. */
#define KT_EMIT_ kt_hosted_emit_
#if !defined(__KERNEL__) && !defined(__clang__)
__attribute__((noplt))
#endif
void kt_hosted_emit_(struct kt_trace_site *site, const uint64_t *args, const void *caller);

/* Any of the sites may be NULL, or have been adopted before. */
void kt_adopt_(struct kt_trace_site *const *sites, size_t count);

KT_END_DECLS

#ifdef __KERNEL__
#include <kt/module.h>
#else
#include <kt/process.h>
#endif

#endif
