/* A few x86-64 functions are left out of ORC, among them the one in which kdump saves the crashed
 * CPU's registers. Their prologues say where the return address is. */
#include "inspect/kernel/linux/unwind.h"

#define MAX_PROLOGUE 64
#define CALL 0xe8

struct frame {
	uint64_t size;  /* from the stack pointer up to the return address */
	uint64_t bp_at; /* how far below the return address the caller's rbp is, or 0 */
	bool is_built;
};

/* False for an instruction that does not belong in a prologue. */
static bool take_instruction(struct kti_cursor *code, struct frame *frame)
{
	uint64_t opcode = kti_take(code, 1), rex = (opcode & 0xf0) == 0x40 ? opcode : 0;

	if (rex)
		opcode = kti_take(code, 1);
	if ((opcode & 0xf8) == 0x50) { /* push */
		frame->size += 8;
		frame->bp_at = opcode == 0x55 && !(rex & 1) ? frame->size : frame->bp_at;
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
		frame->is_built = rex == 0x48 && kti_take(code, 1) == 0xec;
		frame->size += kti_take(code, opcode == 0x81 ? 4 : 1);
		return frame->is_built;
	default:
		return false;
	}
}

static bool follows_call_to(struct kti_program *program, uint64_t address, uint64_t function)
{
	uint64_t callee;

	return kti_follows_call(program, address, &callee) && callee == function;
}

struct kti_error *kti_linux_unwind_prologue(struct kti_unwinder *unwinder, uint64_t function)
{
	struct kti_program *program = unwinder->program;
	struct kti_regs caller = unwinder->regs;
	uint8_t bytes[MAX_PROLOGUE];
	struct kti_cursor code = {
		.at = bytes, .left = KTI_MIN(sizeof(bytes), caller.value[KTI_RIP] - function)
	};
	struct frame frame = { 0 };

	KTI_TRY(kti_memory_read(program->memory, function, bytes, code.left, NULL));
	while (!frame.is_built)
		if (!take_instruction(&code, &frame) || code.bad)
			return NULL;

	struct kti_error *err = NULL;
	uint64_t slot = caller.value[KTI_RSP] + frame.size;

	caller.known &= 1 << KTI_RBP;
	kti_regs_set(&caller, KTI_RIP, kti_read_at(program, slot, 8, &err));
	kti_regs_set(&caller, KTI_RSP, slot + 8);
	if (frame.bp_at)
		kti_regs_set(&caller, KTI_RBP, kti_read_at(program, slot - frame.bp_at, 8, &err));
	/* The rest of the function may have moved the stack too, so the result needs this proof. */
	if (!err && follows_call_to(program, caller.value[KTI_RIP], function))
		kti_linux_x86_step(unwinder, &caller, false);
	return err;
}
