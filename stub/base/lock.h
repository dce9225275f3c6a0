/* A lock for short work in thread context. Nothing that runs in a trap or a stop may wait for it.
 */
#ifndef KT_STUB_LOCK_H
#define KT_STUB_LOCK_H

#include <stdatomic.h>

#include "stub/base/base.h"

static inline void kt_lock(atomic_uint *lock)
{
	while (atomic_exchange_explicit(lock, true, memory_order_acquire))
		kt_port_yield();
}

static inline void kt_unlock(atomic_uint *lock)
{
	atomic_store_explicit(lock, false, memory_order_release);
}

#endif
