/* The stages that choose among objects, order them or count them. */
#include <stdlib.h>
#include <string.h>

#include "inspect/command/focus.h"
#include "inspect/command/walk/walk.h"

struct keyed {
	struct kti_item item;
	const char *text;
	uint64_t number; /* with its top bit flipped if it is signed */
	size_t position;
	int direction;
};

struct filter {
	struct kti_step step;
	const struct kti_syntax *tree;
	int direction;
	KTI_VECTOR(struct keyed) held;
	uint64_t limit;
};

/* The first item's members tell the parser which names are not types. */
static struct kti_object evaluate(struct filter *filter)
{
	struct kti_step *step = &filter->step;

	if (!filter->tree)
		filter->tree = kti_step_parse(step, step->text, NULL);
	return kti_expr_run_typed(&step->q, &step->expr, filter->tree);
}

static bool pass_if_true(struct kti_step *step)
{
	bool is_true = kti_op_load(&step->q, evaluate((struct filter *)step)).value;

	return !is_true || step->q.error || kti_step_put(step->next, step->item);
}

const struct kti_step_kind kti_where_step = { "where", sizeof(struct filter), KTI_FILTERS,
					      .put = pass_if_true };

static void open_sort(struct kti_step *step)
{
	((struct filter *)step)->direction = kti_take_direction(&step->text);
}

static bool hold(struct kti_step *step)
{
	struct filter *filter = (struct filter *)step;
	struct kti_arena *arena = &step->walk->call->arena;
	struct kti_object result = evaluate(filter);
	const struct kti_type *type = kti_type_strip(result.type);
	struct keyed held = { *step->item, .position = step->count,
			      .direction = filter->direction };

	if (result.text || type->kind == KTI_ARRAY ||
	    (type->kind == KTI_POINTER && kti_type_is_char(type->target))) {
		const char *text = kti_op_text(&step->q, result);

		held.text = kti_arena_text(arena, text ? text : "", SIZE_MAX);
	} else {
		held.number = kti_read(&step->q, result, "") ^ (uint64_t)type->is_signed << 63;
	}
	held.item.object = kti_keep_object(arena, held.item.object);
	if (!step->q.error)
		*KTI_PUSH(arena, &filter->held) = held;
	return true;
}

/* Equal keys keep their order, so that one sort can follow another. */
static int by_key(const void *left, const void *right)
{
	const struct keyed *a = left, *b = right;
	int order =
		a->text && b->text ? strcmp(a->text, b->text) : KTI_COMPARE(a->number, b->number);

	return order ? a->direction * KTI_COMPARE(order, 0) : KTI_COMPARE(a->position, b->position);
}

static void pass_in_order(struct kti_step *step)
{
	struct filter *filter = (struct filter *)step;

	KTI_SORT(&filter->held, by_key);
	KTI_EACH(held, &filter->held)
		if (!kti_step_put(step->next, &held->item))
			break;
}

const struct kti_step_kind kti_sort_step = { "sort", sizeof(struct filter), KTI_FILTERS, open_sort,
					     hold,   pass_in_order };

static void open_head(struct kti_step *step)
{
	kti_check(&step->q, kti_parse_head(step->text, &((struct filter *)step)->limit));
}

static bool pass_first(struct kti_step *step)
{
	uint64_t limit = ((struct filter *)step)->limit;

	return limit && kti_step_put(step->next, step->item) && step->count < limit;
}

const struct kti_step_kind kti_head_step = { "head", sizeof(struct filter), KTI_FILTERS,
					     .open = open_head, .put = pass_first };

static void open_count(struct kti_step *step)
{
	if (*step->text)
		kti_raise(&step->q, KTI_EUSAGE, "count takes no arguments");
}

static bool accept(struct kti_step *step)
{
	(void)step;
	return true;
}

static void emit_count(struct kti_step *step)
{
	struct kti_value *row = kti_row(step->q.arena);

	kti_put(row, "count", KTI_UNSIGNED, step->count);
	kti_check(&step->q, kti_emit(step->walk->call, row));
}

const struct kti_step_kind kti_count_step = { "count",    sizeof(struct kti_step),
					      KTI_COUNTS, open_count,
					      accept,     emit_count };
