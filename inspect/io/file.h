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
	struct kti_archive *archive; /* that it was unpacked from, or NULL */
	const char *damage;          /* how that was cut short or corrupt, or NULL */
};

typedef KTI_VECTOR(const char *) kti_paths;

/* The path may lead into an archive. An empty file is an error, and so is /proc/kcore. Errors do
 * not name the path. */
KTI_CHECKED struct kti_error *kti_file_open(struct kti_file *file, const char *path);
/* The same, for a file that was only found. It fails with KTI_ENOTFOUND for an empty one, and for
 * anything that could be waited on. */
KTI_CHECKED struct kti_error *kti_file_open_stored(struct kti_file *file, const char *path);
/* Set the file's bytes to a part of an open one, which starts at a page. */
KTI_CHECKED struct kti_error *kti_file_map(struct kti_file *file, int fd, uint64_t offset,
					   uint64_t size);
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
/* Whether the path leads to the running kernel's memory. This opens nothing. */
bool kti_path_is_kcore(const char *path);

/* Whether the path is a regular ELF file other than a core. */
bool kti_path_is_image(const char *path);

#endif
