/* How findings name frames, threads and times. */
#ifndef KTI_WHY_WORDS_H
#define KTI_WHY_WORDS_H

#include "inspect/model/target.h"

/* As in "widget_flush+0x2b [widget]". NULL is "the kernel". */
const char *kti_frame_words(struct kti_arena *arena, const struct kti_frame *frame);
/* The first few functions, as in "inner < caller < its caller". NULL if there are none. */
const char *kti_stack_words(struct kti_arena *arena, const struct kti_stack *stack);
/* As in: thread 7 "name". Either part may be unknown. */
const char *kti_thread_words(struct kti_arena *arena, int64_t tid, const char *name);
/* As in "3 ms" or "122 s". */
const char *kti_duration_words(struct kti_arena *arena, uint64_t ns);
/* As in "0:01:05" or "3d 0:01:05". */
const char *kti_uptime_words(struct kti_arena *arena, uint64_t ns);

/* Whether every sleeper's stack has the function, so that it says nothing of the wait. */
bool kti_is_scheduler(const char *function);

#endif
