/* One of Linux's reports, while it is read: a headline, then facts and registers, then a trace. */
#ifndef KTI_OOPS_DRAFT_H
#define KTI_OOPS_DRAFT_H

#include "inspect/kernel/linux/oops_headlines.h"
#include "inspect/kernel/linux/oops_lines.h"

struct kti_draft {
	struct kti_logged report;
	struct kti_arena arena;
	uint64_t writer;
	unsigned flags; /* of its headline */
	int64_t last_ns;
	enum {
		KTI_CLOSED,
		KTI_HEAD,
		KTI_UNTITLED_TRACE,
		KTI_TRACE,
		KTI_TAIL,
	} stage;
	struct kti_frame fault, link;
	struct kti_frame culprit; /* the place that its headline names */
	struct kti_frame foreign; /* that of a report whose lines may be among its own */
	struct kti_stack strays; /* frames before any title: its trace, if a paste lacks the rest */
	struct kti_stack guesses; /* the frames that are marked with "?" */
	const char *line_before;  /* its message, if it has no headline and code asked for it */
	bool has_thread, wants_registers, in_modules, is_proved, at_exception;
	bool has_marks;    /* its trace has <TASK>, so it will end with </TASK> */
	bool cut_in;       /* it began before the last report had ended */
	bool is_waiting;   /* another report has come between its first lines and the rest */
	bool stands_alone; /* it has no headline, and is no part of another report or of a listing
			    */
	bool has_title, has_unread_frame;
	bool is_stale; /* its writer's latest line came too long after it to be part of it */
};

/* Some headlines name the task or the CPU themselves. */
void kti_draft_take_headline(struct kti_draft *draft);
/* These two return whether the line was part of the report. */
bool kti_draft_take_frames(struct kti_draft *draft, const char *text);
bool kti_draft_take_body(struct kti_draft *draft, const char *text, bool is_indented);
/* Whether it has no headline, and enough of a trace to be a report all the same. */
bool kti_draft_is_headless_report(const struct kti_draft *draft);
bool kti_draft_has_frame(const struct kti_draft *draft, const char *function);
/* Whether its last frame so far is one that nothing calls. */
bool kti_draft_is_at_outermost(const struct kti_draft *draft);
/* Make one stack of its fault and its trace. */
void kti_draft_complete(struct kti_draft *draft);

/* The damage of a report whose trace cannot be told from another's. */
extern const char kti_oops_mixed[];

bool kti_oops_has_place(const struct kti_frame *frame);
/* Whether it is one of the functions that print a trace when code asks for one. */
bool kti_oops_is_printer(const char *function);
/* A line of = or -. */
bool kti_oops_is_rule(const char *text);
bool kti_oops_is_hung_task(const struct kti_logged *report);
bool kti_oops_is_same_place(const struct kti_frame *a, const struct kti_frame *b);
/* 0 if there is none. */
size_t kti_oops_first_interrupted(const struct kti_stack *stack);

#endif
