#include "inspect/arch/x86_64/x86_64.h"

#define CALL 0xe8
#define JUMP 0xe9
#define ENDBR64 0xfa1e0ff3

static size_t direct_call(struct kti_cursor code, uint64_t *distance)
{
	bool is_call = kti_take(&code, 1) == CALL;

	*distance = 5 + kti_sign_extend(kti_take(&code, 4), 32);
	return is_call && !code.bad ? 5 : 0;
}

/* FF /2, whose length is set by its ModRM and SIB bytes. */
static size_t indirect_call(struct kti_cursor code)
{
	uint64_t opcode = kti_take(&code, 1), modrm = kti_take(&code, 1), mode = modrm >> 6;
	bool has_sib = mode != 3 && (modrm & 7) == 4;
	uint64_t base = (has_sib ? kti_take(&code, 1) : modrm) & 7;

	if (opcode != 0xff || (modrm >> 3 & 7) != 2)
		return 0;
	return 2 + (size_t)has_sib + (mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0);
}

/* mov %rsp, %rbp */
static bool sets_frame_pointer(struct kti_cursor code)
{
	return kti_take(&code, 3) == 0xe58948;
}

static bool only_passes_on(struct kti_cursor code)
{
	uint64_t opcode = kti_take(&code, 1);

	return opcode == 0x90 || opcode == JUMP || opcode == 0xeb;
}

static size_t landing_pad(struct kti_cursor code)
{
	return kti_take(&code, 4) == ENDBR64 ? 4 : 0;
}

/* Any number of xors between registers, and then ret or jmp. */
static bool only_returns(struct kti_cursor code)
{
	for (;;) {
		uint64_t opcode = kti_take(&code, 1);

		if (opcode == 0x45 || opcode == 0xf3)
			opcode = kti_take(&code, 1);
		if (opcode != 0x31 || kti_take(&code, 1) < 0xc0)
			return opcode == 0xc3 || opcode == JUMP;
	}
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
	if (opcode == CALL || (opcode & 0xf8) == 0xb8) { /* ftrace's call, or mov of a constant */
		kti_take(code, rex & 8 ? 8 : 4);
		return true;
	}
	switch (opcode) {
	case 0xf3: /* endbr64 */
		return kti_take(code, 3) == 0xfa1e0f;
	case 0x66: /* the nop that replaces it */
		return kti_take(code, 3) == 0x001f0f;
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

const struct kti_isa kti_x86_64_isa = {
	.direct_call = direct_call,
	.indirect_call = indirect_call,
	.sets_frame_pointer = sets_frame_pointer,
	.only_passes_on = only_passes_on,
	.landing_pad = landing_pad,
	.only_returns = only_returns,
	.read_prologue = read_prologue,
	.read_accesses = kti_x86_64_read_accesses,
	.read_effect = kti_x86_64_read_effect,
	.argument_regs = { KTI_RDI, KTI_RSI, KTI_RDX, KTI_RCX, KTI_R8, KTI_R9 },
	.argument_count = 6,
};
