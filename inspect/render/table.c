#include "inspect/render/table.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "inspect/base/text.h"

#define ROWS_MEASURED 1000
#define WIDEST_COLUMN 48 /* so that one long cell does not stretch every line */
#define GAP 2
#define NS_PER_SECOND UINT64_C(1000000000)

static const char *duration_text(struct kti_arena *arena, uint64_t ns)
{
	uint64_t seconds = ns / NS_PER_SECOND, minutes = seconds / 60, hours = minutes / 60;

	if (hours >= 24)
		return kti_arena_format(arena, "%" PRIu64 " d %02" PRIu64 " h", hours / 24,
					hours % 24);
	if (hours)
		return kti_arena_format(arena, "%" PRIu64 " h %02" PRIu64 " min", hours,
					minutes % 60);
	if (minutes)
		return kti_arena_format(arena, "%" PRIu64 " min %02" PRIu64 " s", minutes,
					seconds % 60);
	if (ns < 1000)
		return kti_arena_format(arena, "%" PRIu64 " ns", ns);

	uint64_t tenths = ns / (seconds ? 100000000 : ns >= 1000000 ? 100000 : 100);

	return kti_arena_format(arena, "%" PRIu64 ".%" PRIu64 " %s", tenths / 10, tenths % 10,
				seconds         ? "s"
				: ns >= 1000000 ? "ms"
						: "us");
}

static const char *date_text(struct kti_arena *arena, uint64_t seconds)
{
	char text[64];
	struct tm date;

	return seconds <= INT64_MAX && gmtime_r(&(time_t){ (time_t)seconds }, &date) &&
			       strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S UTC", &date)
		       ? kti_arena_text(arena, text, SIZE_MAX)
		       : kti_arena_format(arena, "%" PRIu64, seconds);
}

static const char *number_text(struct kti_arena *arena, uint64_t number, enum kti_unit unit)
{
	return unit == KTI_IN_BYTES          ? kti_bytes_text(arena, number)
	       : unit == KTI_IN_NS           ? duration_text(arena, number)
	       : unit == KTI_IN_UNIX_SECONDS ? date_text(arena, number)
					     : kti_arena_format(arena, "%" PRIu64, number);
}

/* NOLINTNEXTLINE(misc-no-recursion): values nest no deeper than types */
static const char *children_text(struct kti_arena *arena, const struct kti_value *value,
				 enum kti_unit unit)
{
	KTI_VECTOR(char) text = { 0 };

	for (const struct kti_value *child = value->first; child; child = child->next) {
		const char *part = kti_value_text(arena, child, unit);

		if (value->kind == KTI_RECORD)
			part = kti_arena_format(arena, "%s=%s", child->key, part);
		while (*part)
			*KTI_PUSH(arena, &text) = *part++;
		*KTI_PUSH(arena, &text) = child->next ? ' ' : '\0';
	}
	return text.count ? text.items : "-";
}

/* NOLINTNEXTLINE(misc-no-recursion): values nest no deeper than types */
const char *kti_value_text(struct kti_arena *arena, const struct kti_value *value,
			   enum kti_unit unit)
{
	switch (value->kind) {
	case KTI_NULL:
		return value->remark ? "?" : "-";
	case KTI_TRUTH:
		return value->number ? "yes" : "no";
	case KTI_SIGNED:
		if ((int64_t)value->number < 0)
			return kti_arena_format(arena, "-%s",
						number_text(arena, -value->number, unit));
		return number_text(arena, value->number, unit);
	case KTI_UNSIGNED:
		return number_text(arena, value->number, unit);
	case KTI_ADDRESS:
		return kti_arena_format(arena, "0x%" PRIx64, value->number);
	case KTI_REAL:
		return kti_arena_format(arena, "%g", value->real);
	case KTI_TEXT:
		return value->text;
	default:
		return children_text(arena, value, unit);
	}
}

