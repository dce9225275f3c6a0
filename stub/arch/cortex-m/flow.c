#include "stub/arch/flow.h"
#include "stub/arch/cortex-m/thumb.h"
#include "stub/stop/stop.h"

/* Whether an IT before that address makes the instruction there conditional. */
static bool is_in_it_block(uintptr_t pc)
{
	const uintptr_t longest_block = 14;

	for (uintptr_t at = pc - longest_block; at != pc; at += 2) {
		uint32_t code = kt_thumb_fetch(at);
		uintptr_t next = at + 2;

		for (unsigned mask = code >> 8 == 0xbf ? code & 0xf : 0; mask;
		     mask = mask << 1 & 0xf) {
			if (next == pc)
				return true;
			next += size_of(kt_thumb_fetch(next));
		}
	}
	return false;
}

struct kt_flow kt_arch_flow(uintptr_t pc)
{
	uint32_t code = kt_thumb_fetch(pc);
	struct kt_thumb_branch branch = kt_thumb_branch(pc, code);
	struct kt_flow flow = { KT_FLOW_GOES_ON, size_of(code), branch.target };

	if (code >> 8 == UNREADABLE >> 8 || (code & 0xfff0f000) == 0xf7f0a000)
		flow.kind = KT_FLOW_ENDS;
	else if (branch.links)
		flow.kind = branch.kind == THUMB_DIRECT ? KT_FLOW_CALLS : KT_FLOW_GOES_ON;
	else if (branch.kind == THUMB_COMPARES)
		flow.kind = KT_FLOW_BRANCHES;
	else if (branch.kind == THUMB_DIRECT)
		flow.kind = branch.condition != ALWAYS || is_in_it_block(pc) ? KT_FLOW_BRANCHES
									     : KT_FLOW_JUMPS;
	else if (branch.kind != THUMB_GOES_ON && branch.kind != THUMB_UNKNOWN &&
		 !is_in_it_block(pc))
		flow.kind = KT_FLOW_RETURNS;
	return flow;
}

/* The CPU stacks all that a trap overwrites. */
enum kt_trap_use kt_arch_trap_use(uintptr_t pc)
{
	(void)pc;
	return KT_TRAP_USES_NONE;
}

#pragma weak kt_exception_entry
#pragma weak kt_port_exception

/* libkt's own handler leads to the port's, and the default of that to kt_trap. */
uintptr_t kt_arch_vector(unsigned index)
{
	uintptr_t handler = ((const volatile uintptr_t *)VTOR)[HARD_FAULT] & ~1U;

	if (handler == KT_CODE_ADDRESS(kt_exception_entry))
		handler = KT_CODE_ADDRESS(kt_port_exception);
	return index ? 0 : kt_is_stub_code(handler) ? KT_CODE_ADDRESS(kt_trap) : handler;
}
