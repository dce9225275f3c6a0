/* What single lines of Linux's reports say. oops.c knows which report each belongs to. */
#ifndef KTI_OOPS_LINES_H
#define KTI_OOPS_LINES_H

#include "inspect/logs/logbook.h"

/* The line that names the CPU, the task and the release. */
bool kti_oops_thread(const char *text, struct kti_logged *report, struct kti_arena *arena);

/* "Not tainted RELEASE #1 ..." or "Tainted: G  W  RELEASE #1 ...", and last perhaps a build id. */
bool kti_oops_kernel(const char *text, struct kti_logged *report, struct kti_arena *arena);

struct kti_traced {
	struct kti_frame frame;
	const char *callee; /* 32-bit arm also prints the function that was called */
	bool is_unreliable;
	bool is_guess;    /* marked with "?": an address that was on the stack, and may be stale */
	bool is_edited;   /* edited by a person, so a frame only within a trace */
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
enum kti_pointer kti_oops_pointer(const char *text, struct kti_frame *frame,
				  const struct kti_arch **arch, struct kti_arena *arena);

/* Any other line of a register dump. */
bool kti_oops_registers(const char *text, struct kti_logged *report, struct kti_arena *arena);

/* A line that the file ends in, without a last word that may be cut. */
const char *kti_oops_sure_part(const char *text, struct kti_arena *arena);

/* Whether a pager has put ">" in place of the line's end, as journalctl's does. */
bool kti_oops_is_chopped(const char *text, bool has_prefix);

/* Add the modules, if the text is nothing but a list of them. If it is known to be a list, add
 * those before whatever cuts it short. */
bool kti_oops_modules(const char *text, bool is_list, struct kti_logged *report,
		      struct kti_arena *arena);

/* The architecture, judged by the registers, the functions or the release. NULL if they do not
 * tell. */
const struct kti_arch *kti_oops_arch(const struct kti_logged *report);

#endif
