/* Inflates as much of a zlib or gzip stream as survives. libdeflate gives all or nothing. */
#ifndef KTI_SALVAGE_H
#define KTI_SALVAGE_H

#include "inspect/base/cursor.h"
#include "inspect/base/error.h"

bool kti_is_gzip(struct kti_cursor bytes);

/* Take one zlib stream, or a run of gzip members, from `packed`, and stop at `most` bytes. After a
 * failure *out has what came before it. */
KTI_CHECKED struct kti_error *kti_salvage(struct kti_cursor *packed, size_t most,
					  struct kti_arena *arena, struct kti_cursor *out);

#endif
