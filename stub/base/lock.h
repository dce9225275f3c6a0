/* A lock for short work in thread context. Nothing that runs in a trap or a stop may wait for it.
 */
#ifndef KT_STUB_LOCK_H
#define KT_STUB_LOCK_H

#include <stdatomic.h>

#include "stub/base/base.h"

/* While this is 0 and the world is stopped, any of them can be taken at once. */
extern atomic_uint kt_locks_wanted;

static inline void kt_lock(atomic_uint *lock)
{
	kt_locks_wanted++;
	while (atomic_exchange_explicit(lock, true, memory_order_acquire))
		kt_port_yield();
}

static inline bool kt_try_lock(atomic_uint *lock)
{
	if (atomic_exchange_explicit(lock, true, memory_order_acquire))
		return false;
	kt_locks_wanted++;
	return true;
}

static inline void kt_unlock(atomic_uint *lock)
{
	atomic_store_explicit(lock, false, memory_order_release);
	kt_locks_wanted--;
}

#endif
