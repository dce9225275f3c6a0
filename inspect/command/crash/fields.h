/* Records that several commands show, as fields and as text. */
#ifndef KTI_FIELDS_H
#define KTI_FIELDS_H

#include "inspect/command/command.h"
#include "inspect/command/crash/instruction.h"
#include "inspect/command/data/address.h"
#include "inspect/model/waits.h"

#define KTI_THREAD_COLUMNS                                                                   \
	{ "tid", KTI_AS_NUMBER, .width = 8 }, { "pid", KTI_AS_NUMBER, .width = 8 },          \
		{ "state", KTI_AS_TEXT, .width = 10 }, { "cpu", KTI_AS_NUMBER, .width = 5 }, \
		{ "on_cpu", KTI_AS_BOOLEAN, .width = 8 },                                    \
		{ "address", KTI_AS_ADDRESS, .width = 20 }, { "name", KTI_AS_TEXT },         \
		{ "thread", KTI_AS_TEXT, .json_only = true },                                \
		{ "offline", KTI_AS_BOOLEAN, .json_only = true },                            \
	{                                                                                    \
		"task", KTI_AS_TEXT, .json_only = true                                       \
	}
#define KTI_STACK_COLUMNS                                                                        \
	{ "frames", KTI_AS_LIST, .fields = kti_frame_columns }, { "from_user", KTI_AS_BOOLEAN }, \
		{ "overflowed", KTI_AS_BOOLEAN },                                                \
	{                                                                                        \
		"note", KTI_AS_TEXT                                                              \
	}
#define KTI_PANIC_COLUMNS                                                                     \
	{ "message", KTI_AS_TEXT }, { "kind", KTI_AS_TEXT }, { "survived", KTI_AS_BOOLEAN },  \
		{ "time_ns", KTI_AS_DURATION }, { "cpu", KTI_AS_NUMBER },                     \
		{ "tid", KTI_AS_NUMBER }, { "name", KTI_AS_TEXT }, { "thread", KTI_AS_TEXT }, \
		KTI_STACK_COLUMNS, { "signature", KTI_AS_TEXT },                              \
		{ "data", KTI_AS_LIST, .fields = kti_attachment_columns },                    \
		{ "sanitizer", KTI_AS_RECORD, .fields = kti_finding_columns },                \
		{ "instruction", KTI_AS_RECORD, .fields = kti_instruction_columns },          \
	{                                                                                     \
		"registers", KTI_AS_RECORD                                                    \
	}

#define KTI_LINE_COLUMNS                                                                     \
	{ "time_ns", KTI_AS_DURATION }, { "level", KTI_AS_NUMBER }, { "text", KTI_AS_TEXT }, \
		{ "cpu", KTI_AS_NUMBER }, { "after_gap", KTI_AS_BOOLEAN },                   \
		{ "lost", KTI_AS_NUMBER },                                                   \
	{                                                                                    \
		"subsystem", KTI_AS_TEXT                                                     \
	}

extern const struct kti_column kti_frame_columns[], kti_attachment_columns[], kti_finding_columns[],
	kti_wait_columns[], kti_line_columns[];

void kti_put_thread(struct kti_value *row, const struct kti_thread *thread);
/* As in: thread 7 "name" */
void kti_show_thread(struct kti_screen *screen, const struct kti_value *row);

void kti_put_wait(struct kti_value *row, struct kti_program *program, const struct kti_wait *wait);
/* Prints within a line, and adds no newline. */
void kti_show_wait(struct kti_screen *screen, const struct kti_value *row);

/* Appends a record for each frame to a list. */
void kti_put_frames(struct kti_value *frames, const struct kti_stack *stack);
/* Adds `frames`, `from_user` and `note`. */
void kti_put_stack(struct kti_value *row, const struct kti_stack *stack);
void kti_show_stack(struct kti_screen *screen, const struct kti_value *row);
/* A frame's function and source position, within a line. */
void kti_show_frame(struct kti_screen *screen, const struct kti_value *frame);

void kti_put_line(struct kti_value *row, const struct kti_line *line);
void kti_show_line(struct kti_screen *screen, const struct kti_value *row);
void kti_show_untimed_line(struct kti_screen *screen, const struct kti_value *row);

const char *kti_kind_of_panic(const struct kti_panic *panic);
void kti_put_panic(struct kti_value *row, struct kti_target *target, const struct kti_panic *panic,
		   const struct kti_instruction *instruction);
/* "Panic", or "Report" for what a kernel runs on after. */
const char *kti_title_of(const struct kti_value *row);
/* The message, with each line at this indent; then when, on which CPU and in which thread. */
void kti_show_cause(struct kti_screen *screen, const struct kti_value *row, size_t indent);

#endif
