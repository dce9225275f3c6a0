#include "inspect/dtrace/totals.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/map.h"

uint64_t kti_last_bucket(const struct kt_script_map *map)
{
	return map->kind == KT_MAP_QUANTIZE ? 2 * KT_QUANTIZE_ZERO : map->levels + 1;
}

int64_t kti_bucket_value(const struct kt_script_map *map, uint64_t index)
{
	if (map->kind == KT_MAP_LQUANTIZE)
		return (int32_t)map->base + (int64_t)(index ? index - 1 : 0) * map->step;
	return index < KT_QUANTIZE_ZERO   ? -((int64_t)1 << (KT_QUANTIZE_ZERO - 1 - index))
	       : index > KT_QUANTIZE_ZERO ? (int64_t)1 << (index - KT_QUANTIZE_ZERO - 1)
					  : 0;
}

int64_t kti_total_value(const struct kti_aggregation *aggregation, const struct kti_total *total)
{
	int64_t value =
		aggregation->map->kind == KT_MAP_COUNT ? (int64_t)total->count : total->value;

	if (aggregation->map->kind == KT_MAP_AVG)
		value = (int64_t)total->count > 0 ? value / (int64_t)total->count : 0;
	return value / aggregation->divisor;
}

static struct kti_total copy_of(const struct kti_total *total, bool clears, struct kti_arena *arena)
{
	struct kti_total copy = { .identity = kti_arena_text(arena, total->identity,
							     strlen(total->identity)) };

	KTI_EACH(key, &total->keys)
		*KTI_PUSH(arena, &copy.keys) = (struct kti_datum){
			key->type, key->number,
			key->text ? kti_arena_text(arena, key->text, strlen(key->text)) : NULL
		};
	if (clears)
		return copy;
	copy.value = total->value;
	copy.count = total->count;
	KTI_EACH(bucket, &total->buckets)
		*KTI_PUSH(arena, &copy.buckets) = *bucket;
	return copy;
}

void kti_totals_keep(struct kti_aggregation *aggregation, uint32_t generation,
		     const struct kti_total *rows, size_t count, bool clears)
{
	kti_arena_free(&aggregation->arena);
	aggregation->earlier = (kti_totals){ 0 };
	aggregation->generation = generation + 1;
	for (size_t i = 0; i < count; i++)
		*KTI_PUSH(&aggregation->arena, &aggregation->earlier) =
			copy_of(&rows[i], clears, &aggregation->arena);
}

static const char *identity_of(const kti_data *keys, struct kti_arena *arena)
{
	const char *text = "";

	KTI_EACH(key, keys)
		text = key->text ? kti_arena_format(arena, "%s%zu:%s", text, strlen(key->text),
						    key->text)
				 : kti_arena_format(arena, "%s%" PRIx64 ",", text, key->number);
	return text;
}

static int64_t wrapping_sum(int64_t left, int64_t right)
{
	return (int64_t)((uint64_t)left + (uint64_t)right);
}

static void add(struct kti_total *total, unsigned kind, uint32_t index, int64_t value,
		uint64_t count, struct kti_arena *arena)
{
	if (kind != KT_MAP_MIN && kind != KT_MAP_MAX)
		total->value = wrapping_sum(total->value, value);
	else if (!total->count || (value < total->value) == (kind == KT_MAP_MIN))
		total->value = value;
	total->count += count;
	if (kind < KT_MAP_QUANTIZE)
		return;

	size_t before = KTI_COUNT_UP_TO(&total->buckets, index);

	if (before && total->buckets.items[before - 1].index == index) {
		total->buckets.items[before - 1].count =
			wrapping_sum(total->buckets.items[before - 1].count, value);
	} else {
		*KTI_PUSH(arena, &total->buckets) = (struct kti_bucket){ index, value };
		KTI_SORT(&total->buckets, kti_compare_keys);
	}
}

