#include "panic/kcdata.h"

#include <kt/abi/stack.h>
#include <kt/account.h>

#include "stub/base/atomic.h"
#include "stub/base/clock.h"
#include "stub/base/divide.h"

enum field_type {
	CHAR = 1,
	U8 = 3,
	U32 = 7,
	U64 = 9,
};

enum field_flags {
	IS_ARRAY = 1,
	IN_STRUCTURE = 2,
};

/* clang-format off */
#define FIELD(name, offset) { IN_STRUCTURE, U32, offset, sizeof(uint32_t), name }
#define ARRAY(name, type, size, offset, count) \
	{ IN_STRUCTURE | IS_ARRAY, type, offset, (count) << 16 | (size), name }
/* clang-format on */

static const struct definition {
	uint32_t type, field_count;
	char name[32];
	struct field {
		uint8_t flags, type;
		uint16_t offset;
		uint32_t size;
		char name[32];
	} fields[2];
} outcome = { KT_KCDATA_OUTCOME, 2, "kt_outcome", { FIELD("flags", 0), FIELD("left_out", 4) } },
  place = { KT_KCDATA_PLACE, 2, "kt_place", { FIELD("cpu", 0), FIELD("flags", 4) } },
  fault = { KT_KCDATA_FAULT,
	    2,
	    "kt_fault",
	    { ARRAY("stack_top", U8, 1, 0, KT_FAULT_TOP_SIZE),
	      ARRAY("reason", CHAR, 1, KT_FAULT_TOP_SIZE, KT_FAULT_REASON_SIZE) } },
  regs = { KT_KCDATA_REGS, 1, "kt_registers", { ARRAY("values", U64, 8, 0, KT_ARCH_SLOTS) } };

#if KT_ARCH_SAVES_STACKS
/* Other readers show the pc alone. */
#define SAVED_STACK(type, name)                      \
	{                                            \
		type, 1, name,                       \
		{                                    \
			FIELD("pc", 4 * KT_SAVED_PC) \
		}                                    \
	}

static const struct definition saved_stacks[] = {
	SAVED_STACK(KT_KCDATA_SAVED_KERNEL_STACK, "kt_saved_kernel_stack"),
	SAVED_STACK(KT_KCDATA_SAVED_USER_STACK, "kt_saved_user_stack"),
};
#endif

static size_t padding(size_t size)
{
	return (0 - size) % 16;
}

static void *add(struct kt_kcdata *out, uint32_t type, uint64_t flags, size_t size)
{
	const struct {
		uint32_t type, size;
		uint64_t flags;
	} header = { type, (uint32_t)(size + padding(size)), flags };
	uint8_t *item = out->bytes + out->len;

	if ((out->full |= out->len + KT_KCDATA_SIZE(size) > out->limit))
		return NULL;
	out->len += KT_KCDATA_SIZE(size);
	__builtin_memcpy(item, &header, sizeof(header));
	return __builtin_memset(item + sizeof(header), 0, header.size);
}

static void add_copy(struct kt_kcdata *out, uint32_t type, uint64_t flags, const void *payload,
		     size_t size)
{
	void *copy = add(out, type, flags, size);

	if (copy)
		__builtin_memcpy(copy, payload, size);
}

void kt_kcdata_mark(struct kt_kcdata *out, uint32_t type, uint64_t flags)
{
	add(out, type, flags, 0);
}

void kt_kcdata_put(struct kt_kcdata *out, uint32_t type, const void *payload, size_t size)
{
	add_copy(out, type, KT_KCDATA_HAS_PADDING | padding(size), payload, size);
}

void kt_kcdata_open(struct kt_kcdata *out, uint32_t kind, uint64_t id)
{
	add_copy(out, KT_KCDATA_OPEN, id, &kind, sizeof(kind));
}

void *kt_kcdata_array(struct kt_kcdata *out, uint32_t type, size_t count, size_t size)
{
	return count ? add(out, KT_KCDATA_ARRAY | (uint32_t)padding(count * size),
			   (uint64_t)type << 32 | count, count * size)
		     : NULL;
}

static void define(struct kt_kcdata *out, const struct definition *definition)
{
	kt_kcdata_put(out, KT_KCDATA_DEFINITION, definition,
		      offsetof(struct definition, fields) +
			      definition->field_count * sizeof(struct field));
}

void kt_kcdata_begin(struct kt_kcdata *out, uint32_t kind, uint64_t now)
{
	static const uint32_t ticks_are_ns[] = { 1, 1 };
	uint64_t boot_wall_ns = KT_LOAD64(kt_clock.boot_wall_ns);

	kt_kcdata_mark(out, kind, 0);
	define(out, &place);
	define(out, kind == KT_KCDATA_CORPSE ? &fault : &outcome);
	if (kind == KT_KCDATA_CORPSE)
		define(out, &regs);
#if KT_ARCH_SAVES_STACKS
	define(out, &saved_stacks[0]);
	define(out, &saved_stacks[1]);
#endif
	kt_kcdata_put(out, KT_KCDATA_TIMEBASE, ticks_are_ns, sizeof(ticks_are_ns));
	if (now == KT_NO_TIME)
		return;
	kt_kcdata_put(out, KT_KCDATA_TIME, &now, sizeof(now));
	if (boot_wall_ns)
		kt_kcdata_put(out, KT_KCDATA_WALL_US,
			      &(uint64_t){ kt_divide(boot_wall_ns + now, 1000) }, 8);
}

#if KT_ARCH_SAVES_STACKS
bool kt_kcdata_stack(struct kt_kcdata *out, const struct kt_stack *stack)
{
	uint8_t saved[KT_SAVED_STACK_SIZE];
	size_t size = kt_stack_save(stack, saved, sizeof(saved));

	if (size)
		kt_kcdata_put(out,
			      stack->is_user ? KT_KCDATA_SAVED_USER_STACK
					     : KT_KCDATA_SAVED_KERNEL_STACK,
			      saved, size);
	return false;
}
#else
bool kt_kcdata_stack(struct kt_kcdata *out, const struct kt_stack *stack)
{
	uint64_t pcs[KT_FRAMES_MAX];
	bool cut;
	size_t count = kt_stack_walk(stack, pcs, KT_FRAMES_MAX, &cut);
	void *copy = kt_kcdata_array(
		out, stack->is_user ? KT_KCDATA_USER_STACK : KT_KCDATA_KERNEL_STACK, count, 8);

	if (copy)
		__builtin_memcpy(copy, pcs, count * 8);
	return cut;
}
#endif

void kt_kcdata_usage(struct kt_kcdata *out, const struct kt_usage *usage, unsigned metrics)
{
	const uint64_t us[] = { kt_divide(usage->of[KT_USER_NS], 1000),
				kt_divide(usage->of[KT_SYSTEM_NS], 1000) };
	const uint64_t counters[] = { usage->of[KT_INSTRUCTIONS], usage->of[KT_CYCLES] };

	if (metrics)
		kt_kcdata_put(out, KT_KCDATA_CPU_TIMES, us, sizeof(us));
	/* The item has no way to say that only one of them is known. */
	if (metrics >> KT_INSTRUCTIONS & 1 && metrics >> KT_CYCLES & 1)
		kt_kcdata_put(out, KT_KCDATA_COUNTERS, counters, sizeof(counters));
}

void kt_kcdata_place(struct kt_kcdata *out, uint32_t cpu, uint32_t flags)
{
	kt_kcdata_put(out, KT_KCDATA_PLACE, (uint32_t[]){ cpu, flags }, 8);
}
