/* Finds kallsyms where VMCOREINFO does not point to it. The linker keeps its parts together:
 *
 *   [addresses] count names markers [names in order] tokens index [addresses] [names in order]
 *
 * The addresses came first until 6.4. Each part is aligned to 4, 8 or, on some architectures before
 * 5.0, 256 bytes. A digit is always its own token, which is what gives the tokens away. */
#include <ctype.h>
#include <string.h>

#include "inspect/os/linux/boot/kallsyms.h"
#include "inspect/os/linux/boot/rodata.h"

#define TOKENS KTI_KALLSYMS_TOKENS
#define MAX_ALIGNMENT 256
#define MAX_TOKENS_SIZE 65536
#define PER_MARKER 256
#define MAX_EFFORT (8 * (uint64_t)KTI_KALLSYMS_MAX)

/* Offsets in `rodata`. */
struct search {
	struct kti_linux_rodata *rodata;
	uint64_t tokens, index, count_at, names;
	uint64_t count;
	bool begins_name[TOKENS];
	uint64_t effort; /* names tried so far */
};

static uint64_t align(uint64_t offset, uint64_t alignment)
{
	return (offset + alignment - 1) / alignment * alignment;
}

static uint64_t number(struct search *search, uint64_t offset, size_t size)
{
	return kti_linux_rodata_number(search->rodata, offset, size);
}

/* Whether the index has the start of each token. */
static bool is_index(struct search *search, uint64_t digits)
{
	search->tokens = digits - number(search, search->index + 2 * (uint64_t)'0', 2);

	struct kti_cursor rest =
		kti_cursor_slice(search->rodata->bytes, search->tokens, MAX_TOKENS_SIZE);

	for (uint64_t i = 0, size = rest.left; i < TOKENS; i++) {
		if (number(search, search->index + 2 * i, 2) != size - rest.left)
			return false;

		char first = *kti_take_string(&rest);

		search->begins_name[i] = isalpha((unsigned char)first) || first == '?';
	}
	return !rest.bad;
}

static bool find_index(struct search *search, uint64_t digits)
{
	kti_linux_rodata_reach(search->rodata, digits + MAX_TOKENS_SIZE);

	struct kti_cursor rest = kti_cursor_slice(search->rodata->bytes, digits, MAX_TOKENS_SIZE);
	uint64_t end = digits + rest.left;

	for (int i = '0'; i < TOKENS; i++)
		kti_take_string(&rest);
	end -= rest.left;
	for (uint64_t alignment = 4; alignment <= MAX_ALIGNMENT && !rest.bad; alignment *= 2) {
		search->index = align(end, alignment);
		if (is_index(search, digits))
			return true;
	}
	return false;
}

/* Where `count` names end, or 0 if something else is there. */
static uint64_t skip_names(struct search *search, uint64_t at, uint64_t count)
{
	const uint8_t *bytes = search->rodata->bytes.at;

	for (; count && at + 3 <= search->tokens; count--, search->effort++) {
		uint64_t len = bytes[at++];

		if (len & 0x80)
			len = (len & 0x7f) | (uint64_t)bytes[at++] << 7;
		if (!len || !search->begins_name[bytes[at]])
			return 0;
		at += len;
	}
	return count ? 0 : at;
}

/* A marker is the offset of every 256th name. The last proves the count, and the start. */
static bool has_markers(struct search *search)
{
	uint64_t last = (search->count - 1) / PER_MARKER;
	uint64_t marked = skip_names(search, search->names, last * PER_MARKER);
	uint64_t end = marked ? skip_names(search, marked, search->count - last * PER_MARKER) : 0;

	for (uint64_t alignment = 4; end && alignment <= MAX_ALIGNMENT; alignment *= 2)
		for (size_t size = 4; size <= 8; size *= 2)
			if (number(search, align(end, alignment) + size * last, size) ==
			    marked - search->names)
				return true;
	return false;
}

/* The names can only be read forwards, so each number before the tokens is tried as their count. */
static bool find_names(struct search *search)
{
	const uint8_t *bytes = search->rodata->bytes.at;

	for (uint64_t at = search->tokens / 4 * 4; at && search->effort < MAX_EFFORT;) {
		at -= 4;
		search->effort++;
		/* Whatever the byte order, one end of such a count is 0. */
		if (bytes[at] && bytes[at + 3])
			continue;
		search->count = number(search, search->count_at = at, 4);
		if (search->count <= PER_MARKER || search->count > KTI_KALLSYMS_MAX)
			continue;
		for (search->names = at + 4;
		     search->names < at + MAX_ALIGNMENT && !number(search, search->names, 4);)
			search->names += 4;
		if (has_markers(search))
			return true;
	}
	return false;
}

static void guess_addresses(const struct search *search, struct kti_kallsyms_addresses *guess)
{
	uint64_t start = search->rodata->span.start, count = search->count;
	uint64_t word = search->rodata->program->arch->word_size;
	uint64_t alignment = search->names - search->count_at > word ? MAX_ALIGNMENT : word;
	uint64_t before = start + search->names - alignment,
		 after = start + search->index + 2 * (uint64_t)TOKENS;

	*guess++ =
		(struct kti_kallsyms_addresses){ before - alignment - align(4 * count, alignment),
						 4, before - alignment };
	*guess++ = (struct kti_kallsyms_addresses){ after, 4, align(after + 4 * count, word) };
	*guess++ =
		(struct kti_kallsyms_addresses){ before - align(word * count, alignment), word, 0 };
	*guess = (struct kti_kallsyms_addresses){ after, word, 0 };
}

static struct kti_error *seek_in(struct kti_linux_rodata *rodata, struct kti_kallsyms *found)
{
	static const char digits[] = { '0', 0, '1', 0, '2', 0, '3', 0, '4', 0,
				       '5', 0, '6', 0, '7', 0, '8', 0, '9', 0 };
	struct search search = { .rodata = rodata };
	bool has_tokens = false;

	for (uint64_t at = 0; kti_linux_rodata_find(rodata, digits, sizeof(digits), &at); at++) {
		if (!find_index(&search, at))
			continue;
		has_tokens = true;
		if (!find_names(&search))
			continue;
		*found = (struct kti_kallsyms){ .count = search.count,
						.names = rodata->span.start + search.names,
						.token_table = rodata->span.start + search.tokens,
						.token_index = rodata->span.start + search.index };
		guess_addresses(&search, found->guesses);
		return NULL;
	}
	KTI_TRY(kti_check_interrupt());
	if (has_tokens || rodata->is_cut)
		return kti_error(KTI_ECORRUPT, "part of it is missing");
	return kti_error(KTI_ENOTFOUND,
			 "the kernel's own table of symbols was not found in the dump");
}

/* Passing over the code saves most of the reading, but some kernels leave constants executable. */
struct kti_error *kti_linux_seek_kallsyms(struct kti_program *program, struct kti_kallsyms *found)
{
	struct kti_linux_rodata past_code = { .program = program },
				all = { .program = program,
					.from = kti_linux_stated_address(program, "_stext") };
	struct kti_error *err = seek_in(&past_code, found);

	kti_linux_rodata_free(&past_code);
	if (kti_error_is(err, KTI_ENOTFOUND) && past_code.span.start > all.from) {
		kti_error_free(err);
		err = seek_in(&all, found);
		kti_linux_rodata_free(&all);
	}
	return err;
}
