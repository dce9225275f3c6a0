/* Functions' returns.
 *
 * For a return probe, the entry replaces the return address with that of a gate. Each call in
 * progress has a gate of its own, so the address alone says which call has returned, on whatever
 * thread, stack or CPU. After a tail call the address that was replaced is another gate's. */
#include "stub/probe/probe.h"
#include "stub/stop/stop.h"

KT_STUB_CODE;

/* A link register may have been saved anywhere in its function's frame, or in a trap's below that.
 * All of the first part is searched, and the rest only until it is found. */
#define NEAR_BYTES 1024
#define FAR_BYTES 16384
#define SEARCH_WORDS 32

static struct pending {
	uintptr_t link; /* 0 while it is free */
	uintptr_t sp;   /* the caller's */
	const struct kt_script_probe *probe;
	uint32_t session, lifted;
	uintptr_t *copies[KT_ARCH_LINK ? 4 : 1]; /* where its gate's address has been lifted from */
} * pending;

static uint32_t pending_count;

static uintptr_t gate_of(const struct pending *call)
{
	return (uintptr_t)kt_arch_gates + (size_t)(call - pending) * KT_ARCH_GATE_SIZE;
}

static struct pending *call_at(uintptr_t address)
{
	uintptr_t offset = address - (uintptr_t)kt_arch_gates;

	return offset < (size_t)KT_MAX_RETURNS * KT_ARCH_GATE_SIZE
		       ? &pending[offset / KT_ARCH_GATE_SIZE]
		       : NULL;
}

static uintptr_t true_return(uintptr_t address)
{
	for (unsigned i = 0; i < KT_MAX_RETURNS && call_at(address); i++)
		address = KT_LOAD(call_at(address)->link);
	return address;
}

_Static_assert(KT_MAX_RETURNS * sizeof(*pending) < KT_PROBE_SIZE(0) / 5,
	       "the least buffer holds them");

uint8_t *kt_returns_init(uint8_t *memory)
{
	pending = __builtin_memset(memory, 0, KT_MAX_RETURNS * sizeof(*pending));
	kt_undo_return_probe = true_return;
	return (uint8_t *)(pending + KT_MAX_RETURNS);
}

static void release(struct pending *call)
{
	KT_STORE(call->sp, 0);
	__atomic_store_n(&call->link, 0, __ATOMIC_RELEASE);
	__atomic_fetch_sub(&pending_count, 1, __ATOMIC_RELAXED);
}

void kt_await_return(struct kt_probe_cpu *cpu, struct kt_call_frame *frame,
		     const struct kt_script_probe *probe)
{
	/* With no return address, as in a thread's first function, it never returns. */
	if (!frame->link)
		return;
	for (unsigned i = 0; i < KT_MAX_RETURNS && KT_LOAD(pending_count) < KT_MAX_RETURNS; i++) {
		struct pending *call = &pending[cpu->next_return++ % KT_MAX_RETURNS];

		if (!__atomic_compare_exchange_n(&call->link, &(uintptr_t){ 0 }, frame->link, false,
						 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			continue;
		__atomic_fetch_add(&pending_count, 1, __ATOMIC_RELAXED);
		call->sp = (uintptr_t)(frame + 1);
		call->probe = probe;
		call->session = kt_probing.session;
		__atomic_store_n(&frame->link, gate_of(call), __ATOMIC_RELEASE);
		return;
	}
	kt_probe_drop(KT_DROP_RETURN);
}

void kt_function_returned(struct kt_call_frame *frame)
{
	uintptr_t interrupts = kt_arch_mask_interrupts();
	struct pending *call = call_at(frame->from - KT_ARCH_GATE_SIZE);
	struct kt_probe_cpu *cpu = kt_script_runs() ? kt_probe_claim() : NULL;

	frame->link = call->link;
	if (cpu && call->session == kt_probing.session) {
		/* Where in the function it returned from is not known. */
		const uint64_t args[] = { UINT64_MAX, frame->saved[KT_ARCH_RESULT] };

		cpu->hit = (struct kt_hit){ args, KT_COUNT(args), 0, frame->link, frame->fp, NULL };
		kt_probe_run(cpu, call->probe);
	}
	release(call);
	if (cpu)
		kt_probe_release(cpu);
	kt_arch_restore_interrupts(interrupts);
}

void kt_probe_forget_stack(uintptr_t bottom, size_t size)
{
	for (size_t i = 0; i < KT_MAX_RETURNS && KT_LOAD(pending_count); i++)
		if (KT_LOAD(pending[i].sp) - bottom - 1 < size)
			release(&pending[i]);
}

/* ---- While the world is stopped */

/* A copy may be signed. Its signature is kept, since it must fit the gate again later. */
static void lift(struct pending *call, uintptr_t *copy)
{
	uintptr_t address = *copy ^ gate_of(call) ^ true_return(call->link);

	if (call->lifted < KT_COUNT(call->copies) &&
	    kt_port_write((uintptr_t)copy, &address, sizeof(address)) == sizeof(address))
		call->copies[call->lifted++] = copy;
}

static void lift_from_stack(struct pending *call)
{
	const size_t near = KT_ARCH_LINK ? NEAR_BYTES : sizeof(uintptr_t);
	uintptr_t words[KT_ARCH_LINK ? SEARCH_WORDS : 1];

	for (uintptr_t end = call->sp, start;
	     call->sp - end < (call->lifted || !KT_ARCH_LINK ? near : FAR_BYTES); end = start) {
		/* Aligned, so that no piece reaches into a guard page. */
		start = (end - 1) / sizeof(words) * sizeof(words);
		if (kt_port_read(words, start, end - start) < end - start ||
		    start - (uintptr_t)kt_probing.config.buffer < kt_probing.config.size)
			return;
		for (size_t i = (end - start) / sizeof(*words); i--;)
			if (kt_arch_strip(words[i]) == gate_of(call))
				lift(call, (uintptr_t *)start + i);
	}
}

void kt_returns_lift(void)
{
	if (!pending_count)
		return;
	for (unsigned cpu = 0; KT_ARCH_LINK && cpu < kt_probing.cpu_count; cpu++) {
		uintptr_t *link =
			kt_stop_cpu(cpu) ? kt_reg(kt_stop_cpu(cpu)->regs, KT_ARCH_LINK) : NULL;
		struct pending *call = link ? call_at(kt_arch_strip(*link)) : NULL;

		if (call && kt_arch_strip(*link) == gate_of(call) && call->sp)
			lift(call, link);
	}
	for (struct pending *call = pending; call < pending + KT_MAX_RETURNS; call++)
		if (call->sp)
			lift_from_stack(call);
}

/* One that a debugger has changed stays so, and its return is not seen. */
void kt_returns_plant(void)
{
	for (struct pending *call = pending; pending_count && call < pending + KT_MAX_RETURNS;
	     call++) {
		while (call->lifted) {
			uintptr_t *copy = call->copies[--call->lifted];
			uintptr_t gate = *copy ^ true_return(call->link) ^ gate_of(call);

			if (kt_arch_strip(gate) == gate_of(call))
				kt_port_write((uintptr_t)copy, &gate, sizeof(gate));
		}
	}
}
