/* A compiled D script, what it records, and the orders of the service "probe". See docs/probes.md.
 */
#ifndef KT_ABI_PROBE_H
#define KT_ABI_PROBE_H

#include <kt/abi/vm.h>
#include <stdint.h>

#define KT_PROBE_VERSION 1

#define KT_PROBE_MAX_CODE 4096 /* bytes in a clause */
#define KT_PROBE_MAX_GLOBALS 256
#define KT_PROBE_MAX_LOCALS 64
#define KT_PROBE_MAX_MAPS 256
#define KT_PROBE_MAX_KEYS 8
#define KT_PROBE_MAX_TIMERS 8
#define KT_PROBE_MAX_SPECULATIONS 1024
#define KT_PROBE_MAX_ARGS 12
#define KT_PROBE_MAX_FRAMES 100
#define KT_PROBE_MAX_LEVELS 65535
#define KT_PROBE_MAX_STRING 1024 /* with its NUL, as D counts */
#define KT_PROBE_MIN_PERIOD_NS 200000
#define KT_PROBE_MAX_LEASE_MS 600000

/* ---- Blobs: strings, stacks and copied memory
 *
 * On the machine's stack and in a script, one is a word that says where its bytes are: among the
 * script's constants, or with KT_BLOB_MADE in the firing's scratch memory. 0 is the empty string.
 * In a record or a key the word is followed, if it has that flag, by the bytes and then by zeros up
 * to a whole word. */
#define KT_BLOB(offset, len) ((uint64_t)(offset) << 12 | (len))
#define KT_BLOB_MAX 4095
#define KT_BLOB_LEN(word) ((uint32_t)(word)&KT_BLOB_MAX)
#define KT_BLOB_OFFSET(word) ((uint32_t)((word) >> 12))
#define KT_BLOB_MADE ((uint64_t)1 << 63)

/* ---- A script: a kt_script and the tables that it locates
 *
 * Each structure is nothing but 32-bit words, in the kernel's byte order. */

enum kt_script_table {
	KT_TABLE_FAMILIES,
	KT_TABLE_PROBES,
	KT_TABLE_ENABLINGS, /* a word each: a clause's index */
	KT_TABLE_CLAUSES,
	KT_TABLE_ACTIONS,
	KT_TABLE_MAPS,
	KT_TABLE_CODE, /* these two are bytes */
	KT_TABLE_CONSTANTS,
	KT_TABLES
};

enum kt_script_flags {
	KT_SCRIPT_QUIET = 1,
	KT_SCRIPT_FLOW = 2,
	KT_SCRIPT_SORT_BY_KEY = 4,
	KT_SCRIPT_SORT_REVERSED = 8,
};

struct kt_script {
	uint32_t version, flags, lease_ms, string_size;
	uint32_t globals, locals, speculations;
	/* Wishes, in bytes. With 0, or more than there is, the kernel chooses. */
	uint32_t buffer_size, variable_size, speculation_size;
	struct {
		uint32_t offset, size; /* in bytes */
	} tables[KT_TABLES];
};

enum kt_probe_kind {
	KT_PROBE_BEGIN,
	KT_PROBE_END,
	KT_PROBE_ERROR,
	KT_PROBE_TICK,
	KT_PROBE_PROFILE,
	/* A probe of these kinds has as its target an index in the kernel's list for that kind. */
	KT_PROBE_STATIC,
	KT_PROBE_EVENT,
	KT_PROBE_SYSCALL,
	KT_PROBE_FUNCTION,
	KT_PROBE_KINDS
};

/* What many probes have in common. The names are blobs. */
struct kt_script_family {
	uint32_t kind, is_return;
	uint32_t provider, module, name;
	uint32_t period_low, period_high; /* in nanoseconds */
};

struct kt_script_probe {
	uint32_t family, target, id, function;
	uint32_t first, count; /* of its enablings */
};

struct kt_script_clause {
	uint32_t code, size;
	uint32_t first, count; /* of its actions */
};

