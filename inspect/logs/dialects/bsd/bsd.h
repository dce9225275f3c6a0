/* The state of the BSDs' dialect, which its files share. */
#ifndef KTI_BSD_H
#define KTI_BSD_H

#include "inspect/logs/logbook.h"

#define KTI_DDB_WIDTH 79

struct kti_bsd_system {
	const char *kernel;
	const struct kti_arch *arch;
	char release[64];
};

struct kti_bsd_parser {
	struct kti_logged report;
	struct kti_arena arena;
	struct kti_bsd_system system; /* from the boot's banner */
	bool is_open, is_proved, is_trap, at_trap, has_left_thread, has_panicked;
	bool expects_no_frame; /* the last was the outermost, or the kernel has gone on to dump */
	bool is_sleeper; /* the trace is of a thread that slept with a lock, and a panic follows */
	bool is_unended; /* the file ends in the current line */
	enum {
		FIRST_TRACE,
		TRACE_OVER,
		TRACE_AGAIN, /* ddb's `bt` follows, which is fuller */
	} stage;
	struct kti_frame fault;
	size_t trace_line; /* of its title or its last frame, or 0 */
	char wrapped[4 * KTI_DDB_WIDTH];
};

/* trace.c */

/* Record that the open report is of that kernel, or of some BSD if `kernel` is "bsd". */
void kti_bsd_identify(struct kti_bsd_parser *parser, const char *kernel);
/* "[MODULE:]NAME[+OFFSET]", or an address. Returns what follows, or NULL. */
const char *kti_bsd_take_place(struct kti_bsd_parser *parser, const char *text,
			       struct kti_frame *frame);
/* A frame, the end of a trace, or a command to the debugger. */
bool kti_bsd_take_trace(struct kti_bsd_parser *parser, const char *text);
/* The frame of the fault, or else of the call to panic or to sleep. */
size_t kti_bsd_start_of_cause(const struct kti_bsd_parser *parser);

/* facts.c: a line that gives the CPU, the thread or registers. */
bool kti_bsd_take_fact(struct kti_bsd_parser *parser, const char *text);

#endif
