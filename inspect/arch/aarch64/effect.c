/* An instruction changes its first operand unless it is a store, a comparison or a branch. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/aarch64/aarch64.h"
#include "inspect/base/text.h"

#define WORD 8
#define MAX_OPERANDS 4

/* The leading operands that are no memory operand, and then that one. */
struct operands {
	int regs[MAX_OPERANDS]; /* KTI_NO_REG unless it is a general register */
	unsigned count, size;   /* of the first, in bytes */
	const char *memory;
};

static int register_at(const char *at)
{
	if (kti_after(at, "sp") && !kti_is_name_char(at[2]))
		return KTI_ARM64_SP;
	return (*at == 'x' || *at == 'w') && isdigit((unsigned char)at[1])
		       ? (int)(strtoul(at + 1, NULL, 10) % 32)
		       : KTI_NO_REG;
}

static uint64_t bit_of(int reg)
{
	return reg == KTI_NO_REG ? 0 : (uint64_t)1 << reg;
}

static struct operands read_operands(const char *text)
{
	struct operands operands = { { KTI_NO_REG, KTI_NO_REG, KTI_NO_REG, KTI_NO_REG },
				     .memory = strchr(text, '[') };

	for (const char *at = strchr(text, ' '); at && operands.count < MAX_OPERANDS;
	     at = strchr(at, ',')) {
		at += strspn(at, ", ");
		if (operands.memory && at >= operands.memory)
			break;
		if (!operands.count)
			operands.size = *at == 'w' ? 4 : *at == 'x' ? WORD : 0;
		operands.regs[operands.count++] = register_at(at);
	}
	return operands;
}

static int64_t immediate_in(const char *text)
{
	return strchr(text, '#') ? strtoll(strchr(text, '#') + 1, NULL, 0) : 0;
}

static enum kti_flow flow_of(const char *text)
{
	if (KTI_STARTS(text, "ret"))
		return KTI_FLOW_RETURN;
	if (KTI_STARTS(text, "b "))
		return KTI_FLOW_JUMP;
	/* That break is a kprobe's. */
	if (!strcmp(text, "brk #0x4") || KTI_STARTS(text, ".", "cpy", "set", "ld64b"))
		return KTI_FLOW_UNKNOWN;
	if (KTI_STARTS(text, "b.", "bc.", "bl", "br", "cbz", "cbnz", "tbz", "tbnz"))
		return KTI_FLOW_BRANCH;
	return KTI_STARTS(text, "svc", "hvc", "smc", "eret", "udf") ? KTI_FLOW_OTHER
								    : KTI_FLOW_PLAIN;
}

/* A base that is followed by "!", or by an offset after the bracket, moves by that offset. */
static void read_memory_effect(const char *text, const struct operands *operands,
			       struct kti_effect *effect)
{
	int base = register_at(operands->memory + 1);
	bool is_after = strstr(operands->memory, "],"),
	     moves = is_after || strchr(operands->memory, '!');
	bool has_index = strchr(operands->memory, ',') && !strstr(operands->memory, ", #");

	if (base != KTI_ARM64_SP || has_index) {
		effect->written |= moves ? bit_of(base) : 0;
		return;
	}
	effect->sp_change = moves ? immediate_in(operands->memory) : 0;
	effect->restores = KTI_STARTS(text, "ldp ", "ldr ");
	effect->save.at = is_after ? 0 : immediate_in(operands->memory);
	if (KTI_STARTS(text, "stp ", "str ") && operands->size == WORD)
		while (effect->save.count < KTI_MIN(operands->count, 2) &&
		       operands->regs[effect->save.count] != KTI_NO_REG) {
			effect->save.regs[effect->save.count] =
				(unsigned)operands->regs[effect->save.count];
			effect->save.count++;
		}
}

struct kti_effect kti_aarch64_read_effect(const char *text)
{
	struct operands operands = read_operands(text);
	struct kti_effect effect = { .flow = flow_of(text) };
	const int *regs = operands.regs;

	if (effect.flow != KTI_FLOW_PLAIN)
		return effect;
	if (operands.memory) {
		/* A load or an atomic operation may change any register before the bracket. */
		if (!KTI_STARTS(text, "stp", "str", "stur", "stnp", "stlr", "prfm"))
			for (unsigned i = 0; i < operands.count; i++)
				effect.written |= bit_of(regs[i]);
		read_memory_effect(text, &operands, &effect);
	} else if (KTI_STARTS(text, "sub sp, sp, #", "add sp, sp, #") && operands.count == 3) {
		effect.sp_change = *text == 's' ? -immediate_in(text) : immediate_in(text);
	} else if (!KTI_STARTS(text, "cmp ", "cmn ", "tst ", "ccmp ", "ccmn ")) {
		effect.written = bit_of(regs[0]);
	}
	if (KTI_STARTS(text, "mov ") && regs[0] != KTI_NO_REG && regs[1] != KTI_NO_REG) {
		effect.copy.from = (unsigned)regs[1];
		effect.copy.to = (unsigned)regs[0];
		effect.copy.size = operands.size;
	}
	return effect;
}
