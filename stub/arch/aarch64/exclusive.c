#include "stub/arch/aarch64/exclusive.h"

#include "remote/code.h"

KT_STUB_CODE;

#define SEARCHED 48 /* instructions, on all paths together */
#define ZERO_OR_SP 31

/* An exclusive's registers. */
#define DATA(code) ((code) % 32)
#define BASE(code) ((code) >> 5 & 31)
#define MORE_DATA(code) ((code) >> 10 & 31)
#define STATUS(code) ((code) >> 16 & 31)

#define IS_PAIR(code) ((code) >> 21 & 1)
#define IS_LOAD(code) ((code) >> 22 & 1)
#define IS_CLREX(code) (((code) & ~0xf00U) == 0xd503305f)

/* A pair of bytes or halfwords is the encoding of CASP. */
static bool is_exclusive(uint32_t code)
{
	return (code & 0x3f800000) == 0x08000000 && (!IS_PAIR(code) || code >> 31);
}

static size_t width_of(uint32_t code)
{
	return (size_t)1 << (code >> 30);
}

static uintptr_t target_of(uintptr_t pc, uint32_t code, unsigned at, unsigned bits)
{
	return pc + (uintptr_t)((int64_t)((uint64_t)code << (64 - at - bits)) >> (64 - bits)) * 4;
}

/* Compilers may put the store anywhere, so this follows both ways of each branch. */
bool kt_arch_is_in_exclusive(uintptr_t pc)
{
	uintptr_t queue[SEARCHED + 1];
	size_t count = 0;

	queue[count++] = pc;
	for (size_t i = 0; i < count && count < SEARCHED; i++) {
		uint32_t code = kt_arm_fetch(pc = queue[i]);
		bool is_jump = code >> 26 == 5;

		if (is_exclusive(code) && !IS_LOAD(code))
			return true;
		/* The last two are calls, and exceptions and branches to a register. */
		if (!code || is_exclusive(code) || IS_CLREX(code) || code >> 26 == 0x25 ||
		    (code >> 26 == 0x35 && code >> 24 != 0xd5))
			continue;
		queue[count++] = is_jump ? target_of(pc, code, 0, 26) : pc + 4;
		if (code >> 24 == 0x54 || (code >> 25 & 63) == 0x1a) /* b.cond; cbz, cbnz */
			queue[count++] = target_of(pc, code, 5, 19);
		else if ((code >> 25 & 63) == 0x1b) /* tbz, tbnz */
			queue[count++] = target_of(pc, code, 5, 14);
	}
	return false;
}

/* Lay its data registers out as in memory. The places of zero registers are left alone. */
static void gather(const struct kt_regs *regs, uint32_t code, uint64_t bytes[2])
{
	for (size_t i = 0; i <= IS_PAIR(code); i++) {
		unsigned number = i ? MORE_DATA(code) : DATA(code);
		uint64_t value = ((const uint64_t *)regs)[number];

		for (size_t byte = 0; byte < width_of(code) && number != ZERO_OR_SP; byte++)
			((uint8_t *)bytes)[i * width_of(code) + byte] =
				(uint8_t)(value >> 8 * byte);
	}
}

/* kt_port_write would also write a page that is read-only, or waits to be copied. */
static bool may_store(const struct kt_regs *regs, uintptr_t address)
{
	uint64_t kernels, result;

	KT_ARM_READ(par_el1, kernels);
	if (kt_arch_is_user_mode(regs))
		__asm__ volatile("at s1e0w, %0; isb" : : "r"(address) : "memory");
	else
		__asm__ volatile("at s1e1w, %0; isb" : : "r"(address) : "memory");
	KT_ARM_READ(par_el1, result);
	KT_ARM_WRITE(par_el1, kernels);
	return !(result & 1);
}

/* No other CPU runs, so the comparison and the store are one. */
static bool emulate_store(struct kt_regs *regs, uint32_t code, uintptr_t address,
			  struct kt_arch_step *step)
{
	uint64_t now[2] = { 0 }, data[2] = { 0 };
	size_t size = step->reserved_size;

	if (!may_store(regs, address) || kt_port_read(now, address, size) != size)
		return false;

	bool succeeds = now[0] == step->reserved[0] && now[1] == step->reserved[1];

	gather(regs, code, data);
	if (succeeds && kt_port_write(address, data, size) != size)
		return false;
	if (STATUS(code) != ZERO_OR_SP)
		*kt_reg(regs, STATUS(code)) = !succeeds;
	step->stored_at = succeeds ? address : 0;
	return true;
}

bool kt_arm_exclusive_begin(struct kt_regs *regs, struct kt_arch_step *step)
{
	uint32_t code = kt_arm_fetch(regs->pc);

	step->stored_at = 0;
	if (!is_exclusive(code))
		return false;

	uintptr_t address = kt_arch_untag(*kt_reg(regs, BASE(code)));
	uint8_t size = (uint8_t)(width_of(code) << IS_PAIR(code));
	bool is_reserved = address && address == step->reserved_at && size == step->reserved_size;

	step->reserved_at = IS_LOAD(code) ? address : 0;
	step->reserved_size = size;
	return !IS_LOAD(code) && is_reserved && emulate_store(regs, code, address, step);
}

void kt_arm_exclusive_end(const struct kt_regs *regs, struct kt_arch_step *step)
{
	uint32_t code = kt_arm_fetch(step->pc);

	if (!is_exclusive(code) || !IS_LOAD(code))
		return;
	if (regs->pc == step->pc) {
		step->reserved_at = 0;
		return;
	}
	/* Memory may have changed since, so it gives only what the code loaded and threw away. */
	step->reserved[0] = step->reserved[1] = 0;
	kt_port_read(step->reserved, step->reserved_at, step->reserved_size);
	gather(regs, code, step->reserved);
}