/* What a statement adds to its clause's record, after one word for each of its aggregations: that
 * one's generation. */
enum kt_action_kind {
	KT_DO_NOTHING,
	KT_DO_TRACE,
	KT_DO_TRACEMEM,
	KT_DO_PRINTF,
	KT_DO_EXIT,
	KT_DO_PRINTA,
	KT_DO_CLEAR,
	KT_DO_TRUNC,
	KT_DO_NORMALIZE,
};

/* A value's type is one of these, or an integer's size in bytes, plus KT_VALUE_UNSIGNED. */
enum kt_value_type {
	KT_VALUE_UNSIGNED = 16,
	KT_VALUE_POINTER = 32,
	KT_VALUE_SYMBOL,
	KT_VALUE_PLACE, /* a symbol and an offset */
	KT_VALUE_MODULE,
	KT_VALUE_STRING = 64, /* the rest are blobs */
	KT_VALUE_BYTES,
	KT_VALUE_STACK,
	KT_VALUE_USER_STACK,
};

/* One for each statement. */
struct kt_script_action {
	uint32_t start; /* in its clause's code */
	uint32_t kind, line;
	uint32_t format, maps, types; /* blobs; the last two have a byte for each */
};

enum kt_map_kind {
	KT_MAP_COUNT,
	KT_MAP_SUM,
	KT_MAP_MIN,
	KT_MAP_MAX,
	KT_MAP_AVG,
	KT_MAP_QUANTIZE,
	KT_MAP_LQUANTIZE,
	KT_MAP_NUMBERS, /* these two are variables, and the others aggregations */
	KT_MAP_STRINGS,
	KT_MAP_KINDS
};

/* How many words an aggregation takes after its keys: a value, and for a histogram its weight. */
#define KT_MAP_INPUTS(kind) ((kind) == KT_MAP_COUNT ? 0U : (kind) < KT_MAP_QUANTIZE ? 1U : 2U)

struct kt_script_map {
	uint32_t kind, keys, blob_keys; /* the last has a bit for each key */
	uint32_t base, step, levels;    /* of lquantize; the base is signed */
	uint32_t name, types;           /* blobs */
};

/* ---- What a clause may call, with what it pops and pushes */

enum kt_probe_call {
	KT_CALL_ARGUMENT,    /* -> the operand's */
	KT_CALL_FACT,        /* -> the operand's kt_probe_fact */
	KT_CALL_GLOBAL,      /* -> value */
	KT_CALL_SET_GLOBAL,  /* value -> value */
	KT_CALL_LOCAL,       /* -> value */
	KT_CALL_SET_LOCAL,   /* value -> value */
	KT_CALL_LOOK_UP,     /* keys -> value; for these five the operand is a map */
	KT_CALL_STORE,       /* keys, value -> value */
	KT_CALL_AGGREGATE,   /* keys, inputs -> */
	KT_CALL_GENERATION,  /* -> generation */
	KT_CALL_RETIRE,      /* -> generation, and the next one begins */
	KT_CALL_PUT,         /* value ->; it is a blob if the operand is 1 */
	KT_CALL_SUBMIT,      /* -> */
	KT_CALL_SPECULATION, /* -> id */
	KT_CALL_SPECULATE,   /* id ->; in place of SUBMIT */
	KT_CALL_RESOLVE,     /* id ->; the operand is 1 to commit, and 0 to discard */
	KT_CALL_EXIT,        /* status -> status */
	KT_CALL_STRING,      /* address, limit -> blob; for these three 1 means the user's */
	KT_CALL_BYTES,       /* address, size -> blob */
	KT_CALL_STACK,       /* depth -> blob */
	KT_CALL_ADDRESS,     /* blob -> address */
	KT_CALL_ELEMENT,     /* blob, index -> a byte, or with 1 a word */
	KT_CALL_COMPARE,     /* blob, blob -> -1, 0 or 1 */
	KT_CALL_JOIN,        /* blob, blob -> blob */
	KT_CALL_SUBSTRING,   /* blob, start, length -> blob */
	KT_CALL_FIND,        /* blob, blob -> the first index, or with 1 the last; or -1 */
	KT_CALLS
};

