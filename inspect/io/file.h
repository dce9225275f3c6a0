/* A whole input file in memory: mapped where possible, so that only what is used gets read. */
#ifndef KTI_FILE_H
#define KTI_FILE_H

#include "inspect/base/cursor.h"
#include "inspect/base/error.h"

struct kti_file {
	const char *path; /* not copied; "-" is standard input */
	struct kti_cursor bytes;
	bool mapped;
	bool has_more; /* `bytes` is only the start of a long text, and stream.h reads on from */
	int pipe;
};

typedef KTI_VECTOR(const char *) kti_paths;

/* An empty file is an error. Errors do not name the path. */
KTI_CHECKED struct kti_error *kti_file_open(struct kti_file *file, const char *path);
void kti_file_close(struct kti_file *file);

bool kti_file_starts_with(const struct kti_file *file, const char *magic, size_t len);

/* Whether the file reads as text, in UTF-8, UTF-16 or a one-byte code page, allowing for line
 * noise. */
bool kti_file_is_text(const struct kti_file *file);
/* Whether most of a large file is text, going by samples from end to end. Runs of NULs do not
 * count.
 */
bool kti_file_is_mostly_text(const struct kti_file *file);

bool kti_path_is_folder(const char *path);

/* Whether the path is a regular ELF file other than a core. */
bool kti_path_is_image(const char *path);

#endif
