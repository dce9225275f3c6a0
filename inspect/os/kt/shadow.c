/* What the address sanitizer knows of an address. */
#include <kt/abi/sanitize.h>

#include "inspect/model/finding.h"
#include "inspect/os/kt/sanitize.h"

#define MAX_REGIONS 64
#define MAX_NAME 64
#define SHOWN_FRAMES 3
#define PIECE 512 /* of shadow, for each read */

struct lookup {

	kti_facts *facts;

	uint64_t pointer, address;
	unsigned shift;
	uint64_t offset;
	struct kti_span region;
};

static uint8_t shadow_at(struct kti_query *q, struct lookup *lookup, uint64_t address)
{
	return (uint8_t)kti_read_at(q, (address >> lookup->shift) + lookup->offset, 1);
}

static bool find_region(struct kti_query *q, struct lookup *lookup, struct kti_object shadow)
{

	uint64_t count = kti_read(q, shadow, "count");

	lookup->shift = kti_read(q, shadow, "mode") & 7;
	lookup->offset = kti_read(q, shadow, "offset");
	for (uint64_t i = 0; i < KTI_MIN(count, MAX_REGIONS) && !q->error; i++) {
		struct kti_object region = kti_element(q, kti_member(q, shadow, "regions"), i);

		lookup->region.start = kti_read(q, region, "start");
		lookup->region.size = kti_read(q, region, "size");
		if (kti_span_has(lookup->region, lookup->address))
			return !q->error;
	}
	return false;
}

/* As in "by thread 7 in kmalloc < open_file < sys_open". */
static const char *describe_event(struct kti_query *q, struct kti_object event)
{

	uint64_t number = kti_read(q, event, "stack");
	const char *text =
		kti_arena_format(q->arena, "by thread %" PRIu64, kti_read(q, event, "tid"));
	struct kti_object history;

	if (!number || !kti_kt_has(q, "kt_history", &history) ||
	    number > kti_read(q, history, "count"))
		return text;

	struct kti_object past = kti_element(q, kti_member(q, history, "stacks"), number - 1);
	uint64_t count = kti_read(q, past, "count");

	for (uint64_t i = 0; i < KTI_MIN(count, SHOWN_FRAMES) && !q->error; i++) {
		uint64_t pc = kti_read(q, kti_element(q, kti_member(q, past, "pcs"), i), "");
		struct kti_stack stack = { 0 };

		kti_stack_add(q->program, pc, false, q->arena, &stack);

		const char *name = KTI_LAST(&stack.frames)->function;

		text = kti_arena_format(q->arena, "%s %s %s", text, i ? "<" : "in",
					name ? name : kti_arena_format(q->arena, "0x%" PRIx64, pc));
	}
	return text;
}

/* False unless the header is sound, and its block holds the address. */
static bool describe_chunk(struct kti_query *q, struct lookup *lookup, uint64_t header)
{

	struct kti_object chunk = kti_kt_object_at(q, "kt_chunk", header);
	struct kti_span span = { header + KT_CHUNK_SIZE, kti_read(q, chunk, "size") };

	if (kti_read(q, chunk, "seal") !=
		    kt_chunk_seal(header, span.size, kti_read(q, chunk, "heap")) ||
	    lookup->address - header >= KT_CHUNK_SIZE + kt_chunk_padded(span.size))
		return false;

	const char *heap = kti_read_string(q, kti_read(q, chunk, "heap.name"), MAX_NAME);
	bool is_live = kti_read(q, chunk, "state") == KT_OBJECT_LIVE;
	uint64_t tag = kti_read(q, chunk, "tag");
	const char *kind = is_live ? "live" : "freed";
	const char *text = kti_arena_format(q->arena, "a %s object of %s, allocated %s", kind, heap,
					    describe_event(q, kti_member(q, chunk, "allocated")));

	if (!is_live)
		text = kti_arena_format(q->arena, "%s, freed %s", text,
					describe_event(q, kti_member(q, chunk, "freed")));
	if (q->error)
		return false;
	if (lookup->pointer != lookup->address && lookup->pointer >> KT_TAG_SHIFT != tag)
		kti_add_fact(q, lookup->facts, "stale", NULL, (struct kti_span){ 0 },
			     "the pointer is not for this object, whose tag is 0x%02" PRIx64, tag);
	if (kti_span_has(span, lookup->address))
		kti_add_fact(q, lookup->facts, kind, heap, span, "%s", text);
	else if (lookup->address < span.start)
		kti_add_fact(q, lookup->facts, "redzone", heap, (struct kti_span){ 0 },
			     "before 0x%" PRIx64 ", %s", span.start, text);
	else
		kti_add_fact(q, lookup->facts, "redzone", heap, span, "after %s", text);
	return true;
}

