/* The stages that end a pipeline. A row's `remark` is its table's heading, which also says where
 * the columns begin, and its `number` says whether to use hex. Neither is a field. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/object.h"
#include "inspect/command/walk/pipeline.h"

#define ROWS_MEASURED 1000
#define MAX_WIDTH 48
#define GAP 2

struct column {
	const char *title, *text;
	size_t width;
};

struct table {
	KTI_VECTOR(struct column) columns;
	bool hex;
	const char *heading; /* NULL if some values take several lines */
};

static const char *take_label(const char **text, struct kti_arena *arena)
{
	size_t len = 0;

	while (kti_is_name_char((*text)[len]))
		len++;
	if (!len || (*text)[len] != '=' || (*text)[len + 1] == '=')
		return NULL;
	*text += len + 1;
	return kti_arena_text(arena, *text - len - 1, len);
}

/* No memory is read, so a failure is the expression's and not the first object's. */
static struct kti_error *parse_columns(struct kti_pipeline *pipeline, const char *text,
				       struct table *table)
{
	struct kti_arena *arena = &pipeline->call->arena;
	struct kti_expr expr = pipeline->expr;

	expr.scope = pipeline->objects.items;
	expr.only_type = true;
	while (*text) {
		const char *label = take_label(&text, arena), *start = text;
		struct kti_object result;

		KTI_TRY(kti_expr_take(&expr, &text, &result));

		size_t len = (size_t)(text - start);

		while (strchr(" \t\n,", start[len - 1]))
			len--;
		start = kti_arena_text(arena, start, len);
		if (kti_type_strip(result.type)->kind == KTI_VOID)
			return kti_error(KTI_EFAILED, "%s has no type; cast its address", start);
		label = label ? label : start;
		KTI_EACH(column, &table->columns)
			if (!strcmp(column->title, label))
				return kti_error(KTI_EUSAGE, "two columns are called %s", label);
		*KTI_PUSH(arena, &table->columns) = (struct column){ label, start, strlen(label) };
	}
	return NULL;
}

static struct kti_error *put_cell(struct kti_expr *expr, const struct column *column,
				  struct kti_value *row)
{
	size_t before = row->count;
	struct kti_object object;
	struct kti_error *err = kti_expr_evaluate(expr, column->text, &object);
	bool is_shown;

	if (!err)
		err = kti_put_object(row, column->title, object, &is_shown);
	if (row->count == before)
		kti_put(row, column->title, KTI_NULL, 0);

	struct kti_value *cell = row->last;
	const char *text = !err && kti_type_strip(object.type)->kind == KTI_POINTER
				   ? kti_pointed_text(object, cell->number, row->arena)
				   : NULL;

	if (text)
		*cell = (struct kti_value){ .kind = KTI_TEXT, .key = cell->key, .text = text };
	return err;
}

static struct kti_value *make_row(struct kti_pipeline *pipeline, const struct table *table,
				  struct kti_error **err)
{
	struct kti_value *row = kti_row(&pipeline->scratch);

	KTI_EACH(column, &table->columns)
		kti_fail(err, put_cell(&pipeline->expr, column, row));
	row->remark = table->heading;
	row->number = table->hex;
	return row;
}

static void show_cell(struct kti_screen *screen, const struct kti_value *cell, bool hex)
{
	if (cell->kind == KTI_TEXT || cell->kind == KTI_NULL)
		kti_print_scalar(screen, KTI_PLAIN, cell);
	else
		kti_show_object(screen, cell, 0, hex);
}

/* False if some value is a record or an array. */
static bool measure(struct kti_pipeline *pipeline, struct table *table, struct kti_screen *nowhere)
{
	for (size_t i = 0; i < KTI_MIN(pipeline->objects.count, ROWS_MEASURED); i++) {
		struct kti_error *err = NULL;

		kti_arena_reset(&pipeline->scratch);
		pipeline->expr.scope = &pipeline->objects.items[i];

		const struct kti_value *cell = make_row(pipeline, table, &err)->first;

		kti_error_free(err);
		KTI_EACH(column, &table->columns) {
			if (cell->kind == KTI_LIST || cell->kind == KTI_RECORD)
				return false;
			nowhere->column = 0;
			show_cell(nowhere, cell, table->hex);
			column->width = KTI_MAX(column->width, KTI_MIN(nowhere->column, MAX_WIDTH));
			cell = cell->next;
		}
	}
	return true;
}

