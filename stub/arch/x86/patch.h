/* A sled is -fpatchable-function-entry=7,5. */
#ifndef KT_STUB_ARCH_X86_PATCH_H
#define KT_STUB_ARCH_X86_PATCH_H

#include "remote/code.h"
#include "stub/arch/patch.h"

KT_STUB_CODE;

#define NOP 0x90
#define WIDE_NOP 0x9066
#define TEST_AL 0xa8
#define CALL 0xe8
#define JUMP 0xe9
#define SHORT_JUMP 0xeb
#define LANDING_PAD (sizeof(uintptr_t) == 8 ? 0xfa1e0ff3 : 0xfb1e0ff3) /* endbr64 or endbr32 */
/* As kt/probe.h has it. The long no-op came with the Pentium Pro. */
#define WIDEST_NOP (sizeof(uintptr_t) == 8 ? "\x0f\x1f\x44\0" : "\x3e\x8d\x74\x26")
#define BRANCH_SIZE 5
#define ADD_SIZE (sizeof(uintptr_t) == 8 ? 5 : 4) /* of each instruction before kt_arch_enter */

static bool write_branch(uintptr_t from, uint8_t opcode, uintptr_t to)
{
	uint64_t code = opcode | (uint64_t)(to - from - BRANCH_SIZE) << 8;

	return kt_code_write(from, &code, BRANCH_SIZE);
}

bool kt_arch_find_sled(uintptr_t start, struct kt_sled *sled)
{
	uint32_t pad;
	uint8_t first;

	*sled = (struct kt_sled){ .start = start, .entry = kt_entry_after(start + BRANCH_SIZE) };
	if (!kt_code_read(start, &first, 1) || !kt_code_read(sled->entry, &pad, sizeof(pad)))
		return false;
	sled->nop = sled->entry + (pad == LANDING_PAD ? sizeof(pad) : 0);
	return (first == NOP || first == CALL) && kt_code_read(sled->nop, &sled->original, 2) &&
	       (sled->original == WIDE_NOP ||
		(sled->original == (NOP << 8 | NOP) && sled->entry == start + BRANCH_SIZE)) &&
	       (sizeof(uintptr_t) == 4 || kt_reaches((uintptr_t)kt_arch_enter - sled->entry, 31));
}

static bool write_byte(uintptr_t address, uint8_t byte)
{
	return kt_code_write(address, &byte, 1);
}

/* The jump's second byte changes while the first makes it harmless. In clang's no-op it is then the
 * operand of a test. gcc's no-op is two, and a thread may be between them: there that byte is an
 * instruction, stc or cmc. Flags mean nothing at an entry. */
bool kt_arch_patch_sled(const struct kt_sled *sled, bool on)
{
	uintptr_t trampoline =
		(uintptr_t)kt_arch_enter - (sled->nop - sled->start - BRANCH_SIZE) / 4 * ADD_SIZE;

	return (!on || write_branch(sled->start, CALL, trampoline)) &&
	       write_byte(sled->nop, sled->original == WIDE_NOP ? TEST_AL : NOP) &&
	       write_byte(sled->nop + 1, on ? (uint8_t)(sled->start - sled->nop - 2) : NOP) &&
	       write_byte(sled->nop, on ? SHORT_JUMP : (uint8_t)sled->original);
}

bool kt_arch_patch_jump(uintptr_t from, uintptr_t to)
{
	return to ? write_branch(from, JUMP, to) : kt_code_write(from, WIDEST_NOP, BRANCH_SIZE);
}

#endif