static bool find_chunk(struct kti_query *q, struct lookup *lookup)
{
	struct kti_object chunks;

	if (!kti_kt_has(q, "kt_chunks", &chunks))
		return false;

	uint64_t largest = kti_read(q, chunks, "largest");
	uint64_t low =
		(lookup->address - KTI_MIN(largest, lookup->address - lookup->region.start)) >>
		lookup->shift;

	for (uint64_t end = (lookup->address >> lookup->shift) + 1; end > low && !q->error;) {
		uint8_t bytes[PIECE];
		size_t len = KTI_MIN(end - low, sizeof(bytes));

		end -= len;
		kti_check(q, kti_memory_read(q->program->memory, end + lookup->offset, bytes, len,
					     NULL));
		kti_check(q, kti_check_interrupt());
		while (len-- && !q->error)
			if (bytes[len] == KT_POISON_HEADER &&
			    describe_chunk(q, lookup, (end + len) << lookup->shift))
				return true;
	}
	return false;
}

static void describe_poison(struct kti_query *q, struct lookup *lookup)
{
	uint64_t granule = (uint64_t)1 << lookup->shift;
	uint8_t value = shadow_at(q, lookup, lookup->address);
	const char *kind = "redzone", *text;

	/* The part of a granule that is not allowed belongs to the red zone that follows. */
	if (lookup->shift == KT_SHADOW_ZONES && value && value <= lookup->address % granule)
		value = shadow_at(q, lookup, lookup->address + granule);
	else if (lookup->shift == KT_SHADOW_ZONES && value < granule)
		value = 0;
	if ((text = kti_poison_name(value))) {
		kind = value == KT_POISON_FREED || value == KT_POISON_OUT_OF_SCOPE ? "freed"
		       : value == KT_POISON_FORBIDDEN                              ? "forbidden"
										   : kind;
	} else if (lookup->shift == KT_SHADOW_TAGS) {
		kind = lookup->pointer == lookup->address ||
				       lookup->pointer >> KT_TAG_SHIFT == value
			       ? "allowed"
			       : "stale";
		text = kti_arena_format(q->arena, "its shadow has the tag 0x%02x", value);
	} else {
		kind = value ? "forbidden" : "allowed";
		text = value ? kti_arena_format(q->arena, "its shadow is 0x%02x", value)
			     : "the address sanitizer allows it";
	}
	if (!q->error)
		kti_add_fact(q, lookup->facts, kind, NULL, (struct kti_span){ 0 }, "%s", text);
}

void kti_kt_ask_shadow(struct kti_query *q, uint64_t pointer, kti_facts *facts)
{
	struct lookup lookup = { .facts = facts,
				 .pointer = pointer,
				 .address = kti_kt_untag(kti_target_of(q), pointer) };
	struct kti_object shadow;

	if (kti_kt_has(q, "kt_shadow", &shadow) && find_region(q, &lookup, shadow) &&
	    !find_chunk(q, &lookup))
		describe_poison(q, &lookup);
	kti_explain(q, "the address sanitizer's state");
}
