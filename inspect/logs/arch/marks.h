/* How each kernel's log shows its architecture, and how Linux's reports differ between them. */
#ifndef KTI_LOG_MARKS_H
#define KTI_LOG_MARKS_H

#include "inspect/arch/arch.h"

struct kti_arch_mark {
	const char *pattern;
	const struct kti_arch *arch;
	const struct kti_arch *wide; /* if not NULL, for when a 64-bit value follows the pattern */
};

/* Each dialect's table of the lines that only one architecture prints. */
extern const struct kti_arch_mark kti_bsd_marks[], kti_esp_marks[], kti_illumos_marks[],
	kti_libkt_marks[], kti_linux_marks[], kti_zephyr_marks[];

/* Set *arch if the text begins with one of the marks. */
void kti_mark_arch(const struct kti_arch **arch, const struct kti_arch_mark *marks,
		   const char *text);

/* Whether ESP-IDF's backtraces hold the addresses of calls, not of returns. `arch` may be NULL. */
bool kti_esp_lists_calls(const struct kti_arch *arch);

struct kti_oops_style {
	const struct kti_arch *arch;

	/* Clues for a report that has no mark: a register, and patterns for kti_name_in. */
	const char *reg, *functions[6], *releases[4];

	bool skips_frameless_caller; /* a trace lacks the caller of a function that has no frame */
	bool ends_at_start_kernel;   /* the boot CPU's trace has no frame after that one */
	bool hashed_addresses;       /* some releases print 32-bit hashes in place of addresses */
	bool has_unlabelled_rows;    /* of registers, after the first */
	bool misnames_last_call; /* a call that ends a function may be named after the next one */
};

/* They end with one that has no `arch`. */
extern const struct kti_oops_style kti_oops_styles[];
/* Never NULL: an unknown architecture has no quirks. */
const struct kti_oops_style *kti_oops_style_of(const struct kti_arch *arch);
/* The architecture whose frames read "CALLEE from CALLER". */
extern const struct kti_arch *const kti_oops_callee_arch;

#endif
