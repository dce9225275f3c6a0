/* Records that several commands show, as fields and as text. */
#ifndef KTI_FIELDS_H
#define KTI_FIELDS_H

#include "inspect/command/command.h"
#include "inspect/kernel/waits.h"

void kti_put_thread(struct kti_value *row, const struct kti_thread *thread);
/* Whether a word from the user is its tid, its name or its address. */
bool kti_thread_is_called(const struct kti_thread *thread, const char *word);
/* As in: thread 7 "name" */
void kti_show_thread(struct kti_screen *screen, const struct kti_value *row);

void kti_put_wait(struct kti_value *row, struct kti_program *program, const struct kti_wait *wait);
/* Within a line. */
void kti_show_wait(struct kti_screen *screen, const struct kti_value *row);

/* Adds `frames`, `from_user` and `note`. */
void kti_put_stack(struct kti_value *row, const struct kti_stack *stack);
void kti_show_stack(struct kti_screen *screen, const struct kti_value *row);
/* A frame's function and source position, within a line. */
void kti_show_frame(struct kti_screen *screen, const struct kti_value *frame);

void kti_put_line(struct kti_value *row, const struct kti_line *line);
void kti_show_line(struct kti_screen *screen, const struct kti_value *row);

const char *kti_kind_of_panic(const struct kti_panic *panic);
void kti_put_panic(struct kti_value *row, const struct kti_target *target,
		   const struct kti_panic *panic);
/* "Panic", or "Report" for what a kernel runs on after. */
const char *kti_title_of(const struct kti_value *row);
/* The message, with each line at this indent; then when, on which CPU and in which thread. */
void kti_show_cause(struct kti_screen *screen, const struct kti_value *row, size_t indent);

/* As in "name+0x10", or NULL if no symbol covers the address. */
const char *kti_symbol_at(struct kti_program *program, uint64_t address, struct kti_arena *arena);

#endif
