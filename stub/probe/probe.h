/* What the files of the probe facility share. ktinspect reads some of these members by name.
 *
 * Why it is safe: load.c checks every index in a script and has the VM verify each clause, so the
 * rest trusts those. Only words from the VM's stack are checked as they are used. A script changes
 * only while the world is stopped and no CPU is `busy`. */
#ifndef KT_STUB_PROBE_H
#define KT_STUB_PROBE_H

#include <kt/abi/probe.h>
#include <kt/probe.h>

#include "remote/code.h"
#include "stub/arch/patch.h"
#include "stub/base/probed.h"
#include "stub/base/ring.h"
#include "stub/vm/vm.h"

/* kt/probe.h makes these do nothing where there are no probes. */
#undef kt_probe_timer
#undef kt_probe_forget_stack

#define KT_SCRATCH_SIZE 8192
#define KT_RECORD_WORDS ((size_t)KT_RECORD_MAX_SLOTS * KT_SLOT_WORDS)
#define KT_KEY_WORDS 255
#define KT_SIZE_CLASSES 8

/* Where a probe has fired. */
struct kt_hit {
	const uint64_t *args;
	size_t arg_count;
	uintptr_t more_args; /* where those on the stack are, or 0 */
	uintptr_t pc, fp;    /* from which its stack is walked */
	const struct kt_regs *interrupted;
};

/* Chained hashing in an array of words. A link is an index plus one. */
struct kt_heap {
	uint64_t *words;
	uint32_t *buckets;
	uint32_t used, size;
	unsigned shift; /* from a hash to its bucket */
};

struct kt_probe_cpu {
	struct kt_vm vm;
	/* Either keeps probes from firing here. */
	volatile bool busy, is_stopping;
	uint16_t number;
	struct kt_heap aggregations;

	/* For one firing. */
	struct kt_hit hit;
	const struct kt_script_probe *probe;
	uint32_t enabling, record_len, scratch_used;
	bool knows_time, knows_thread;
	uint64_t time, execname;
	uint32_t tid, pid;

	uint32_t next_return;
	_Alignas(8) uint64_t due[KT_PROBE_MAX_TIMERS];
	uint64_t locals[KT_PROBE_MAX_LOCALS];
	uint64_t key[KT_KEY_WORDS];
	uint64_t record[KT_RECORD_WORDS];
	_Alignas(64) uint8_t scratch[KT_SCRATCH_SIZE];
};

/* Code that has probes, by a sled's or a site's address or by KT_SYSCALL_KEY. */
struct kt_point_of_probes {
	uintptr_t key;
	const struct kt_script_probe *probes[2]; /* by `is_return` */
	struct kt_sled sled;
	bool is_patched, is_refused;
};

#define KT_SYSCALL_KEY(number) (~(uintptr_t)(number))

struct kt_probe_timer {
	const struct kt_script_probe *probe;
	_Alignas(8) uint64_t period, due;
	bool is_per_cpu;
};

struct kt_speculation {
	bool is_active;
	uint32_t used;
	uint64_t *words; /* each record after its length */
};

struct kt_probing {
	uint32_t state, cpu_count;
	struct kt_probe_cpu *cpus;
	int64_t exit_status;
	_Alignas(8) uint64_t drops[KT_DROPS];
	uint64_t nested; /* firings on a CPU that was in a probe already */
	uint32_t buffer_size, variable_size,
		speculation_size; /* what the script's wishes came to */
	struct kt_ring ring;
	const struct kt_script *script;
	uint32_t script_size;
	uint32_t session; /* counts scripts, so that a late return fires none of the next one's */

	/* The script's tables. */
	const struct kt_script_family *families;
	const struct kt_script_probe *probes;
	const uint32_t *enablings;
	const struct kt_script_clause *clauses;
	const struct kt_script_action *actions;
	const struct kt_script_map *maps;
	const uint8_t *code, *constants;
	uint32_t probe_count, map_count, constants_size;

