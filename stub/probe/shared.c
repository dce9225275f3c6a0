/* What all CPUs change: associative and thread-local variables, and speculations. */
#include "stub/probe/probe.h"

KT_STUB_CODE;

/* The holder has interrupts masked and little to do, but a debugger may be holding its CPU. */
#define LOCK_SPINS 20000000
#define LEAST_ENTRY_WORDS 6U

/* A failure is a drop, and ends the clause with no fault: it must not go on with a wrong value. */
static bool lock(struct kt_vm *vm, enum kt_probe_drop drop)
{
	for (unsigned spins = 0; spins < LOCK_SPINS; spins++, kt_arch_relax())
		if (!KT_LOAD(kt_probing.lock) &&
		    !__atomic_exchange_n(&kt_probing.lock, 1, __ATOMIC_ACQUIRE))
			return true;
	kt_probe_drop(drop);
	return kt_probe_fault(vm, KT_FAULT_NONE, 0);
}

static void unlock(void)
{
	__atomic_store_n(&kt_probing.lock, 0, __ATOMIC_RELEASE);
}

/* ---- Variables
 *
 * An entry's count is its class of size. A string's value is its length, and its bytes follow the
 * keys. One that is 0 or empty has no entry. */

static uint64_t *entry_at(uint64_t link)
{
	return &kt_probing.variables.words[link - 1];
}

static uint64_t *allocate(size_t words)
{
	struct kt_heap *heap = &kt_probing.variables;
	unsigned class = 0;
	uint32_t link;

	while (LEAST_ENTRY_WORDS << class < words)
		class += 1;
	if ((link = kt_probing.free_variables[class])) {
		kt_probing.free_variables[class] = (uint32_t)entry_at(link)[KT_ENTRY_LINK];
	} else if (LEAST_ENTRY_WORDS << class <= heap->size - heap->used) {
		link = heap->used + 1;
		heap->used += LEAST_ENTRY_WORDS << class;
	} else {
		kt_probe_drop(KT_DROP_VARIABLE);
		return NULL;
	}
	entry_at(link)[KT_ENTRY_COUNT] = class;
	return entry_at(link);
}

_Static_assert(LEAST_ENTRY_WORDS << (KT_SIZE_CLASSES - 1) >=
		       KT_ENTRY_KEYS + KT_KEY_WORDS + KT_PROBE_MAX_STRING / 8,
	       "every entry has a class");

static void remove(uint32_t *bucket, uint64_t tag, const uint64_t *key)
{
	uint64_t *before = NULL;

	for (uint32_t link = *bucket; link; link = (uint32_t)before[KT_ENTRY_LINK]) {
		uint64_t *entry = entry_at(link);

		if (kt_entry_is(entry, tag, key)) {
			if (before)
				before[KT_ENTRY_LINK] = entry[KT_ENTRY_LINK];
			else
				KT_STORE(*bucket, (uint32_t)entry[KT_ENTRY_LINK]);
			entry[KT_ENTRY_LINK] = kt_probing.free_variables[entry[KT_ENTRY_COUNT]];
			kt_probing.free_variables[entry[KT_ENTRY_COUNT]] = link;
			return;
		}
		before = entry;
	}
}

bool kt_call_look_up(struct kt_vm *vm, unsigned index, uint64_t *words)
{
	struct kt_probe_cpu *cpu = kt_cpu_of(vm);
	const struct kt_script_map *map = &kt_probing.maps[index];
	bool is_done = true;
	size_t count;

	if (!kt_keys_pack(cpu, map, words, &count) || !lock(vm, KT_DROP_VARIABLE))
		return false;

	uint64_t tag = KT_TAG(0, 0, index, count);
	uint64_t link = *kt_bucket_for(&kt_probing.variables, tag, cpu->key);

	while (link && !kt_entry_is(entry_at(link), tag, cpu->key))
		link = entry_at(link)[KT_ENTRY_LINK];
	*words = link ? entry_at(link)[KT_ENTRY_VALUE] : 0;
	if (link && map->kind == KT_MAP_STRINGS)
		is_done = kt_blob_copy(cpu, &entry_at(link)[KT_ENTRY_KEYS + count], *words, words);
	unlock();
	return is_done;
}

