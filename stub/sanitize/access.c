#include "stub/sanitize/access.h"

#include "stub/sanitize/object.h"

#define SITE_FRAMES 3 /* so that each caller of a shared function, such as free, has its report */
#define ROW 16        /* of shadow bytes */
#define ROWS_AROUND 2

struct fault {
	enum kt_access access;
	uintptr_t pointer, bad;
	size_t size;
	bool is_fatal;
};

/* The part of a granule that is not allowed belongs to the red zone that follows. */
static int poison_at(uintptr_t address)
{
	int value = kt_shadow_at(address);

	return !kt_shadow.tag_mask && value > 0 && value < (int)kt_granule()
		       ? kt_shadow_at(address + kt_granule())
		       : value;
}

/* A pointer with another tag has nothing to do with the object that is there now. */
static bool find_object(const struct fault *fault, struct kt_object *object)
{
	int poison = poison_at(fault->bad);

	if (kt_shadow.tag_mask)
		return kt_find_chunk(fault->bad, object) &&
		       (object->tag == kt_tag_of(fault->pointer) ||
			kt_address_of(fault->pointer) == fault->pointer);
	if ((poison >= KT_POISON_STACK_LEFT && poison <= KT_POISON_STACK_RIGHT) ||
	    poison == KT_POISON_OUT_OF_SCOPE)
		return kt_find_local(fault->bad, object);
	/* A heap's memory may itself be a global. */
	return kt_find_chunk(fault->bad, object) || kt_find_global(fault->bad, object);
}

static const char *kind_of(const struct fault *fault, const struct kt_object *object)
{
	int poison = poison_at(fault->bad);

	if (poison == KT_POISON_FORBIDDEN)
		return "use-of-forbidden-memory";
	if (poison == KT_POISON_FREED)
		return kt_shadow.tag_mask && !object &&
				       kt_find_chunk(fault->bad, &(struct kt_object){ 0 })
			       ? "tag-mismatch"
			       : "use-after-free";
	if (kt_shadow.tag_mask)
		return object ? "heap-buffer-overflow" : "tag-mismatch";
	switch (poison) {
	case KT_POISON_HEAP:
	case KT_POISON_HEADER:
		return "heap-buffer-overflow";
	case KT_POISON_GLOBAL:
		return "global-buffer-overflow";
	case KT_POISON_STACK_LEFT:
	case KT_POISON_STACK_MIDDLE:
	case KT_POISON_STACK_RIGHT:
	case KT_POISON_ALLOCA:
		return "stack-buffer-overflow";
	case KT_POISON_OUT_OF_SCOPE:
		return "use-after-scope";
	default:
		return "bad-access";
	}
}

static void tell_access(struct kt_draft *draft, const struct fault *fault)
{
	kt_draft_field(draft, KT_FIELD_ACCESS);
	kt_draft_number(draft, fault->access, 1);
	kt_draft_number(draft, fault->pointer, 8);
	kt_draft_number(draft, fault->size, 8);
	kt_draft_number(draft, fault->bad, 8);
	if (fault->access == KT_ACCESS_FREE)
		kt_draft_say(draft, "free of %p", (void *)fault->pointer);
	else
		kt_draft_say(draft, "%s of %zu byte%s at %p",
			     fault->access == KT_ACCESS_READ ? "read" : "write", fault->size,
			     fault->size == 1 ? "" : "s", (void *)fault->pointer);
}

static void tell_object(struct kt_draft *draft, const struct fault *fault,
			const struct kt_object *object)
{
	static const char *const nouns[] = { [KT_OBJECT_LIVE] = "object of",
					     [KT_OBJECT_FREED] = "freed object of",
					     [KT_OBJECT_GLOBAL] = "global",
					     [KT_OBJECT_LOCAL] = "local" };

	kt_draft_field(draft, KT_FIELD_OBJECT);
	kt_draft_number(draft, object->kind, 1);
	kt_draft_number(draft, object->start, 8);
	kt_draft_number(draft, object->size, 8);
	kt_draft_text(draft, object->name, sizeof(object->name));
	kt_draft_say(draft, ", offset %td in the %zu-byte %s %s",
		     (ptrdiff_t)(kt_address_of(fault->pointer) - object->start), object->size,
		     nouns[object->kind], object->name);
	if (object->kind == KT_OBJECT_LIVE || object->kind == KT_OBJECT_FREED)
		kt_history_tell(draft, KT_STACK_OF_ALLOCATION, object->allocated);
	if (object->kind == KT_OBJECT_FREED)
		kt_history_tell(draft, KT_STACK_OF_FREE, object->freed);
}

static void tell_shadow(struct kt_draft *draft, uintptr_t address)
{
	uintptr_t row = ROW * kt_granule(), start = address - address % kt_granule();
	uintptr_t first = address - address % row - ROWS_AROUND * row;

	if (!kt_shadow_reach(address))
		return;
	while (start != first && kt_shadow_reach(start - 1))
		start -= kt_granule();
	kt_draft_field(draft, KT_FIELD_SHADOW);
	kt_draft_number(draft, kt_shadow.mode, 1);
	kt_draft_number(draft, start, 8);
	for (; start - first < (2 * ROWS_AROUND + 1) * row && kt_shadow_reach(start);
	     start += kt_granule())
		kt_draft_number(draft, *kt_shadow_of(start), 1);
}

/* With no kind, the shadow tells it. */
static void report(const struct fault *fault, const char *kind, uintptr_t pc)
{
	uint64_t pcs[SITE_FRAMES];
	size_t count = kt_caller_stack(pc, pcs, SITE_FRAMES, &(bool){ false });
	struct kt_draft *draft =
		kt_draft_open(pc, fault->is_fatal ? 0
						  : kt_hash(kt_hash_words(pcs, count),
							    (uintptr_t)kind + fault->access));
	struct kt_object found = { 0 };

	if (!draft)
		return;

	const struct kt_object *object = find_object(fault, &found) ? &found : NULL;

	kt_draft_kind(draft, kind ? kind : kind_of(fault, object));
	tell_access(draft, fault);
	if (object)
		tell_object(draft, fault, object);
	else if (kt_shadow.tag_mask && fault->access != KT_ACCESS_FREE)
		kt_draft_say(draft, ", whose tag is 0x%02x where the shadow has 0x%02x",
			     kt_tag_of(fault->pointer), *kt_shadow_of(fault->bad));
	tell_shadow(draft, fault->bad);
	kt_draft_issue(draft, fault->is_fatal);
}

void kt_check_slowly(uintptr_t pointer, size_t size, enum kt_access access, uintptr_t pc)
{
	size_t good = kt_shadow_allows(pointer, size);

	if (good < size)
		report(&(struct fault){ access, pointer, kt_address_of(pointer) + good, size,
					false },
		       NULL, pc);
}

void kt_check_fatally(uintptr_t pointer, size_t size, enum kt_access access, uintptr_t pc)
{
	size_t good = kt_shadow_allows(pointer, size);

	report(&(struct fault){ access, pointer, pointer + (good < size ? good : 0), size, true },
	       NULL, pc);
	__builtin_trap();
}

void kt_report_free(uintptr_t pointer, bool is_double, uintptr_t pc)
{
	report(&(struct fault){ KT_ACCESS_FREE, pointer, kt_address_of(pointer), 0, false },
	       is_double ? "double-free" : "invalid-free", pc);
}

void kt_shadow_check(const void *start, size_t size, bool is_write)
{
	kt_check((uintptr_t)start, size, is_write ? KT_ACCESS_WRITE : KT_ACCESS_READ, KT_CALLER_PC);
}
