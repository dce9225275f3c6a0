/* The stage `print`. A row's `remark` is its table's heading, which also says where the columns
 * begin, and its `number` says whether to use hex. Neither is a field. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/data/object.h"
#include "inspect/command/walk/walk.h"

#define ROWS_MEASURED 1000
#define MAX_WIDTH 48
#define GAP 2

struct column {
	const char *title;
	const struct kti_syntax *tree;
};

struct table {
	struct kti_step step;
	KTI_VECTOR(struct column) columns;
	bool hex;
	bool is_measuring; /* so rows are held back */
	KTI_VECTOR(struct kti_value *) held;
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

static bool has_column(const struct table *table, const char *title)
{
	KTI_EACH(column, &table->columns)
		if (!strcmp(column->title, title))
			return true;
	return false;
}

/* No memory is read, so a failure is the expression's and not the first object's. */
static void add_column(struct table *table, const char **text)
{
	struct kti_step *step = &table->step;
	struct kti_arena *arena = &step->walk->call->arena;
	const char *title = take_label(text, arena), *start = *text;
	const struct kti_syntax *tree = kti_step_parse(step, start, text);
	struct kti_expr dry = step->expr;
	size_t len = (size_t)(*text - start);

	while (len && strchr(" \t\n,", start[len - 1]))
		len--;
	start = kti_arena_text(arena, start, len);
	title = title ? title : start;
	dry.only_type = true;

	struct kti_object result = kti_expr_run_typed(&step->q, &dry, tree);

	if (kti_type_strip(result.type)->kind == KTI_VOID && !result.text)
		kti_raise(&step->q, KTI_EFAILED, "%s has no type; cast its address", start);
	if (!has_column(table, title))
		*KTI_PUSH(arena, &table->columns) = (struct column){ title, tree };
	else if (step->kind != &kti_brief_step)
		kti_raise(&step->q, KTI_EUSAGE, "two columns are called %s", title);
}

static const char *brief_members(const struct kti_target *target, struct kti_object object)
{
	const char *tag = kti_type_strip(object.type)->name;
	const struct kti_walker *walker;

	for (size_t i = 0; tag && (walker = kti_target_walker(target, i)); i++)
		if (walker->brief && walker->yields && !strcmp(walker->yields, tag))
			return walker->brief;
	return kti_has(object, "name") ? "name" : "";
}

/* The columns of a walk that has no `print`. */
static const char *brief_text(const struct kti_step *step)
{
	struct kti_call *call = step->walk->call;
	struct kti_object object = step->item->object;
	const char *name = step->item->key_name;
	const char *key = name ? kti_arena_format(&call->arena, "%s=$key ", name) : "";

	if (kti_type_is_record(object.type) || kti_type_strip(object.type)->kind == KTI_VOID)
		return kti_arena_format(&call->arena, "address=this %s%s", key,
					brief_members(call->target, object));
	return kti_arena_format(&call->arena, "%s%svalue=this",
				object.is_value || object.bit_size ? "" : "address=(void *)&this ",
				key);
}

static bool parse_columns(struct table *table)
{
	struct kti_step *step = &table->step;
	const struct kti_call *call = step->walk->call;
	const char *text = step->kind == &kti_brief_step ? brief_text(step) : step->text;
	const char *rest = kti_after(text, "--hex");

	table->hex = rest;
	table->is_measuring = !kti_rows_are_data(call);
	text = rest ? rest + strspn(rest, " \t") : text;
	if (!*text)
		text = kti_type_is_record(step->item->object.type) ? "*this" : "this";
	while (*text && !step->q.error)
		add_column(table, &text);
	kti_fail(&step->walk->error, kti_take_error(&step->q));
	return !step->walk->error;
}

/* A cell that cannot be read is null. */
static struct kti_error *put_cell(struct kti_step *step, const struct column *column,
				  struct kti_value *row)
{
	struct kti_query *q = &step->q;
	struct kti_object object = kti_expr_run(q, &step->expr, column->tree);
	size_t before = row->count;

	kti_put_object(q, row, column->title, object);
	if (row->count == before)
		kti_put(row, column->title, KTI_NULL, 0);

	struct kti_value *cell = row->last;
	const char *text = q->error ? NULL : kti_pointed_text(object, row->arena);

	if (text)
		*cell = (struct kti_value){ .kind = KTI_TEXT, .key = cell->key, .text = text };
	return kti_take_error(q);
}

static void show_cell(struct kti_screen *screen, const struct kti_value *cell, bool hex)
{
	if (cell->kind == KTI_TEXT || cell->kind == KTI_NULL)
		kti_print_scalar(screen, KTI_PLAIN, cell);
	else
		kti_show_object(screen, cell, 0, hex);
}

static void make_heading(struct table *table)
{
	struct kti_screen nowhere = { .file = fopencookie(NULL, "w",
							  (cookie_io_functions_t){ 0 }) };

	if (!nowhere.file)
		return;
	table->heading = "";
	KTI_EACH(column, &table->columns) {
		size_t width = strlen(column->title);

		KTI_EACH(row, &table->held) {
			nowhere.column = 0;
			show_cell(&nowhere, kti_get(*row, column->title), table->hex);
			width = KTI_MAX(width, KTI_MIN(nowhere.column, MAX_WIDTH));
		}
		table->heading =
			kti_arena_format(&table->step.walk->call->arena, "%s%-*s", table->heading,
					 (int)(width + GAP), column->title);
	}
	fclose(nowhere.file);
}

static void emit(struct table *table, struct kti_value *row)
{
	struct kti_walk *walk = table->step.walk;

	row->remark = table->heading;
	row->number = table->hex;
	if (!walk->error)
		walk->error = kti_emit(walk->call, row);
}

static void emit_held(struct table *table, bool as_table)
{
	if (as_table)
		make_heading(table);
	KTI_EACH(row, &table->held)
		emit(table, *row);
	table->held.count = 0;
	table->is_measuring = false;
}

static bool print(struct kti_step *step)
{
	struct table *table = (struct table *)step;
	struct kti_arena *arena = &step->walk->call->arena;
	struct kti_value *row = kti_row(step->q.arena);
	struct kti_error *err = NULL;
	bool is_flat = true;

	if (step->count == 1 && !parse_columns(table))
		return false;
	KTI_EACH(column, &table->columns) {
		kti_fail(&err, put_cell(step, column, row));
		is_flat &= row->last->kind != KTI_LIST && row->last->kind != KTI_RECORD;
	}
	/* These errors are mistakes in the expression, for which the row is no answer. */
	if (kti_error_is(err, KTI_EUSAGE) || kti_error_is(err, KTI_ENOTFOUND))
		return kti_check(&step->q, err);
	if (table->is_measuring && (!is_flat || table->held.count == ROWS_MEASURED))
		emit_held(table, is_flat);
	if (table->is_measuring)
		*KTI_PUSH(arena, &table->held) = kti_value_copy(arena, row);
	else
		emit(table, row);
	kti_check(&step->q, err);
	return true;
}

static void end_table(struct kti_step *step)
{
	struct table *table = (struct table *)step;

	if (table->held.count)
		emit_held(table, true);
}

const struct kti_step_kind kti_print_step = { "print", sizeof(struct table), KTI_PRINTS,
					      .put = print, .end = end_table };
const struct kti_step_kind kti_brief_step = { "print", sizeof(struct table), KTI_PRINTS,
					      .put = print, .end = end_table };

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
