#include "inspect/logs/dialects/linux/headlines.h"

#include <string.h>

#define FAULT KTI_OOPS, KTI_EXPLAINS
#define LATE_FAULT KTI_OOPS, KTI_AFTER_ITS_TRACE /* as on PA-RISC */

/* Where two fit a line, the earlier entry counts. */
static const struct {
	const char *pattern;
	enum kti_panic_kind kind;
	unsigned flags;
} headlines[] = {
	{ "Kernel panic - not syncing:", KTI_PANIC, 0 },
	{ "Kernel panic: %n", KTI_PANIC, KTI_NEEDS_PROOF },
	{ "BUG: kernel NULL pointer dereference", FAULT },
	{ "BUG: Kernel NULL pointer dereference", FAULT },
	{ "BUG: unable to handle", FAULT },
	{ "BUG: Unable to handle", FAULT },
	{ "BUG: stack guard page", FAULT },
	{ "BUG: %n stack guard page", FAULT },
	{ "CPU %d Unable to handle kernel", FAULT },
	{ "Unable to handle kernel", FAULT },
	{ "kernel BUG at %s:%d", FAULT },
	{ "Kernel BUG at %n", FAULT },
	{ "PANIC: double fault", FAULT },
	{ "Unhandled fault:", FAULT | KTI_NEEDS_PROOF },
	{ "Bad mode in %s handler", FAULT | KTI_NEEDS_PROOF },
	{ "Insufficient stack space to handle exception", FAULT },
	{ "Kernel stack overflow.", FAULT },
	{ "PANIC: early exception", KTI_OOPS, 0 },
	{ "rust_kernel: panicked at", FAULT | KTI_GOES_ON },
	{ "Kernel Fault: Code=%d", LATE_FAULT },
	{ "Bad Address%s: Code=%d", LATE_FAULT },
	{ "Page fault: %s: Code=%d", LATE_FAULT },
	{ "High Priority Machine Check%s: Code=%d", LATE_FAULT },
	{ "Unexpected interruption: Code=%d", LATE_FAULT },
	{ "(pid %d): %s (code %d)%$", KTI_OOPS, KTI_IS_HEADER | KTI_NEEDS_PROOF },
	{ "CPU %d: Machine Check Exception: %x Bank", KTI_BUG, KTI_MACHINE_CHECK },
	/* ZFS and Lustre stop only the thread, unless they are told to panic. */
	{ "PANIC at %s:%d:%n()", KTI_BUG, KTI_AFTER_ITS_MESSAGE },
	{ "ASSERTION(%s) failed", KTI_BUG, KTI_EXPLAINS | KTI_NEEDS_PROOF },
	{ "(%s:%d:%n()) LBUG", KTI_BUG, KTI_IS_HEADER },
	{ "LBUG%$", KTI_BUG, KTI_IS_HEADER | KTI_NEEDS_PROOF },
	{ "SPL PANIC%$", KTI_BUG, KTI_IS_HEADER | KTI_NEEDS_PROOF },
	{ "PANIC: %n", KTI_BUG, KTI_NEEDS_PROOF },
	{ "BUG: KASAN:", KTI_SANITIZER, 0 },
	{ "BUG: KMSAN:", KTI_SANITIZER, KTI_BARE_TRACE },
	{ "BUG: KCSAN:", KTI_SANITIZER, KTI_BARE_TRACE },
	{ "BUG: KFENCE:", KTI_SANITIZER, KTI_BARE_TRACE },
	{ "UBSAN: %s in %s:%d", KTI_SANITIZER, 0 },
	{ "NMI watchdog: BUG: soft lockup", KTI_STALL, KTI_FROM_TIMER },
	{ "watchdog: BUG: soft lockup", KTI_STALL, KTI_FROM_TIMER },
	{ "BUG: soft lockup", KTI_STALL, KTI_FROM_TIMER },
	{ "Watchdog detected hard LOCKUP", KTI_STALL, KTI_FROM_TIMER },
	{ "CPU %d self-detected hard LOCKUP", KTI_STALL, KTI_FROM_TIMER },
	{ "CPU %d detected hard LOCKUP", KTI_STALL, KTI_FROM_TIMER },
	{ "INFO: rcu_%s stall", KTI_STALL, KTI_FROM_TIMER },
	{ "INFO: task %s for more than %d seconds", KTI_STALL, 0 },
	{ "WARNING: CPU: %d PID: %d at", KTI_WARNING, 0 },
	{ "WARNING: at %s:%d", KTI_WARNING, 0 },
	{ "WARNING: %s:%d at %s CPU#%d", KTI_WARNING, 0 },
	{ "page allocation failure", KTI_WARNING, KTI_NEEDS_PROOF },
	{ "invoked oom-killer", KTI_WARNING, KTI_NEEDS_PROOF },
	{ "irq %d: nobody cared", KTI_WARNING, KTI_NEEDS_PROOF },
	{ "unchecked MSR access error", KTI_WARNING, KTI_NEEDS_PROOF },
	{ "unreferenced object 0x%x (size", KTI_WARNING, KTI_BARE_TRACE | KTI_NEEDS_PROOF },
	{ "Badness at %n", KTI_WARNING, KTI_NEEDS_PROOF },
	{ "INFO: trying to register non-static key", KTI_WARNING, 0 },
	{ "WARNING: possible %s detected", KTI_WARNING, KTI_LONG_HEAD | KTI_NEEDS_PROOF },
	{ "WARNING: suspicious RCU usage", KTI_WARNING, KTI_LONG_HEAD },
	{ "WARNING: inconsistent lock state", KTI_WARNING, KTI_LONG_HEAD },
	{ "WARNING: lock held when returning", KTI_WARNING, 0 },
	{ "WARNING: kernel stack %s has bad", KTI_WARNING, 0 },
	{ "WARNING: %n", KTI_WARNING, KTI_LONG_HEAD | KTI_NEEDS_PROOF | KTI_AFTER_A_RULE },
	{ "[ INFO: %s ]", KTI_WARNING, KTI_LONG_HEAD | KTI_NEEDS_PROOF },
	{ "[ BUG: %s ]", KTI_BUG, KTI_LONG_HEAD | KTI_NEEDS_PROOF },
	{ "BUG %s (%s): %n", KTI_BUG, KTI_LONG_HEAD | KTI_NEEDS_PROOF },
	{ "BUG: %n", KTI_BUG, KTI_NEEDS_PROOF },
};

