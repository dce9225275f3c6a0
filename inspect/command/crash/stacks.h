/* Unwinding and choosing stacks, for `bt` and `stacks`. */
#ifndef KTI_STACKS_H
#define KTI_STACKS_H

#include "inspect/command/command.h"

#define KTI_FUNCTION_OPTION                                                                      \
	{                                                                                        \
		"function", KTI_TAKES_TEXT("NAME"),                                              \
			.help = "only stacks with this function, as in a::b::c, or with * and ?" \
	}

#define KTI_STATE_OPTION                                                      \
	{                                                                     \
		"state", KTI_TAKES_TEXT("LETTERS"),                           \
			.help = "only threads in these states, as in D or RD" \
	}

/* Keep the threads that --state chooses, if it was given. Fails if it names no state. */
KTI_CHECKED struct kti_error *kti_choose_states(struct kti_call *call, kti_threads *threads);

/* Call before each stack of a list that is unwound in order. */
void kti_approach_stack(struct kti_call *call, const kti_threads *threads, size_t index);
/* As much of the stack as can be unwound. Damage goes to the report. */
struct kti_stack kti_thread_stack(struct kti_call *call, const struct kti_thread *thread,
				  struct kti_arena *arena);
/* Whether --function, if it was given, names one of the stack's functions. */
bool kti_stack_is_chosen(const struct kti_call *call, const struct kti_stack *stack,
			 struct kti_arena *arena);
/* After the last row: note if frames lack names or lines, or if --function chose no stack. */
void kti_note_chosen_stacks(struct kti_call *call, const kti_threads *threads);

#endif
