/* The sanitizers' reports, from a panic record and from the kernel's own buffer. */
#include <kt/abi/sanitize.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/model/finding.h"
#include "inspect/os/kt/sanitize.h"

#define TAG_MASK (0xffULL << KT_TAG_SHIFT)

struct report {
	uint64_t number;
	struct kti_cursor bytes;
};

typedef KTI_VECTOR(struct report) reports;

struct decoder {
	struct kti_kt *kt;
	const struct kti_record *record;
	struct kti_arena *arena;
	struct kti_panic panic;
	struct kti_finding *finding;
};

static const char *rest_as_text(struct decoder *decoder, const struct kti_cursor *field)
{
	return field->left ? kti_arena_text(decoder->arena, (const char *)field->at, field->left)
			   : NULL;
}

static const char *take_name(struct kti_cursor *field, const char *const *names, size_t count)
{
	uint64_t index = kti_take(field, 1);

	return index < count ? names[index] : NULL;
}

static void decode_origin(struct decoder *decoder, struct kti_cursor *field)
{
	kti_take(field, 4);
	decoder->panic.cpu = (int)(kti_take(field, 4) & INT32_MAX);
	decoder->panic.time_ns = kti_kt_time(kti_take(field, 8));

	uint64_t tid = kti_take(field, 8);

	decoder->panic.tid = tid ? (int64_t)tid : KTI_UNKNOWN;
	decoder->panic.name = rest_as_text(decoder, field);
}

static void decode_stack(struct decoder *decoder, struct kti_cursor *field)
{
	uint64_t role = kti_take(field, 1), is_cut = kti_take(field, 1);
	struct kti_deed deed = { .is_known = true, .tid = kti_take(field, 8) };
	const struct kti_arch *arch = decoder->kt->target.program.arch;
	struct kti_record_thread listed = { 0 };

	while (field->left >= 8)
		*KTI_PUSH(decoder->arena, &listed.frames) = kti_take(field, 8);
	if (arch && listed.frames.count) /* With no other register, it is a return address. */
		kti_regs_set(&listed.regs, arch->pc, *listed.frames.items);
	if (listed.frames.count)
		kti_kt_listed_stack(decoder->kt, decoder->record, &listed, decoder->arena,
				    &deed.stack);
	KTI_EACH(frame, &deed.stack.frames)
		frame->regs = NULL;
	if (is_cut || !listed.frames.count)
		deed.stack.note = is_cut ? "stops early: a report keeps only the innermost frames"
					 : "not kept: the kernel's history is full, or it has none";
	if (role == KT_STACK_OF_BUG)
		decoder->panic.stack = deed.stack;
	else if (role == KT_STACK_OF_ALLOCATION)
		decoder->finding->allocated = deed;
	else if (role == KT_STACK_OF_FREE)
		decoder->finding->freed = deed;
}

static void decode_field(struct decoder *decoder, uint64_t type, struct kti_cursor *field)
{
	static const char *const accesses[] = { "read", "write", "free" };
	static const char *const objects[] = { NULL, "live", "freed", "global", "local" };
	struct kti_finding *finding = decoder->finding;

	switch (type) {
	case KT_FIELD_ORIGIN:
		decode_origin(decoder, field);
		break;
	case KT_FIELD_KIND:
		finding->kind = rest_as_text(decoder, field);
		break;
	case KT_FIELD_MESSAGE:
		decoder->panic.message = rest_as_text(decoder, field);
		break;
	case KT_FIELD_STACK:
		decode_stack(decoder, field);
		break;
	case KT_FIELD_ACCESS:
		finding->access.type = take_name(field, accesses, KTI_COUNT(accesses));
		finding->access.pointer = kti_take(field, 8);
		finding->access.size = kti_take(field, 8);
		finding->access.first_bad = kti_take(field, 8);
		finding->access.address = (finding->access.pointer & ~TAG_MASK) |
					  (finding->access.first_bad & TAG_MASK);
		break;
	case KT_FIELD_OBJECT:
		finding->object.kind = take_name(field, objects, KTI_COUNT(objects));
		finding->object.span.start = kti_take(field, 8);
		finding->object.span.size = kti_take(field, 8);
		finding->object.name = rest_as_text(decoder, field);
		break;
	case KT_FIELD_SHADOW:
		finding->shadow.granule = 1U << (kti_take(field, 1) & 7);
		finding->shadow.has_tags = finding->shadow.granule == 1U << KT_SHADOW_TAGS;
		finding->shadow.address = kti_take(field, 8);
		finding->shadow.bytes = *field;
		break;
	case KT_FIELD_SOURCE:
		finding->line = (unsigned)kti_take(field, 4);
		finding->column = (unsigned)kti_take(field, 4);
		finding->file = rest_as_text(decoder, field);
		break;
	case KT_FIELD_OPERAND:
		KTI_PUSH(decoder->arena, &finding->operands)->value = kti_take_string(field);
		KTI_LAST(&finding->operands)->type = rest_as_text(decoder, field);
		break;
	default:
		break;
	}
}

