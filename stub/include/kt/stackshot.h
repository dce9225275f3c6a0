/* Stackshots and corpses, in XNU's kcdata format. Their stacks follow frame pointers. */
#ifndef KT_STACKSHOT_H
#define KT_STACKSHOT_H

#include <kt/regs.h>

KT_BEGIN_DECLS

#define KT_STACKSHOT_MIN_SIZE 1024
#define KT_CORPSES_MIN_SIZE 4096

/* Name the members that you set. */
struct kt_stackshot {
	void *buffer; /* aligned to 8. A thread takes about 500 bytes */
	size_t size;
	/* For a delta, the `time_ns` of its baseline. A thread whose account shows that it has not
	 * run since then is given in brief. */
	uint64_t since_ns;
	bool one_process;
	uint32_t pid;

	/* The result. */
	size_t len;
	uint64_t time_ns;
	bool is_cut; /* threads were left out for lack of room; it is still valid, and says so */
};

/* Stop the world, record every task and thread, and let it go on.
 * Context: a thread, holding no lock for which another CPU may spin deaf to kt_port_cpu_interrupt.
 * Returns 0; KT_EINVAL; KT_EPERM if kt_port_permits refuses a user KT_ACTION_STACKSHOT; or KT_EBUSY
 * if this CPU is in a stop already. */
int kt_stackshot(enum kt_caller caller, struct kt_stackshot *shot);

/* Have a panic take one, for its core. The buffer lasts for good. Returns 0 or KT_EINVAL. */
int kt_stackshot_at_panic(void *buffer, size_t size);

/* Give corpses a ring, for good. Each takes about 1.5 KiB, and the oldest give way.
 * Context: boot. Returns 0, or KT_EINVAL if it is too small or not aligned to 8. */
int kt_corpses_init(void *buffer, size_t size);

/* Record that the current user task has faulted, before the kernel ends it. `regs` are user mode's.
 * Context: that thread, which may wait. Returns 0, or KT_ENODEV if there is no ring. */
int kt_corpse(const struct kt_regs *regs, const char *format, ...) KT_PRINTF(2, 3);

KT_END_DECLS

#endif
