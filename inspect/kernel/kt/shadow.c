/* What the address sanitizer knows of an address. */
#include <kt/abi/sanitize.h>

#include "inspect/kernel/finding.h"
#include "inspect/kernel/kt/sanitize.h"

#define MAX_REGIONS 64
#define MAX_NAME 64
#define SHOWN_FRAMES 3
#define PIECE 512 /* of shadow, for each read */

struct query {
	struct kti_kt *kt;
	struct kti_program *program;
	struct kti_arena *arena;
	kti_facts *facts;
	struct kti_error *err;
	uint64_t pointer, address;
	unsigned shift;
	uint64_t offset;
	struct kti_span region;
};

static uint8_t shadow_at(struct query *query, uint64_t address)
{
	return (uint8_t)kti_read_at(query->program, (address >> query->shift) + query->offset, 1,
				    &query->err);
}

static bool find_region(struct query *query, struct kti_object shadow)
{
	struct kti_error **err = &query->err;
	uint64_t count = kti_read(shadow, "count", err);

	query->shift = kti_read(shadow, "mode", err) & 7;
	query->offset = kti_read(shadow, "offset", err);
	for (uint64_t i = 0; i < KTI_MIN(count, MAX_REGIONS) && !*err; i++) {
		struct kti_object region = kti_element(kti_member(shadow, "regions", err), i, err);

		query->region.start = kti_read(region, "start", err);
		query->region.size = kti_read(region, "size", err);
		if (kti_span_has(query->region, query->address))
			return !*err;
	}
	return false;
}

/* As in "by thread 7 in kmalloc < open_file < sys_open". */
static const char *tell_deed(struct query *query, struct kti_object deed)
{
	struct kti_error **err = &query->err;
	uint64_t number = kti_read(deed, "stack", err);
	const char *text =
		kti_arena_format(query->arena, "by thread %" PRIu64, kti_read(deed, "tid", err));
	struct kti_object history;

	if (!number || !kti_kt_has(query->kt, "kt_history", &history) ||
	    number > kti_read(history, "count", err))
		return text;

	struct kti_object past = kti_element(kti_member(history, "stacks", err), number - 1, err);
	uint64_t count = kti_read(past, "count", err);

	for (uint64_t i = 0; i < KTI_MIN(count, SHOWN_FRAMES) && !*err; i++) {
		uint64_t pc = kti_read(kti_element(kti_member(past, "pcs", err), i, err), "", err);
		struct kti_stack stack = { 0 };

		kti_stack_add(query->program, pc, false, query->arena, &stack);

		const char *name = KTI_LAST(&stack.frames)->function;

		text = kti_arena_format(query->arena, "%s %s %s", text, i ? "<" : "in",
					name ? name
					     : kti_arena_format(query->arena, "0x%" PRIx64, pc));
	}
	return text;
}

/* False unless the header is sound, and its block holds the address. */
static bool tell_chunk(struct query *query, uint64_t header)
{
	struct kti_error **err = &query->err;
	struct kti_object chunk = kti_kt_object_at(query->kt, "kt_chunk", header, err);
	struct kti_span span = { header + KT_CHUNK_SIZE, kti_read(chunk, "size", err) };

	if (kti_read(chunk, "seal", err) !=
		    kt_chunk_seal(header, span.size, kti_read(chunk, "heap", err)) ||
	    query->address - header >= KT_CHUNK_SIZE + kt_chunk_padded(span.size))
		return false;

	const char *heap = kti_read_string(query->program, kti_read(chunk, "heap.name", err),
					   MAX_NAME, query->arena, err);
	bool is_live = kti_read(chunk, "state", err) == KT_OBJECT_LIVE;
	uint64_t tag = kti_read(chunk, "tag", err);
	const char *kind = is_live ? "live" : "freed";
	const char *text =
		kti_arena_format(query->arena, "a %s object of %s, allocated %s", kind, heap,
				 tell_deed(query, kti_member(chunk, "allocated", err)));

	if (!is_live)
		text = kti_arena_format(query->arena, "%s, freed %s", text,
					tell_deed(query, kti_member(chunk, "freed", err)));
	if (*err)
		return false;
	if (query->pointer != query->address && query->pointer >> KT_TAG_SHIFT != tag)
		kti_add_fact(
			query->arena, query->facts, "stale", NULL, (struct kti_span){ 0 },
			kti_arena_format(
				query->arena,
				"the pointer is not for this object, whose tag is 0x%02" PRIx64,
				tag));
	if (kti_span_has(span, query->address))
		kti_add_fact(query->arena, query->facts, kind, heap, span, text);
	else if (query->address < span.start)
		kti_add_fact(query->arena, query->facts, "redzone", heap, (struct kti_span){ 0 },
			     kti_arena_format(query->arena, "before 0x%" PRIx64 ", %s", span.start,
					      text));
	else
		kti_add_fact(query->arena, query->facts, "redzone", heap, span,
			     kti_arena_format(query->arena, "after %s", text));
	return true;
}

