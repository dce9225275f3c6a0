/* Backtraces by frame pointer, the only kind that a kernel can make without its debug info. */
#ifndef KT_PANIC_BACKTRACE_H
#define KT_PANIC_BACKTRACE_H

#include "stub/base/base.h"

#define KT_BACKTRACE_MAX 48

struct kt_backtrace {
	uintptr_t pcs[KT_BACKTRACE_MAX];
	size_t count;
	bool cut;
};

void kt_backtrace(struct kt_thread *thread, struct kt_backtrace *trace);

#endif
