#include "inspect/model/view.h"

#include <assert.h>

/* A column's unknown cells are reported together, with the reason for the first. */
struct kti_column_losses {
	struct kti_error *first;
	size_t count;
	bool is_damage;
};

static bool is_interrupted(const struct kti_query *q)
{
	return kti_error_is(q->error, KTI_EINTERRUPTED);
}

static struct kti_value *current_row(struct kti_rows *out)
{
	if (!out->row) {
		out->row = kti_row(&out->arena);
		out->row->columns = out->view->columns;
		for (const struct kti_column *column = out->view->columns; column->key; column++)
			kti_put(out->row, column->key, KTI_NULL, 0);
	}
	return out->row;
}

static size_t column_index(const struct kti_rows *out, const char *key)
{
	const struct kti_column *column = kti_column_find(out->view->columns, key);

	assert(column);
	return (size_t)(column - out->view->columns);
}

static struct kti_value *cell_at(struct kti_rows *out, size_t index)
{
	struct kti_value *cell = current_row(out)->first;

	while (index--)
		cell = cell->next;
	return cell;
}

static void lose_cell(struct kti_rows *out, size_t index, struct kti_error *why, bool is_damage)
{
	struct kti_column_losses *losses = &out->losses[index];
	struct kti_value *cell = cell_at(out, index);

	cell->kind = KTI_NULL;
	cell->remark = kti_arena_text(&out->arena, why->message, SIZE_MAX);
	losses->count++;
	if (is_damage && !losses->is_damage) {
		kti_error_free(losses->first);
		losses->first = NULL;
		losses->is_damage = true;
	}
	kti_fail(&losses->first, why);
}

bool kti_cell_begin(struct kti_rows *out, const char *key)
{
	const struct kti_error *earlier = out->q->error;

	out->damage_before_cell = out->q->damage;
	if (earlier)
		cell_at(out, column_index(out, key))->remark =
			kti_arena_text(&out->arena, earlier->message, SIZE_MAX);
	return !earlier;
}

/* Give a cell its column's kind, if its value is known and could be read. */
static struct kti_value *set_cell(struct kti_rows *out, const char *key, bool is_known)
{
	size_t index = column_index(out, key);
	const struct kti_column *column = &out->view->columns[index];
	struct kti_value *cell = cell_at(out, index);

	cell->kind = is_known ? column->kind : KTI_NULL;
	cell->remark = NULL;
	if (out->q->error && !is_interrupted(out->q))
		lose_cell(out, index, kti_take_error(out->q), !column->best_effort);
	return cell;
}

void kti_cell_text(struct kti_rows *out, const char *key, const char *text)
{
	struct kti_value *cell = set_cell(out, key, text);

	assert(!cell->kind || cell->kind == KTI_TEXT);
	cell->text = cell->kind ? text : NULL;
}

void kti_cell_tree(struct kti_rows *out, const char *key, const struct kti_value *tree)
{
	struct kti_value *cell = set_cell(out, key, tree);

	if (!tree || !cell->kind)
		return;
	assert(cell->kind == tree->kind);
	cell->first = tree->first;
	cell->last = tree->last;
	cell->count = tree->count;
}

void kti_cell_real(struct kti_rows *out, const char *key, double real)
{
	struct kti_value *cell = set_cell(out, key, true);

	assert(!cell->kind || cell->kind == KTI_REAL);
	cell->real = real;
}

static void set_number(struct kti_rows *out, const char *key, uint64_t number, bool is_known)
{
	if (out->q->damage != out->damage_before_cell)
		kti_raise(out->q, KTI_ECORRUPT, "part of what it counts is damaged");

	struct kti_value *cell = set_cell(out, key, is_known);

	assert(cell->kind <= KTI_ADDRESS);
	cell->number = !cell->kind ? 0 : cell->kind == KTI_TRUTH ? number != 0 : number;
}

void kti_cell_signed(struct kti_rows *out, const char *key, int64_t number)
{
	set_number(out, key, (uint64_t)number,
		   number >= 0 || out->view->columns[column_index(out, key)].kind == KTI_SIGNED);
}

void kti_cell_unsigned(struct kti_rows *out, const char *key, uint64_t number)
{
	set_number(out, key, number, true);
}

void kti_cell_unknown(struct kti_rows *out, const char *key, const char *reason)
{
	lose_cell(out, column_index(out, key), kti_error(KTI_ENOTFOUND, "%s", reason), false);
}

bool kti_put_reasons(struct kti_value *row)
{
	struct kti_value *reasons = NULL;
	bool is_any_known = false;

	for (const struct kti_value *cell = row->first; cell; cell = cell->next) {
		is_any_known |= cell->kind && cell != reasons;
		if (cell->kind || !cell->remark)
			continue;
		if (!reasons)
			reasons = kti_put(row, KTI_REASONS, KTI_RECORD, 0);
		kti_put_text(reasons, cell->key, cell->remark);
	}
	return is_any_known;
}

bool kti_end_row(struct kti_rows *out)
{
	struct kti_query *q = out->q;

	kti_survive(q, "%s", out->view->name);
	if (kti_put_reasons(current_row(out))) {
		out->count++;
		if (!kti_sink_put(q, out->sink, out->row))
			kti_raise(q, KTI_EINTERRUPTED, "no more rows are wanted");
	}
	out->row = NULL;
	kti_arena_reset(&out->arena);
	return kti_check(q, kti_check_interrupt());
}

static void report_losses(struct kti_query *q, const char *key, struct kti_column_losses *losses)
{
	struct kti_error *err =
		losses->count > 1
			? kti_error_wrap(losses->first, "%s is unknown in %zu rows, the first", key,
					 losses->count)
			: kti_error_wrap(losses->first, "%s is unknown in a row", key);

	q->damage += losses->is_damage;
	if (q->report && losses->is_damage)
		kti_report_damage(q->report, kti_error_copy(err));
	else if (q->report && err)
		kti_report_note(q->report, "%s", err->message);
	kti_error_free(err);
}

void kti_view_run(struct kti_query *q, const struct kti_view *view, struct kti_rows *out,
		  struct kti_row_sink *sink)
{
	size_t column_count = 0;

	while (view->columns[column_count].key)
		column_count++;
	out->q = q;
	out->view = view;
	out->sink = view->order ? kti_sink_ordered(q->arena, view->order, sink) : sink;
	out->losses = kti_arena_alloc(q->arena, column_count, sizeof(*out->losses));
	view->rows(q, out);
	kti_arena_free(&out->arena);

	/* The rows that came before an error are still shown. */
	struct kti_error *err = kti_take_error(q);

	if (view->order)
		out->sink->end(q, out->sink);
	kti_check(q, err);
	for (size_t i = 0; i < column_count; i++)
		report_losses(q, view->columns[i].key, &out->losses[i]);
	if (view->if_empty && q->report && !out->count && !q->error && !q->damage)
		kti_report_note(q->report, "%s", view->if_empty);
}