static bool decode(struct decoder *decoder, struct kti_cursor bytes)
{
	decoder->finding = KTI_NEW(decoder->arena, struct kti_finding);
	decoder->panic = (struct kti_panic){ .kind = KTI_SANITIZER, .finding = decoder->finding };
	for (uint64_t type; bytes.left >= 4 && (type = kti_take(&bytes, 2));) {
		struct kti_cursor field = kti_take_bytes(&bytes, kti_take(&bytes, 2));

		decode_field(decoder, type, &field);
		if (field.bad)
			return false;
	}
	return decoder->panic.message && decoder->finding->kind;
}

/* A report's first field is its origin, which begins with its number. The record and the kernel's
 * buffer may both have a report, and it is listed once. */
static void list(reports *found, struct kti_map *seen, struct kti_cursor bytes,
		 struct kti_arena *arena)
{
	bytes.big_endian = false;

	struct kti_cursor origin = kti_cursor_slice(bytes, 4, 4);
	uint64_t number = kti_take(&origin, 4);

	if (kti_map_add(seen, NULL, number, seen))
		*KTI_PUSH(arena, found) = (struct report){ number, bytes };
}

static void gather(struct kti_query *q, const struct kti_kt_record *from, reports *found)
{
	const struct kti_kt *kt = kti_kt_of(q);
	uint64_t total = from->record.report_total;

	struct kti_ring ring = { 0 };
	struct kti_map seen = { 0 };
	struct kti_object kept;

	KTI_EACH(bytes, &from->record.reports)
		list(found, &seen, *bytes, q->arena);
	if (from == kt->last_panic && (!total || found->count < total) &&
	    kti_kt_has(q, "kt_reports", &kept)) {
		total = KTI_MAX(total, kti_read(q, kept, "total"));
		if (total && kti_read(q, kept, "ring.count"))
			kti_ring_read(q, kti_member(q, kept, "ring"), &(struct kti_ring_mark){ 0 },
				      &ring);
	}
	KTI_EACH(record, &ring.records)
		list(found, &seen, record->words, q->arena);
	kti_map_free(&seen);
	KTI_SORT(found, kti_compare_keys);
	if (total > found->count)
		kti_report_note(kt->target.program.report,
				"%" PRIu64 " of the sanitizers' %" PRIu64
				" reports are not kept in %s",
				total - found->count, total,
				kt->is_core ? "the kernel's buffer" : "the panic record");
	kti_survive(q, "the sanitizers' reports");
}

/* The panic's own stack is better, since it has the frames' variables and no limit. */
static void merge(struct kti_panic *panic, const struct kti_panic *report)
{
	panic->finding = report->finding;
	for (size_t i = 0; report->stack.frames.count && i < panic->stack.frames.count; i++) {
		if (panic->stack.frames.items[i].pc == report->stack.frames.items->pc) {
			panic->stack = kti_stack_from(panic->stack, i);
			return;
		}
	}
	panic->stack = report->stack;
}

static struct kti_panic *caused_by(const struct kti_panic *report, const kti_panics *causes)
{
	KTI_EACH(cause, causes)
		if (!cause->finding && cause->cpu == report->cpu && cause->message &&
		    strstr(cause->message, report->message))
			return cause;
	return NULL;
}

void kti_kt_add_findings(struct kti_query *q, const struct kti_kt_record *from, size_t first,
			 kti_panics *panics)
{
	struct kti_kt *kt = kti_kt_of(q);
	struct kti_arena *arena = q->arena;
	struct decoder decoder = { .kt = kt, .record = &from->record, .arena = arena };
	kti_panics causes = { 0 }, others = { 0 };
	reports found = { 0 };

	gather(q, from, &found);
	for (size_t i = first; i < panics->count; i++)
		*KTI_PUSH(arena, &causes) = panics->items[i];
	/* The newest first: if two have the same words, it is the later that panicked. */
	for (size_t i = found.count; i--;) {
		struct kti_panic *cause;

		if (!decode(&decoder, found.items[i].bytes))
			kti_raise(q, KTI_ECORRUPT, "a sanitizer's report is corrupt");
		else if ((cause = caused_by(&decoder.panic, &causes)))
			merge(cause, &decoder.panic);
		else
			*KTI_PUSH(arena, &others) = decoder.panic;
	}
	panics->count = first;
	while (others.count--) {
		others.items[others.count].from_earlier_boot = from != kt->last_panic;
		*KTI_PUSH(arena, panics) = others.items[others.count];
	}
	KTI_EACH(cause, &causes)
		*KTI_PUSH(arena, panics) = *cause;
}
