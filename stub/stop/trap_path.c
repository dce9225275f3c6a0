/* The default kt_port_can_break. It finds the code that handles a breakpoint by following the
 * kernel's direct jumps and calls:
 *
 *	- from the port functions that libkt calls while breakpoints are in memory, all of them;
 *	- from the CPU's vectors, those that lead to kt_trap, and their small helpers. The rest of
 *	  what a handler calls, such as the scheduler or a system call, serves other traps.
 *
 * If that does not show the way, it refuses everything. It also refuses the code of any trap's
 * handler that still needs a register which a breakpoint would overwrite. */
#include <kt/entry.h>

#include "remote/code.h"
#include "stub/arch/flow.h"
#include "stub/stop/stop.h"

KT_STUB_CODE;

#pragma weak kt_entry_breakpoint
#pragma weak kt_entry_debug
#pragma weak kt_port_debug_trap
#pragma weak kt_port_write
#pragma weak kt_trap
#pragma weak kt_trap_partial

#define MAX_RUNS 192
#define MAX_DEPTH 5
#define MAX_INSTRUCTIONS 500000
#define LOOK_AHEAD 64 /* instructions, along each of LOOK_BRANCHES */
#define LOOK_BRANCHES 12
#define LOOK_BACK 256 /* bytes */
#define SMALL_RUNS 12 /* of a helper, with its own helpers */

/* What a function does, with all that it calls. */
enum {
	RETURNS = 1,
	OFFERS_TRAP = 2,
	IS_CUT = 4, /* some of its code is not among the runs */
};

/* Straight runs of refused code. One that is empty has yet to be followed. */
static struct run {
	uintptr_t start;
	uint32_t size;
	uint8_t depth;
	uint8_t does; /* in a function's first run, once that has been followed */
} runs[MAX_RUNS];

/* Functions that were found to serve other traps, so that each is not followed at every call. */
static struct dropped {
	uint32_t low_address;
	uint8_t depth, adds;
} dropped[61];

static unsigned count, instructions;
static _Atomic bool is_path_found;

static bool holds(const struct run *run, uint64_t address)
{
	return address - run->start < run->size;
}

/* The runs of the function that is being followed start at `first`, and have its depth. */
static bool is_followed(const struct run *first, uintptr_t pc)
{
	for (const struct run *run = first; run < runs + count; run++)
		if (run->depth == first->depth && holds(run, pc))
			return true;
	return false;
}

static unsigned add_run(uintptr_t pc, unsigned depth)
{
	if (pc == KT_CODE_ADDRESS(kt_trap) || pc == KT_CODE_ADDRESS(kt_trap_partial) ||
	    pc == KT_CODE_ADDRESS(kt_entry_breakpoint) || pc == KT_CODE_ADDRESS(kt_entry_debug))
		return RETURNS | OFFERS_TRAP;
	if (kt_is_stub_code(pc))
		return RETURNS;
	if (count == MAX_RUNS || depth > MAX_DEPTH || instructions > MAX_INSTRUCTIONS)
		return RETURNS | IS_CUT;
	runs[count++] = (struct run){ .start = pc, .depth = (uint8_t)depth };
	return 0;
}

static unsigned follow(uintptr_t entry, unsigned depth, bool takes_all);

/* Returns what the call adds to its caller. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static unsigned follow_call(uintptr_t target, unsigned depth, bool takes_all)
{
	struct dropped *memo = &dropped[target % KT_COUNT(dropped)];

	if (!takes_all && memo->low_address == (uint32_t)target && memo->depth <= depth)
		return memo->adds;
	for (const struct run *run = runs; run < runs + count; run++)
		if (run->start == target && run->does && !(takes_all && run->does & IS_CUT))
			return run->does;

	unsigned before = count, does = follow(target, depth, takes_all);

	if (does & OFFERS_TRAP || (does & RETURNS && takes_all) ||
	    (does == RETURNS && count - before <= SMALL_RUNS))
		return does;
	count = before;
	*memo = (struct dropped){ (uint32_t)target, (uint8_t)depth,
				  does & RETURNS ? RETURNS | IS_CUT : 0 };
	return memo->adds;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static unsigned follow(uintptr_t entry, unsigned depth, bool takes_all)
{
	struct run *first = runs + count;
	unsigned does = add_run(entry, depth);

	for (struct run *run = first; run < runs + count; run++) {
		for (bool goes_on = run->depth == depth;
		     goes_on && !is_followed(first, run->start + run->size);) {
			struct kt_flow flow = kt_arch_flow(run->start + run->size);
			unsigned callee = flow.kind == KT_FLOW_CALLS
						  ? follow_call(flow.target, depth + 1, takes_all)
						  : 0;

			instructions++;
			run->size += flow.size;
			does |= (callee & ~(unsigned)RETURNS) |
				(flow.kind == KT_FLOW_RETURNS ? RETURNS : 0);
			if ((flow.kind == KT_FLOW_BRANCHES || flow.kind == KT_FLOW_JUMPS) &&
			    !is_followed(first, flow.target))
				does |= add_run(flow.target, depth);
			goes_on = flow.kind == KT_FLOW_GOES_ON || flow.kind == KT_FLOW_BRANCHES ||
				  callee & RETURNS;
		}
	}

	/* A branch forward mostly leads into a run that has grown over its target since. */
	struct run *kept = first;

	for (struct run *run = first; run < runs + count; run++)
		if (run->size)
			*kept++ = *run;
	if (kept > first)
		first->does = (uint8_t)does;
	count = (unsigned)(kept - runs);
	return does;
}

