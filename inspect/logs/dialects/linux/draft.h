/* One of Linux's reports, while it is read: a headline, then facts and registers, then a trace. */
#ifndef KTI_OOPS_DRAFT_H
#define KTI_OOPS_DRAFT_H

#include "inspect/logs/arch/listing.h"
#include "inspect/logs/dialects/linux/headlines.h"
#include "inspect/logs/dialects/linux/lines.h"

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
	struct kti_frame foreign; /* the place named by a report interleaved with this */
	struct kti_stack strays;  /* frames before any title; used if no titled trace comes */
	struct kti_stack guesses; /* the frames that are marked with "?" */
	const char *line_before;  /* its message, if it has no headline and code asked for it */
	const char *code;         /* what follows the "Code: " of its fault, or NULL */
	struct kti_oops_listing listing;
	bool has_thread, wants_registers, in_modules, is_proved, at_exception;
	bool has_marks;    /* its trace has <TASK>, so it will end with </TASK> */
	bool cut_in;       /* it began before the last report had ended */
	bool is_waiting;   /* another report has interrupted it, and it may resume */
	bool stands_alone; /* it has no headline, and belongs to no other report or listing */
	bool has_title, has_unread_frame;
	bool shows_other_pc; /* the latest pc that it showed is not that of its fault */
	uint8_t code_rows;   /* how many lines of `code` are yet to come */
	bool is_stale;       /* its writer's latest line came too late to be part of it */
};

/* Some headlines name the task or the CPU themselves. */
void kti_draft_take_headline(struct kti_draft *draft);
/* These two return whether the line was part of the report. */
bool kti_draft_take_frames(struct kti_draft *draft, const char *text);
bool kti_draft_take_body(struct kti_draft *draft, const char *text, bool is_indented);
/* Whether the draft has no headline, but enough of a trace to be a report. */
bool kti_draft_is_headless_report(const struct kti_draft *draft);
bool kti_draft_has_frame(const struct kti_draft *draft, const char *function);
/* Whether the draft's last frame is a function that nothing calls. */
bool kti_draft_is_at_outermost(const struct kti_draft *draft);
/* Join the draft's faulting frame and its trace into one stack. */
void kti_draft_complete(struct kti_draft *draft);

/* The damage of a report whose trace cannot be told from another's. */
extern const char kti_oops_mixed[];

bool kti_oops_has_place(const struct kti_frame *frame);
/* Whether the function is dump_stack or one of its kin. */
bool kti_oops_is_printer(const char *function);
/* A line of = or -. */
bool kti_oops_is_rule(const char *text);
bool kti_oops_is_hung_task(const struct kti_logged *report);
bool kti_oops_is_same_place(const struct kti_frame *a, const struct kti_frame *b);
/* The index of the first interrupted frame, or 0 if there is none. */
size_t kti_oops_first_interrupted(const struct kti_stack *stack);

#endif
