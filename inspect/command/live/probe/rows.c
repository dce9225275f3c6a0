#include "inspect/command/live/probe/rows.h"

#include <string.h>

static const char *const field_keys[KTI_PROBE_FIELDS] = { "provider", "module", "function",
							  "name" };

static void put_probe(struct kti_value *row, uint32_t id, const char *const *fields)
{
	kti_put(row, "id", KTI_UNSIGNED, id);
	for (size_t i = 0; i < KTI_PROBE_FIELDS; i++)
		kti_put_text(row, field_keys[i], fields[i]);
}

static void put_data(struct kti_value *row, const char *key, const kti_data *data)
{
	struct kti_value *list = kti_put(row, key, KTI_LIST, 0);

	KTI_EACH(datum, data) {
		if (datum->type >= KT_VALUE_STACK) {
			struct kti_value *frames = kti_put(list, NULL, KTI_LIST, 0);

			for (const char *at = datum->text; *at; at += strcspn(at, "\n") + 1)
				kti_put_text(frames, NULL,
					     kti_arena_text(row->arena, at, strcspn(at, "\n")));
		} else if (datum->text) {
			kti_put_text(list, NULL, datum->text);
		} else {
			kti_put(list, NULL,
				datum->type == KT_VALUE_POINTER ? KTI_ADDRESS
				: kti_datum_is_signed(datum)    ? KTI_SIGNED
								: KTI_UNSIGNED,
				datum->number);
		}
	}
}

static void put_total(struct kti_value *row, const struct kti_aggregation *aggregation,
		      const struct kti_total *total)
{
	const struct kt_script_map *map = aggregation->map;

	put_data(row, "keys", &total->keys);
	if (map->kind < KT_MAP_QUANTIZE) {
		kti_put(row, "value", KTI_SIGNED, (uint64_t)kti_total_value(aggregation, total));
		return;
	}

	struct kti_value *buckets = kti_put(row, "buckets", KTI_LIST, 0);

	KTI_EACH(bucket, &total->buckets) {
		struct kti_value *item = kti_put(buckets, NULL, KTI_RECORD, 0);

		kti_put(item, "value",
			map->kind == KT_MAP_LQUANTIZE && !bucket->index ? KTI_NULL : KTI_SIGNED,
			(uint64_t)kti_bucket_value(map, bucket->index));
		kti_put(item, "count", KTI_SIGNED,
			(uint64_t)(bucket->count / aggregation->divisor));
	}
}

static void put_aggregations(struct kti_value *row, const struct kti_d_event *event)
{
	struct kti_value *all = kti_put(row, "aggregations", KTI_LIST, 0);

	KTI_EACH(shown, &event->shown) {
		struct kti_value *one = kti_put(all, NULL, KTI_RECORD, 0);

		kti_put_text(one, "name", shown->name);

		struct kti_value *rows = kti_put(one, "rows", KTI_LIST, 0);

		KTI_EACH(total, &shown->totals)
			put_total(kti_put(rows, NULL, KTI_RECORD, 0), shown->aggregation, total);
	}
}

struct kti_error *kti_emit_probe_event(void *arg, const struct kti_d_event *event)
{
	static const char *const kinds[] = { "firing", "totals", "error", "drops", "layout" };
	struct kti_call *call = arg;
	struct kti_arena arena = { 0 };

	if (event->kind == KTI_D_LAYOUT && call->json)
		return NULL;

	struct kti_value *row = kti_row(&arena);

	kti_put_text(row, "kind", kinds[event->kind]);
	if (event->id) {
		kti_put(row, "cpu", KTI_UNSIGNED, event->cpu);
		put_probe(row, event->id, event->fields);
	}
	if (event->kind == KTI_D_FIRING)
		put_data(row, "values", &event->values);
	if (event->kind <= KTI_D_TOTALS)
		put_aggregations(row, event);
	if (event->what)
		kti_put_text(row, "what", event->what);
	if (event->kind == KTI_D_FAULT) {
		kti_put(row, "address", KTI_ADDRESS, event->number);
		kti_put_known(row, "line", event->line ? (int64_t)event->line : -1);
	} else if (event->kind == KTI_D_DROPS) {
		kti_put(row, "count", KTI_UNSIGNED, event->number);
	}
	kti_put_text(row, "text", event->text);

	struct kti_error *err = kti_emit(call, row);

	kti_arena_free(&arena);
	return err;
}

struct kti_error *kti_emit_probe(struct kti_call *call, const struct kti_probe *probe, uint32_t id)
{
	struct kti_value *row = kti_row(&call->arena);

	kti_put_text(row, "kind", "probe");
	put_probe(row, id, probe->fields);
	return kti_emit(call, row);
}

void kti_probe_notice(struct kti_screen *screen, const char *text)
{
	struct kti_screen errors = { .file = stderr };

	fflush(screen->file);
	kti_print(&errors, KTI_PLAIN, "ktinspect: %s", text);
	kti_newline(&errors);
}

static void show_listed(struct kti_screen *screen, const char *id, const char *const *fields)
{
	kti_print(screen, KTI_PLAIN, "%5s %10s %17s %33s %s", id, fields[0], fields[1], fields[2],
		  fields[3]);
	kti_newline(screen);
}

void kti_show_probe_row(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	const char *text = kti_get_text(row, "text", NULL), *fields[KTI_PROBE_FIELDS];

	if (!text) {
		for (size_t i = 0; i < KTI_PROBE_FIELDS; i++)
			fields[i] = kti_get_text(row, field_keys[i], "");
		if (is_first)
			show_listed(screen, "ID",
				    (const char *[]){ "PROVIDER", "MODULE", "FUNCTION", "NAME" });
		show_listed(screen,
			    kti_arena_format(row->arena, "%" PRIu64, kti_get(row, "id")->number),
			    fields);
	} else if (kti_get_text(row, "what", NULL)) {
		kti_probe_notice(screen, text);
	} else {
		/* A script lays its own text out, but any other control character is escaped. */
		for (size_t len; *text; text += len + (text[len] != '\0')) {
			kti_write(screen, KTI_PLAIN, text, len = strcspn(text, "\n\t"));
			if (text[len] == '\n')
				kti_newline(screen);
			else if (text[len])
				fputc('\t', screen->file);
		}
	}
}
