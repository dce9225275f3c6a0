/* Opens a dump in any of its containers: ELF or kdump-compressed; whole, flattened or split. */
#ifndef KTI_DUMP_H
#define KTI_DUMP_H

#include "inspect/format/core.h"

typedef KTI_VECTOR(struct kti_file) kti_files;

extern const char kti_unknown_format[];

/* Leaves *core NULL if the file is no dump, and fails if it cannot be a text either. The other
 * files of a split dump are those in `paths` or, if there are none, those beside it. They are added
 * to `opened`, which the caller closes. */
KTI_CHECKED struct kti_error *kti_dump_open(const struct kti_file *file, const char *const *paths,
					    size_t path_count, struct kti_arena *arena,
					    kti_files *opened, const struct kti_core **core);

/* The last core that libkt printed in a text, and its id. Leaves both alone if there is none. */
KTI_CHECKED struct kti_error *kti_dump_in_console(struct kti_cursor text, struct kti_arena *arena,
						  uint32_t *id, const struct kti_core **core);

/* Whether the file, unpacked if it is compressed, begins as a dump does. */
bool kti_file_is_dump(const struct kti_file *file);

/* Whether the path is a regular file that is one part of a split dump. */
bool kti_path_is_part(const char *path);

#endif