static void make_heading(struct kti_pipeline *pipeline, struct table *table)
{
	struct kti_screen nowhere = { .file = fopencookie(NULL, "w",
							  (cookie_io_functions_t){ 0 }) };

	if (!nowhere.file)
		return;
	if (measure(pipeline, table, &nowhere))
		KTI_EACH(column, &table->columns)
			table->heading =
				kti_arena_format(&pipeline->call->arena, "%s%-*s",
						 table->heading ? table->heading : "",
						 (int)(column->width + GAP), column->title);
	fclose(nowhere.file);
}

static struct kti_error *emit(struct kti_pipeline *pipeline, void *table)
{
	struct kti_error *err = NULL;
	struct kti_error *closed = kti_emit(pipeline->call, make_row(pipeline, table, &err));

	kti_fail(&closed, err);
	return closed;
}

struct kti_error *kti_print_stage(struct kti_pipeline *pipeline, const char *text)
{
	const char *rest = kti_after(text, "--hex");
	struct table table = { .hex = rest };

	text = rest ? rest + strspn(rest, " \t") : text;
	if (!pipeline->objects.count)
		return NULL;
	if (!*text)
		text = kti_type_is_record(pipeline->objects.items->type) ? "*this" : "this";
	KTI_TRY(parse_columns(pipeline, text, &table));
	if (!pipeline->call->json)
		make_heading(pipeline, &table);
	return kti_pipeline_each(pipeline, emit, &table);
}

static const char *brief_of(const struct kti_target *target, struct kti_object object)
{
	const char *tag = kti_type_strip(object.type)->name;

	for (const struct kti_walker *walker = kti_walkers_of(target); tag && walker->name;
	     walker++)
		if (walker->brief && !strcmp(walker->yields, tag))
			return walker->brief;
	return kti_has(object, "name") ? "name" : "";
}

struct kti_error *kti_print_briefly(struct kti_pipeline *pipeline)
{
	if (!pipeline->objects.count)
		return NULL;

	struct kti_object first = *pipeline->objects.items;

	pipeline->stage = "print";
	if (kti_type_is_record(first.type) || kti_type_strip(first.type)->kind == KTI_VOID)
		return kti_print_stage(pipeline,
				       kti_arena_format(&pipeline->call->arena, "address=this %s",
							brief_of(pipeline->call->target, first)));
	return kti_print_stage(pipeline, first.is_value || first.bit_size
						 ? "value=this"
						 : "address=(void *)&this value=this");
}

struct kti_error *kti_count_stage(struct kti_pipeline *pipeline, const char *text)
{
	struct kti_value *row = kti_row(&pipeline->call->arena);

	if (*text)
		return kti_error(KTI_EUSAGE, "count takes no arguments");
	kti_put(row, "count", KTI_UNSIGNED, pipeline->objects.count);
	return kti_emit(pipeline->call, row);
}

static void show_line(struct kti_screen *screen, const struct kti_value *row, bool of_titles)
{
	size_t at = 0;

	for (const struct kti_value *cell = row->first; cell; cell = cell->next) {
		kti_tab(screen, at);
		if (of_titles)
			kti_print(screen, KTI_HEADING, "%s", cell->key);
		else
			show_cell(screen, cell, row->number);
		at += strlen(cell->key);
		at += strspn(row->remark + at, " ");
	}
	kti_newline(screen);
}

/* A lone column has no title, so that it can go straight to another program. */
void kti_show_columns(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	if (row->remark && is_first && row->count > 1)
		show_line(screen, row, true);
	if (row->remark) {
		show_line(screen, row, false);
		return;
	}
	for (const struct kti_value *cell = row->first; cell; cell = cell->next) {
		if (row->count > 1)
			kti_print(screen, KTI_NAME, "%s = ", cell->key);
		show_cell(screen, cell, row->number);
		kti_newline(screen);
	}
}
