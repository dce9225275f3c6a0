#include "inspect/arch/code.h"

void kti_find_calls(const struct kti_arch *arch, struct kti_cursor code, uint64_t address,
		    uint64_t callee, struct kti_arena *arena, kti_call_sites *sites)
{
	const struct kti_isa *isa = arch->isa;

	for (; isa && code.left;
	     kti_take_bytes(&code, arch->code_alignment), address += arch->code_alignment) {
		uint64_t distance;
		size_t len = isa->direct_call(code, &distance);

		if (len && address + distance == callee)
			*KTI_PUSH(arena, sites) = (struct kti_call_site){ address, address + len };
	}
}

bool kti_ends_with_call(const struct kti_arch *arch, struct kti_cursor code, uint64_t address,
			uint64_t *callee)
{
	const struct kti_isa *isa = arch->isa;
	bool is_indirect = false;

	for (; isa && code.left; kti_take_bytes(&code, arch->code_alignment)) {
		uint64_t distance;

		if (isa->direct_call(code, &distance) == code.left) {
			*callee = address - code.left + distance;
			return true;
		}
		is_indirect |= isa->indirect_call(code) == code.left;
	}
	return is_indirect;
}

bool kti_sets_frame_pointer(const struct kti_arch *arch, struct kti_cursor code)
{
	const struct kti_isa *isa = arch->isa;

	while (isa && code.left) {
		if (isa->sets_frame_pointer(code))
			return true;
		/* The second half of a long instruction could pass for a short one. */
		kti_take_bytes(&code, isa->length ? isa->length(code) : arch->code_alignment);
	}
	return false;
}
