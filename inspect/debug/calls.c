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

/* FF /2, whose length is set by its ModRM and SIB bytes. */
static size_t x86_indirect_call(struct kti_cursor code)
{
	uint64_t opcode = kti_take(&code, 1), modrm = kti_take(&code, 1), mode = modrm >> 6;
	bool has_sib = mode != 3 && (modrm & 7) == 4;
	uint64_t base = (has_sib ? kti_take(&code, 1) : modrm) & 7;

	if (opcode != 0xff || (modrm >> 3 & 7) != 2)
		return 0;
	return 2 + (size_t)has_sib + (mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0);
}

/* blr, with or without a signature */
static size_t arm64_indirect_call(struct kti_cursor code)
{
	return (kti_take(&code, 4) & 0xfefff000) == 0xd63f0000 ? 4 : 0;
}

/* c.jalr, or jalr ra */
static size_t riscv_indirect_call(struct kti_cursor code)
{
	uint64_t half = kti_take(&code, 2);

	return (half & 0xf07f) == 0x9002 && half != 0x9002 ? 2 : (half & 0x7fff) == 0x00e7 ? 4 : 0;
}

/* mov %rsp, %rbp */
static bool x86_frame(struct kti_cursor code)
{
	return kti_take(&code, 3) == 0xe58948;
}

/* add x29, sp, #N, of which mov is a case */
static bool arm64_frame(struct kti_cursor code)
{
	return (kti_take(&code, 4) & 0xffc003ff) == 0x910003fd;
}

/* c.addi4spn s0, or addi s0, sp, N */
static bool riscv_frame(struct kti_cursor code)
{
	uint64_t half = kti_take(&code, 2);

	return (half && !(half & 0xe01f)) || (half | (kti_take(&code, 2) & 0xf) << 16) == 0x10413;
}

static const struct decoder {
	size_t alignment;
	size_t (*call)(struct kti_cursor code, uint64_t *distance);
	size_t (*indirect_call)(struct kti_cursor code);
	bool (*sets_frame_pointer)(struct kti_cursor code);
} x86 = { 1, x86_call, x86_indirect_call, x86_frame },
  arm64 = { 4, arm64_call, arm64_indirect_call, arm64_frame },
  riscv = { 2, riscv_call, riscv_indirect_call, riscv_frame };

static const struct decoder *decoder_of(const struct kti_arch *arch)
{
	return arch->elf_machine == EM_X86_64    ? &x86
	       : arch->elf_machine == EM_AARCH64 ? &arm64
						 : &riscv;
}

void kti_find_calls(const struct kti_arch *arch, struct kti_cursor code, uint64_t address,
		    uint64_t callee, struct kti_arena *arena, kti_call_sites *sites)
{
	const struct decoder *decoder = decoder_of(arch);
	size_t step = decoder->alignment;

	code.big_endian = false;
	for (; code.left >= step; kti_take_bytes(&code, step), address += step) {
		uint64_t distance;
		size_t len = decoder->call(code, &distance);

		if (len && address + distance == callee)
			*KTI_PUSH(arena, sites) = (struct kti_call_site){ address, address + len };
	}
}

bool kti_ends_with_call(const struct kti_arch *arch, struct kti_cursor code, uint64_t address,
			uint64_t *callee)
{
	const struct decoder *decoder = decoder_of(arch);
	bool is_indirect = false;

	code.big_endian = false;
	for (; code.left; kti_take_bytes(&code, decoder->alignment)) {
		uint64_t distance;

		if (decoder->call(code, &distance) == code.left) {
			*callee = address - code.left + distance;
			return true;
		}
		is_indirect |= decoder->indirect_call(code) == code.left;
	}
	return is_indirect;
}

bool kti_sets_frame_pointer(const struct kti_arch *arch, struct kti_cursor code)
{
	const struct decoder *decoder = decoder_of(arch);

	code.big_endian = false;
	while (code.left) {
		if (decoder->sets_frame_pointer(code))
			return true;
		/* The upper half of a long RISC-V instruction could pass for a short one. */
		kti_take_bytes(&code,
			       decoder == &riscv && (*code.at & 3) == 3 ? 4 : decoder->alignment);
	}
	return false;
}

bool kti_x86_only_returns(struct kti_cursor code)
{
	for (;;) {
		uint64_t opcode = kti_take(&code, 1);

		if (opcode == 0x45 || opcode == 0xf3)
			opcode = kti_take(&code, 1);
		if (opcode != 0x31 || kti_take(&code, 1) < 0xc0)
			return opcode == 0xc3 || opcode == 0xe9;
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
