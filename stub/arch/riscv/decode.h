/* The fields of an instruction, for debug.h and flow.h. */
#ifndef KT_STUB_ARCH_RISCV_DECODE_H
#define KT_STUB_ARCH_RISCV_DECODE_H

#include "stub/arch/arch.h"

#define EBREAK 0x00100073
#define SHORT_EBREAK 0x9002

enum opcode {
	OP_AUIPC = 0x17,
	OP_ATOMIC = 0x2f,
	OP_BRANCH = 0x63,
	OP_JALR = 0x67,
	OP_JAL = 0x6f,
	OP_SYSTEM = 0x73,
};

static inline bool is_short(uint32_t code)
{
	return (code & 3) != 3;
}

static inline uint32_t fetch(uintptr_t address)
{
	uint32_t code = 0;

	kt_port_read(&code, address, sizeof(code));
	return is_short(code) ? (uint16_t)code : code;
}

static inline uint32_t field(uint32_t code, unsigned at, unsigned width)
{
	return code >> at & ((1U << width) - 1);
}

static inline bool is_short_jump(uint32_t code)
{
	return (code & 0xe003) == 0xa001; /* c.j */
}

/* c.jal. With 64-bit registers the same bits are c.addiw. */
static inline bool is_short_call(uint32_t code)
{
	return sizeof(uintptr_t) == 4 && (code & 0xe003) == 0x2001;
}

static inline bool is_short_branch(uint32_t code)
{
	return (code & 0xc003) == 0xc001; /* c.beqz, c.bnez */
}

/* A jump's offset is scattered. `places` has, for its bits from 1 up, where each is in the code. */
static inline uintptr_t offset_in(uint32_t code, const char *places)
{
	uintptr_t offset = 0, bit = 2;

	for (; *places; places++, bit <<= 1)
		if (code >> *places & 1)
			offset += places[1] ? bit : 0 - bit;
	return offset;
}

/* clang-format off */
static const char in_jal[] = { 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 20, 12, 13, 14, 15, 16, 17, 18, 19, 31, 0 };
static const char in_branch[] = { 8, 9, 10, 11, 25, 26, 27, 28, 29, 30, 7, 31, 0 };
static const char in_short_jump[] = { 3, 4, 5, 11, 2, 7, 6, 9, 10, 8, 12, 0 };
static const char in_short_branch[] = { 3, 4, 10, 11, 2, 5, 6, 12, 0 };
/* clang-format on */

#define CSR_STATUS KT_RISCV_CSRS
#define CSR_TVEC (KT_RISCV_CSRS + 0x05)
#define CSR_EPC (KT_RISCV_CSRS + 0x41)
#define CSR_TVAL (KT_RISCV_CSRS + 0x43) /* after the pc and the cause */

enum {
	CSR_WRITE = 1,
	CSR_SET
};

/* What the instruction does to that CSR, or 0. */
static inline unsigned csr_action(uint32_t code, unsigned csr)
{
	return field(code, 0, 7) == OP_SYSTEM && code >> 20 == csr ? field(code, 12, 2) : 0;
}

#endif
