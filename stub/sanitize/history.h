/* The stacks that allocated and freed objects. Each different one is stored once, for good. */
#ifndef KT_STUB_HISTORY_H
#define KT_STUB_HISTORY_H

#include "stub/sanitize/report.h"

struct kt_deed {
	uint32_t tid;
	uint32_t stack; /* from 1, or 0 if it was not kept */
};

void kt_history_init(void *buffer, size_t size);

/* What the caller that will go on at `pc` is doing now. */
struct kt_deed kt_history_note(uintptr_t pc);

void kt_history_tell(struct kt_draft *draft, enum kt_stack_role role, struct kt_deed deed);

#endif
