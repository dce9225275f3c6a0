/* Checking a script, which may be anything at all, and giving it memory. */
#include "stub/probe/probe.h"

KT_STUB_CODE;

#define USUAL_SPECULATION_SIZE 16384
#define LEAST_SHARE 4096 /* for the ring, the variables and each CPU's aggregations */
#define MAX_SHARE ((size_t)1 << 30)

static const uint8_t row_sizes[KT_TABLES] = {
	sizeof(struct kt_script_family),
	sizeof(struct kt_script_probe),
	sizeof(uint32_t),
	sizeof(struct kt_script_clause),
	sizeof(struct kt_script_action),
	sizeof(struct kt_script_map),
	1,
	1,
};

static bool is_within(uint64_t first, uint64_t count, uint64_t limit)
{
	return first + count <= limit;
}

static uint32_t rows_of(enum kt_script_table table)
{
	return kt_probing.script->tables[table].size / row_sizes[table];
}

static const void *table_at(enum kt_script_table table)
{
	return kt_probing.space + kt_probing.script->tables[table].offset;
}

static bool find_tables(void)
{
	struct kt_probing *all = &kt_probing;

	for (size_t i = 0; i < KT_TABLES; i++)
		if (all->script->tables[i].offset % sizeof(uint32_t) ||
		    !is_within(all->script->tables[i].offset, all->script->tables[i].size,
			       all->script_size))
			return false;
	all->families = table_at(KT_TABLE_FAMILIES);
	all->probes = table_at(KT_TABLE_PROBES);
	all->enablings = table_at(KT_TABLE_ENABLINGS);
	all->clauses = table_at(KT_TABLE_CLAUSES);
	all->actions = table_at(KT_TABLE_ACTIONS);
	all->maps = table_at(KT_TABLE_MAPS);
	all->code = table_at(KT_TABLE_CODE);
	all->constants = table_at(KT_TABLE_CONSTANTS);
	all->probe_count = rows_of(KT_TABLE_PROBES);
	all->map_count = rows_of(KT_TABLE_MAPS);
	all->constants_size = rows_of(KT_TABLE_CONSTANTS);
	return true;
}

static bool is_within_limits(const struct kt_script *script)
{
	return script->lease_ms <= KT_PROBE_MAX_LEASE_MS && script->string_size &&
	       script->string_size <= KT_PROBE_MAX_STRING &&
	       script->globals <= KT_PROBE_MAX_GLOBALS && script->locals <= KT_PROBE_MAX_LOCALS &&
	       script->speculations <= KT_PROBE_MAX_SPECULATIONS &&
	       kt_probing.map_count <= KT_PROBE_MAX_MAPS;
}

static bool are_maps_sound(void)
{
	for (uint32_t i = 0; i < kt_probing.map_count; i++) {
		const struct kt_script_map *map = &kt_probing.maps[i];

		if (map->kind >= KT_MAP_KINDS || map->keys > KT_PROBE_MAX_KEYS ||
		    (map->kind == KT_MAP_LQUANTIZE &&
		     (!map->step || map->levels > KT_PROBE_MAX_LEVELS)))
			return false;
	}
	return true;
}

static bool are_clauses_sound(void)
{
	_Static_assert(KT_PROBE_MAX_CODE <= KT_SCRATCH_SIZE, "the verifier works there");

	for (uint32_t i = 0; i < rows_of(KT_TABLE_CLAUSES); i++) {
		const struct kt_script_clause *clause = &kt_probing.clauses[i];

		if (clause->size > KT_PROBE_MAX_CODE || clause->count > KT_PROBE_MAX_CODE ||
		    !is_within(clause->code, clause->size, rows_of(KT_TABLE_CODE)) ||
		    !is_within(clause->first, clause->count, rows_of(KT_TABLE_ACTIONS)) ||
		    !kt_vm_verify_clause(kt_probing.code + clause->code, clause->size,
					 kt_probing.cpus->scratch, kt_probe_allows))
			return false;
	}
	for (uint32_t i = 0; i < rows_of(KT_TABLE_ENABLINGS); i++)
		if (kt_probing.enablings[i] >= rows_of(KT_TABLE_CLAUSES))
			return false;
	return true;
}

static bool add_timer(const struct kt_script_probe *probe, const struct kt_script_family *family)
{
	uint64_t period = (uint64_t)family->period_high << 32 | family->period_low;

	if (kt_probing.timer_count == KT_PROBE_MAX_TIMERS || period < KT_PROBE_MIN_PERIOD_NS ||
	    period > INT64_MAX)
		return false;
	kt_probing.timers[kt_probing.timer_count++] =
		(struct kt_probe_timer){ probe, period, 0, family->kind == KT_PROBE_PROFILE };
	return true;
}

