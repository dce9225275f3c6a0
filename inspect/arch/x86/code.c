#include "inspect/arch/x86/x86.h"

#define JUMP 0xe9

size_t kti_x86_direct_call(struct kti_cursor code, uint64_t *distance)
{
	bool is_call = kti_take(&code, 1) == KTI_X86_CALL;

	*distance = 5 + kti_sign_extend(kti_take(&code, 4), 32);
	return is_call && !code.bad ? 5 : 0;
}

/* FF /2, whose length is set by its ModRM and SIB bytes. */
size_t kti_x86_indirect_call(struct kti_cursor code)
{
	uint64_t opcode = kti_take(&code, 1), modrm = kti_take(&code, 1), mode = modrm >> 6;
	bool has_sib = mode != 3 && (modrm & 7) == 4;
	uint64_t base = (has_sib ? kti_take(&code, 1) : modrm) & 7;

	if (opcode != 0xff || (modrm >> 3 & 7) != 2)
		return 0;
	return 2 + (size_t)has_sib + (mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0);
}

bool kti_x86_only_passes_on(struct kti_cursor code)
{
	uint64_t opcode = kti_take(&code, 1);

	return opcode == 0x90 || opcode == JUMP || opcode == 0xeb;
}

/* Any number of xors between registers, and then ret or jmp. */
bool kti_x86_only_returns(struct kti_cursor code)
{
	for (;;) {
		uint64_t opcode = kti_take(&code, 1);

		if (opcode == 0x45 || opcode == 0xf3)
			opcode = kti_take(&code, 1);
		if (opcode != 0x31 || kti_take(&code, 1) < 0xc0)
			return opcode == 0xc3 || opcode == JUMP;
	}
}
