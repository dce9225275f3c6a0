/* What could come next in a line of the shell. */
#ifndef KTI_COMPLETE_H
#define KTI_COMPLETE_H

#include "inspect/command/line.h"

/* Append the commands, symbols, types or members that begin with `prefix` and can follow `before`,
 * which is the line up to that word. There may be repeats. Returns true if they are commands,
 * stages or walkers. */
bool kti_complete(struct kti_target *target, const char *before, const char *prefix,
		  struct kti_arena *arena, kti_words *found);

#endif
