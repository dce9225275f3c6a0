#include "inspect/dtrace/print.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "inspect/dtrace/conversion.h"
#include "inspect/lang/printf.h"

#define BAR 40
#define STACK_INDENT 14
#define TRACED_TEXT 33
#define KEY_TEXT 50
#define DUMP_LINE 16
#define NS_PER_SECOND 1000000000

static void print_stack(FILE *out, const char *frames, int indent)
{
	fputc('\n', out);
	for (size_t len; *frames; frames += len) {
		len = strcspn(frames, "\n") + 1;
		fprintf(out, "%*s%.*s", indent, "", (int)len, frames);
	}
}

static void print_dump(FILE *out, const char *hex)
{
	fprintf(out, "\n%11s", "");
	for (int i = 0; i < DUMP_LINE; i++)
		fprintf(out, "%3x", i);
	fputs("  0123456789abcdef\n", out);
	for (size_t start = 0, len = strlen(hex) / 2; start < len; start += DUMP_LINE) {
		char text[DUMP_LINE + 1] = { 0 };

		fprintf(out, "%10zx:", start);
		for (size_t i = 0; i < DUMP_LINE; i++) {
			char pair[3] = { 0 };

			if (start + i < len) {
				unsigned long byte =
					strtoul(memcpy(pair, hex + 2 * (start + i), 2), NULL, 16);

				text[i] = (char)(byte >= ' ' && byte <= '~' ? byte : '.');
			}
			fprintf(out, " %2s", pair);
		}
		fprintf(out, "  %s\n", text);
	}
}

static unsigned size_of(const struct kti_datum *datum)
{
	return datum->type < KT_VALUE_POINTER ? datum->type % KT_VALUE_UNSIGNED : 8;
}

static void print_plain(FILE *out, const struct kti_datum *datum, int text_width, bool is_quiet)
{
	unsigned size = size_of(datum);
	int width = is_quiet ? 0 : 1 + (size == 1 ? 3 : size == 2 ? 5 : size == 4 ? 8 : 16);
	const char *gap = is_quiet ? "" : " ";

	if (datum->type >= KT_VALUE_STACK)
		print_stack(out, datum->text, STACK_INDENT);
	else if (datum->type == KT_VALUE_BYTES)
		print_dump(out, datum->text);
	else if (datum->type == KT_VALUE_STRING && is_quiet)
		fputs(datum->text, out);
	else if (datum->text)
		fprintf(out, "  %-*s", datum->type == KT_VALUE_STRING ? text_width : KEY_TEXT,
			datum->text);
	else if (kti_datum_is_signed(datum))
		fprintf(out, "%s%*" PRId64, gap, width - !is_quiet, (int64_t)datum->number);
	else
		fprintf(out, "%s%*" PRIu64, gap, width - !is_quiet, datum->number);
}

void kti_print_traced(FILE *out, const struct kti_datum *datum, bool is_quiet)
{
	print_plain(out, datum, TRACED_TEXT, is_quiet);
}

/* ---- Histograms */

struct scale {
	long double total;
	bool has_positive, has_negative;
};

/* Negative counts grow to the left of the axis, which is in the middle if there are both kinds. */
static void print_bar(FILE *out, int64_t count, struct scale scale)
{
	int left = !scale.has_negative ? 0 : scale.has_positive ? BAR / 2 : BAR;
	int room = count < 0 ? left : BAR - left;
	int len =
		count ? (int)((count < 0 ? -(long double)count : count) * room / scale.total + 0.5L)
		      : 0;

	for (int i = -left; i <= BAR - left; i++)
		fputc(!i ? '|' : (i < 0) == (count < 0) && abs(i) <= len ? '@' : ' ', out);
}

static void print_histogram(FILE *out, const struct kti_cell *cell)
{
	const struct kt_script_map *map = cell->aggregation->map;
	uint64_t end = kti_last_bucket(map), first = end, last = 0;
	bool is_linear = map->kind == KT_MAP_LQUANTIZE;
	struct scale scale = { 0 };

	KTI_EACH(bucket, &cell->total->buckets) {
		if (!bucket->count)
			continue;
		first = KTI_MIN(first, bucket->index);
		last = bucket->index;
		scale.total += bucket->count < 0 ? -(long double)bucket->count : bucket->count;
		scale.has_positive |= bucket->count > 0;
		scale.has_negative |= bucket->count < 0;
	}
	if (!scale.has_positive && !scale.has_negative)
		first = last = is_linear ? 1 : KT_QUANTIZE_ZERO;
	fprintf(out, "\n%16s  ------------- Distribution ------------- %-9s\n", "value", "count");
	for (uint64_t i = first - (first > 0); i <= KTI_MIN(last + 1, end); i++) {
		size_t found = KTI_COUNT_UP_TO(&cell->total->buckets, i);
		int64_t count = found && cell->total->buckets.items[found - 1].index == i
					? cell->total->buckets.items[found - 1].count
					: 0;
		char label[32];

		snprintf(label, sizeof(label), "%s%" PRId64,
			 !is_linear ? ""
			 : !i       ? "< "
			 : i == end ? ">= "
				    : "",
			 kti_bucket_value(map, i));
		fprintf(out, "%16s ", label);
		print_bar(out, count, scale);
		fprintf(out, " %-9" PRId64 "\n", count / cell->aggregation->divisor);
	}
}

