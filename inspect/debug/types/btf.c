#include "inspect/debug/types/btf.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/hash.h"
#include "inspect/base/map.h"

#define RECORD_SIZE 12
#define INT_SIGNED 1
#define INT_BOOL 4

/* clang-format off */
enum kind {
	INT = 1, POINTER, ARRAY, STRUCT, UNION, ENUM, FORWARD, TYPEDEF, VOLATILE, CONST, RESTRICT,
	FUNCTION, PROTOTYPE, VARIABLE, SECTION, FLOAT, DECLARATION_TAG, TYPE_TAG, ENUM64, KINDS,
	ENUMERATOR = 0, /* no record has this kind, but it has an index as they do */
};
/* clang-format on */

/* What follows a record: so many bytes, and so many more for each of its items. */
static const struct {
	uint8_t fixed, each;
} tails[KINDS] = {
	[INT] = { 4, 0 },      [ARRAY] = { 12, 0 },   [STRUCT] = { 0, 12 },
	[UNION] = { 0, 12 },   [ENUM] = { 0, 8 },     [PROTOTYPE] = { 0, 8 },
	[VARIABLE] = { 4, 0 }, [SECTION] = { 0, 12 }, [DECLARATION_TAG] = { 4, 0 },
	[ENUM64] = { 0, 12 },
};

/* An entry of a hash table. The first definition of a name wins. */
struct name {
	const char *text;
	uint32_t hash;
	uint32_t id : 31;
	uint32_t is_disputed : 1;
};

struct kti_btf {
	struct kti_type_source types;
	struct kti_arena arena;
	struct kti_cursor records, strings;
	struct kti_btf *base; /* the kernel's, whose ids and strings come before a module's own */
	size_t base_ids;      /* the last of those ids, or 0 */
	size_t word_size;
	KTI_VECTOR(uint32_t) offsets; /* by id less `base_ids`; the first is unused */
	uint8_t *kinds;               /* likewise; ENUM stands for ENUM64 too */
	size_t counts[KINDS];
	struct index {
		struct name *slots; /* NULL until it is first wanted */
		size_t size;
		uint64_t last_id; /* that it has */
	} indexes[KINDS];
	struct kti_map built;
	bool knows_percpu;
	uint64_t percpu; /* the id of the section of per-CPU variables, or 0 */
};

struct record {
	const char *name;
	enum kind kind;
	bool flag;
	uint64_t size_or_type;
	struct kti_cursor tail;
};

static struct kti_btf *btf_of(struct kti_type_source *source)
{
	return KTI_CONTAINER(source, struct kti_btf, types);
}

static const char *string_at(const struct kti_btf *btf, uint64_t offset)
{
	size_t base_size = btf->base ? btf->base->strings.left : 0;
	const struct kti_cursor *strings = offset < base_size ? &btf->base->strings : &btf->strings;

	offset -= offset < base_size ? 0 : base_size;
	return offset < strings->left && strings->at[offset] ? (const char *)strings->at + offset
							     : NULL;
}

static struct record take_record(const struct kti_btf *btf, struct kti_cursor *rest)
{
	struct record record = { .name = string_at(btf, kti_take(rest, 4)) };
	uint64_t info = kti_take(rest, 4);

	record.kind = info >> 24 & 0x7f;
	record.flag = info >> 31;
	record.size_or_type = kti_take(rest, 4);
	if (!record.kind || record.kind >= KINDS)
		rest->bad = true;
	else
		record.tail =
			kti_take_bytes(rest, tails[record.kind].fixed +
						     tails[record.kind].each * (info & 0xffffff));
	return record;
}

static struct record record_of(const struct kti_btf *btf, uint64_t id)
{
	if (id <= btf->base_ids)
		btf = btf->base;

	struct kti_cursor rest =
		kti_cursor_slice(btf->records, btf->offsets.items[id - btf->base_ids], UINT64_MAX);

	return take_record(btf, &rest);
}

/* One more than the last id. */
static uint64_t end_of(const struct kti_btf *btf)
{
	return btf->base_ids + btf->offsets.count;
}

