#include "stub/arch/cortex-m/thumb.h"
#include "remote/code.h"

KT_STUB_CODE;

uint32_t kt_thumb_fetch(uintptr_t pc)
{
	uint16_t halves[2] = { 0 };
	size_t len = kt_port_read(halves, pc, sizeof(halves));

	if (*halves < 0xe800)
		return len >= 2 ? *halves : UNREADABLE;
	return len == 4 ? (uint32_t)halves[0] << 16 | halves[1] : UNREADABLE;
}

static uintptr_t extended(uint32_t value, unsigned bits)
{
	return (value ^ 1U << (bits - 1)) - (1U << (bits - 1));
}

static void decode_short(uint32_t code, struct kt_thumb_branch *branch)
{
	if (code >> 12 == 0xd && field(code, 8, 4) < ALWAYS) {
		branch->kind = THUMB_DIRECT;
		branch->condition = field(code, 8, 4);
		branch->target += extended(field(code, 0, 8) << 1, 9);
	} else if (code >> 11 == 0x1c) {
		branch->kind = THUMB_DIRECT;
		branch->target += extended(field(code, 0, 11) << 1, 12);
	} else if ((code & 0xf500) == 0xb100) {
		branch->kind = THUMB_COMPARES;
		branch->target += field(code, 9, 1) << 6 | field(code, 3, 5) << 1;
	} else if (code >> 8 == 0x47) {
		branch->kind = code & 4 ? THUMB_UNKNOWN : THUMB_REGISTER;
		branch->links = field(code, 7, 1);
	} else if ((code & 0xfd87) == 0x4487) {
		branch->kind = THUMB_REGISTER;
	} else if (code >> 8 == 0xbd) {
		branch->kind = THUMB_LOADS;
	}
}

static void decode_long(uint32_t code, struct kt_thumb_branch *branch)
{
	uint32_t sign = field(code, 26, 1), j1 = field(code, 13, 1), j2 = field(code, 11, 1);
	uint32_t low = field(code, 0, 11) << 1;

	if ((code & 0xf8009000) == 0xf0009000) {
		branch->kind = THUMB_DIRECT;
		branch->links = field(code, 14, 1);
		branch->target +=
			extended(sign << 24 | (j1 ^ sign ^ 1) << 23 | (j2 ^ sign ^ 1) << 22 |
					 field(code, 16, 10) << 12 | low,
				 25);
	} else if ((code & 0xf800d000) == 0xf0008000 && field(code, 22, 4) < ALWAYS) {
		branch->kind = THUMB_DIRECT;
		branch->condition = field(code, 22, 4);
		branch->target += extended(
			sign << 20 | j2 << 19 | j1 << 18 | field(code, 16, 6) << 12 | low, 21);
	} else if ((code & 0xff80f000) == 0xf000c000) {
		branch->kind = THUMB_UNKNOWN;
	} else if ((code & 0xfff0ffe0) == 0xe8d0f000) {
		branch->kind = THUMB_TABLE;
	} else if ((code & 0xff70f000) == 0xf850f000 ||
		   (((code & 0xffd08000) == 0xe8908000 || (code & 0xffd08000) == 0xe9108000) &&
		    field(code, 16, 4) != 15)) { /* With the pc as its base, an ldm is a clrm. */
		branch->kind = THUMB_LOADS;
	}
}

struct kt_thumb_branch kt_thumb_branch(uintptr_t pc, uint32_t code)
{
	struct kt_thumb_branch branch = { THUMB_GOES_ON, false, ALWAYS, pc + 4 };

	if (size_of(code) == 2)
		decode_short(code, &branch);
	else
		decode_long(code, &branch);
	return branch;
}