/* "WHAT: CODE [#COUNT] FLAGS" on x86, arm and s390, and "WHAT [#COUNT]" elsewhere. */
static bool find_header(const char *text, struct kti_word *what)
{
	static const char *const starts[] = {
		"Internal error:",
		"Oops",
		"Kernel",
		"Unhandled",
		"general protection",
		"invalid opcode",
		"divide error",
		"stack segment",
		"double fault",
		"kernel stack",
		"stack guard",
		"illegal operation",
		"specification exception",
		"addressing exception",
		"int3",
		"alignment check",
	};
	struct kti_match match;
	const char *end = kti_match_within(text, "[#%d]", &match), *start = NULL;

	if (!end && !(kti_match(text, " Oops: %x [%d]", &match) && (end = strchr(text, '['))))
		return false;
	for (size_t i = 0; i < KTI_COUNT(starts); i++) {
		const char *at = kti_match_within(text, starts[i], &match);

		if (at && at < end && (!start || at < start))
			start = at;
	}
	text = kti_skip_spaces(start ? start : text);
	for (const char *at = end - KTI_MIN(end - text, 32); at < end; at++) {
		if (kti_match_any(at, (const char *[]){ ": %x [", ": %x ilc:%d [", NULL },
				  &match) &&
		    (at - text < 5 || memcmp(at - 5, ", sig", 5) != 0)) {
			end = at;
			start = text;
		}
	}
	while (end > text && end[-1] == ' ')
		end--;
	*what = (struct kti_word){ text, (size_t)(end - text) };
	return start && what->len;
}

bool kti_oops_headline(const char *text, bool is_under_rule, struct kti_headline *headline)
{
	struct kti_match match;

	*headline = (struct kti_headline){ .kind = KTI_OOPS, .flags = KTI_IS_HEADER };
	if (find_header(text, &headline->message))
		return true;
	for (size_t i = 0; i < KTI_COUNT(headlines); i++) {
		const char *at = kti_match_within(text, headlines[i].pattern, &match);

		if (!at || (headlines[i].flags & KTI_AFTER_A_RULE && !is_under_rule))
			continue;
		*headline = (struct kti_headline){ { at, strlen(at) },
						   headlines[i].kind,
						   headlines[i].flags };
		if (is_under_rule &&
		    (headline->flags & (KTI_LONG_HEAD | KTI_AFTER_A_RULE)) == KTI_LONG_HEAD)
			headline->flags &= ~(unsigned)KTI_NEEDS_PROOF;
		/* Prose and source code quote these lines. */
		if (at > text && strchr("\"'`", at[-1]))
			headline->flags |= KTI_NEEDS_PROOF;
		return true;
	}
	return false;
}