/* KTI_VOID for a kind that cannot be asked for by name. */
static enum kti_kind named_kind(enum kind kind)
{
	return kind == STRUCT                   ? KTI_STRUCT
	       : kind == UNION                  ? KTI_UNION
	       : kind == ENUM || kind == ENUM64 ? KTI_ENUM
	       : kind == TYPEDEF                ? KTI_TYPEDEF
						: KTI_VOID;
}

static struct kti_error *build(struct kti_btf *btf, uint64_t id, int depth, struct kti_type **type);

/* NOLINTBEGIN(misc-no-recursion): bounded by KTI_MAX_TYPE_DEPTH */

static struct kti_error *fill(struct kti_btf *btf, struct record record, int depth,
			      struct kti_type *type)
{
	uint64_t target = record.size_or_type, encoding;

	switch (record.kind) {
	case INT:
		encoding = kti_take(&record.tail, 4) >> 24;
		type->kind = encoding & INT_BOOL ? KTI_BOOL : KTI_INT;
		/* An older pahole leaves the flag off a signed char. */
		type->is_signed = encoding & INT_SIGNED ||
				  (record.name && !strcmp(record.name, "signed char"));
		type->size = record.size_or_type;
		return NULL;
	case FLOAT:
		type->kind = KTI_FLOAT;
		type->size = record.size_or_type;
		return NULL;
	case STRUCT:
	case UNION:
	case ENUM:
	case ENUM64:
		type->kind = named_kind(record.kind);
		type->is_signed = type->kind == KTI_ENUM && record.flag;
		type->size = record.size_or_type;
		type->is_incomplete = type->kind == KTI_ENUM && !record.tail.left;
		type->source = &btf->types;
		return NULL;
	case FORWARD:
		type->kind = record.flag ? KTI_UNION : KTI_STRUCT;
		type->is_incomplete = true;
		type->source = &btf->types;
		return NULL;
	case POINTER:
		type->kind = KTI_POINTER;
		type->size = btf->word_size;
		break;
	case ARRAY:
		type->kind = KTI_ARRAY;
		target = kti_take(&record.tail, 4);
		kti_take(&record.tail, 4); /* the type of an index */
		type->length = kti_take(&record.tail, 4);
		type->is_incomplete = !type->length;
		break;
	case TYPEDEF:
		type->kind = KTI_TYPEDEF;
		break;
	case PROTOTYPE:
		type->kind = KTI_FUNCTION;
		type->source = &btf->types;
		break;
	default:
		type->kind = KTI_QUALIFIED;
		type->name = record.kind == CONST      ? "const"
			     : record.kind == VOLATILE ? "volatile"
						       : "restrict";
	}
	return build(btf, target, depth + 1, &type->target);
}

/* A type is remembered only once it is whole, so a cycle runs into the limit, and none is built. */
static struct kti_error *build(struct kti_btf *btf, uint64_t id, int depth, struct kti_type **type)
{
	if (id && id <= btf->base_ids)
		btf = btf->base;
	if ((*type = id ? kti_map_get(&btf->built, NULL, id) : &kti_void))
		return NULL;

	struct record record = id < end_of(btf) ? record_of(btf, id) : (struct record){ 0 };

	if (!record.kind || record.kind == SECTION || depth == KTI_MAX_TYPE_DEPTH)
		return kti_error(KTI_ECORRUPT,
				 "BTF type %" PRIu64 " is missing, or contains itself", id);
	if (record.kind == TYPE_TAG || record.kind == DECLARATION_TAG || record.kind == FUNCTION ||
	    record.kind == VARIABLE)
		return build(btf, record.size_or_type, depth + 1, type);

	struct kti_type *made = KTI_NEW(&btf->arena, struct kti_type);

	*made = (struct kti_type){ .name = record.name, .id = id };
	KTI_TRY(fill(btf, record, depth, made));
	kti_map_add(&btf->built, NULL, id, made);
	*type = made;
	return NULL;
}

/* NOLINTEND(misc-no-recursion) */

/* In the older form a bit-field's type is an integer of just that many bits. */
static void place_member(const struct kti_btf *btf, bool has_sizes, uint64_t offset,
			 struct kti_member *member)
{
	const struct kti_type *real = kti_type_strip(member->type);

	member->bit_offset = has_sizes ? offset & 0xffffff : offset;
	member->bit_size = has_sizes ? (unsigned)(offset >> 24) : 0;
	if (has_sizes || (real->kind != KTI_INT && real->kind != KTI_BOOL))
		return;