	/* What was set aside for it. */
	struct kt_point_of_probes *points;
	uint32_t point_mask, timer_count, speculation_words;
	const struct kt_script_probe *own[KT_PROBE_ERROR + 1];
	uint64_t *globals;
	struct kt_speculation *speculations;
	struct kt_heap variables;
	uint32_t free_variables[KT_SIZE_CLASSES];
	unsigned lock; /* for those three */

	/* The clock leaves stops out. It stands at `stopped_at` unless that is 0. */
	_Alignas(8) uint64_t stopped_at, stopped_ns, lease_end;
	bool is_armed;
	uintptr_t trial_frame;

	struct kt_probe_config config;
	const uintptr_t *sleds;
	const struct kt_probe_jump *jumps;
	struct kt_trace_site *const *events;
	size_t target_counts[KT_PROBE_KINDS];
	uint8_t *space, *space_end; /* for a script */

	struct kt_probe_timer timers[KT_PROBE_MAX_TIMERS];
	uint32_t generations[KT_PROBE_MAX_MAPS];
};

extern struct kt_probing kt_probing;

static inline struct kt_probe_cpu *kt_cpu_of(struct kt_vm *vm)
{
	return (struct kt_probe_cpu *)vm;
}

/* Returns false, as a clause's function does to end it. */
static inline bool kt_probe_fault(struct kt_vm *vm, enum kt_fault fault, uint64_t address)
{
	vm->fault = fault;
	vm->address = address;
	return false;
}

static inline void kt_probe_drop(enum kt_probe_drop what)
{
	KT_ADD64(kt_probing.drops[what], 1);
}

/* The high bits are the good ones. */
static inline uint64_t kt_mix(uint64_t hash, uint64_t word)
{
	return (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15;
}

/* That key's point, or the free one that it would get. */
static inline struct kt_point_of_probes *kt_point_for(uintptr_t key)
{
	for (uint32_t index = (uint32_t)(kt_mix(0, key) >> 32);; index++) {
		struct kt_point_of_probes *point =
			&kt_probing.points[index & kt_probing.point_mask];

		if (point->key == key || !point->key)
			return point;
	}
}

static inline bool kt_script_runs(void)
{
	return __atomic_load_n(&kt_probing.state, __ATOMIC_RELAXED) == KT_SCRIPT_RUNNING;
}

/* The same, asked first of all by the code that has that key. See refuse_own_path in points.c. */
static inline bool kt_point_is_live(uintptr_t key)
{
	const uintptr_t trial_depth = 2048;

	if (__builtin_expect(kt_script_runs(), 1))
		return true;
	/* Parked CPUs come here too, on other stacks. */
	if (KT_LOAD(kt_probing.trial_frame) - (uintptr_t)__builtin_frame_address(0) < trial_depth)
		kt_point_for(key)->is_refused = true;
	return false;
}

static inline void kt_probe_release(struct kt_probe_cpu *cpu)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	cpu->busy = false;
}

/* With interrupts masked: this CPU, if a probe may fire on it now. It is busy until released. Up to
 * here nothing may be called that can have a probe. */
static inline struct kt_probe_cpu *kt_probe_claim(void)
{
	unsigned number = kt_port_cpu();

	if (number >= kt_probing.cpu_count) {
		kt_probe_drop(KT_DROP_STRAY);
		return NULL;
	}

	struct kt_probe_cpu *cpu = &kt_probing.cpus[number];

	if (cpu->busy) {
		KT_ADD64(kt_probing.nested, 1);
		return NULL;
	}
	if (cpu->is_stopping)
		return NULL;
	cpu->busy = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (kt_script_runs())
		return cpu;
	kt_probe_release(cpu);
	return NULL;
}

/* ---- load.c */

/* Check the script in `space`, and share out the rest of that. Returns NULL, or why not. */
const char *kt_script_load(void);

/* ---- fire.c */

/* Run a probe's clauses on cpu->hit. */
void kt_probe_run(struct kt_probe_cpu *cpu, const struct kt_script_probe *probe);
/* Finish the record that the clause has been building, and return its length. */
size_t kt_record_close(struct kt_probe_cpu *cpu);
kt_vm_function kt_call_put, kt_call_submit, kt_call_exit;

