/* The real D compiler, runtime and consumer, with this program standing for the kernel. */
#ifndef RIG_H
#define RIG_H

#include "inspect/base/cursor.h"
#include "inspect/base/error.h"

/* Run a script to its end, with `work` as all that the kernel does meanwhile; it may be NULL.
 * Returns all that was printed, or the error, until the next call. */
const char *rig_run(const char *text, size_t len, void (*work)(void));

/* Each three bytes are an offset and a byte that spoil the script on its way to the kernel. */
extern struct kti_cursor rig_damage;

#endif
