/* Recording an event. */
#include "stub/base/clock.h"
#include "stub/base/divide.h"
#include "stub/base/format.h"
#include "stub/base/probed.h"
#include "stub/trace/tracer.h"

#define QUICK_ARGS (KT_SLOT_WORDS - KT_EVENT_HEADER_WORDS)
#define UNLIKELY(condition) __builtin_expect(condition, 0)

/* A port whose ticks have no steady rate needs more. */
#ifndef KT_SYNCS_PER_SECOND
#define KT_SYNCS_PER_SECOND 10
#endif

uint64_t kt_trace_ticks(void)
{
	struct kt_pin pin;

	kt_port_pin(&pin);
	kt_port_unpin(&pin);
	return pin.ticks;
}

/* The clock was read between two counts, which bounds the offset. Moving it no further than those
 * bounds demand means that a CPU that was held up meanwhile does no harm. */
static void narrow_offset(struct kt_trace_cpu *cpu, uint64_t rate)
{
	uint64_t before = kt_trace_ticks(), ns = kt_port_time_ns(), after = kt_trace_ticks();
	uint64_t now = kt_scale(ns, rate, KT_NS_PER_SECOND);

	if (ns == KT_NO_TIME)
		return;
	if ((int64_t)(cpu->offset + after - now) < 0)
		cpu->offset = now - after;
	else if ((int64_t)(cpu->offset + before - now) > 0)
		cpu->offset = now - before;
}

static void synchronize(struct kt_trace_cpu *cpu, uint64_t ticks)
{
	uint64_t rate = kt_tracing.ticks_per_second;

	/* Several times, since the first reading may be a slow one. */
	for (int i = 0; i < 3 && (!cpu->sync_span || KT_LOAD(kt_tracing.resynchronize)); i++)
		narrow_offset(cpu, rate);
	cpu->synced_at = ticks;
	cpu->sync_span = kt_divide(rate, KT_SYNCS_PER_SECOND) + 1;
}

static inline bool is_in_sync(const struct kt_trace_cpu *cpu, uint64_t ticks)
{
	return ticks - cpu->synced_at < cpu->sync_span;
}

/* Loaded apart, since one wide load would have to wait for the port's two stores. */
static inline uint64_t who(const struct kt_pin *pin)
{
	return (uint64_t)KT_LOAD(pin->pid) << 32 | KT_LOAD(pin->tid);
}

static bool is_ready(struct kt_tracer *tracer, const struct kt_pin *pin)
{
	if (pin->cpu >= tracer->cpu_count)
		return false;
	if (is_in_sync(&tracer->cpus[pin->cpu], pin->ticks))
		return true;
	if (kt_tracing.attend && !kt_tracing.attend(tracer, pin->cpu))
		return false;
	synchronize(&tracer->cpus[pin->cpu], pin->ticks);
	return true;
}

void kt_trace_write(struct kt_tracer *tracer, const struct kt_pin *pin, uint64_t *words,
		    size_t count)
{
	if (!is_ready(tracer, pin)) {
		__atomic_fetch_add(&tracer->strays, 1, __ATOMIC_RELAXED);
		return;
	}

	struct kt_trace_cpu *cpu = &tracer->cpus[pin->cpu];

	words[KT_EVENT_TICKS] = pin->ticks + cpu->offset;
	words[KT_EVENT_WHO] = who(pin);
	kt_ring_write(&cpu->ring, KT_LOCAL, words, count);
}

void kt_trace_mark(struct kt_tracer *tracer, uint32_t change, const char *text, uint64_t number)
{
	uint64_t words[KT_EVENT_HEADER_WORDS + KT_PACKED_WORDS] = {
		[KT_EVENT_WHAT] = (uint64_t)change << 32 | KT_WHAT_CHANGE
	};
	size_t count = kt_pack(&words[KT_EVENT_HEADER_WORDS], "%s%llu",
			       (uint64_t[]){ (uintptr_t)text, number }, 2);
	bool is_empty = true;
	struct kt_pin pin;

	for (unsigned cpu = 0; cpu < tracer->cpu_count; cpu++)
		is_empty &= KT_LOAD64(tracer->cpus[cpu].ring.head) ==
			    KT_LOAD64(tracer->cpus[cpu].ring.start);
	if (is_empty)
		return;
	kt_port_pin(&pin);
	kt_trace_write(tracer, &pin, words, KT_EVENT_HEADER_WORDS + count);
	kt_port_unpin(&pin);
}

/* The same as kt_trace_write for the common case. False, with nothing done, if anything is out of
 * the ordinary. */
static inline bool write_quickly(const struct kt_trace_site *site, const struct kt_pin *pin,
				 const uint64_t *args)
{
	uint64_t ticks = pin->ticks, head;

	if (UNLIKELY(pin->cpu >= site->tracer->cpu_count))
		return false;

	struct kt_trace_cpu *cpu = &site->tracer->cpus[pin->cpu];

	if (UNLIKELY(!is_in_sync(cpu, ticks) || !kt_ring_reserve_one(&cpu->ring, KT_LOCAL, &head)))
		return false;

	uint32_t position = KT_RING_POSITION(head);
	uint64_t stamp = KT_STAMP(KT_RING_NUMBER(head), position, 0) | KT_STAMP_FIRST;
	struct kt_slot *slot = kt_ring_claim(&cpu->ring, KT_LOCAL, position, stamp);

	if (UNLIKELY(!slot)) {
		kt_ring_give_up(&cpu->ring, position + 1);
		return true;
	}
	KT_STORE_GUARDED(slot->words[KT_EVENT_TICKS], ticks + cpu->offset);
	KT_STORE_GUARDED(slot->words[KT_EVENT_WHO], who(pin));
	KT_STORE_GUARDED(slot->words[KT_EVENT_WHAT], (uintptr_t)site);
#pragma GCC unroll 4
	for (size_t i = 0; i < QUICK_ARGS; i++)
		KT_STORE_GUARDED(slot->words[KT_EVENT_HEADER_WORDS + i], args[i]);
	kt_ring_publish(slot, stamp);
	return true;
}

