/* A codes file: on each line an event's id in hex, and its name. */
#ifndef KTI_KDEBUG_CODES_H
#define KTI_KDEBUG_CODES_H

#include "inspect/base/cursor.h"
#include "inspect/base/error.h"
#include "inspect/base/map.h"

/* Add each name under its id, unless that has one. Lines that are neither codes, blank nor comments
 * are left out and make the result an error, of KTI_EFAILED if there is no code at all. */
KTI_CHECKED struct kti_error *kti_kdebug_codes(struct kti_cursor text, struct kti_arena *arena,
					       struct kti_map *names);

#endif
