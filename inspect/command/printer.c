#include "inspect/command/printer.h"

#include "inspect/base/progress.h"
#include "inspect/render/json.h"
#include "inspect/render/table.h"

struct printer {
	struct kti_row_sink sink;
	struct kti_call *call;
	struct kti_table table;
	size_t count;
};

/* Give the records within a record their columns, so that kti_get checks their keys too. */
/* NOLINTNEXTLINE(misc-no-recursion): declarations nest only a few levels */
static void declare_fields(struct kti_value *record)
{
	for (struct kti_value *field = record->first; field; field = field->next) {
		const struct kti_column *column =
			field->first ? kti_column_find(record->columns, field->key) : NULL;

		if (!column || !column->fields)
			continue;
		for (struct kti_value *inner = field->kind == KTI_LIST ? field->first : field;
		     inner; inner = inner == field ? NULL : inner->next) {
			inner->columns = column->fields;
			declare_fields(inner);
		}
	}
}

/* Whether that many rows are more than the view wants on a screen. */
static bool overflows(const struct printer *self, size_t count)
{
	const struct kti_call *call = self->call;

	return call->view && call->view->screen_rows && count > call->view->screen_rows &&
	       !call->json && call->sink == &self->sink;
}

static bool print_row(struct kti_query *q, struct kti_row_sink *sink, struct kti_value *row)
{
	struct printer *self = (struct printer *)sink;
	const struct kti_call *call = self->call;

	if (!kti_check(q, kti_check_output(call)))
		return false;
	if (call->censor)
		call->censor(call->censor_arg, row);
	if (call->json && call->line) {
		kti_put_text(row, "command", call->command->name);
		kti_put_text(row, "command_line", call->line);
	}
	if (call->json) {
		kti_json_write(call->screen->file, row);
		fputc_unlocked('\n', call->screen->file);
	} else if (call->show && row->columns == call->columns) {
		declare_fields(row);
		call->show(call->screen, row, !self->count);
	} else if (!overflows(self, self->count + 1)) {
		self->table.is_vertical = call->view && call->view->is_vertical;
		if (self->table.is_vertical && self->count)
			kti_newline(call->screen);
		kti_table_add(&self->table, row);
	}
	self->count++;
	return true;
}

static void end_table(struct kti_query *q, struct kti_row_sink *sink)
{
	struct printer *self = (struct printer *)sink;
	const struct kti_call *call = self->call;

	(void)q;
	if (!call->is_nested)
		kti_progress_make_way(false);
	kti_table_end(&self->table);
	if (!overflows(self, self->count))
		return;
	kti_print(call->screen, KTI_FAINT, "... and %zu more; `| head %zu` shows all",
		  self->count - call->view->screen_rows, self->count);
	kti_newline(call->screen);
}

struct kti_row_sink *kti_printer(struct kti_call *call)
{
	struct printer *self = KTI_NEW(&call->arena, struct printer);

	*self = (struct printer){ .sink = { .put = print_row, .end = end_table },
				  .call = call,
				  .table.screen = call->screen };
	return &self->sink;
}
