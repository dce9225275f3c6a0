/* Commands that come on standard input. */
#ifndef KTI_FRONT_INPUT_H
#define KTI_FRONT_INPUT_H

#include "inspect/base/report.h"

/* Whether standard input is a pipe or a file that begins with a command, and is not the target.
 * Nothing is consumed, since it may be meant for the script around ktinspect. A silent pipe is
 * given up on after `wait_ms`. Any report is told if a command might be a file's name. */
bool kti_input_has_commands(const char *target, int wait_ms, struct kti_report *report);

/* The lines up to the end or to `quit`, without those that begin with #. */
const char *kti_read_commands(struct kti_arena *arena);

/* Whether the line is `quit`, `exit` or `q`. */
bool kti_is_farewell(const char *line);

#endif