static bool find_chunk(struct query *query)
{
	struct kti_object chunks;

	if (!kti_kt_has(query->kt, "kt_chunks", &chunks))
		return false;

	uint64_t largest = kti_read(chunks, "largest", &query->err);
	uint64_t low = (query->address - KTI_MIN(largest, query->address - query->region.start)) >>
		       query->shift;

	for (uint64_t end = (query->address >> query->shift) + 1; end > low && !query->err;) {
		uint8_t bytes[PIECE];
		size_t len = KTI_MIN(end - low, sizeof(bytes));

		end -= len;
		query->err = kti_memory_read(query->program->memory, end + query->offset, bytes,
					     len, NULL);
		kti_fail(&query->err, kti_check_interrupt());
		while (len-- && !query->err)
			if (bytes[len] == KT_POISON_HEADER &&
			    tell_chunk(query, (end + len) << query->shift))
				return true;
	}
	return false;
}

static void tell_poison(struct query *query)
{
	uint64_t granule = (uint64_t)1 << query->shift;
	uint8_t value = shadow_at(query, query->address);
	const char *kind = "redzone", *text;

	/* The part of a granule that is not allowed belongs to the red zone that follows. */
	if (query->shift == KT_SHADOW_ZONES && value && value <= query->address % granule)
		value = shadow_at(query, query->address + granule);
	else if (query->shift == KT_SHADOW_ZONES && value < granule)
		value = 0;
	if ((text = kti_poison_name(value))) {
		kind = value == KT_POISON_FREED || value == KT_POISON_OUT_OF_SCOPE ? "freed"
		       : value == KT_POISON_FORBIDDEN                              ? "forbidden"
										   : kind;
	} else if (query->shift == KT_SHADOW_TAGS) {
		kind = query->pointer == query->address || query->pointer >> KT_TAG_SHIFT == value
			       ? "allowed"
			       : "stale";
		text = kti_arena_format(query->arena, "its shadow has the tag 0x%02x", value);
	} else {
		kind = value ? "forbidden" : "allowed";
		text = value ? kti_arena_format(query->arena, "its shadow is 0x%02x", value)
			     : "the address sanitizer allows it";
	}
	if (!query->err)
		kti_add_fact(query->arena, query->facts, kind, NULL, (struct kti_span){ 0 }, text);
}

struct kti_error *kti_kt_ask_shadow(struct kti_target *target, uint64_t pointer,
				    struct kti_arena *arena, kti_facts *facts)
{
	struct query query = { .kt = kti_kt_of(target),
			       .program = &target->program,
			       .arena = arena,
			       .facts = facts,
			       .pointer = pointer,
			       .address = kti_kt_untag(target, pointer) };
	struct kti_object shadow;

	if (kti_kt_has(query.kt, "kt_shadow", &shadow) && find_region(&query, shadow) &&
	    !find_chunk(&query))
		tell_poison(&query);
	return kti_error_wrap(query.err, "the address sanitizer's state");
}
