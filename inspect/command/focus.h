/* What lasts from one command to the next: the current thread and frame, and $variables. */
#ifndef KTI_COMMAND_FOCUS_H
#define KTI_COMMAND_FOCUS_H

#include "inspect/command/command.h"

struct kti_kept {
	const char *name;
	struct kti_object object;
	/* A running kernel's types go with its target, so they are then found again by name. */
	const char *type_name;
	uint64_t changes_seen;
};

/* In a zeroed focus the current thread is the one that crashed. Its owner frees the arena. */
struct kti_focus {
	struct kti_arena arena;
	const char *thread; /* the id of the one that the user chose, or NULL */
	int cpu;            /* where that last ran, or KTI_UNKNOWN */
	size_t frame;       /* as `bt` numbers it */
	uint64_t pc;        /* of that frame, by which to tell that a running thread has moved on */
	KTI_VECTOR(struct kti_kept) variables;
};

/* The current frame, and what it is a frame of. */
struct kti_current {
	struct kti_thread thread;
	struct kti_stack stack;
	size_t frame; /* 0 if the stack is empty */
};

/* The thread that the user chose; or else the one that crashed; or else those on the CPUs. */
KTI_CHECKED struct kti_error *kti_current_threads(struct kti_call *call, kti_threads *threads);

/* The walker of all the target's threads, which each kernel calls `task` or `thread`; or NULL. */
const struct kti_walker *kti_thread_walker(const struct kti_target *target);

/* Unwind the thread. Damage to its stack is left in the stack's note. */
struct kti_current kti_stack_of(struct kti_call *call, const struct kti_thread *thread);
/* Of several current threads this takes the first. */
KTI_CHECKED struct kti_error *kti_current_frame(struct kti_call *call, struct kti_current *current);
void kti_set_focus(struct kti_focus *focus, const struct kti_current *current);

/* A context for expressions, which sees $variables, $thread, the current frame's $registers and,
 * once the user has chosen a thread or a frame, its locals. Its CPU is the current thread's. */
struct kti_expr kti_call_expr(struct kti_call *call);

/* A copy of an object that outlasts the arena of the expression that gave it. */
struct kti_object kti_keep_object(struct kti_arena *arena, struct kti_object object);

#endif
