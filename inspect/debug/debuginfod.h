/* Debug information from the servers that DEBUGINFOD_URLS names. */
#ifndef KTI_DEBUGINFOD_H
#define KTI_DEBUGINFOD_H

#include "inspect/base/error.h"

/* Set *path to the file in the client's cache, or to NULL if no server is named. */
KTI_CHECKED struct kti_error *kti_debuginfod_fetch(const char *build_id, struct kti_arena *arena,
						   const char **path);

#endif
