/* What could come next in a line of the shell. */
#ifndef KTI_COMPLETE_H
#define KTI_COMPLETE_H

#include "inspect/command/line.h"
#include "inspect/front/session.h"

/* Append the words that begin with `prefix` and can follow `before`,
 * which is the line up to that word. There may be repeats. Returns true if a space should follow,
 * as it should a command, an option, a stage or a walker. */
bool kti_complete(struct kti_session *session, const char *before, const char *prefix,
		  struct kti_arena *arena, kti_words *found);

#endif
