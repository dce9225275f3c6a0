/* The forms of a gdb server's replies. Each reply has a NUL after it. */
#ifndef KTI_REPLY_H
#define KTI_REPLY_H

#include "inspect/base/alloc.h"
#include "inspect/base/cursor.h"
#include "remote/packet.h"

typedef KTI_VECTOR(char) kti_reply_text;

/* A packet's body, with its runs expanded. */
struct kti_cursor kti_reply_of(const struct kt_packet *packet, struct kti_arena *arena);
struct kti_cursor kti_reply_of_text(kti_reply_text *text, struct kti_arena *arena);

/* Whether it answers qSupported. */
bool kti_reply_is_greeting(struct kti_cursor reply);
bool kti_reply_is_stop(struct kti_cursor reply);
/* If it is console output, append that and return true. */
bool kti_reply_take_output(struct kti_cursor reply, struct kti_arena *arena,
			   kti_reply_text *printed);

#endif
