/* The stopped kernel, as the protocol server sees it. */
#ifndef KT_STUB_GDB_TARGET_H
#define KT_STUB_GDB_TARGET_H

#include "remote/target.h"

/* The context of the operations below. */
struct kt_gdb_kernel {
	bool dead;
	void (*while_held)(void); /* see kt_stop_hold */
};

extern const struct kt_remote_ops kt_gdb_target;

/* Call at the start of each stop. Returns the id of the thread on this CPU. */
uint64_t kt_gdb_target_stopped(void);

#endif
