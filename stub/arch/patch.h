/* What probes need from an architecture: its patch.c.
 *
 * A function's sled is a few no-ops before its entry, and one more as its first instruction. A
 * probe makes the former a call, for good, and only then the latter a jump to that. So enabling and
 * disabling each change one instruction, and a thread may be preempted anywhere meanwhile. */
#ifndef KT_STUB_ARCH_PATCH_H
#define KT_STUB_ARCH_PATCH_H

#include "stub/arch/arch.h"

/* How many calls can await a return probe at once. */
#ifndef KT_MAX_RETURNS
#define KT_MAX_RETURNS 1024
#endif

#if defined(__x86_64__)
#define KT_ARCH_ARGS 6
#define KT_ARCH_SAVED 9
#define KT_ARCH_RESULT 6
#define KT_ARCH_GATE_SIZE 5
#elif defined(__i386__)
#define KT_ARCH_ARGS 0
#define KT_ARCH_SAVED 3
#define KT_ARCH_RESULT 0
#define KT_ARCH_GATE_SIZE 5
#else
#define KT_ARCH_ARGS 8
#define KT_ARCH_SAVED (KT_ARCH_FRAME_RECORD == -16 ? 15 : 17) /* to keep the stack aligned */
#define KT_ARCH_RESULT 0
#define KT_ARCH_GATE_SIZE 4
#endif

/* What a trampoline keeps just below the stack pointer of the function's caller. It saves all that
 * C may change, since a compiler can know that the function itself changes less. */
struct kt_call_frame {
	uintptr_t saved[KT_ARCH_SAVED]; /* the arguments come first */
	uintptr_t from;                 /* the sled's first instruction, or what follows a gate */
	uintptr_t fp, link;             /* a frame record; the function returns to `link` */
};

/* The trampolines call these. */
void kt_function_entered(struct kt_call_frame *frame);
void kt_function_returned(struct kt_call_frame *frame);

/* What a sled calls. Each instruction before it, of at most three, makes up for four bytes between
 * the call and the sled's `nop`. */
extern const char kt_arch_enter[];

/* KT_MAX_RETURNS gates. Returning to one leads to kt_function_returned. */
extern const char kt_arch_gates[];

struct kt_sled {
	uintptr_t start, entry;
	uintptr_t nop; /* the entry, or what follows a landing pad there */
	uint32_t original;
};

/* False if there is no disabled sled at that address, or a call from there would not reach. */
bool kt_arch_find_sled(uintptr_t start, struct kt_sled *sled);

/* Call this in kt_stop_patch. The port may run the function between the writes. False if one
 * fails. */
bool kt_arch_patch_sled(const struct kt_sled *sled, bool on);

/* Make a static probe's instruction a jump, or with 0 a no-op. The world is stopped. */
bool kt_arch_patch_jump(uintptr_t from, uintptr_t to);

static inline bool kt_code_read(uintptr_t address, void *code, size_t size)
{
	return kt_port_read(code, address, size) == size;
}

/* Where the function begins whose no-ops end at that address. For -fsanitize=function, clang puts a
 * mark and a hash of the function's type between them. */
static inline uintptr_t kt_entry_after(uintptr_t address)
{
	uint32_t mark = 0;

	return kt_code_read(address, &mark, sizeof(mark)) && mark == 0xc105cafe ? address + 8
										: address;
}

static inline bool kt_code_write(uintptr_t address, const void *code, size_t size)
{
	return kt_port_write(address, code, size) == size;
}

/* Whether a signed number of that many bits holds the distance. */
static inline bool kt_reaches(uintptr_t distance, unsigned bits)
{
	return (distance + ((uintptr_t)1 << (bits - 1))) >> bits == 0;
}

#define KT_QUOTE(text) #text
#define KT_ASM_GATES(count, gate)      \
	KT_ASM_FUNCTION(kt_arch_gates) \
	".rept " KT_QUOTE(count) "\n" gate "\n.endr\n" KT_ASM_END(kt_arch_gates)

#endif
