/* Why each CPU panicked. Several may have, before the first stopped the rest. */
#ifndef KT_PANIC_CAUSE_H
#define KT_PANIC_CAUSE_H

#include <kt/panic.h>

#include "stub/base/base.h"

/* It lives on its CPU's stack, which that CPU never leaves. */
struct kt_cause {
	const char *format;
	va_list args;
	bool is_trap;
	struct kt_panic_part *part; /* may be NULL */
};

extern struct kt_cause *KT_SHARED_WORD kt_causes[KT_MAX_CPUS];

/* With the world stopped: that CPU's message, or NULL if it did not panic. It lasts until the
 * next call. A bad format or argument spoils only the rest of the message. */
const char *kt_cause_message(unsigned cpu);

/* Where every panic goes. This CPU is seen with those registers. */
KT_NORETURN void kt_panic_over(struct kt_cause *cause, struct kt_regs *regs, uint64_t known_regs);

/* kt_panic_trap, for a trap that has lost some registers. */
KT_NORETURN void kt_panic_trap_partial(const struct kt_regs *regs, uint64_t known_regs,
				       const char *format, ...) KT_PRINTF(3, 4);

/* Set once a panic has stopped the world, for good. */
extern bool kt_is_dying;

#endif
