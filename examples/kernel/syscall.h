/* System calls, and the user programs that make them. */
#ifndef SYSCALL_H
#define SYSCALL_H

#include <kt/base.h>

enum syscall {
	SYS_LOG,   /* (text, length) */
	SYS_SLEEP, /* (milliseconds) */
	SYS_GETPID,
	SYS_EXIT,
	SYS_SYSCTL,    /* (name, new value) */
	SYS_TRACE,     /* (filter): take the tracer over */
	SYS_STACKSHOT, /* (buffer, size) */
	SYS_READ,      /* the same, for both */
	SYS_WRITE,
	SYS_AWAIT_ROUND,
};

/* The kernel's side. Returns a negative number for a bad call. */
long syscall_dispatch(uintptr_t number, uintptr_t first, uintptr_t second);

/* The user's side, which each board writes. */
long user_syscall(enum syscall number, uintptr_t first, uintptr_t second);

/* Put these bits in floating-point register 1, for a debugger to find. */
void user_set_float(uint64_t bits);

/* How many lines they have logged, and how many they log as they start. */
extern _Atomic unsigned user_lines_logged;
#define USER_FIRST_LINES 5

void user_init(void);
void user_clock(void);
void user_primes(void);
void user_visitor(void);
void user_crasher(void);
void user_copier(void);

#endif
