#include "inspect/model/sink.h"

#include <stdlib.h>

bool kti_sink_put(struct kti_query *q, struct kti_row_sink *sink, struct kti_value *row)
{
	if (!q->error && !sink->is_full)
		sink->is_full = !sink->put(q, sink, row);
	return !q->error && !sink->is_full;
}

void kti_sink_end(struct kti_query *q, struct kti_row_sink *sink)
{
	for (; sink; sink = sink->next)
		if (sink->end)
			sink->end(q, sink);
}

struct held_row {
	struct kti_value *row;
	const struct kti_value *key;
	size_t position;
	int direction;
};

struct sorter {
	struct kti_row_sink sink;
	struct kti_arena *arena;
	const char *order;
	KTI_VECTOR(struct held_row) rows;
};

static bool hold_row(struct kti_query *q, struct kti_row_sink *sink, struct kti_value *row)
{
	struct sorter *self = (struct sorter *)sink;
	bool descends = *self->order == '-';
	struct held_row held = { .row = kti_value_copy(self->arena, row),
				 .position = self->rows.count,
				 .direction = descends ? -1 : 1 };

	(void)q;
	held.key = kti_get(held.row, self->order + descends);
	*KTI_PUSH(self->arena, &self->rows) = held;
	return true;
}

static int by_key(const void *left, const void *right)
{
	const struct held_row *a = left, *b = right;
	int order = a->key->kind && b->key->kind ? a->direction * kti_value_compare(a->key, b->key)
						 : KTI_COMPARE(b->key->kind, a->key->kind);

	return order ? order : KTI_COMPARE(a->position, b->position);
}

static void pass_in_order(struct kti_query *q, struct kti_row_sink *sink)
{
	struct sorter *self = (struct sorter *)sink;

	KTI_SORT(&self->rows, by_key);
	KTI_EACH(held, &self->rows)
		if (!kti_sink_put(q, sink->next, held->row))
			break;
}

struct kti_row_sink *kti_sink_ordered(struct kti_arena *arena, const char *order,
				      struct kti_row_sink *next)
{
	struct sorter *self = KTI_NEW(arena, struct sorter);

	*self = (struct sorter){ .sink = { .put = hold_row, .end = pass_in_order, .next = next },
				 .arena = arena,
				 .order = order };
	return &self->sink;
}
