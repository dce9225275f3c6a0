/* Finds the crash in a folder or an archive, as kdump-tools, RHEL, SUSE and apport lay them out. */
#ifndef KTI_CRASH_FOLDER_H
#define KTI_CRASH_FOLDER_H

#include "inspect/io/file.h"

/* Open the dump of the only crash or, if it has none, its log. *damage is set if an archive is
 * damaged. If there are several crashes the error lists them, and with none it is KTI_ENOTFOUND. */
KTI_CHECKED struct kti_error *kti_crash_folder_open(struct kti_file *file, const char *path,
						    struct kti_arena *arena, const char **damage);

/* Whether a file's name is that of a distribution's package, which holds no crash. */
bool kti_is_package(const char *name);

#endif