bool kt_call_store(struct kt_vm *vm, unsigned index, uint64_t *words)
{
	struct kt_probe_cpu *cpu = kt_cpu_of(vm);
	const struct kt_script_map *map = &kt_probing.maps[index];
	uint64_t value = words[map->keys], *entry;
	const uint8_t *text = kt_probing.constants;
	size_t count, len = 0;

	if (map->kind == KT_MAP_STRINGS) {
		if (!(text = kt_blob_bytes(cpu, value)))
			return false;
		len = KT_BLOB_LEN(value);
		value = len = len < KT_PROBE_MAX_STRING ? len : KT_PROBE_MAX_STRING - 1;
	}
	if (!kt_keys_pack(cpu, map, words, &count) || !lock(vm, KT_DROP_VARIABLE))
		return false;

	uint64_t tag = KT_TAG(0, 0, index, count);
	uint32_t *bucket = kt_bucket_for(&kt_probing.variables, tag, cpu->key);

	remove(bucket, tag, cpu->key);
	if (value && (entry = allocate(KT_ENTRY_KEYS + count + KT_WORDS_FOR(len)))) {
		entry[KT_ENTRY_LINK] = *bucket;
		entry[KT_ENTRY_TAG] = tag;
		entry[KT_ENTRY_VALUE] = value;
		__builtin_memcpy(&entry[KT_ENTRY_KEYS], cpu->key, count * sizeof(*entry));
		__builtin_memcpy(&entry[KT_ENTRY_KEYS + count], text, len);
		*bucket = (uint32_t)(entry - kt_probing.variables.words) + 1;
	}
	unlock();
	*words = words[map->keys];
	return true;
}

/* ---- Speculations. An id is an index plus one, and nothing is done with 0. */

bool kt_call_speculation(struct kt_vm *vm, unsigned unused, uint64_t *words)
{
	(void)unused;
	if (!lock(vm, KT_DROP_SPECULATION))
		return false;
	*words = 0;
	for (uint32_t i = 0; i < kt_probing.script->speculations && !*words; i++) {
		if (!kt_probing.speculations[i].is_active) {
			kt_probing.speculations[i].is_active = true;
			*words = i + 1;
		}
	}
	unlock();
	if (!*words)
		kt_probe_drop(KT_DROP_SPECULATION);
	return true;
}

/* NULL, with no lock taken, if the clause has to end. */
static struct kt_speculation *lock_speculation(struct kt_vm *vm, uint64_t id)
{
	if (id > kt_probing.script->speculations)
		kt_probe_fault(vm, KT_FAULT_ILLEGAL, 0);
	else if (lock(vm, KT_DROP_SPECULATIVE))
		return &kt_probing.speculations[id - 1];
	return NULL;
}

bool kt_call_speculate(struct kt_vm *vm, unsigned unused, uint64_t *words)
{
	struct kt_speculation *to = *words ? lock_speculation(vm, *words) : NULL;
	size_t count = kt_record_close(kt_cpu_of(vm));

	(void)unused;
	if (!to)
		return !*words;
	if (to->is_active && count < kt_probing.speculation_words - to->used) {
		to->words[to->used] = count;
		__builtin_memcpy(&to->words[to->used + 1], kt_cpu_of(vm)->record, 8 * count);
		to->used += 1 + (uint32_t)count;
	} else {
		kt_probe_drop(KT_DROP_SPECULATIVE);
	}
	unlock();
	return true;
}

bool kt_call_resolve(struct kt_vm *vm, unsigned commits, uint64_t *words)
{
	struct kt_speculation *from = *words ? lock_speculation(vm, *words) : NULL;

	if (!from)
		return !*words;
	for (uint64_t at = 0; commits && at < from->used; at += 1 + from->words[at])
		kt_ring_write(&kt_probing.ring, KT_SHARED, &from->words[at + 1], from->words[at]);
	from->used = 0;
	from->is_active = false;
	unlock();
	return true;
}
