/* arm64 builds an address in steps: adrp gives a page, and the rest is added or is an access's
 * offset. So each instruction is visited once, along some path, with the registers that are known.
 */
#include "inspect/os/linux/arch/references.h"

#define SIZE 4
#define ZERO_REG 31 /* or the stack pointer */
#define ARGUMENTS 8
#define SCRATCH_REGS 19
#define KPROBE 0xd4200080

struct value {
	uint64_t address;
	enum {
		UNKNOWN,
		PAGE,
		EXACT,
		INDEXED /* plus something unknown */
	} kind;
};

struct path {
	uint64_t pc;
	struct value regs[32];
};

struct reader {
	struct kti_arena *arena;
	kti_linux_references *found;
	struct path now;
	KTI_VECTOR(struct path) put_off;
};

static uint64_t bits(uint32_t word, unsigned low, unsigned count)
{
	return word >> low & ((1u << count) - 1);
}

static uint64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
	return kti_sign_extend(bits(word, low, count), count);
}

static struct value reg_at(const struct reader *reader, uint32_t word, unsigned low)
{
	return reader->now.regs[bits(word, low, 5)];
}

static void set(struct reader *reader, uint32_t word, unsigned low, struct value value)
{
	if (bits(word, low, 5) != ZERO_REG)
		reader->now.regs[bits(word, low, 5)] = value;
}

static void forget(struct reader *reader, uint32_t word, unsigned low)
{
	set(reader, word, low, (struct value){ 0 });
}

static void note(struct reader *reader, uint64_t address, enum kti_linux_use use, uint64_t callee)
{
	*KTI_PUSH(reader->arena, reader->found) =
		(struct kti_linux_reference){ address, use, callee };
}

static void handle(struct reader *reader, struct value value)
{
	if (value.kind == EXACT)
		note(reader, value.address, KTI_HANDLES, 0);
}

static void with_immediate(struct reader *reader, uint32_t word)
{
	struct value value = reg_at(reader, word, 5);
	uint64_t amount = bits(word, 10, 12) << 12 * bits(word, 22, 1);

	if ((word & 0x9f000000) == 0x90000000) { /* adrp */
		uint64_t pages = signed_bits(word, 5, 19) << 2 | bits(word, 29, 2);

		value = (struct value){ ((reader->now.pc >> 12) + pages) << 12, PAGE };
	} else if ((word & 0xbf800000) == 0x91000000 && value.kind) { /* add or sub */
		value.address += bits(word, 30, 1) ? 0 - amount : amount;
		value.kind = value.kind == PAGE ? EXACT : value.kind;
	} else {
		value.kind = UNKNOWN;
	}
	set(reader, word, 0, value);
}

static void with_registers(struct reader *reader, uint32_t word)
{
	struct value first = reg_at(reader, word, 5), second = reg_at(reader, word, 16),
		     sum = { 0 };

	if ((word & 0xffe0ffe0) == 0xaa0003e0) { /* mov */
		set(reader, word, 0, second);
		return;
	}
	if ((word & 0xff000000) == 0x8b000000) { /* add */
		sum = !second.kind ? first : !first.kind ? second : sum;
	} else if ((word & 0xff408000) == 0x9b000000) { /* madd and its long forms */
		sum = reg_at(reader, word, 10);
	} else if ((word & 0xff000000) == 0xeb000000 || (word & 0xffe00c00) == 0x9a800000 ||
		   (word & 0xffe00c10) == 0xfa400000) { /* cmp, csel or ccmp */
		handle(reader, first);
		handle(reader, second);
	}
	sum.kind = sum.kind ? INDEXED : UNKNOWN;
	if (bits(word, 21, 8) != 0xd2) /* A conditional comparison has flags in that place. */
		set(reader, word, 0, sum);
}

