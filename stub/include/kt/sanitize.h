/* Reports of the address and undefined-behaviour sanitizers. docs/sanitizers.md has the flags.
 *
 * Undefined behaviour needs no set-up: each site is reported once, and the kernel goes on. With no
 * log and no action yet, the report goes to kt_port_console_write.
 * Nothing is reported while libkt has the world stopped. A report calls kt_port_read, and uses
 * about 1.5 KiB of stack besides the port's use and the action's. */
#ifndef KT_SANITIZE_H
#define KT_SANITIZE_H

#include <kt/gdb.h>
#include <kt/panic.h>

KT_BEGIN_DECLS

/* For a function that is to have no checks and no coverage. kt_port_read and kt_port_write need it,
 * and must copy with a loop of their own. */
#if defined(__clang__)
#define KT_NO_SANITIZE \
	__attribute__((no_sanitize("kernel-address", "kernel-hwaddress", "undefined", "coverage")))
#elif __GNUC__ >= 12
#define KT_NO_SANITIZE                                                                 \
	__attribute__((no_sanitize("kernel-address", "kernel-hwaddress", "undefined"), \
		       no_sanitize_coverage))
#else
#define KT_NO_SANITIZE __attribute__((no_sanitize("kernel-address", "undefined")))
#endif

struct kt_report {
	const char *kind;    /* such as "use-after-free" */
	const char *message; /* one line, which names the kind */
	bool is_fatal;       /* the code cannot go on, so libkt traps if the action returns */
};

/* Name the members that you set. */
struct kt_report_config {
	/* Keeps the first reports, at up to 1 KiB each, for ktinspect and for the record of a later
	 * panic. A power of two is used in full. With NULL they are only logged. */
	void *buffer;
	size_t size;

	/* Called once a report is logged and kept: one of the two below, or your own. It runs where
	 * the bug is, with interrupts off. With NULL, or when it returns, the access goes ahead.
	 * It must return or panic: its CPU makes no other report until it returns. */
	void (*action)(const struct kt_report *report);
};

/* Context: once, before other CPUs run. Returns 0, or KT_EINVAL if the buffer is not 8-byte aligned
 * or is under 2 KiB. */
int kt_report_init(const struct kt_report_config *config);

/* The record has the whole report. ktinspect knows it for the cause by its message. */
static inline void kt_report_panic(const struct kt_report *report)
{
	kt_panic("%s", report->message);
}

/* It goes on at once while the stub is off. */
static inline void kt_report_break(const struct kt_report *report)
{
	(void)report;
	kt_gdb_break();
}

KT_END_DECLS

#endif
