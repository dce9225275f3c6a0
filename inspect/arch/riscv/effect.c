/* An instruction changes its first operand unless it is a store, a branch or a fence. */
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/riscv/riscv.h"
#include "inspect/base/text.h"

static enum kti_flow flow_of(const char *text)
{
	if (!strcmp(text, "ret"))
		return KTI_FLOW_RETURN;
	if (KTI_STARTS(text, "j "))
		return KTI_FLOW_JUMP;
	if (KTI_STARTS(text, "j", "beq", "bne", "blt", "ble", "bgt", "bge"))
		return KTI_FLOW_BRANCH;
	if (KTI_STARTS(text, "ebreak"))
		return KTI_FLOW_BREAK;
	/* Those with a prefix, and amocas.q, may change several registers. */
	if (KTI_STARTS(text, ".", "0x", "cm.", "th.", "amocas.q"))
		return KTI_FLOW_UNKNOWN;
	return KTI_STARTS(text, "ecall", "sret", "mret", "unimp") ? KTI_FLOW_OTHER : KTI_FLOW_PLAIN;
}

/* The register of the next operand, or KTI_NO_REG. */
static int take_operand(const char **at)
{
	*at += strspn(*at, ", ");
	return kti_take_register(&kti_arch_riscv64, at);
}

static struct kti_effect read_effect(const char *text, unsigned word_size)
{
	struct kti_effect effect = { .flow = flow_of(text) };
	const char *at = text + strcspn(text, " ");
	int first = take_operand(&at);
	int64_t offset = *at ? strtoll(at + 1, NULL, 10) : 0;
	bool is_on_stack = strstr(at, "(sp)");

	if (effect.flow != KTI_FLOW_PLAIN || first == KTI_NO_REG)
		return effect;
	if (KTI_STARTS(text, "sb ", "sh ", "sw ", "sd ", "sfence")) {
		effect.save.regs[0] = (unsigned)first;
		effect.save.count = is_on_stack && kti_after(text, word_size == 8 ? "sd " : "sw ");
		effect.save.at = offset;
		return effect;
	}

	int second = take_operand(&at);

	/* Some versions of libopcodes spell addi as add. */
	if (KTI_STARTS(text, "addi sp,sp,", "add sp,sp,"))
		effect.sp_change = strtoll(at + 1, NULL, 10);
	effect.written = effect.sp_change ? 0 : (uint64_t)1 << first;
	effect.restores = is_on_stack && kti_after(text, word_size == 8 ? "ld " : "lw ");
	if (KTI_STARTS(text, "mv ", "sext.w ") && second != KTI_NO_REG) {
		effect.copy.from = (unsigned)second;
		effect.copy.to = (unsigned)first;
		effect.copy.size = *text == 'm' ? word_size : 4;
	}
	return effect;
}

struct kti_effect kti_riscv64_read_effect(const char *text)
{
	return read_effect(text, 8);
}

struct kti_effect kti_riscv32_read_effect(const char *text)
{
	return read_effect(text, 4);
}