	struct kti_cursor tail = record_of(btf, real->id).tail;
	uint64_t encoding = kti_take(&tail, 4), bits = encoding & 0xff;

	member->bit_offset += encoding >> 16 & 0xff;
	member->bit_size = bits == 8 * real->size ? 0 : (unsigned)bits;
}

static struct kti_enumerator take_enumerator(const struct kti_btf *btf, struct record *record)
{
	struct kti_enumerator entry = { .name = string_at(btf, kti_take(&record->tail, 4)) };

	entry.value = kti_take(&record->tail, 4);
	if (record->kind == ENUM64)
		entry.value |= kti_take(&record->tail, 4) << 32;
	else if (record->flag)
		entry.value = kti_sign_extend(entry.value, 32);
	return entry;
}

static struct kti_error *load_members(struct kti_type_source *source, struct kti_type *type)
{
	struct kti_btf *btf = btf_of(source);
	struct record record = record_of(btf, type->id);

	type->members.count = type->enumerators.count = 0;
	while (type->kind == KTI_ENUM && record.tail.left) {
		struct kti_enumerator entry = take_enumerator(btf, &record);

		if (entry.name)
			*KTI_PUSH(&btf->arena, &type->enumerators) = entry;
	}
	while (record.tail.left) {
		struct kti_member member = { .name = string_at(btf, kti_take(&record.tail, 4)) };

		KTI_TRY(build(btf, kti_take(&record.tail, 4), 0, &member.type));
		if (record.kind != PROTOTYPE)
			place_member(btf, record.flag, kti_take(&record.tail, 4), &member);
		if (record.kind == PROTOTYPE && member.type == &kti_void)
			type->is_variadic = true;
		else
			*KTI_PUSH(&btf->arena, &type->members) = member;
	}
	return NULL;
}

static struct kti_error *yield(struct kti_btf *btf, uint64_t id, struct kti_type **type)
{
	*type = NULL;
	return id ? build(btf, id, 0, type) : NULL;
}

static enum kind kind_of(const struct kti_btf *btf, uint64_t id)
{
	return btf->kinds[id - btf->base_ids];
}

/* The first id of that kind after `id`, or 0. */
static uint64_t next_of_kind(const struct kti_btf *btf, enum kind kind, uint64_t id)
{
	uint64_t from = KTI_MAX(id, btf->base_ids) + 1;
	const uint8_t *found = from < end_of(btf) ? memchr(btf->kinds + (from - btf->base_ids),
							   kind, end_of(btf) - from)
						  : NULL;

	return found ? btf->base_ids + (uint64_t)(found - btf->kinds) : 0;
}

/* The entry for a name, which is empty if the index lacks it. */
static struct name *slot_of(const struct index *index, const char *text, uint32_t hash)
{
	struct name *slot = index->slots + ((uint64_t)hash * index->size >> 32);

	while (slot->text && (slot->hash != hash || strcmp(slot->text, text) != 0))
		slot = slot + 1 < index->slots + index->size ? slot + 1 : index->slots;
	return slot;
}

static void add_name(struct index *index, const char *text, uint64_t id)
{
	if (!text || !id)
		return;

	uint32_t hash = kti_hash_name(text);
	struct name *slot = slot_of(index, text, hash);

	id = KTI_MIN(id, INT32_MAX);
	if (slot->text)
		slot->is_disputed |= slot->id != id;
	else
		*slot = (struct name){ text, hash, (uint32_t)id, false };
}

/* Index the next record of a kind. False if there is none. */
static bool index_more(struct kti_btf *btf, enum kind kind)
{
	struct index *index = &btf->indexes[kind];
	uint64_t id = next_of_kind(btf, kind == ENUMERATOR ? ENUM : kind, index->last_id);

	index->last_id = id ? id : end_of(btf);
	if (!id)
		return false;

	struct record record = record_of(btf, id);

	if (kind == FUNCTION || kind == VARIABLE)
		add_name(index, record.name, record.size_or_type);
	else if (kind != ENUMERATOR && (kind != ENUM || record.tail.left))
		add_name(index, record.name, id);
	while (kind == ENUMERATOR && record.tail.left)
		add_name(index, take_enumerator(btf, &record).name, id);
	return true;
}