enum kt_probe_fact {
	KT_FACT_PROVIDER,
	KT_FACT_MODULE,
	KT_FACT_FUNCTION,
	KT_FACT_NAME,
	KT_FACT_ID,
	KT_FACT_ENABLING,
	KT_FACT_CPU,
	KT_FACT_TIME,
	KT_FACT_WALL_TIME,
	KT_FACT_ERRNO,
	KT_FACT_THREAD,
	KT_FACT_SELF, /* the first key of a thread's own variables */
	KT_FACT_TID,
	KT_FACT_PID,
	KT_FACT_EXECNAME,
	KT_FACTS
};

/* ---- What a script leaves, in 64-bit words */

/* A record's first word. That of a fault is followed by the arguments of ERROR from arg2 on. */
#define KT_FIRING(probe, clause, cpu) ((uint64_t)(probe) << 32 | (uint64_t)(clause) << 16 | (cpu))
#define KT_FIRING_PROBE(word) ((uint32_t)((word) >> 32))
#define KT_FIRING_CLAUSE(word) ((uint16_t)((word) >> 16)) /* among the probe's enablings */
#define KT_FIRING_CPU(word) ((unsigned)(word)&0x7fff)
#define KT_FIRING_FAULT 0x8000

/* A CPU's aggregations are a series of entries. Each bucket of a histogram has its own. */
enum kt_entry_word {
	KT_ENTRY_LINK,
	KT_ENTRY_TAG,
	KT_ENTRY_VALUE,
	KT_ENTRY_COUNT,
	KT_ENTRY_KEYS
};

#define KT_TAG(generation, bucket, map, key_words) \
	((uint64_t)(generation) << 33 | (uint64_t)(bucket) << 16 | (map) << 8 | (key_words))
#define KT_TAG_GENERATION(tag) ((uint32_t)((tag) >> 33))
#define KT_TAG_BUCKET(tag) ((uint32_t)((tag) >> 16) & 0x1ffff)
#define KT_TAG_MAP(tag) ((uint8_t)((tag) >> 8))
#define KT_TAG_KEY_WORDS(tag) ((uint8_t)(tag))

/* quantize has a bucket for 0, and one for each power of two on either side. */
#define KT_QUANTIZE_ZERO 63

enum kt_probe_state {
	KT_SCRIPT_NONE,
	KT_SCRIPT_RUNNING,
	KT_SCRIPT_EXITED, /* it called exit(), and END is still to fire */
	KT_SCRIPT_ABANDONED,
	KT_SCRIPT_ENDED,
};

enum kt_probe_drop {
	KT_DROP_AGGREGATION,
	KT_DROP_VARIABLE,
	KT_DROP_SPECULATIVE,
	KT_DROP_SPECULATION,
	KT_DROP_RETURN,
	KT_DROP_STRAY, /* a firing on a CPU that kt_probe_init was not told of */
	KT_DROPS
};

/* ---- The service. An order's letter comes first, and numbers are little-endian. */

enum kt_probe_order {
	/* A kind follows. The answer has for each target in turn: of a function its 8-byte address,
	 * and otherwise a module, a function and a name, each with a NUL. One that cannot be probed
	 * has an address of 0, or no name. For KT_PROBE_BEGIN it is the tag of a thread's type. */
	KT_PROBE_LIST = 'l',
	KT_PROBE_WRITE = 'w', /* a 4-byte offset, and that part of the script; in order */
	KT_PROBE_START = 's', /* answers with the 4-byte index of each probe that it leaves off */
	KT_PROBE_RENEW = 'r',
	KT_PROBE_FORGET = 'f', /* the entries of retired generations */
	KT_PROBE_FINISH = 'e',
};

/* The refusal that means: let the kernel run, and ask again. The lease has been renewed. */
#define KT_PROBE_BUSY "a CPU is in the middle of a probe"

#endif