/* ---- calls.c */

extern const struct kt_vm_call kt_probe_calls[KT_CALLS];
kt_vm_allows kt_probe_allows;

/* ---- facts.c */

uint64_t kt_probe_now(void);
kt_vm_function kt_call_argument, kt_call_fact, kt_call_stack;

/* ---- blobs.c: each sets a fault if it fails */

/* A blob's bytes, or NULL. */
const uint8_t *kt_blob_bytes(struct kt_probe_cpu *cpu, uint64_t blob);
/* Scratch memory that lasts for the firing, or NULL. Only kt_blob_keep uses it up. */
void *kt_blob_room(struct kt_probe_cpu *cpu, uint64_t size);
uint64_t kt_blob_keep(struct kt_probe_cpu *cpu, size_t len);
bool kt_blob_copy(struct kt_probe_cpu *cpu, const void *bytes, size_t len, uint64_t *blob);
/* Store a blob as a record has it, and return how many words that took, or 0. Unless it has to be
 * `comparable`, a constant takes only one. */
size_t kt_blob_pack(struct kt_probe_cpu *cpu, uint64_t blob, bool comparable, uint64_t *to,
		    size_t room);
/* The same for a map's keys, into cpu->key. */
bool kt_keys_pack(struct kt_probe_cpu *cpu, const struct kt_script_map *map, const uint64_t *keys,
		  size_t *count);
kt_vm_function kt_call_string, kt_call_bytes, kt_call_address, kt_call_element, kt_call_compare,
	kt_call_join, kt_call_substring, kt_call_find;

/* ---- aggregate.c */

kt_vm_function kt_call_aggregate, kt_call_generation, kt_call_retire;
/* The world is stopped, and the CPU is not busy. */
void kt_aggregations_forget(struct kt_heap *heap);

static inline uint32_t *kt_bucket_for(const struct kt_heap *heap, uint64_t tag, const uint64_t *key)
{
	uint64_t hash = kt_mix(0, tag);

	for (size_t i = 0; i < KT_TAG_KEY_WORDS(tag); i++)
		hash = kt_mix(hash, key[i]);
	return &heap->buckets[hash >> heap->shift];
}

/* An entry of variables is laid out as one of aggregations is. */
static inline bool kt_entry_is(const uint64_t *entry, uint64_t tag, const uint64_t *key)
{
	if (entry[KT_ENTRY_TAG] != tag)
		return false;
	for (size_t i = 0; i < KT_TAG_KEY_WORDS(tag); i++)
		if (entry[KT_ENTRY_KEYS + i] != key[i])
			return false;
	return true;
}

/* ---- shared.c: what CPUs share under the lock */

kt_vm_function kt_call_look_up, kt_call_store, kt_call_speculation, kt_call_speculate,
	kt_call_resolve;

/* ---- points.c: with the world stopped */

/* Whether that target can have a probe. For a function, fills in *sled. */
bool kt_target_is_sound(enum kt_probe_kind kind, size_t target, struct kt_sled *sled);
/* Patch the code for the script's probes, but for those that are refused. False if a write fails.
 */
bool kt_points_arm(void);
void kt_points_disarm(void);

/* ---- sites.c */

void kt_event_fired(const struct kt_trace_site *site, const uint64_t *args, uintptr_t frame);
/* Set every timer to come due one period from now. */
void kt_timers_start(void);
void kt_timers_fire(struct kt_probe_cpu *cpu, const struct kt_regs *regs);

/* ---- returns.c */

/* Have `probe` fire when this call returns. */
void kt_await_return(struct kt_probe_cpu *cpu, struct kt_call_frame *frame,
		     const struct kt_script_probe *probe);
/* Take the memory for calls that await a return probe, and return its end. */
uint8_t *kt_returns_init(uint8_t *memory);
/* With the world stopped: show the true return addresses, and then the gates again. */
void kt_returns_lift(void);
void kt_returns_plant(void);

#endif
