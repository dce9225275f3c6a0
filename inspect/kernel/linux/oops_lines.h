/* What single lines of Linux's reports say. oops.c knows which report each belongs to. */
#ifndef KTI_OOPS_LINES_H
#define KTI_OOPS_LINES_H

#include "inspect/kernel/logbook.h"

enum kti_headline_flags {
	KTI_NEEDS_PROOF = 1,   /* other programs print the like, so a trace must follow */
	KTI_EXPLAINS = 2,      /* an oops's numbered header is to come */
	KTI_IS_HEADER = 4,     /* it is that header */
	KTI_BARE_TRACE = 8,    /* its trace has no title */
	KTI_LONG_HEAD = 16,    /* pages may come before its trace */
	KTI_FROM_TIMER = 32,   /* it is about what a timer or an NMI interrupted */
	KTI_AFTER_A_RULE = 64, /* it counts only under a line of = or - */
};

struct kti_headline {
	struct kti_word message;
	enum kti_panic_kind kind;
	unsigned flags;
};

/* The line that begins a report, which may follow a prefix. */
bool kti_oops_headline(const char *text, bool is_under_rule, struct kti_headline *headline);

/* The line that names the CPU, the task and the release. */
bool kti_oops_thread(const char *text, struct kti_logged *report, struct kti_arena *arena);

struct kti_traced {
	struct kti_frame frame;
	const char *callee; /* 32-bit arm names it too */
	bool is_unreliable;
	const char *rest; /* a kernel with no symbols puts several addresses on a line */
};

/* A line of a trace. */
bool kti_oops_frame(const char *text, struct kti_traced *traced, struct kti_arena *arena);

/* Fill in the frame, if the headline names a place in a function. */
void kti_oops_culprit(const char *message, struct kti_frame *frame, struct kti_arena *arena);

enum kti_pointer {
	KTI_NO_POINTER,
	KTI_KERNEL_PC,
	KTI_USER_PC,
	KTI_LINK, /* the register that has the return address */
};

/* A line of a register dump that says where code was. It may also tell the architecture. */
enum kti_pointer kti_oops_pointer(const char *text, struct kti_frame *frame, const char **arch,
				  struct kti_arena *arena);

/* Any other line of a register dump. */
bool kti_oops_registers(const char *text, struct kti_logged *report, struct kti_arena *arena);

/* Of a line that the text stops in, all but a last word that may be a piece of one. */
const char *kti_oops_sure_part(const char *text, struct kti_arena *arena);

/* Add the modules, if the text is nothing but a list of them. */
bool kti_oops_modules(const char *text, struct kti_logged *report, struct kti_arena *arena);

/* From the registers, the functions or the release. NULL if they do not tell. */
const char *kti_oops_arch(const struct kti_logged *report);

#endif
