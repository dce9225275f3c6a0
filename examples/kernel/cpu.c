#include "cpu.h"

#include <kt/trap.h>

uintptr_t percpu_offsets[MAX_CPUS];
atomic_uint cpus_online;

bool spin_lock(struct spinlock *lock)
{
	bool interrupts_were_on = board_interrupts_off();

	for (; atomic_exchange(&lock->held, true); board_relax())
		kt_poll_stop(); /* On RISC-V nothing else can stop this CPU now. */
	return interrupts_were_on;
}

void spin_unlock(struct spinlock *lock, bool interrupts_were_on)
{
	lock->held = false;
	board_interrupts_restore(interrupts_were_on);
}