static int by_key(const void *left, const void *right)
{
	const kti_data *a = &((const struct kti_total *)left)->keys,
		       *b = &((const struct kti_total *)right)->keys;
	int order = 0;

	for (size_t i = 0; i < a->count && !order; i++) {
		const struct kti_datum *x = &a->items[i], *y = &b->items[i];

		order = x->text ? strcmp(x->text, y->text)
			: kti_datum_is_signed(x)
				? KTI_COMPARE((int64_t)x->number, (int64_t)y->number)
				: KTI_COMPARE(x->number, y->number);
	}
	return order;
}

static int by_value(const void *left, const void *right)
{
	int order = KTI_COMPARE(((const struct kti_total *)left)->rank,
				((const struct kti_total *)right)->rank);

	return order ? order : by_key(left, right);
}

void kti_totals_sort(kti_totals *totals)
{
	KTI_SORT(totals, by_value);
}

static void put_in_order(const struct kti_aggregation *aggregation, uint32_t flags,
			 kti_totals *totals)
{
	struct kti_aggregation undivided = { .map = aggregation->map, .divisor = 1 };

	KTI_EACH(total, totals) {
		total->rank = aggregation->map->kind < KT_MAP_QUANTIZE
				      ? kti_total_value(&undivided, total)
				      : 0;
		KTI_EACH(bucket, &total->buckets)
			total->rank += (long double)bucket->count *
				       kti_bucket_value(aggregation->map, bucket->index);
	}
	KTI_SORT(totals, flags & KT_SCRIPT_SORT_BY_KEY ? by_key : by_value);
	for (size_t i = 0; flags & KT_SCRIPT_SORT_REVERSED && i < totals->count / 2; i++) {
		struct kti_total first = totals->items[i];

		totals->items[i] = totals->items[totals->count - 1 - i];
		totals->items[totals->count - 1 - i] = first;
	}
}

struct kti_error *kti_totals_of(const struct kti_aggregation *aggregation, uint32_t generation,
				const kti_cursors *cpus, const struct kti_decoder *decoder,
				kti_totals *totals)
{
	struct kti_arena *arena = decoder->arena;
	const struct kt_script_map *map = aggregation->map;
	struct kti_map places = { 0 }; /* an index plus one */
	bool is_damaged = false;

	*totals = (kti_totals){ 0 };
	KTI_EACH(total, &aggregation->earlier) {
		*KTI_PUSH(arena, totals) = copy_of(total, false, arena);
		kti_map_add(&places, total->identity, 0, (void *)(uintptr_t)totals->count);
	}
	KTI_EACH(cpu, cpus) {
		for (struct kti_cursor rest = *cpu; rest.left && !rest.bad;
		     is_damaged |= rest.bad) {
			kti_take(&rest, 8);

			uint64_t tag = kti_take(&rest, 8), value = kti_take(&rest, 8),
				 count = kti_take(&rest, 8);
			struct kti_cursor words =
				kti_take_bytes(&rest, 8 * (size_t)KT_TAG_KEY_WORDS(tag));

			is_damaged |= KT_TAG_MAP(tag) >= decoder->script->maps.count;
			if (KT_TAG_MAP(tag) != aggregation->index || !count ||
			    KT_TAG_GENERATION(tag) < aggregation->generation ||
			    KT_TAG_GENERATION(tag) > generation)
				continue;

			kti_data keys = kti_data_take(decoder, map->types, &words);
			const char *identity = identity_of(&keys, arena);

			if ((rest.bad |=
			     words.bad || words.left || KT_TAG_BUCKET(tag) > kti_last_bucket(map)))
				continue;
			if (kti_map_add(&places, identity, 0,
					(void *)(uintptr_t)(totals->count + 1)))
				*KTI_PUSH(arena, totals) =
					(struct kti_total){ .keys = keys, .identity = identity };
			add(&totals->items[(uintptr_t)kti_map_get(&places, identity, 0) - 1],
			    map->kind, KT_TAG_BUCKET(tag), (int64_t)value, count, arena);
		}
	}
	kti_map_free(&places);
	put_in_order(aggregation, decoder->script->header.flags, totals);
	return is_damaged ? kti_error(KTI_ECORRUPT, "the script's aggregations are damaged") : NULL;
}
