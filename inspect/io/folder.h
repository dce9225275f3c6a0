/* The files of a folder, which may be an archive or lie in one. */
#ifndef KTI_FOLDER_H
#define KTI_FOLDER_H

#include "inspect/io/archive.h"

/* Visit the files at most `depth` folders down: a folder's own in order, then those of its
 * subfolders. Archives among them are not entered. Errors are those of kti_archive_walk, and
 * KTI_EABSENT for a folder that may not be read. */
KTI_CHECKED struct kti_error *kti_folder_walk(const char *path, int depth, kti_path_fn *visit,
					      void *arg);

/* The part of a path that the file system has: for a member, its outermost archive. For free(). */
char *kti_stored_path(const char *path);

/* The last part of a path. */
const char *kti_base_name(const char *path);

#endif
