/* Aggregations. Each CPU has its own, which ktinspect adds up, so they need no lock.
 *
 * clear() and trunc() only begin a new generation. What came before stays as it was until ktinspect
 * has read it, so an interval's figures are exact however late that is. */
#include "stub/base/divide.h"
#include "stub/probe/probe.h"

KT_STUB_CODE;

static uint32_t power_bucket(int64_t value)
{
	uint64_t size = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
	uint32_t bits = size != 0;

	for (uint32_t step = 32; step; step /= 2) {
		if (size >> step) {
			size >>= step;
			bits += step;
		}
	}
	bits = bits < KT_QUANTIZE_ZERO ? bits : KT_QUANTIZE_ZERO;
	return value < 0 ? KT_QUANTIZE_ZERO - bits : KT_QUANTIZE_ZERO + bits;
}

static uint32_t linear_bucket(const struct kt_script_map *map, int64_t value)
{
	int64_t base = (int32_t)map->base;
	uint64_t level = kt_divide((uint64_t)value - (uint64_t)base, map->step);

	return value < base ? 0 : 1 + (level < map->levels ? (uint32_t)level : map->levels);
}

/* A core can be taken at any instruction, so an entry is whole before it counts as used. */
static __attribute__((noinline)) uint64_t *add_entry(struct kt_heap *heap, uint64_t tag,
						     const uint64_t *key)
{
	uint32_t size = KT_ENTRY_KEYS + KT_TAG_KEY_WORDS(tag),
		 *bucket = kt_bucket_for(heap, tag, key);
	uint64_t *entry = &heap->words[heap->used];

	if (size > heap->size - heap->used) {
		kt_probe_drop(KT_DROP_AGGREGATION);
		return NULL;
	}
	entry[KT_ENTRY_LINK] = *bucket;
	entry[KT_ENTRY_TAG] = tag;
	entry[KT_ENTRY_VALUE] = entry[KT_ENTRY_COUNT] = 0;
	__builtin_memcpy(&entry[KT_ENTRY_KEYS], key, KT_TAG_KEY_WORDS(tag) * sizeof(*key));
	*bucket = heap->used + 1;
	__atomic_store_n(&heap->used, heap->used + size, __ATOMIC_RELEASE);
	return entry;
}

static inline uint64_t *entry_for(struct kt_heap *heap, uint64_t tag, const uint64_t *key)
{
	for (uint64_t link = *kt_bucket_for(heap, tag, key); link;) {
		uint64_t *entry = &heap->words[link - 1];

		if (kt_entry_is(entry, tag, key))
			return entry;
		link = entry[KT_ENTRY_LINK];
	}
	return add_entry(heap, tag, key);
}

static __attribute__((noinline)) bool aggregate(struct kt_probe_cpu *cpu, unsigned index,
						const uint64_t *words)
{
	const struct kt_script_map *map = &kt_probing.maps[index];
	const uint64_t *inputs = words + map->keys;
	int64_t value = map->kind == KT_MAP_COUNT ? 0 : (int64_t)*inputs;
	uint32_t bucket = map->kind == KT_MAP_QUANTIZE    ? power_bucket(value)
			  : map->kind == KT_MAP_LQUANTIZE ? linear_bucket(map, value)
							  : 0;
	size_t count;

	if (!kt_keys_pack(cpu, map, words, &count))
		return false;

	uint64_t *entry = entry_for(
		&cpu->aggregations,
		KT_TAG(KT_LOAD(kt_probing.generations[index]), bucket, index, count), cpu->key);

	if (!entry)
		return true;
	if (map->kind != KT_MAP_MIN && map->kind != KT_MAP_MAX)
		entry[KT_ENTRY_VALUE] += map->kind >= KT_MAP_QUANTIZE ? inputs[1] : (uint64_t)value;
	else if (!entry[KT_ENTRY_COUNT] ||
		 (value < (int64_t)entry[KT_ENTRY_VALUE]) == (map->kind == KT_MAP_MIN))
		entry[KT_ENTRY_VALUE] = (uint64_t)value;
	entry[KT_ENTRY_COUNT]++;
	return true;
}

/* The commonest case, a count by numbers or by nothing, finds its keys as they lie. */
bool kt_call_aggregate(struct kt_vm *vm, unsigned index, uint64_t *words)
{
	const struct kt_script_map *map = &kt_probing.maps[index];

	if (map->kind != KT_MAP_COUNT || map->blob_keys)
		return aggregate(kt_cpu_of(vm), index, words);

	uint64_t *entry = entry_for(
		&kt_cpu_of(vm)->aggregations,
		KT_TAG(KT_LOAD(kt_probing.generations[index]), 0, index, map->keys), words);

	if (entry)
		entry[KT_ENTRY_COUNT]++;
	return true;
}

bool kt_call_generation(struct kt_vm *vm, unsigned index, uint64_t *words)
{
	(void)vm;
	*words = KT_LOAD(kt_probing.generations[index]);
	return true;
}

bool kt_call_retire(struct kt_vm *vm, unsigned index, uint64_t *words)
{
	(void)vm;
	*words = __atomic_fetch_add(&kt_probing.generations[index], 1, __ATOMIC_RELAXED);
	return true;
}

void kt_aggregations_forget(struct kt_heap *heap)
{
	uint32_t kept = 0;

	__builtin_memset(heap->buckets, 0, sizeof(*heap->buckets) << (64 - heap->shift));
	for (uint32_t at = 0, size; at < heap->used; at += size) {
		uint64_t tag = heap->words[at + KT_ENTRY_TAG], *entry = &heap->words[kept];

		size = KT_ENTRY_KEYS + KT_TAG_KEY_WORDS(tag);
		if (KT_TAG_GENERATION(tag) != kt_probing.generations[KT_TAG_MAP(tag)])
			continue;
		__builtin_memmove(entry, &heap->words[at], size * sizeof(*entry));

		uint32_t *bucket = kt_bucket_for(heap, tag, &entry[KT_ENTRY_KEYS]);

		entry[KT_ENTRY_LINK] = *bucket;
		*bucket = kept + 1;
		kept += size;
	}
	heap->used = kept;
}