static const char *title_of(struct kti_arena *arena, const struct kti_column *column)
{
	size_t len = strlen(column->key);

	if (column->title)
		return column->title;
	if (len > 3 && !strcmp(column->key + len - 3, "_ns"))
		len -= 3;

	char *title = kti_arena_text(arena, column->key, len);

	for (char *at = title; *at; at++)
		*at = (char)(*at == '_' ? '-' : toupper((unsigned char)*at));
	return title;
}

/* With no row, the column's title. */
static const char *cell_text(struct kti_table *table, const struct kti_column *column,
			     const struct kti_value *row)
{
	return row ? kti_value_text(&table->scratch, kti_get(row, column->key), column->unit)
		   : title_of(&table->scratch, column);
}

static bool is_right_aligned(const struct kti_column *column)
{
	return !column->width && (column->kind == KTI_UNSIGNED || column->kind == KTI_SIGNED ||
				  column->kind == KTI_REAL);
}

static void show_line(struct kti_table *table, const struct kti_column *columns,
		      const struct kti_value *row)
{
	size_t start = 0;

	for (size_t i = 0; columns[i].key; start += table->widths[i++]) {
		const char *text = columns[i].json_only ? "" : cell_text(table, &columns[i], row);
		size_t len = strlen(text), width = table->widths[i];

		if (!len)
			continue;
		kti_tab(table->screen, is_right_aligned(&columns[i]) && len + GAP < width
					       ? start + width - GAP - len
					       : start);
		kti_write(table->screen, row ? KTI_PLAIN : KTI_HEADING, text, len);
	}
	kti_newline(table->screen);
	kti_arena_reset(&table->scratch);
}

static size_t measure(struct kti_table *table, const struct kti_column *column)
{
	if (column->json_only || column->width)
		return column->width;

	size_t width = strlen(cell_text(table, column, NULL));

	KTI_EACH(row, &table->held) {
		size_t len = strlen(cell_text(table, column, *row));

		width = KTI_MAX(width, KTI_MIN(len, WIDEST_COLUMN));
	}
	return width + GAP;
}

static void show_held_rows(struct kti_table *table)
{
	const struct kti_column *columns = table->held.items[0]->columns;
	KTI_VECTOR(size_t) widths = { 0 };

	for (const struct kti_column *column = columns; column->key; column++)
		*KTI_PUSH(&table->arena, &widths) = measure(table, column);
	table->widths = widths.items;
	show_line(table, columns, NULL);
	KTI_EACH(row, &table->held)
		show_line(table, columns, *row);
}

static void show_vertically(struct kti_table *table, const struct kti_value *row)
{
	size_t width = 0;

	for (const struct kti_column *column = row->columns; column->key; column++)
		width = KTI_MAX(width, measure(table, column));
	for (const struct kti_column *column = row->columns; column->key; column++) {
		if (column->json_only)
			continue;
		kti_print(table->screen, KTI_HEADING, "%s", cell_text(table, column, NULL));
		kti_tab(table->screen, width);
		kti_print(table->screen, KTI_PLAIN, "%s", cell_text(table, column, row));
		kti_newline(table->screen);
	}
	kti_arena_reset(&table->scratch);
}

void kti_table_add(struct kti_table *table, const struct kti_value *row)
{
	if (table->is_vertical) {
		show_vertically(table, row);
	} else if (table->widths) {
		show_line(table, row->columns, row);
	} else {
		*KTI_PUSH(&table->arena, &table->held) = kti_value_copy(&table->arena, row);
		if (row->columns->width || table->held.count == ROWS_MEASURED)
			show_held_rows(table);
	}
}

void kti_table_end(struct kti_table *table)
{
	if (table->held.count && !table->widths)
		show_held_rows(table);
	kti_arena_free(&table->arena);
	kti_arena_free(&table->scratch);
	*table = (struct kti_table){ .screen = table->screen };
}
