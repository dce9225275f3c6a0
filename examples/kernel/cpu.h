/* Per-CPU variables and spin locks. */
#ifndef CPU_H
#define CPU_H

#include <stdatomic.h>

#include "board.h"

/* Each CPU has its own copy of such a variable, which starts as zero. */
#define PER_CPU __attribute__((section(".bss.percpu")))

/* Use with interrupts off, or the thread may move to another CPU. */
#define this_cpu(variable) per_cpu(variable, board_cpu())
#define per_cpu(variable, cpu) \
	(*(__typeof__(variable) *)(percpu_offsets[cpu] + (uintptr_t)(&(variable))))

extern uintptr_t percpu_offsets[MAX_CPUS];
extern atomic_uint cpus_online;

/* Interrupts are off while one is held. */
struct spinlock {
	atomic_uint held;
};

/* Returns what to give to spin_unlock. */
bool spin_lock(struct spinlock *lock);
void spin_unlock(struct spinlock *lock, bool interrupts_were_on);

#endif
