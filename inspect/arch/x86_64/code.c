#include "inspect/arch/x86_64/x86_64.h"

#define ENDBR64 0xfa1e0ff3

/* mov %rsp, %rbp */
static bool sets_frame_pointer(struct kti_cursor code)
{
	return kti_take(&code, 3) == 0xe58948;
}

static size_t landing_pad(struct kti_cursor code)
{
	return kti_take(&code, 4) == ENDBR64 ? 4 : 0;
}

/* False for an instruction that does not belong in a prologue. */
static bool take_instruction(struct kti_cursor *code, struct kti_prologue *frame, bool *is_whole)
{
	uint64_t opcode = kti_take(code, 1), rex = (opcode & 0xf0) == 0x40 ? opcode : 0;

	if (rex)
		opcode = kti_take(code, 1);
	if ((opcode & 0xf8) == 0x50) { /* push */
		frame->size += 8;
		frame->fp_at = opcode == 0x55 && !(rex & 1) ? frame->size : frame->fp_at;
		return true;
	}
	if (opcode == KTI_X86_CALL ||
	    (opcode & 0xf8) == 0xb8) { /* ftrace's call, or mov of a constant */
		kti_take(code, rex & 8 ? 8 : 4);
		return true;
	}
	switch (opcode) {
	case 0xf3: /* endbr64 */
		return kti_take(code, 3) == 0xfa1e0f;
	case 0x66: /* the nop that replaces it, or an old AMD CPU's for ftrace's call */
		opcode = kti_take(code, 3);
		return opcode == 0x001f0f || (opcode == 0x666666 && kti_take(code, 1) == 0x90);
	case 0x0f: /* the nop that replaces ftrace's call, or the ud1 that replaces endbr64 */
		opcode = kti_take(code, 3);
		return opcode == 0xd6401f || (opcode == 0x00441f && !kti_take(code, 1));
	case 0x31: /* xor and mov, between registers and not to rsp */
	case 0x89:
		opcode = kti_take(code, 1);
		return opcode >= 0xc0 && ((opcode & 7) != 4 || rex & 1);
	case 0x81: /* sub from rsp */
	case 0x83:
		*is_whole = rex == 0x48 && kti_take(code, 1) == 0xec;
		frame->size += kti_take(code, opcode == 0x81 ? 4 : 1);
		return *is_whole;
	default:
		return false;
	}
}

static bool read_prologue(struct kti_cursor code, struct kti_prologue *prologue)
{
	*prologue = (struct kti_prologue){ 0 };
	for (bool is_whole = false; !is_whole;)
		if (!take_instruction(&code, prologue, &is_whole) || code.bad)
			return false;
	return true;
}

static void read_accesses(const char *text, struct kti_accesses *accesses)
{
	kti_x86_read_accesses(&kti_arch_x86_64, text, accesses);
}

const struct kti_isa kti_x86_64_isa = {
	.direct_call = kti_x86_direct_call,
	.indirect_call = kti_x86_indirect_call,
	.sets_frame_pointer = sets_frame_pointer,
	.only_passes_on = kti_x86_only_passes_on,
	.landing_pad = landing_pad,
	.only_returns = kti_x86_only_returns,
	.read_prologue = read_prologue,
	.read_accesses = read_accesses,
	.read_effect = kti_x86_64_read_effect,
	.argument_regs = { KTI_RDI, KTI_RSI, KTI_RDX, KTI_RCX, KTI_R8, KTI_R9 },
	.argument_count = 6,
};
