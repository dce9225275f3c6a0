#include "cpu.h"

uintptr_t percpu_offsets[MAX_CPUS];
atomic_uint cpus_online;

bool spin_lock(struct spinlock *lock)
{
	bool interrupts_were_on = board_interrupts_off();

	while (atomic_exchange(&lock->held, true))
		board_relax();
	return interrupts_were_on;
}

void spin_unlock(struct spinlock *lock, bool interrupts_were_on)
{
	lock->held = false;
	board_interrupts_restore(interrupts_were_on);
}
