/* A process's program, one of its shared objects or the vDSO, as far as it is needed to unwind. */
#ifndef KTI_LINUX_USER_FILE_H
#define KTI_LINUX_USER_FILE_H

#include "inspect/debug/image/headers.h"
#include "inspect/os/linux/linux.h"

/* Where the bytes are: in a struct file's page cache or, if that is at address 0, in `memory`. */
struct kti_linux_user_source {
	struct kti_object file;
	struct kti_memory *memory;
	struct kti_span span;
};

struct kti_linux_user_file {
	/* Its symbols and unwind tables, at link-time addresses. Set `memory` before unwinding. */
	struct kti_program program;
	kti_program_headers headers;
	const char *why_no_tables; /* for where they do not cover an address */
};

/* The file is the user's if one has the build id that the dump shows, and else the dump's own copy.
 * Failing both, only its .eh_frame is read from the dump. This never fails: the file may just have
 * nothing. End with kti_program_close. */
void kti_linux_open_user_file(struct kti_query *q, struct kti_linux_user_source source,
			      struct kti_linux_user_file *file);

/* The link-time address of the code at an offset in the file. False if there is no code there. */
bool kti_linux_link_address(const struct kti_linux_user_file *file, uint64_t offset,
			    uint64_t *address);

#endif
