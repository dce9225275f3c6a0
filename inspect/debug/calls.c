#include "inspect/debug/calls.h"

#include <elf.h>

/* Each returns the length of the call that the code starts with, or 0, and how far it goes. */

static size_t x86_call(struct kti_cursor code, uint64_t *distance)
{
	bool is_call = kti_take(&code, 1) == 0xe8;

	*distance = 5 + kti_sign_extend(kti_take(&code, 4), 32);
	return is_call && !code.bad ? 5 : 0;
}

static size_t arm64_call(struct kti_cursor code, uint64_t *distance)
{
	uint64_t word = kti_take(&code, 4);

	*distance = kti_sign_extend((word & 0x3ffffff) << 2, 28);
	return word >> 26 == 0x25 ? 4 : 0; /* bl */
}

static size_t riscv_call(struct kti_cursor code, uint64_t *distance)
{
	uint64_t word = kti_take(&code, 4), next = kti_take(&code, 4);

	if ((word & 0xfff) == 0x0ef) { /* jal ra */
		*distance =
			kti_sign_extend((word >> 31) << 20 | (word & 0xff000) |
						(word >> 20 & 1) << 11 | (word >> 21 & 0x3ff) << 1,
					21);
		return 4;
	}
	*distance = kti_sign_extend(word & 0xfffff000, 32) + kti_sign_extend(next >> 20, 12);
	return (word & 0xfff) == 0x097 && (next & 0xfffff) == 0x080e7 ? 8 : 0; /* auipc, jalr */
}

void kti_find_calls(const struct kti_arch *arch, struct kti_cursor code, uint64_t address,
		    uint64_t callee, struct kti_arena *arena, kti_call_sites *sites)
{
	bool is_x86 = arch->elf_machine == EM_X86_64, is_arm64 = arch->elf_machine == EM_AARCH64;
	size_t step = is_x86 ? 1 : is_arm64 ? 4 : 2;

	code.big_endian = false;
	for (; code.left >= step; kti_take_bytes(&code, step), address += step) {
		uint64_t distance;
		size_t len = (is_x86     ? x86_call
			      : is_arm64 ? arm64_call
					 : riscv_call)(code, &distance);

		if (len && address + distance == callee)
			*KTI_PUSH(arena, sites) = (struct kti_call_site){ address, address + len };
	}
}

bool kti_only_passes_on(const struct kti_arch *arch, struct kti_cursor code)
{
	code.big_endian = false;
	if (arch->elf_machine == EM_X86_64) {
		uint64_t byte = kti_take(&code, 1);

		return byte == 0x90 || byte == 0xe9 || byte == 0xeb;
	}

	uint64_t half = kti_take(&code, 2), word = half | kti_take(&code, 2) << 16;

	if (arch->elf_machine == EM_AARCH64)
		return word == 0xd503201f || word >> 26 == 0x05;
	return word == 0x13 || (word & 0xfff) == 0x06f || half == 0x0001 ||
	       (half & 0xe003) == 0xa001;
}
