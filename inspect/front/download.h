#ifndef KTI_DOWNLOAD_H
#define KTI_DOWNLOAD_H

#include "inspect/debug/image/debuginfod.h"

/* Say on standard error what is being downloaded and, on a terminal, how much has arrived. */
void kti_show_download(const struct kti_download *download);

/* For kti_unpack_progress, when standard error is a terminal. */
void kti_show_unpacking(const char *path, uint64_t done, uint64_t total);

#endif
