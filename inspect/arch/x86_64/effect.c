/* In AT&T syntax, an instruction changes its last operand. */
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/x86_64/x86_64.h"
#include "inspect/base/text.h"

#define WORD 8

struct operand {
	int reg; /* KTI_NO_REG unless it is a general register */
	unsigned size;
};

/* A register's names for 8, 4, 2 and 1 bytes, and for its second byte. */
static const char *const old_names[][5] = {
	{ "rax", "eax", "ax", "al", "ah" }, { "rdx", "edx", "dx", "dl", "dh" },
	{ "rcx", "ecx", "cx", "cl", "ch" }, { "rbx", "ebx", "bx", "bl", "bh" },
	{ "rsi", "esi", "si", "sil" },      { "rdi", "edi", "di", "dil" },
	{ "rbp", "ebp", "bp", "bpl" },      { "rsp", "esp", "sp", "spl" },
};

static bool is_word(const char *text, const char *word)
{
	return word && kti_after(text, word) && !kti_is_name_char(*kti_after(text, word));
}

static struct operand operand_at(const char *at)
{
	char *end;

	if (*at++ != '%')
		return (struct operand){ KTI_NO_REG, 0 };
	for (size_t reg = 0; reg < KTI_COUNT(old_names); reg++)
		for (size_t part = 0; part < KTI_COUNT(*old_names); part++)
			if (is_word(at, old_names[reg][part]))
				return (struct operand){ (int)reg, WORD >> part };

	unsigned long number = strtoul(at + (*at == 'r'), &end, 10);

	if (*at != 'r' || number < KTI_R8 || number > KTI_R15)
		return (struct operand){ KTI_NO_REG, 0 };
	return (struct operand){ (int)number, *end == 'd' ? 4 : kti_is_name_char(*end) ? 1 : WORD };
}

static uint64_t bit_of(struct operand operand)
{
	return operand.reg == KTI_NO_REG ? 0 : (uint64_t)1 << operand.reg;
}

static enum kti_flow flow_of(const char *mnemonic, const char *operands)
{
	if (KTI_STARTS(mnemonic, "ret"))
		return KTI_FLOW_RETURN;
	if (KTI_STARTS(mnemonic, "jmp") && *operands != '*')
		return KTI_FLOW_JUMP;
	if (KTI_STARTS(mnemonic, "j", "call", "loop", "xbegin"))
		return KTI_FLOW_BRANCH;
	if (KTI_STARTS(mnemonic, "int3"))
		return KTI_FLOW_BREAK;
	if (strstr(mnemonic, "(bad)") ||
	    KTI_STARTS(mnemonic, ".", "enter", "encl", "vm", "tdcall", "seamcall"))
		return KTI_FLOW_UNKNOWN;
	/* String instructions, which name %es, change registers that they do not name. */
	return KTI_STARTS(mnemonic, "mov", "lea ", "push", "pop", "add", "sub", "and", "or", "xor",
			  "test", "cmp", "nop", "endbr", "sh", "sar", "xchg") &&
			       !KTI_STARTS(mnemonic, "cmpxchg", "pushf", "popf") &&
			       !strstr(operands, "%es:")
		       ? KTI_FLOW_PLAIN
		       : KTI_FLOW_OTHER;
}

struct kti_effect kti_x86_64_read_effect(const char *text)
{
	const char *mnemonic = kti_x86_skip_prefixes(text),
		   *operands = mnemonic + strcspn(mnemonic, " ");

	operands += strspn(operands, " ");

	const char *comma = memrchr(operands, ',', strcspn(operands, " "));
	struct operand first = operand_at(operands),
		       last = operand_at(comma ? comma + 1 : operands);
	struct kti_effect effect = { .flow = flow_of(mnemonic, operands) };

	/* A comma within parentheses is followed by an index or a scale. */
	if (comma && strchr(comma, ')') && !strchr(comma, '('))
		last.reg = KTI_NO_REG;
	if (KTI_STARTS(mnemonic, "xchg", "xadd"))
		effect.written =
			first.reg == last.reg && first.size != 4 ? 0 : bit_of(first) | bit_of(last);
	else if (KTI_STARTS(mnemonic, "mulx"))
		effect.flow = KTI_FLOW_UNKNOWN;
	else if (KTI_STARTS(mnemonic, "cpuid"))
		effect.written = 1 << KTI_RBX;
	else if (KTI_STARTS(mnemonic, "leave"))
		effect = (struct kti_effect){ effect.flow, 1 << KTI_RBP, true, .sp_change = WORD };
	else if (!is_word(mnemonic, "cmp") && !is_word(mnemonic, "bt") &&
		 !KTI_STARTS(mnemonic, "test", "push"))
		effect.written = bit_of(last);

	if (is_word(mnemonic, "mov") && first.reg != KTI_NO_REG && last.reg != KTI_NO_REG) {
		effect.copy.from = (unsigned)first.reg;
		effect.copy.to = (unsigned)last.reg;
		effect.copy.size = last.size >= 4 ? last.size : 0;
	} else if (is_word(mnemonic, "push") && first.size == WORD) {
		effect.sp_change = effect.save.at = -WORD;
		effect.save.regs[effect.save.count++] = (unsigned)first.reg;
	} else if (is_word(mnemonic, "pop") && first.size == WORD) {
		effect.sp_change = WORD;
		effect.restores = true;
	} else if (KTI_STARTS(mnemonic, "push", "pop")) {
		effect.written |= 1 << KTI_RSP;
	}
	return effect;
}
