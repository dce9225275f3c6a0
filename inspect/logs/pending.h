/* A report that a dialect is still reading, and the forms of line that several dialects share. */
#ifndef KTI_PENDING_H
#define KTI_PENDING_H

#include "inspect/logs/logbook.h"

/* The note of a stack that is only a pc and a link register. */
extern const char kti_only_registers[];

struct kti_pending {
	struct kti_logged report;
	struct kti_arena arena; /* of the report's strings and lists */
	bool is_open;
	size_t message_lines;
};

/* Forget the last report, and begin a panic that has no message yet. `release` may be empty. */
void kti_pending_begin(struct kti_pending *pending, const struct kti_logbook *book,
		       const struct kti_text_line *line, const char *kernel, const char *release);
/* Add a line to the message, unless it has that line or too many. */
void kti_pending_say(struct kti_pending *pending, const struct kti_text_line *line,
		     const char *text);
/* Put the report in the book, if it is open. */
void kti_pending_finish(struct kti_pending *pending, struct kti_logbook *book);
/* For a dialect whose state begins with a struct kti_pending. */
bool kti_pending_is_open(const void *state);
/* The line is part of the report, and no later dialect is to see it. */
void kti_pending_claim(struct kti_pending *pending, const struct kti_text_line *line,
		       struct kti_logbook *book);

/* Record what the report lacks, unless it is already marked as damaged. */
void kti_pending_damage(struct kti_pending *pending, const char *damage);
void kti_pending_add_frame(struct kti_pending *pending, struct kti_frame frame);

/* Take a line of "NAME: HEX NAME/ALIAS : HEX", whatever the names, and return whether it is one. */
bool kti_pending_registers(struct kti_pending *pending, const char *text);
/* Get a register that the report has given, by its name in lower case. */
bool kti_pending_register(const struct kti_pending *pending, const char *name, uint64_t *value);
/* Take Xtensa's "0xPC:0xSP 0xPC:0xSP", and return whether there is any such pair. */
bool kti_pending_pairs(struct kti_pending *pending, const char *text);

/* "NAME[ (ARGUMENTS)][ at FILE:LINE]", as gdb and addr2line print a place. */
void kti_parse_gdb_place(const char *text, struct kti_frame *frame, struct kti_arena *arena);
/* "#1 [0xPC in ]PLACE". A frame that has no pc is of the same call as the one before it. */
bool kti_parse_gdb_frame(const char *text, struct kti_frame *frame, struct kti_arena *arena);
/* Append such a frame, and mark the one before it as inlined if it is. */
void kti_add_gdb_frame(struct kti_logged *report, struct kti_frame frame, struct kti_arena *arena);

#endif
