/* The values that the kernel leaves where nothing should look. */
#ifndef KTI_LINUX_POISON_H
#define KTI_LINUX_POISON_H

#include "inspect/os/linux/linux.h"

/* The bytes of SLUB's red zones, around a free object and an allocated one. */
#define KTI_LINUX_RED_INACTIVE 0xbb
#define KTI_LINUX_RED_ACTIVE 0xcc

/* A word with that in each byte. */
uint64_t kti_linux_filled(const struct kti_program *program, uint8_t byte);

#endif
