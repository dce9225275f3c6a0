/* A folder of Linux's pstore, such as /sys/fs/pstore, where one log is in numbered parts. */
#ifndef KTI_PSTORE_H
#define KTI_PSTORE_H

#include "inspect/io/file.h"

/* Whether the folder has pstore's files and nothing else. */
bool kti_folder_is_pstore(const char *path);

/* Join the parts, oldest first, and list their files. If some are missing, *damage says which. */
KTI_CHECKED struct kti_error *kti_pstore_open(struct kti_file *file, const char *path,
					      struct kti_arena *arena, kti_paths *members,
					      const char **damage);

#endif
