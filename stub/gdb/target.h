/* The stopped kernel, as the protocol server sees it. */
#ifndef KT_STUB_GDB_TARGET_H
#define KT_STUB_GDB_TARGET_H

#include "remote/target.h"

/* Its context is a bool that says whether the kernel has panicked. */
extern const struct kt_remote_ops kt_gdb_target;

/* Call at the start of each stop. Returns the id of the thread on this CPU. */
uint64_t kt_gdb_target_stopped(void);

#endif
