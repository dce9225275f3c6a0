/* The Linux kernel that runs this machine, through /proc/kcore. It is never stopped. */
#ifndef KTI_KCORE_H
#define KTI_KCORE_H

#include "inspect/live/live.h"

KTI_CHECKED struct kti_error *kti_kcore_open(const char *path, struct kti_live **live);

#endif