bool kt_trace_passes_pid(const struct kt_tracer *tracer, uint64_t pid)
{
	uint32_t count = KT_LOAD(tracer->pid_count);

	for (uint32_t i = 0; i < count; i++)
		if (KT_LOAD(tracer->pids[i]) == pid)
			return true;
	return !count;
}

static size_t pack_bytes(uint64_t *packed, const uint64_t *args)
{
	const void *data = (const void *)(uintptr_t)args[1];
	size_t len = !data ? 0 : args[0] < KT_MAX_COPIED ? (size_t)args[0] : KT_MAX_COPIED;

	packed[1 + KT_WORDS_FOR(len)] = 0;
	packed[0] = args[0];
	packed[1] = len | (len < args[0] ? KT_STRING_CUT : 0);
	if (len)
		__builtin_memcpy(&packed[2], data, len);
	return 2 + KT_WORDS_FOR(len);
}

static __attribute__((__noinline__)) void write_thoroughly(struct kt_recorded *event,
							   const uint64_t *args, const void *caller)
{
	const struct kt_trace_site *site = event->site;
	struct kt_tracer *tracer = event->tracer;
	uint64_t words[KT_EVENT_HEADER_WORDS + 1 + KT_PACKED_WORDS];
	uint64_t *payload = &words[KT_EVENT_HEADER_WORDS];

	/* A switch to a process is as much its event as a switch from it. */
	if (!kt_trace_passes_pid(tracer, event->pin->pid) &&
	    !(site && site->flags & KT_SITE_SWITCH &&
	      kt_trace_passes_pid(tracer, args[KT_SWITCH_PID])))
		return;
	words[KT_EVENT_WHAT] =
		site ? (uintptr_t)site : (uint64_t)event->debugid << 32 | KT_WHAT_RAW;
	if (KT_LOAD(tracer->callers)) {
		words[KT_EVENT_WHAT] |= KT_WHAT_CALLER;
		*payload++ = kt_true_return((uintptr_t)caller);
	}

	size_t count = !site ? kt_pack(payload, "", args, 4)
		       : site->flags & KT_SITE_HEX
			       ? pack_bytes(payload, args)
			       : kt_pack(payload, site->format, args, site->arg_count);

	kt_trace_write(tracer, event->pin, words, (size_t)(payload - words) + count);
	event->payload = payload;
	if (__atomic_load_n(&kt_tracing.verbose, __ATOMIC_ACQUIRE))
		kt_tracing.echo(event);
	if (__atomic_load_n(&tracer->has_event_triggers, __ATOMIC_ACQUIRE))
		kt_tracing.fire(event);
	event->payload = NULL; /* It pointed into this frame. */
}

/* With no frame chain, a record is made up of the caller's stack pointer and the return address. */
#if defined(KT_ARCH_SAVES_STACKS) && KT_ARCH_SAVES_STACKS
#define OWN_FRAME()                                                        \
	((uintptr_t)(const uintptr_t[]){ (uintptr_t)__builtin_dwarf_cfa(), \
					 KT_CODE_ADDRESS(__builtin_return_address(0)) })
#else
#define OWN_FRAME() ((uintptr_t)__builtin_frame_address(0))
#endif

void kt_trace_emit_(struct kt_trace_site *site, const uint64_t *args, const void *caller)
{
	unsigned mode = __atomic_load_n(&site->enabled, __ATOMIC_ACQUIRE);
	struct kt_pin pin;

	kt_port_pin(&pin);
	if (UNLIKELY(mode == KT_SITE_QUICK ? !write_quickly(site, &pin, args)
					   : mode == KT_SITE_THOROUGH ||
						     (mode != KT_SITE_OFF &&
						      kt_site_attend(site, args, OWN_FRAME()))))
		write_thoroughly(&(struct kt_recorded){ site->tracer, &pin, site, site->debugid,
							NULL, OWN_FRAME() },
				 args, caller);
	kt_port_unpin(&pin);
}

const struct kt_trace_site *kt_site_of_raw(uint32_t debugid)
{
	KT_EACH_GROUP(group) {
		if (group->type != debugid >> 16)
			continue;
		KT_EACH_SITE(site, group)
			if (site->flags & KT_SITE_FIXED &&
			    site->debugid == KT_DEBUGID_EVENT(debugid))
				return site;
	}
	return NULL;
}

static bool is_masked(uint32_t debugid)
{
	const struct kt_trace_site *site = kt_site_of_raw(debugid);

	return site && !(KT_LOAD(site->group->enable) >> site->bit & 1);
}

void kt_trace_emit_raw_(const struct kt_trace *instance, uint32_t debugid, const uint64_t *args,
			const void *caller)
{
	struct kt_pin pin;

	/* One that only stands for another leaves `recording` set. */
	if (!__atomic_load_n(&instance->recording, __ATOMIC_ACQUIRE) ||
	    !KT_LOAD(instance->tracer->instance->recording) ||
	    !kt_type_passes(instance->tracer, debugid) || is_masked(debugid))
		return;
	kt_port_pin(&pin);
	write_thoroughly(
		&(struct kt_recorded){ instance->tracer, &pin, NULL, debugid, NULL, OWN_FRAME() },
		args, caller);
	kt_port_unpin(&pin);
}