/* The id is that of a type, of a function's or a variable's type, or of an enumerator's enum. It is
 * 0 if there is no such name. The kernel's main types come early, so the index grows only as far as
 * the name, unless it must tell whether that is disputed. */
static const struct name *look_up(struct kti_btf *btf, enum kind kind, const char *text)
{
	struct index *index = &btf->indexes[kind];
	uint32_t hash = kti_hash_name(text);

	if (!index->slots) {
		index->size = btf->counts[kind] * 3 / 2 + 1;
		index->slots = kti_arena_alloc(&btf->arena, index->size, sizeof(struct name));
	}
	while ((kind == FUNCTION || kind == VARIABLE || !slot_of(index, text, hash)->text) &&
	       index_more(btf, kind))
		continue;
	return slot_of(index, text, hash);
}

static struct kti_error *find(struct kti_type_source *source, enum kti_kind kind, const char *name,
			      struct kti_type **type)
{
	struct kti_btf *btf = btf_of(source);
	enum kind own = STRUCT;

	while (own <= TYPEDEF && named_kind(own) != kind)
		own++;
	return yield(btf, kind && own <= TYPEDEF ? look_up(btf, own, name)->id : 0, type);
}

static struct kti_error *type_of(struct kti_type_source *source, const struct kti_symbol *symbol,
				 struct kti_type **type)
{
	struct kti_btf *btf = btf_of(source);
	const struct name *found =
		look_up(btf, symbol->is_code ? FUNCTION : VARIABLE, symbol->name);

	return yield(btf, found->is_disputed ? 0 : found->id, type);
}

static struct kti_error *enum_of(struct kti_type_source *source, const char *enumerator,
				 struct kti_type **type)
{
	return yield(btf_of(source), look_up(btf_of(source), ENUMERATOR, enumerator)->id, type);
}

static struct kti_error *read_header(struct kti_btf *btf, struct kti_cursor bytes)
{
	struct kti_cursor header = bytes;
	uint64_t magic = kti_take(&header, 2), version = kti_take(&header, 1);

	kti_take(&header, 1); /* flags */
	bytes = kti_cursor_slice(bytes, kti_take(&header, 4), UINT64_MAX);
	for (int i = 0; i < 2; i++) {
		struct kti_cursor rest = kti_cursor_slice(bytes, kti_take(&header, 4), UINT64_MAX);

		*(i ? &btf->strings : &btf->records) = kti_take_bytes(&rest, kti_take(&header, 4));
	}
	if (header.bad || magic != KTI_BTF_MAGIC || version != 1 || btf->records.bad ||
	    btf->strings.bad ||
	    (btf->strings.left ? btf->strings.at[btf->strings.left - 1] : !btf->base))
		return kti_error(KTI_ECORRUPT, "the header of BTF is corrupt");
	return NULL;
}

static struct kti_error *read_records(struct kti_btf *btf)
{
	const struct kti_cursor all = btf->records;
	size_t room = all.left / RECORD_SIZE + 1, count = 1;
	uint32_t *offsets = kti_arena_alloc(&btf->arena, room, sizeof(*offsets));

	btf->kinds = kti_arena_alloc(&btf->arena, room, 1);
	for (size_t at = 0, size; at < all.left; at += size, count++) {
		uint64_t info = all.left - at < RECORD_SIZE
					? 0
					: kti_decode(all.at + at + 4, 4, all.big_endian);
		size_t kind = info >> 24 & 0x7f, items = info & 0xffffff;

		if (!kind || kind >= KINDS ||
		    (size = RECORD_SIZE + tails[kind].fixed + tails[kind].each * items) >
			    all.left - at)
			return kti_error(KTI_ECORRUPT, "BTF type %zu is corrupt, or of a new kind",
					 count);
		kind = kind == ENUM64 ? ENUM : kind;
		offsets[count] = (uint32_t)at;
		btf->kinds[count] = (uint8_t)kind;
		btf->counts[kind]++;
		btf->counts[ENUMERATOR] += kind == ENUM ? items : 0;
	}
	btf->offsets.items = offsets;
	btf->offsets.count = count;
	return NULL;
}