static void with_memory(struct reader *reader, uint32_t word)
{
	struct value base = reg_at(reader, word, 5);
	unsigned form = (unsigned)bits(word, 28, 2), mode = (unsigned)bits(word, 10, 2);
	bool is_pair = form == 2, is_single = form == 3, is_general = !bits(word, 26, 1);
	bool has_index = is_single && !bits(word, 24, 1) && bits(word, 21, 1);
	bool is_atomic = (has_index && !mode) || (!form && bits(word, 21, 1));
	bool loads = !is_atomic && (form == 1 || bits(word, 22, is_single ? 2 : 1));
	bool moves = false, is_after = false;
	uint64_t offset = 0;

	if (is_pair) {
		offset = signed_bits(word, 15, 7) << (2 + bits(word, 31, 1));
		moves = bits(word, 23, 1);
		is_after = bits(word, 23, 2) == 1;
	} else if (is_single && bits(word, 24, 1)) {
		offset = bits(word, 10, 12) << bits(word, 30, 2);
	} else if (is_single && !has_index) {
		offset = signed_bits(word, 12, 9);
		moves = mode & 1;
		is_after = mode == 1;
	} else if (has_index && !is_atomic && !base.kind) {
		base = reg_at(reader, word, 16);
	}
	if (base.kind && is_general && form != 1)
		note(reader, base.address + (is_after ? 0 : offset), loads ? KTI_LOADS : KTI_STORES,
		     0);
	if (moves)
		set(reader, word, 5, (struct value){ base.address + offset, base.kind });
	for (unsigned low = 0; is_general && low <= (is_pair ? 10 : 0); low += 10) {
		if (loads || is_atomic)
			forget(reader, word, low);
		else if (bits(word, 5, 5) != ZERO_REG)
			handle(reader, reg_at(reader, word, low));
	}
	if (!form && !loads) /* An exclusive store has a status, and cas an old value. */
		forget(reader, word, 16);
}

static void call(struct reader *reader, uint64_t callee)
{
	struct value *regs = reader->now.regs;

	if (regs->kind == EXACT)
		note(reader, regs->address, KTI_PASSES, callee);
	for (size_t i = 1; i < ARGUMENTS; i++)
		handle(reader, regs[i]);
	for (size_t i = 0; i < SCRATCH_REGS; i++)
		regs[i].kind = UNKNOWN;
}

static void put_off(struct reader *reader, uint64_t instructions)
{
	*KTI_PUSH(reader->arena, &reader->put_off) = reader->now;
	KTI_LAST(&reader->put_off)->pc += SIZE * instructions;
}

/* Returns whether the next instruction can follow. */
static bool with_flow(struct reader *reader, uint32_t word, uint64_t start, size_t size)
{
	uint64_t target = reader->now.pc + SIZE * signed_bits(word, 0, 26);

	if ((word & 0x7c000000) == 0x14000000) { /* b or bl */
		if (word >> 31 || target - start >= size)
			call(reader, target);
		else
			put_off(reader, signed_bits(word, 0, 26));
		return word >> 31;
	}
	if ((word & 0xfe000000) == 0xd6000000) { /* br, blr or ret */
		if (bits(word, 21, 2) == 2)
			handle(reader, *reader->now.regs);
		else
			call(reader, 0);
		return bits(word, 21, 2) == 1;
	}
	if ((word & 0x7e000000) == 0x36000000) /* tbz or tbnz */
		put_off(reader, signed_bits(word, 5, 14));
	else if ((word & 0x7e000000) == 0x34000000 || word >> 24 == 0x54) /* cbz, cbnz or b.cond */
		put_off(reader, signed_bits(word, 5, 19));
	else if ((word & 0xffe00000) == 0xd5200000) /* mrs */
		forget(reader, word, 0);
	return (word & 0xffe00000) != 0xd4200000; /* brk */
}

bool kti_linux_aarch64_references(struct kti_cursor code, uint64_t start, struct kti_arena *arena,
				  kti_linux_references *found)
{
	struct reader reader = { .arena = arena, .found = found };
	size_t count = code.left / SIZE;
	bool *seen = kti_arena_alloc(arena, count + 1, sizeof(*seen));

	/* No branch leads to the code behind a static key that is off. */
	for (size_t first = 0; first < count || reader.put_off.count;) {
		reader.now = reader.put_off.count ? reader.put_off.items[--reader.put_off.count]
						  : (struct path){ .pc = start + SIZE * first++ };
		for (uint64_t i; (i = (reader.now.pc - start) / SIZE) < count && !seen[i];
		     reader.now.pc += SIZE) {
			uint32_t word = (uint32_t)kti_decode(code.at + SIZE * i, SIZE, false);

			seen[i] = true;
			if (word == KPROBE)
				return false;
			if (bits(word, 26, 3) == 4)
				with_immediate(&reader, word);
			else if (bits(word, 25, 3) == 5)
				with_registers(&reader, word);
			else if ((word & 0x0a000000) == 0x08000000)
				with_memory(&reader, word);
			else if (bits(word, 26, 3) == 5 &&
				 !with_flow(&reader, word, start, code.left))
				break;
		}
	}
	return true;
}
