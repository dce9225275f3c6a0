/* What a thread, a task or a CPU has used. */
#ifndef KTI_USAGE_H
#define KTI_USAGE_H

#include <kt/abi/account.h>

#include "inspect/base/alloc.h"

enum kti_account_by {
	KTI_BY_THREAD,
	KTI_BY_TASK,
	KTI_BY_CPU,
};

struct kti_amounts {
	uint64_t of[KT_METRICS];
	unsigned known; /* a bit for each metric in `of` */
};

/* A negative number, or a NULL string, does not apply. */
struct kti_usage {
	int64_t tid, pid;
	const char *name;
	const char *thread;
	int cpu, kind;
	struct kti_amounts total;
	uint64_t uncharged_ns; /* the part of its time for which the counters were not read */
	/* The total split by CPU or by kind of CPU, where the kernel keeps that. */
	KTI_VECTOR(struct kti_amounts) tracks;
	bool tracks_are_cpus;
	bool is_offline; /* of a CPU */
	bool mid_update; /* the kernel was changing the record, which may be off by that change */
};

typedef KTI_VECTOR(struct kti_usage) kti_usages;

static inline void kti_amounts_add(struct kti_amounts *to, const struct kti_amounts *from)
{
	for (size_t i = 0; i < KT_METRICS; i++)
		to->of[i] += from->of[i];
	to->known = from->known;
}

#endif
