/* Whether an interrupted function has a frame. Compilers put off a prologue until a path needs it,
 * so the instructions that merely precede an address do not tell: those that lead to it do. */
#include "inspect/arch/s390x/s390x.h"

/* An opcode is the first byte, and then either a nibble of the second or the whole of the sixth. */
enum opcode {
	BCR = 0x0700,
	BASR = 0x0d00,
	LA = 0x4100,
	BC = 0x4700,
	BRXH = 0x8400,
	BRXLE = 0x8500,
	BRC = 0xa704,
	BRAS = 0xa705,
	BRCT = 0xa706,
	BRCTG = 0xa707,
	AGHI = 0xa70b,
	MC = 0xaf00,
	BRCL = 0xc004,
	BRASL = 0xc005,
	LG = 0xe304,
	STG = 0xe324,
	LAY = 0xe371,
	LMG = 0xeb04,
	STMG = 0xeb24,
	BRXHG = 0xec44,
	BRXLG = 0xec45,
	CGRJ = 0xec64,
	CLGRJ = 0xec65,
	CRJ = 0xec76,
	CLRJ = 0xec77,
	CGIJ = 0xec7c,
	CLGIJ = 0xec7d,
	CIJ = 0xec7e,
	CLIJ = 0xec7f,
};

#define ALWAYS 15 /* as a branch's mask of conditions */

struct instruction {
	size_t length;
	unsigned opcode;
	unsigned first, second; /* the nibbles of the second byte */
	unsigned base;
	uint64_t displacement, immediate;
};

struct path {
	uint64_t offset;
	struct kti_s390x_frame frame;
};

typedef KTI_VECTOR(struct path) paths;

static struct instruction decode(struct kti_cursor code)
{
	struct instruction found = { .length = kti_s390x_length(code) };
	uint64_t bits = kti_take(&code, found.length) << 8 * (6 - found.length);
	unsigned group = bits >> 40 & 0xff;
	bool is_extended = group == 0xe3 || group == 0xeb || group == 0xec;

	found.first = bits >> 36 & 0xf;
	found.second = bits >> 32 & 0xf;
	found.opcode = group << 8 | (is_extended                      ? bits & 0xff
				     : group == 0xa7 || group == 0xc0 ? found.second
								      : 0);
	found.base = bits >> 28 & 0xf;
	found.displacement = kti_sign_extend((bits >> 16 & 0xfff) | (bits >> 8 & 0xff) << 12, 20);
	found.immediate =
		group == 0xc0 ? kti_sign_extend(bits, 32) : kti_sign_extend(bits >> 16, 16);
	return found;
}

static bool is_relative_branch(unsigned opcode)
{
	static const uint16_t all[] = { BRC,  BRCL,  BRCT, BRCTG, BRXH, BRXLE, BRXHG, BRXLG,
					CGRJ, CLGRJ, CRJ,  CLRJ,  CGIJ, CLGIJ, CIJ,   CLIJ };

	for (size_t i = 0; i < KTI_COUNT(all); i++)
		if (opcode == all[i])
			return true;
	return false;
}

static bool never_goes_on(const struct instruction *at)
{
	return at->first == ALWAYS && (at->opcode == BRC || at->opcode == BRCL ||
				       at->opcode == BC || (at->opcode == BCR && at->second));
}

/* What follows a call that never returns, or the monitor call of a BUG, is the start of some other
 * path. So the paths that pass one wait until no surer path is left. */
enum doubt {
	NO_DOUBT,
	AFTER_CALL,
	AFTER_MONITOR_CALL,
	DOUBTS,
};

static enum doubt doubt_after(const struct instruction *at)
{
	if (at->first == KTI_S390X_LINK &&
	    (at->opcode == BRASL || at->opcode == BRAS || at->opcode == BASR))
		return AFTER_CALL;
	return at->opcode == MC ? AFTER_MONITOR_CALL : NO_DOUBT;
}

static void move_sp(struct kti_s390x_frame *frame, uint64_t distance)
{
	frame->size -= distance;
	frame->is_chained = false;
}

static void apply(const struct instruction *at, struct kti_s390x_frame *frame)
{
	bool is_range = at->opcode == LMG || at->opcode == STMG;
	unsigned last = is_range ? at->second : at->first;
	bool has_link = at->first <= KTI_S390X_LINK && last >= KTI_S390X_LINK;
	bool is_on_stack = at->base == KTI_S390X_SP && (is_range || !at->second);
	/* Where r14's slot would be, from the caller's stack pointer. */
	uint64_t slot = at->displacement + 8 * (KTI_S390X_LINK - (uint64_t)at->first) - frame->size;

	if (at->opcode == STG && is_on_stack && at->displacement == KTI_S390X_BACK_CHAIN) {
		frame->is_chained = true;
	} else if ((at->opcode == STG || at->opcode == STMG) && is_on_stack) {
		frame->has_saved_link |= has_link && slot == KTI_S390X_SAVED_LINK;
	} else if ((at->opcode == LG || at->opcode == LMG) && last == KTI_S390X_SP) {
		bool is_epilogue = is_range || (is_on_stack && slot == KTI_S390X_SAVED_LINK);

		*frame = (struct kti_s390x_frame){
			.has_saved_link = frame->has_saved_link && !is_epilogue,
			.has_lost_sp = !is_epilogue,
			.size = is_epilogue ? 0 : frame->size,
		};
	} else if (at->opcode == LMG && has_link && !frame->size) {
		frame->has_saved_link = false;
	} else if (at->opcode == AGHI && at->first == KTI_S390X_SP) {
		move_sp(frame, at->immediate);
	} else if ((at->opcode == LA || at->opcode == LAY) && at->first == KTI_S390X_SP) {
		move_sp(frame, at->displacement);
		frame->has_lost_sp |= !is_on_stack;
	}
}

static bool take_surest(paths *waiting, struct path *path)
{
	for (size_t doubt = 0; doubt < DOUBTS; doubt++) {
		if (waiting[doubt].count) {
			*path = waiting[doubt].items[--waiting[doubt].count];
			return true;
		}
	}
	return false;
}

bool kti_s390x_frame_at(struct kti_cursor code, uint64_t offset, struct kti_s390x_frame *frame)
{
	struct kti_arena arena = { 0 };
	bool *is_seen = kti_arena_alloc(&arena, code.left / 2 + 1, sizeof(bool)), is_found = false;
	paths waiting[DOUBTS] = { 0 };

	*KTI_PUSH(&arena, &waiting[NO_DOUBT]) = (struct path){ 0 };
	for (struct path path; !is_found && take_surest(waiting, &path);) {
		if ((is_found = path.offset == offset))
			*frame = path.frame;
		if (path.offset >= code.left || is_seen[path.offset / 2])
			continue;
		is_seen[path.offset / 2] = true;

		struct instruction at = decode(kti_cursor_slice(code, path.offset, UINT64_MAX));

		apply(&at, &path.frame);
		if (is_relative_branch(at.opcode))
			*KTI_PUSH(&arena, &waiting[NO_DOUBT]) =
				(struct path){ path.offset + 2 * at.immediate, path.frame };
		path.offset += at.length;
		if (!never_goes_on(&at))
			*KTI_PUSH(&arena, &waiting[doubt_after(&at)]) = path;
	}
	kti_arena_free(&arena);
	return is_found;
}
