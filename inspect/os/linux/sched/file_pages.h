/* A file's contents, from the page cache. */
#ifndef KTI_LINUX_FILE_PAGES_H
#define KTI_LINUX_FILE_PAGES_H

#include "inspect/os/linux/linux.h"

/* Read `len` bytes of a struct file. False if some were not cached; if they were, and the dump
 * lacks them, the query has an error too. */
bool kti_linux_read_cached(struct kti_query *q, struct kti_object file, uint64_t offset,
			   void *buffer, size_t len);

#endif
