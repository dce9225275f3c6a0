/* Making a report: open a draft, add fields and words to it, and issue it. */
#ifndef KT_STUB_REPORT_H
#define KT_STUB_REPORT_H

#include <kt/abi/sanitize.h>

#include "stub/sanitize/caller.h"

struct kt_draft;

/* Masks interrupts. Returns NULL if there is to be no report: this `site` has had one, the world is
 * stopped, or this CPU is making another. A site is any number, or 0 for one that always reports.
 */
struct kt_draft *kt_draft_open(uintptr_t pc, uint64_t site);

/* Start a field, and add to it. Text is read with kt_port_read, and a long one keeps its start. */
void kt_draft_field(struct kt_draft *draft, enum kt_field_type type);
void kt_draft_number(struct kt_draft *draft, uint64_t value, size_t size);
void kt_draft_text(struct kt_draft *draft, const char *text, size_t limit);

/* A whole field, which is logged too. */
void kt_draft_stack(struct kt_draft *draft, enum kt_stack_role role, uint32_t tid,
		    const uint64_t *pcs, size_t count, bool cut);

/* Set the kind, which must last, and then add to the message. */
void kt_draft_kind(struct kt_draft *draft, const char *kind);
void kt_draft_say(struct kt_draft *draft, const char *format, ...) KT_PRINTF(2, 3);

/* Log it, keep it, and run the kernel's action. */
void kt_draft_issue(struct kt_draft *draft, bool is_fatal);

/* Copy a string that may not be there, cut to `size` with its NUL. Returns the copy. */
const char *kt_copy_text(char *copy, size_t size, const char *text);

#endif
