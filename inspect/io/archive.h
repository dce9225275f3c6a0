/* Archives, read as folders: tar, zip, cpio, .deb, .rpm and apport's reports. A member's path is
 * the archive's, a slash and its name. No name is ever given to the file system.
 *
 * An archive is unpacked once, only as far as is asked for, and stays so while any of its files is
 * open. */
#ifndef KTI_ARCHIVE_H
#define KTI_ARCHIVE_H

#include "inspect/io/file.h"

bool kti_file_is_archive(const struct kti_file *file);
/* Whether the path leads to a regular file or a member that is an archive. */
bool kti_path_is_archive(const char *path);

/* Keep an archive unpacked until the file is closed. One that came by a pipe can be reached by its
 * path only meanwhile. */
void kti_archive_hold(struct kti_file *file);

/* Replace a compressed file with its contents, in which damage is the file's `damage`. After a
 * failure the file is closed. */
KTI_CHECKED struct kti_error *kti_file_unpack(struct kti_file *file);

/* Returns whether to go on. */
typedef bool kti_path_fn(const char *path, void *arg);

/* Visit the members of an archive, or those under a folder in one, at most `depth` folders down.
 * Fails with KTI_ENOTFOUND if the path is neither, and after the visits if the archive is damaged.
 */
KTI_CHECKED struct kti_error *kti_archive_walk(const char *path, int depth, kti_path_fn *visit,
					       void *arg);

/* For file.c. */
KTI_CHECKED struct kti_error *kti_archive_open_member(struct kti_file *file, const char *path);
void kti_archive_release(struct kti_archive *archive);

#endif
