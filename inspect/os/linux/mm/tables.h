/* The memory in processes' upper page tables. */
#ifndef KTI_LINUX_TABLES_H
#define KTI_LINUX_TABLES_H

#include "inspect/os/linux/mm/anonymous.h"

/* The size of those page tables of these processes that NR_PAGETABLE leaves out. */
uint64_t kti_linux_uncounted_tables(struct kti_query *q, const kti_linux_shares *processes);

#endif