static bool is_histogram(const struct kti_cell *cell)
{
	return cell->aggregation->map->kind >= KT_MAP_QUANTIZE;
}

static struct kti_datum value_of(const struct kti_cell *cell)
{
	return (struct kti_datum){ 8, (uint64_t)kti_total_value(cell->aggregation, cell->total),
				   NULL };
}

void kti_print_row(FILE *out, const kti_data *keys, const struct kti_cell *cells, size_t cell_count)
{
	KTI_EACH(key, keys)
		print_plain(out, key, KEY_TEXT, false);
	for (size_t i = 0; i < cell_count; i++) {
		if (is_histogram(&cells[i]))
			print_histogram(out, &cells[i]);
		else
			fprintf(out, " %16" PRId64, (int64_t)value_of(&cells[i]).number);
	}
	fputc('\n', out);
}

/* ---- Formats */

static const char *escaped(const char *text, struct kti_arena *arena)
{
	static const char special[] = "\a\b\f\n\r\t\v\"\\", letters[] = "abfnrtv\"\\";
	char *copy = kti_arena_alloc(arena, strlen(text) + 1, 4), *at = copy;

	for (; *text; text++) {
		const char *known = strchr(special, *text);

		at += known                        ? sprintf(at, "\\%c", letters[known - special])
		      : *text < ' ' || *text > '~' ? sprintf(at, "\\%03o", (unsigned char)*text)
						   : sprintf(at, "%c", *text);
	}
	return copy;
}

static const char *time_of_day(uint64_t ns, struct kti_arena *arena)
{
	char text[64] = "";
	struct tm parts;

	if (localtime_r(&(time_t){ (time_t)(ns / NS_PER_SECOND) }, &parts))
		strftime(text, sizeof(text), "%Y %b %e %H:%M:%S", &parts);
	return kti_arena_text(arena, text, sizeof(text));
}

/* The text that a conversion shows for a value, or NULL if it shows a number. */
static const char *text_for(const struct kti_decoder *decoder, char conversion,
			    const struct kti_datum *datum)
{
	if (datum->text && strchr("sSaA", conversion))
		return conversion == 'S' ? escaped(datum->text, decoder->arena) : datum->text;
	if (conversion == 'a' || conversion == 'A')
		return kti_address_name(decoder, datum->number, KT_VALUE_PLACE);
	if (conversion == 'c')
		return kti_arena_format(decoder->arena, "%c", (char)datum->number);
	return conversion == 'Y' ? time_of_day(datum->number, decoder->arena) : NULL;
}

/* The value's own type decides its sign, and its size unless the format narrows that. */
static void put_number(struct kti_buffer *out, struct kt_spec spec, const struct kti_datum *datum)
{
	if (!spec.size)
		spec.size = size_of(datum) - 1 < 8 ? size_of(datum) : 8;
	if (strchr("di", spec.conversion))
		spec.conversion = kti_datum_is_signed(datum) ? 'd' : 'u';
	else if (!strchr("uoX", spec.conversion))
		spec.conversion = 'x';
	kti_printf_integer(out, &spec, datum->number, KTI_AS_C);
}

static void print_converted(FILE *out, const struct kti_decoder *decoder, struct kt_spec spec,
			    const struct kti_datum *datum)
{
	if (datum->type >= KT_VALUE_STACK) {
		print_stack(out, datum->text, spec.left ? spec.width : 0);
		return;
	}

	const char *text = text_for(decoder, spec.conversion, datum);
	size_t len = text ? strlen(text) : 0;
	size_t room = (size_t)KTI_MAX(spec.width, spec.precision) + len + KTI_MAX_DIGITS;
	char *start = kti_realloc(NULL, room);
	struct kti_buffer field = { start, start, start + room, false };

	if (text)
		kti_printf_text(&field, &spec, text, len);
	else
		put_number(&field, spec, datum);
	fwrite(start, 1, kti_buffer_len(&field), out);
	free(start);
}

static const struct kti_datum *take_datum(kti_data *rest)
{
	static const struct kti_datum none = { .type = 4 };

	return rest->count ? (rest->count--, rest->items++) : &none;
}

static int take_star(void *rest)
{
	const int64_t widest = 4096;

	int64_t number = (int64_t)take_datum(rest)->number;

	return (int)(number < -widest ? -widest : KTI_MIN(number, widest));
}

void kti_print_formatted(FILE *out, const struct kti_decoder *decoder, const char *format,
			 const kti_data *data, const struct kti_cell *cells, size_t cell_count)
{
	kti_data rest = *data;

	while (*format) {
		struct kti_d_conversion next;

		if (*format++ != '%') {
			fputc(format[-1], out);
			continue;
		}
		format = kti_scan_conversion(format, &next);
		kt_resolve_spec(&next.spec, take_star, &rest);
		if (next.spec.conversion == '%' || !next.spec.conversion) {
			fputc('%', out);
		} else if (!next.is_aggregate || !cell_count) {
			print_converted(out, decoder, next.spec, take_datum(&rest));
		} else {
			struct kti_datum value = value_of(cells);

			if (is_histogram(cells))
				print_histogram(out, cells);
			else
				print_converted(out, decoder, next.spec, &value);
			/* The last cell serves for any further conversions. */
			cells += cell_count > 1;
			cell_count -= cell_count > 1;
		}
	}
}
