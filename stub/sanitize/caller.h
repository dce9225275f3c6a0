/* Who called the runtime: the thread, and its stack from the instrumented code outwards. */
#ifndef KT_STUB_CALLER_H
#define KT_STUB_CALLER_H

#include "stub/base/base.h"

/* In an entry point: where its caller will go on. */
#define KT_CALLER_PC ((uintptr_t)__builtin_return_address(0))

/* The names that the compilers call are declared in no header. */
#define KT_ENTRY(declaration) \
	declaration;          \
	declaration

/* Store `pc`, which is a return address on this stack, and those beyond it. Returns how many. */
size_t kt_caller_stack(uintptr_t pc, uint64_t *pcs, size_t room, bool *cut);

/* Returns its tid, or 0 if there is no thread. `name` may be NULL. */
uint32_t kt_caller_thread(char name[KT_THREAD_NAME_SIZE]);

static inline uint64_t kt_hash(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

/* Never 0. */
static inline uint64_t kt_hash_words(const uint64_t *words, size_t count)
{
	uint64_t hash = count;

	while (count--)
		hash = kt_hash(hash, *words++);
	return hash ? hash : 1;
}

#endif
