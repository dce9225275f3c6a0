/* An instruction changes its first operand unless it is a store, a comparison, a trap or a move to
 * a special register. A load or store "with update" also changes its base. */
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/ppc64le/ppc64le.h"
#include "inspect/base/text.h"

#define WORD 8

static enum kti_flow flow_of(const char *text)
{
	if (!strcmp(text, "blr"))
		return KTI_FLOW_RETURN;
	if (KTI_STARTS(text, "b "))
		return KTI_FLOW_JUMP;
	if (*text == 'b' && !KTI_STARTS(text, "bperm", "brd ", "brh ", "brw ", "bcd"))
		return KTI_FLOW_BRANCH;
	/* That trap is a kprobe's. The loads fill several registers. */
	if (KTI_STARTS(text, ".", "trap", "lq", "plq", "lmw", "lsw"))
		return KTI_FLOW_UNKNOWN;
	return KTI_STARTS(text, "sc ", "scv ", "rf", "hrf", "twu") || !strcmp(text, "sc")
		       ? KTI_FLOW_OTHER
		       : KTI_FLOW_PLAIN;
}

static int take_operand(const char **at)
{
	*at += strspn(*at, ", ");
	return kti_take_register(&kti_arch_ppc64le, at);
}

static uint64_t bit_of(int reg)
{
	return reg == KTI_NO_REG ? 0 : (uint64_t)1 << reg;
}

static void read_memory_effect(const char *text, int reg, const struct kti_access *access,
			       struct kti_effect *effect)
{
	const char *end = text + strcspn(text, " ");
	bool updates = end[-1] == 'u' || (end[-1] == 'x' && end[-2] == 'u');
	bool is_on_stack = access->base == KTI_PPC_SP && access->index == KTI_NO_REG;

	effect->written = access->reads ? bit_of(reg) : 0;
	if (updates && is_on_stack)
		effect->sp_change = access->displacement;
	else if (updates)
		effect->written |= bit_of(access->base);
	effect->restores = is_on_stack && kti_after(text, "ld ");
	if (is_on_stack && reg != KTI_NO_REG && kti_after(text, "std ")) {
		effect->save.regs[effect->save.count++] = (unsigned)reg;
		effect->save.at = access->displacement;
	}
}

struct kti_effect kti_ppc64le_read_effect(const char *text)
{
	struct kti_effect effect = { .flow = flow_of(text) };
	struct kti_accesses accesses = kti_read_accesses(&kti_arch_ppc64le, text);
	const char *at = text + strcspn(text, " ");
	int first = take_operand(&at), second = take_operand(&at);

	if (effect.flow != KTI_FLOW_PLAIN)
		return effect;
	if (accesses.count)
		read_memory_effect(text, first, accesses.items, &effect);
	else if (kti_after(text, "addi r1,r1,"))
		effect.sp_change = strtoll(at + 1, NULL, 10);
	else if (!KTI_STARTS(text, "cmpd", "cmpw", "cmpl", "tw", "td", "mt", "dcb", "icb"))
		effect.written = bit_of(first);
	if (KTI_STARTS(text, "mr ", "mr. ", "extsw ") && first != KTI_NO_REG &&
	    second != KTI_NO_REG) {
		effect.copy.from = (unsigned)second;
		effect.copy.to = (unsigned)first;
		effect.copy.size = *text == 'm' ? WORD : 4;
	}
	return effect;
}
