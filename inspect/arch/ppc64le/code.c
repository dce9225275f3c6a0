#include "inspect/arch/ppc64le/ppc64le.h"

#define WORD 4
#define NOP 0x60000000
#define LOW_PRIORITY 0x7c210b78 /* mr r1,r1, as in a spin loop */

/* Primary opcodes. */
#define PREFIX 1
#define BRANCH_IF 16
#define BRANCH 18

#define ABSOLUTE 0x2
#define LINKS 0x1
#define ALWAYS 0x02800000   /* in a branch's options: ignore the condition and the counter */
#define READS_PC 0x429f0005 /* bcl 20,31,.+4 */

static bool is_branch(uint64_t word, unsigned flags)
{
	return word >> 26 == BRANCH && (word & (ABSOLUTE | LINKS)) == flags;
}

/* To lr, ctr or tar. */
static bool is_indirect(uint64_t word)
{
	uint64_t operation = word & 0xfc0007fe;

	return operation == 0x4c000020 || operation == 0x4c000420 || operation == 0x4c000460;
}

static uint64_t distance_of(uint64_t word)
{
	unsigned bits = word >> 26 == BRANCH ? 26 : 16;

	return kti_sign_extend(word & kti_low_bits(bits) & ~(uint64_t)3, bits);
}

static size_t direct_call(struct kti_cursor code, uint64_t *distance)
{
	uint64_t word = kti_take(&code, WORD);

	*distance = distance_of(word);
	return is_branch(word, LINKS) ? WORD : 0;
}

static size_t indirect_call(struct kti_cursor code)
{
	uint64_t word = kti_take(&code, WORD);

	return is_indirect(word) && word & LINKS ? WORD : 0;
}

/* stdu r1,-N(r1), or stdux r1,r1,rN */
static bool makes_frame(uint64_t word)
{
	return (word & 0xffff0003) == 0xf8210001 || (word & 0xffff07ff) == 0x7c21016a;
}

/* addi r1,rN,M, ld r1,M(rN) or mr r1,rN */
static bool drops_frame(uint64_t word)
{
	return (word & 0xffe00000) == 0x38200000 || (word & 0xffe00003) == 0xe8200000 ||
	       ((word & 0xfc1f07ff) == 0x7c010378 && word != LOW_PRIORITY);
}

static bool sets_frame_pointer(struct kti_cursor code)
{
	return makes_frame(kti_take(&code, WORD));
}

static bool only_passes_on(struct kti_cursor code)
{
	uint64_t word = kti_take(&code, WORD);

	return word == NOP || is_branch(word, 0);
}

static size_t length(struct kti_cursor code)
{
	return kti_take(&code, WORD) >> 26 == PREFIX ? 2 * WORD : WORD;
}

const struct kti_isa kti_ppc64le_isa = {
	.direct_call = direct_call,
	.indirect_call = indirect_call,
	.sets_frame_pointer = sets_frame_pointer,
	.only_passes_on = only_passes_on,
	.length = length,
	.read_accesses = kti_ppc64le_read_accesses,
	.read_effect = kti_ppc64le_read_effect,
	.argument_regs = { 3, 4, 5, 6, 7, 8, 9, 10 },
	.argument_count = 8,
};

/* ---- A function's frame. A compiler keeps it the same on every path to an instruction, so one
 * path is enough. */

struct path {
	uint64_t offset;
	struct kti_ppc_frame frame;
	uint64_t size;      /* of the frame */
	uint64_t link_regs; /* a bit for each register that mflr has filled */
};

typedef KTI_VECTOR(struct path) paths;

static void apply(struct path *path, uint64_t word)
{
	uint64_t reg = word >> 21 & 0x1f;

	if (makes_frame(word) && !path->frame.is_made) {
		path->frame.is_made = true;
		path->size = 0 - distance_of(word);
	} else if (drops_frame(word)) {
		path->frame.is_made = false;
		path->size = 0;
	} else if ((word & 0xfc1fffff) == 0x7c0802a6) { /* mflr */
		path->link_regs |= (uint64_t)1 << reg;
	} else if ((word & 0xfc1fffff) == 0x7c0803a6) { /* mtlr */
		path->frame.saved_link = false;
	} else if ((word & 0xfc1f0003) == 0xf8010000 &&
		   path->link_regs >> reg & 1) { /* std to r1 */
		path->frame.saved_link |= distance_of(word) == path->size + KTI_PPC_LINK_SLOT;
	}
}

static bool is_call(uint64_t word)
{
	return word & LINKS && word != READS_PC &&
	       (word >> 26 == BRANCH || word >> 26 == BRANCH_IF || is_indirect(word));
}

/* trap, or twi with every condition */
static bool is_trap(uint64_t word)
{
	return (word & 0xffe007ff) == 0x7fe00008 || word >> 21 == 0x7f;
}

/* A call or a trap may never return, and then unrelated code follows it. Such paths go `later`. */
static void add_successors(struct path path, uint64_t word, struct kti_arena *arena, paths *now,
			   paths *later)
{
	bool is_jump = word >> 26 == BRANCH || word >> 26 == BRANCH_IF;
	bool never_goes_on = word >> 26 == BRANCH ||
			     ((is_jump || is_indirect(word)) && (word & ALWAYS) == ALWAYS);
	struct path next = path;

	next.offset += WORD;
	path.offset += distance_of(word);
	if (is_call(word) || is_trap(word)) {
		/* A function that calls from a frame has saved its return address by some means. */
		next.frame.saved_link |= is_call(word) && next.frame.is_made;
		*KTI_PUSH(arena, later) = next;
		return;
	}
	if (is_jump && !(word & ABSOLUTE))
		*KTI_PUSH(arena, now) = path;
	if (!never_goes_on)
		*KTI_PUSH(arena, now) = next;
}

bool kti_ppc64le_frame_at(struct kti_cursor code, uint64_t offset, struct kti_ppc_frame *frame)
{
	struct kti_arena arena = { 0 };
	bool *seen = kti_arena_alloc(&arena, code.left / WORD + 1, sizeof(bool)), is_found = false;
	paths now = { 0 }, later = { 0 };

	*KTI_PUSH(&arena, &now) = (struct path){ 0 };
	for (size_t resumed = 0; !is_found && (now.count || resumed < later.count);) {
		struct path path = now.count ? now.items[--now.count] : later.items[resumed++];
		struct kti_cursor rest = kti_cursor_slice(code, path.offset, WORD);
		uint64_t word = kti_take(&rest, WORD);

		if (rest.bad || seen[path.offset / WORD])
			continue;
		seen[path.offset / WORD] = true;
		is_found = path.offset == offset;
		*frame = path.frame;
		apply(&path, word);
		add_successors(path, word, &arena, &now, &later);
	}
	kti_arena_free(&arena);
	return is_found;
}
