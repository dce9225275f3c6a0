#ifndef KT_LINUX_STDATOMIC_H
#define KT_LINUX_STDATOMIC_H

typedef _Atomic unsigned atomic_uint;

#define memory_order_acquire __ATOMIC_ACQUIRE
#define memory_order_release __ATOMIC_RELEASE

/* clang's plain built-ins refuse an _Atomic object. */
#ifdef __clang__
#define atomic_exchange_explicit __c11_atomic_exchange
#define atomic_store_explicit __c11_atomic_store
#define atomic_compare_exchange_weak(object, expected, value)                         \
	__c11_atomic_compare_exchange_weak(object, expected, value, __ATOMIC_SEQ_CST, \
					   __ATOMIC_SEQ_CST)
#else
#define atomic_exchange_explicit __atomic_exchange_n
#define atomic_store_explicit __atomic_store_n
#define atomic_compare_exchange_weak(object, expected, value) \
	__atomic_compare_exchange_n(object, expected, value, 1, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
#endif
#define atomic_exchange(object, value) atomic_exchange_explicit(object, value, __ATOMIC_SEQ_CST)

#endif
