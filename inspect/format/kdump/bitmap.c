#include "inspect/format/kdump/bitmap.h"

#include "inspect/base/progress.h"

#define GROUP_WORDS 64
#define GROUP_PAGES ((uint64_t)64 * GROUP_WORDS)
#define FEW_GROUPS 128 /* are read a page of the file at a time */
#define GROUPS_PER_DROP 16384

void kti_bitmaps_open(struct kti_bitmaps *bitmaps, struct kti_arena *arena,
		      const struct kti_pieces *stream, uint64_t offset, uint64_t size,
		      uint64_t first_page, uint64_t end_page)
{
	uint64_t held = kti_pieces_copy(stream, offset + size, NULL, size);

	*bitmaps = (struct kti_bitmaps){ stream, offset, offset + size, first_page,
					 .end_page = KTI_MIN(end_page, 8 * held) };
	bitmaps->groups = (bitmaps->end_page + GROUP_PAGES - 1) / GROUP_PAGES;
	bitmaps->ranks = kti_arena_alloc(arena, bitmaps->groups + 1, sizeof(uint64_t));
	bitmaps->low = KTI_MIN(first_page / GROUP_PAGES, bitmaps->groups);
	bitmaps->high = UINT64_MAX;
}

void kti_bitmaps_set_total(struct kti_bitmaps *bitmaps, uint64_t total)
{
	bitmaps->ranks[bitmaps->high = bitmaps->groups] = total;
}

static bool is_set(const struct kti_bitmaps *bitmaps, uint64_t offset, uint64_t page)
{
	uint8_t byte = 0;

	kti_pieces_copy(bitmaps->stream, offset + page / 8, &byte, 1);
	return byte >> page % 8 & 1;
}

bool kti_bitmaps_had(const struct kti_bitmaps *bitmaps, uint64_t page)
{
	return is_set(bitmaps, bitmaps->had_at, page);
}

bool kti_bitmaps_kept(const struct kti_bitmaps *bitmaps, uint64_t page)
{
	return page < bitmaps->end_page && is_set(bitmaps, bitmaps->kept_at, page);
}

/* Bytes that are missing read as zeros. */
static void read_group(const struct kti_bitmaps *bitmaps, uint64_t offset, uint64_t group,
		       uint64_t words[GROUP_WORDS])
{
	size_t size = GROUP_PAGES / 8,
	       done = kti_pieces_copy(bitmaps->stream, offset + group * size, words, size);

	memset((char *)words + done, 0, size - done);
}

/* How many pages of a group were kept before `end`. */
static uint64_t count_group(const struct kti_bitmaps *bitmaps, uint64_t group, uint64_t end)
{
	static const uint64_t zeros[GROUP_WORDS];
	uint64_t words[GROUP_WORDS], count = 0, page = group * GROUP_PAGES;

	read_group(bitmaps, bitmaps->kept_at, group, words);
	if (!memcmp(words, zeros, sizeof(words)))
		return 0;
	end = KTI_MIN(end, bitmaps->end_page);
	for (size_t i = 0; i < GROUP_WORDS && page < end; i++, page += 64) {
		uint64_t word = le64toh(words[i]);

		if (end - page < 64)
			word &= ((uint64_t)1 << (end - page)) - 1;
		if (page < bitmaps->first_page)
			word &= bitmaps->first_page - page < 64
					? UINT64_MAX << (bitmaps->first_page - page)
					: 0;
		count += (uint64_t)__builtin_popcountll(word);
	}
	return count;
}

/* Count on from whichever known rank is the nearer. */
static bool reach(struct kti_bitmaps *bitmaps, uint64_t group)
{
	bool goes_up = group - bitmaps->low <= bitmaps->high - group;
	uint64_t steps = goes_up ? group - bitmaps->low : bitmaps->high - group, done = 0;
	uint64_t *ranks = bitmaps->ranks;

	if (steps > FEW_GROUPS)
		kti_pieces_read_around(bitmaps->stream, true);
	while (done < steps && (steps <= FEW_GROUPS || !kti_interrupted)) {
		uint64_t at = goes_up ? bitmaps->low++ : --bitmaps->high;
		uint64_t count = count_group(bitmaps, at, UINT64_MAX);

		if (goes_up)
			ranks[at + 1] = ranks[at] + count;
		else
			ranks[at] = ranks[at + 1] - count;
		if (++done % FEW_GROUPS == 0)
			kti_progress("counting the dump's pages", done, steps);
		if (done % GROUPS_PER_DROP == 0)
			kti_pieces_drop(bitmaps->stream);
	}
	if (steps > FEW_GROUPS)
		kti_pieces_read_around(bitmaps->stream, bitmaps->reads_around);
	return done == steps;
}

bool kti_bitmaps_rank(struct kti_bitmaps *bitmaps, uint64_t page, uint64_t *rank)
{
	uint64_t group = page < bitmaps->end_page ? page / GROUP_PAGES : bitmaps->groups;

	if (group > bitmaps->low && group < bitmaps->high && !reach(bitmaps, group))
		return false;
	*rank = bitmaps->ranks[group] + count_group(bitmaps, group, page);
	return true;
}

uint64_t kti_bitmaps_skip(const struct kti_bitmaps *bitmaps, uint64_t page, uint64_t end)
{
	uint64_t same = kti_bitmaps_had(bitmaps, page) ? UINT64_MAX : 0;
	uint64_t had[GROUP_WORDS], kept[GROUP_WORDS];

	end = KTI_MIN(end, bitmaps->end_page);
	for (uint64_t groups = 0; page < end; groups++) {
		if (groups == FEW_GROUPS)
			kti_pieces_read_around(bitmaps->stream, true);
		if (groups == GROUPS_PER_DROP) {
			kti_pieces_drop(bitmaps->stream);
			return page;
		}
		read_group(bitmaps, bitmaps->had_at, page / GROUP_PAGES, had);
		read_group(bitmaps, bitmaps->kept_at, page / GROUP_PAGES, kept);
		for (size_t i = page % GROUP_PAGES / 64; i < GROUP_WORDS;
		     i++, page += 64 - page % 64) {
			uint64_t others = le64toh(kept[i] | (had[i] ^ same)) >> page % 64;

			if (others)
				return KTI_MIN(page + (uint64_t)__builtin_ctzll(others), end);
		}
	}
	return end;
}
