#include "inspect/command/crash/finding.h"

#include <stdlib.h>

#include "inspect/command/crash/fields.h"

#define ROW 16 /* of shadow bytes */

static const struct kti_column heap_event_columns[] = {
	{ "tid", KTI_AS_NUMBER },
	KTI_STACK_COLUMNS,
	{ 0 },
};

const struct kti_column kti_finding_columns[] = {
	{ "kind", KTI_AS_TEXT },
	{ "access", KTI_AS_RECORD,
	  .fields = KTI_COLUMNS({ "type", KTI_AS_TEXT }, { "address", KTI_AS_ADDRESS },
				{ "size", KTI_AS_BYTES }, { "first_bad", KTI_AS_ADDRESS }) },
	{ "object", KTI_AS_RECORD,
	  .fields = KTI_COLUMNS({ "kind", KTI_AS_TEXT }, { "name", KTI_AS_TEXT },
				{ "start", KTI_AS_ADDRESS }, { "size", KTI_AS_BYTES },
				{ "offset", KTI_AS_SIGNED }) },
	{ "allocated", KTI_AS_RECORD, .fields = heap_event_columns },
	{ "freed", KTI_AS_RECORD, .fields = heap_event_columns },
	{ "shadow", KTI_AS_RECORD,
	  .fields = KTI_COLUMNS({ "address", KTI_AS_ADDRESS }, { "granule", KTI_AS_BYTES },
				{ "tags", KTI_AS_BOOLEAN }, { "bytes", KTI_AS_TEXT }) },
	{ "file", KTI_AS_TEXT },
	{ "line", KTI_AS_NUMBER },
	{ "column", KTI_AS_NUMBER },
	{ "operands", KTI_AS_LIST },
	{ 0 },
};

static struct kti_value *put_part(struct kti_value *row, const char *key, bool exists)
{
	struct kti_value *part = kti_put(row, key, exists ? KTI_RECORD : KTI_NULL, 0);

	return exists ? part : NULL;
}

static void put_heap_event(struct kti_value *row, const char *key, const struct kti_deed *event)
{
	if (!(row = put_part(row, key, event->is_known)))
		return;
	kti_put(row, "tid", event->tid ? KTI_UNSIGNED : KTI_NULL, event->tid);
	kti_put_stack(row, &event->stack);
}

void kti_put_finding(struct kti_value *row, const struct kti_finding *finding)
{
	struct kti_value *out = put_part(row, "sanitizer", finding), *part;

	if (!finding)
		return;
	kti_put_text(out, "kind", finding->kind);
	if ((part = put_part(out, "access", finding->access.type))) {
		kti_put_text(part, "type", finding->access.type);
		kti_put(part, "address", KTI_ADDRESS, finding->access.pointer);
		kti_put(part, "size", finding->access.size ? KTI_UNSIGNED : KTI_NULL,
			finding->access.size);
		kti_put(part, "first_bad", KTI_ADDRESS, finding->access.first_bad);
	}
	if ((part = put_part(out, "object", finding->object.kind))) {
		kti_put_text(part, "kind", finding->object.kind);
		kti_put_text(part, "name", finding->object.name);
		kti_put(part, "start", KTI_ADDRESS, finding->object.span.start);
		kti_put(part, "size", KTI_UNSIGNED, finding->object.span.size);
		kti_put(part, "offset", KTI_SIGNED,
			finding->access.address - finding->object.span.start);
	}
	put_heap_event(out, "allocated", &finding->allocated);
	put_heap_event(out, "freed", &finding->freed);
	if ((part = put_part(out, "shadow", finding->shadow.bytes.left))) {
		kti_put(part, "address", KTI_ADDRESS, finding->shadow.address);
		kti_put(part, "granule", KTI_UNSIGNED, finding->shadow.granule);
		kti_put(part, "tags", KTI_TRUTH, finding->shadow.has_tags);
		kti_put_text(part, "bytes",
			     kti_arena_hex(row->arena, finding->shadow.bytes.at,
					   finding->shadow.bytes.left));
	}
	kti_put_text(out, "file", finding->file);
	kti_put(out, "line", finding->file ? KTI_UNSIGNED : KTI_NULL, finding->line);
	kti_put(out, "column", finding->file ? KTI_UNSIGNED : KTI_NULL, finding->column);

	struct kti_value *operands = kti_put(out, "operands", KTI_LIST, 0);

	KTI_EACH(operand, &finding->operands) {
		part = put_part(operands, NULL, true);
		kti_put_text(part, "value", operand->value);
		kti_put_text(part, "type", operand->type);
	}
}

static void show_heap_event(struct kti_screen *screen, const char *title,
			    const struct kti_value *event)
{
	if (!event->kind)
		return;
	kti_print(screen, KTI_HEADING, "%s", title);
	if (kti_get(event, "tid")->kind)
		kti_print(screen, KTI_PLAIN, " by thread %" PRIu64, kti_get(event, "tid")->number);
	kti_print(screen, KTI_PLAIN, ":");
	kti_newline(screen);
	kti_show_stack(screen, event);
}

static void show_legend(struct kti_screen *screen, const bool *seen, bool has_tags)
{
	for (unsigned value = 0; value <= UINT8_MAX; value++) {
		const char *name = kti_poison_name((uint8_t)value);
		bool is_plain = !has_tags && value < 8;

		if (!seen[value] || (!name && !is_plain))
			continue;
		kti_print(screen, KTI_FAINT, "    %02x  ", value);
		if (name)
			kti_print(screen, KTI_FAINT, "%s", name);
		else if (value)
			kti_print(screen, KTI_FAINT, "allowed as far as byte %u", value);
		else
			kti_print(screen, KTI_FAINT, "allowed");
		kti_newline(screen);
	}
}

static void show_shadow(struct kti_screen *screen, const struct kti_value *shadow, uint64_t bad)
{
	uint64_t address = kti_get(shadow, "address")->number;
	uint64_t granule = kti_get(shadow, "granule")->number;
	bool seen[UINT8_MAX + 1] = { false }, has_tags = kti_get(shadow, "tags")->number;

	kti_print(screen, KTI_HEADING, "Shadow");
	kti_print(screen, KTI_PLAIN,
		  ", a %s for every %" PRIu64 " bytes:", has_tags ? "tag" : "byte", granule);
	for (const char *hex = kti_get_text(shadow, "bytes", ""), *first = hex; *hex;
	     hex += 2, address += granule) {
		bool is_bad = bad - address < granule, starts_row = (hex - first) / 2 % ROW == 0;
		bool follows_bad = !starts_row && bad - (address - granule) < granule;

		if (starts_row) {
			kti_newline(screen);
			kti_print(screen, KTI_FAINT, "  0x%016" PRIx64 " ", address);
		}
		kti_print(screen, is_bad ? KTI_ALARM : KTI_PLAIN, "%s%.2s%s",
			  is_bad        ? "["
			  : follows_bad ? ""
					: " ",
			  hex, is_bad ? "]" : "");
		seen[strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16)] = true;
	}
	kti_newline(screen);
	show_legend(screen, seen, has_tags);
}

void kti_show_finding(struct kti_screen *screen, const struct kti_value *row)
{
	const struct kti_value *finding = kti_get(row, "sanitizer");

	show_heap_event(screen, "Allocated", kti_get(finding, "allocated"));
	show_heap_event(screen, "Freed", kti_get(finding, "freed"));
	if (kti_get(finding, "shadow")->kind)
		show_shadow(screen, kti_get(finding, "shadow"),
			    kti_get(kti_get(finding, "access"), "first_bad")->number);
}
