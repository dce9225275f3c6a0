/* The lines with which Linux's reports begin. */
#ifndef KTI_OOPS_HEADLINES_H
#define KTI_OOPS_HEADLINES_H

#include "inspect/logs/logbook.h"

enum kti_headline_flags {
	KTI_NEEDS_PROOF = 1,         /* other programs print the like, so a trace must follow */
	KTI_EXPLAINS = 2,            /* an oops's numbered header is to come */
	KTI_IS_HEADER = 4,           /* this line is that header */
	KTI_BARE_TRACE = 8,          /* its trace has no title */
	KTI_LONG_HEAD = 16,          /* pages may come before its trace */
	KTI_FROM_TIMER = 32,         /* it reports the code that a timer or NMI interrupted */
	KTI_AFTER_A_RULE = 64,       /* it counts only under a line of = or - */
	KTI_GOES_ON = 128,           /* if it ends in a colon, its text is on the next line */
	KTI_AFTER_ITS_MESSAGE = 256, /* the line before says what went wrong */
	KTI_AFTER_ITS_TRACE = 512,   /* a copy of its trace comes first */
	KTI_MACHINE_CHECK = 1024,    /* it explains the panic that follows, and has no trace */
};

struct kti_headline {
	struct kti_word message;
	enum kti_panic_kind kind;
	unsigned flags;
};

/* The line that begins a report, which may follow a prefix. */
bool kti_oops_headline(const char *text, bool is_under_rule, struct kti_headline *headline);

#endif