static bool find_path(void)
{
	const uintptr_t called[] = { KT_CODE_ADDRESS(kt_port_cpu), KT_CODE_ADDRESS(kt_port_read),
				     KT_CODE_ADDRESS(kt_port_write),
				     KT_CODE_ADDRESS(kt_port_doze) };
	bool is_found = false;

	count = instructions = 0;
	for (unsigned index = 0; kt_arch_vector(index); index++) {
		unsigned before = count;

		if (follow(kt_arch_vector(index), 0, false) & OFFERS_TRAP)
			is_found |= !index;
		else
			count = before;
	}
	if (kt_port_debug_trap)
		is_found &= !!(follow(KT_CODE_ADDRESS(kt_port_debug_trap), 0, false) & OFFERS_TRAP);
	for (size_t i = 0; i < KT_COUNT(called); i++)
		if (called[i])
			follow(called[i], 0, true);
	return is_found && count < MAX_RUNS - SMALL_RUNS && instructions <= MAX_INSTRUCTIONS;
}

/* The first use of a trap's registers from there on. A use of old values on any branch wins. */
static enum kt_trap_use use_ahead(uintptr_t address)
{
	uintptr_t branches[LOOK_BRANCHES] = { address };
	enum kt_trap_use ahead = KT_TRAP_USES_NONE;

	for (unsigned next = 0, found = 1; next < found; next++) {
		uintptr_t pc = branches[next];

		for (unsigned left = LOOK_AHEAD; left; left--) {
			enum kt_trap_use use = kt_arch_trap_use(pc);
			struct kt_flow flow = kt_arch_flow(pc);

			if (use == KT_TRAP_USES_OLD)
				return use;
			if (use == KT_TRAP_SETS_PC)
				ahead = use;
			if (use == KT_TRAP_SETS_PC || flow.kind == KT_FLOW_ENDS ||
			    flow.kind == KT_FLOW_RETURNS)
				break;
			if (flow.kind == KT_FLOW_BRANCHES && flow.target > pc &&
			    found < LOOK_BRANCHES)
				branches[found++] = flow.target;
			pc = flow.kind == KT_FLOW_JUMPS ? flow.target : pc + flow.size;
		}
	}
	return ahead;
}

static bool runs_straight_to(uintptr_t pc, uintptr_t address)
{
	while (pc < address) {
		struct kt_flow flow = kt_arch_flow(pc);

		if (flow.kind == KT_FLOW_ENDS || flow.kind == KT_FLOW_JUMPS ||
		    flow.kind == KT_FLOW_RETURNS)
			return false;
		pc += flow.size;
	}
	return pc == address;
}

/* Whether the code there has yet to save a trap's registers, or has begun to return from a trap.
 * A return to user mode may begin by moving to a vector that cannot take the kernel's traps. */
static bool needs_trap_registers(uintptr_t address)
{
	enum kt_trap_use ahead = use_ahead(address);

	for (unsigned back = 2; back <= LOOK_BACK; back += 2) {
		enum kt_trap_use use = kt_arch_trap_use(address - back);

		if ((use == KT_TRAP_SETS_PC ||
		     (use == KT_TRAP_SETS_VECTOR && ahead == KT_TRAP_SETS_PC)) &&
		    runs_straight_to(address - back, address))
			return true;
	}
	return ahead == KT_TRAP_USES_OLD;
}

/* Code is followed in a stop, when no breakpoint is in it, and again if the vector has changed: a
 * kernel may switch vectors for user mode. Outside a stop no code changes, and the answer only says
 * where to stop a CPU. With no path, any place is as good as another for that. */
KT_WEAK bool kt_port_can_break(uint64_t address)
{
	static uintptr_t followed_vector;

	if (!is_path_found && kt_stop_is_mine() && followed_vector != kt_arch_vector(0)) {
		followed_vector = kt_arch_vector(0);
		is_path_found = find_path();
	}
	if (!is_path_found)
		return !kt_stop_is_mine();
	for (const struct run *run = runs; run < runs + count; run++)
		if (holds(run, address))
			return false;
	return !kt_stop_is_mine() || !needs_trap_registers(address);
}