static bool add_probe(const struct kt_script_probe *probe)
{
	if (probe->family >= rows_of(KT_TABLE_FAMILIES) || probe->count > UINT16_MAX ||
	    !is_within(probe->first, probe->count, rows_of(KT_TABLE_ENABLINGS)))
		return false;

	const struct kt_script_family *family = &kt_probing.families[probe->family];

	if (family->kind <= KT_PROBE_ERROR)
		kt_probing.own[family->kind] = probe;
	else if (family->kind <= KT_PROBE_PROFILE)
		return add_timer(probe, family);
	return family->kind <= KT_PROBE_ERROR ||
	       (family->kind < KT_PROBE_KINDS && family->is_return <= 1 &&
		kt_target_is_sound(family->kind, probe->target, &(struct kt_sled){ 0 }));
}

/* ---- Memory */

struct pool {
	uint8_t *at;
	size_t left;
	bool is_short;
};

static void *take(struct pool *pool, uint64_t size, bool zeroed)
{
	uint8_t *start = pool->at;

	size = KT_WORDS_FOR(size) * 8;
	if ((pool->is_short |= size > pool->left))
		return NULL;
	pool->at += size;
	pool->left -= size;
	return zeroed ? __builtin_memset(start, 0, size) : start;
}

/* What was wished for, up to half of what is left; or else one of that many parts of it. */
static size_t share(struct pool *pool, size_t wish, size_t parts)
{
	size_t size = !wish ? pool->left / parts : wish < pool->left / 2 ? wish : pool->left / 2;

	return size < LEAST_SHARE ? LEAST_SHARE : size < MAX_SHARE ? size / 8 * 8 : MAX_SHARE;
}

static void take_heap(struct pool *pool, size_t size, struct kt_heap *heap)
{
	const size_t bytes_per_bucket = 128;
	unsigned bits = 1;

	while (bytes_per_bucket << bits < size)
		bits++;
	*heap = (struct kt_heap){ .size = (uint32_t)((size - (sizeof(uint32_t) << bits)) / 8),
				  .shift = 64 - bits };
	heap->buckets = take(pool, sizeof(uint32_t) << bits, true);
	heap->words = take(pool, 8 * (size_t)heap->size, false);
}

static void take_speculations(struct pool *pool, size_t count, size_t wish)
{
	size_t most = pool->left / 3 / count, size = wish ? wish : USUAL_SPECULATION_SIZE;

	kt_probing.speculation_size = (uint32_t)(size < most ? size : most);
	kt_probing.speculation_words = kt_probing.speculation_size / 8;
	kt_probing.speculations = take(pool, count * sizeof(struct kt_speculation), true);
	for (size_t i = 0; i < count && !pool->is_short; i++)
		kt_probing.speculations[i].words =
			take(pool, 8 * (size_t)kt_probing.speculation_words, false);
}

static bool share_out(const struct kt_script *script)
{
	struct kt_probing *all = &kt_probing;
	struct pool pool = { all->space, (size_t)(all->space_end - all->space), false };
	size_t points = 2, ring_size = LEAST_SHARE;

	take(&pool, all->script_size, false);
	while (points <= all->probe_count + (size_t)all->probe_count / 4)
		points *= 2;
	all->point_mask = (uint32_t)points - 1;
	all->points = take(&pool, points * sizeof(*all->points), true);
	all->globals = take(&pool, script->globals * sizeof(*all->globals), true);
	if (script->speculations)
		take_speculations(&pool, script->speculations, script->speculation_size);
	while (2 * ring_size <= share(&pool, script->buffer_size, 2))
		ring_size *= 2;
	kt_ring_init(&all->ring, take(&pool, ring_size, false), ring_size);
	all->buffer_size = (uint32_t)ring_size;
	all->variable_size = (uint32_t)share(&pool, script->variable_size, 3);
	take_heap(&pool, all->variable_size, &all->variables);
	for (uint32_t i = 0; i < all->cpu_count; i++)
		take_heap(&pool, share(&pool, 0, all->cpu_count - i), &all->cpus[i].aggregations);
	return !pool.is_short;
}

const char *kt_script_load(void)
{
	struct kt_probing *all = &kt_probing;

	all->script = (const struct kt_script *)all->space;
	all->session++;
	all->exit_status = all->timer_count = all->speculation_size = 0;
	all->nested = 0;
	__builtin_memset(all->own, 0, sizeof(all->own));
	__builtin_memset(all->drops, 0, sizeof(all->drops));
	__builtin_memset(all->generations, 0, sizeof(all->generations));
	__builtin_memset(all->free_variables, 0, sizeof(all->free_variables));
	if (all->script_size < sizeof(*all->script) || all->script->version != KT_PROBE_VERSION)
		return "the script is for another version of libkt";
	if (!find_tables() || !is_within_limits(all->script) || !are_maps_sound())
		return "the script's tables are bad, or beyond a limit";
	if (!are_clauses_sound())
		return "the verifier rejects a clause";
	for (uint32_t i = 0; i < all->probe_count; i++)
		if (!add_probe(&all->probes[i]))
			return "the script has a probe that does not exist, or is not safe";
	return share_out(all->script) ? NULL
				      : "the script needs more memory than kt_probe_init was given";
}