struct kti_error *kti_btf_open(struct kti_cursor bytes, size_t word_size, struct kti_btf *base,
			       struct kti_btf **btf)
{
	*btf = kti_alloc(1, sizeof(**btf));
	(*btf)->types = (struct kti_type_source){ find, type_of, enum_of, load_members, NULL };
	(*btf)->base = base;
	(*btf)->base_ids = base ? end_of(base) - 1 : 0;
	(*btf)->word_size = word_size;

	struct kti_error *err = read_header(*btf, bytes);

	if (err || (err = read_records(*btf))) {
		kti_btf_close(*btf);
		*btf = NULL;
	}
	return err;
}

void kti_btf_close(struct kti_btf *btf)
{
	if (!btf)
		return;
	kti_map_free(&btf->built);
	kti_arena_free(&btf->arena);
	free(btf);
}

struct kti_type_source *kti_btf_types(struct kti_btf *btf)
{
	return &btf->types;
}

static bool has_parameter(const struct kti_btf *btf, uint64_t prototype, uint64_t type)
{
	if (!prototype || prototype >= end_of(btf))
		return false;
	for (struct kti_cursor rest = record_of(btf, prototype).tail; rest.left;) {
		kti_take(&rest, 4); /* its name */
		if (kti_take(&rest, 4) == type)
			return true;
	}
	return false;
}

const char *kti_btf_next_user(struct kti_btf *btf, const struct kti_type *type, uint64_t *position)
{
	uint64_t pointer = btf->base_ids + 1;

	while (pointer < end_of(btf) && (kind_of(btf, pointer) != POINTER ||
					 record_of(btf, pointer).size_or_type != type->id))
		pointer++;
	for (*position = KTI_MAX(*position, btf->base_ids);
	     pointer < end_of(btf) && ++*position < end_of(btf);) {
		if (kind_of(btf, *position) != FUNCTION)
			continue;

		struct record function = record_of(btf, *position);

		if (function.name && has_parameter(btf, function.size_or_type, pointer))
			return function.name;
	}
	return NULL;
}

const char *kti_btf_next_function(struct kti_btf *btf, uint64_t *position)
{
	for (*position = KTI_MAX(*position, btf->base_ids); ++*position < end_of(btf);)
		if (kind_of(btf, *position) == FUNCTION)
			return record_of(btf, *position).name;
	return NULL;
}

static struct record percpu_section(struct kti_btf *btf)
{
	for (uint64_t id = 0;
	     !btf->knows_percpu && !btf->percpu && (id = next_of_kind(btf, SECTION, id));) {
		const char *name = record_of(btf, id).name;

		if (name && !strcmp(name, ".data..percpu"))
			btf->percpu = id;
	}
	btf->knows_percpu = true;
	return btf->percpu ? record_of(btf, btf->percpu) : (struct record){ 0 };
}

bool kti_btf_percpu(struct kti_btf *btf, const char *name, uint64_t *offset, uint64_t *section_size)
{
	struct record section = percpu_section(btf);
	size_t count = 0;

	*section_size = section.size_or_type;
	while (section.tail.left) {
		uint64_t id = kti_take(&section.tail, 4), at = kti_take(&section.tail, 4);
		const char *own = id && id < end_of(btf) ? record_of(btf, id).name : NULL;

		kti_take(&section.tail, 4); /* its size */
		if (own && !strcmp(own, name) && !count++)
			*offset = at;
	}
	return count == 1;
}

void kti_btf_type_names(struct kti_btf *btf, enum kti_kind kind,
			void (*visit)(const char *name, void *arg), void *arg)
{
	for (uint64_t id = btf->base_ids + 1; id < end_of(btf); id++)
		if (named_kind(kind_of(btf, id)) == kind && record_of(btf, id).name)
			visit(record_of(btf, id).name, arg);
}

void kti_btf_enumerators(const struct kti_btf *btf,
			 void (*visit)(struct kti_enumerator enumerator, void *arg), void *arg)
{
	for (uint64_t id = btf->base_ids + 1; id < end_of(btf); id++) {
		if (named_kind(kind_of(btf, id)) != KTI_ENUM)
			continue;
		for (struct record record = record_of(btf, id); record.tail.left;) {
			struct kti_enumerator enumerator = take_enumerator(btf, &record);

			if (enumerator.name)
				visit(enumerator, arg);
		}
	}
}
