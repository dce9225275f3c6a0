#include <string.h>

#include "inspect/command/walk/walk.h"

static bool find_key(struct kti_query *q, struct kti_names *names, const char *name,
		     struct kti_object *object)
{
	const struct kti_item *item = KTI_CONTAINER(names, struct kti_step, keys)->item;

	if (!item || !item->key_name ||
	    (strcmp(name, item->key_name) != 0 && strcmp(name, "$key") != 0))
		return false;
	*object = kti_op_integer(q, item->key, sizeof(item->key), false);
	return true;
}

struct kti_step *kti_step_new(struct kti_walk *walk, const struct kti_step_kind *kind,
			      const char *text)
{
	struct kti_step *step = kti_arena_alloc(&walk->call->arena, 1, kind->size);

	*step = (struct kti_step){ .kind = kind, .text = text, .walk = walk, .expr = walk->expr };
	step->keys = (struct kti_names){ .find = find_key, .outer = walk->expr.names };
	step->expr.names = &step->keys;
	step->q = kti_query_of(walk->expr.program, &step->scratch);
	step->q.report = walk->call->report;
	if (kind->open)
		kind->open(step);
	kti_fail(&walk->error, kti_take_error(&step->q));
	return step;
}

const struct kti_syntax *kti_step_parse(struct kti_step *step, const char *text, const char **rest)
{
	struct kti_query q = kti_query_of(step->q.program, &step->walk->call->arena);
	const struct kti_syntax *tree = rest ? kti_expr_parse_next(&q, &step->expr, &text)
					     : kti_expr_parse(&q, &step->expr, text);

	if (rest)
		*rest = text;
	if (q.error)
		kti_fail(&step->walk->error, kti_error_copy(q.error));
	kti_check(&step->q, q.error);
	return tree;
}

bool kti_step_put(struct kti_step *step, const struct kti_item *item)
{
	struct kti_walk *walk = step->walk;

	kti_arena_reset(&step->scratch);
	step->item = item;
	step->expr.scope = item ? &item->object : NULL;
	step->count++;

	bool wants_more =
		!walk->error && kti_check(&step->q, kti_check_interrupt()) && step->kind->put(step);
	struct kti_error *err = kti_take_error(&step->q);

	/* These errors would be the same for every other item. */
	if (err && (!item || err->code == KTI_EUSAGE || err->code == KTI_ENOTFOUND ||
		    err->code == KTI_EINTERRUPTED)) {
		kti_fail(&walk->error, err);
	} else if (err) {
		kti_fail(&step->first_failure, err);
		step->first_failed = step->failures++ ? step->first_failed : item->object.address;
	}
	return wants_more && !walk->error;
}

/* A failure for only some of the items is damage. */
static void tell_failures(struct kti_step *step)
{
	struct kti_error *err = kti_error_wrap(
		step->first_failure, "%s failed for %zu of %zu objects, first for 0x%" PRIx64,
		step->kind->name, step->failures, step->count, step->first_failed);

	if (step->failures == step->count)
		kti_fail(&step->walk->error, err);
	else
		kti_report_damage(step->walk->call->report, err);
}

struct kti_error *kti_steps_run(struct kti_step *first)
{
	struct kti_walk *walk = first->walk;

	kti_step_put(first, NULL);
	for (struct kti_step *step = first; step; step = step->next) {
		if (step->kind->end && !walk->error)
			step->kind->end(step);
		kti_fail(&walk->error, kti_take_error(&step->q));
		tell_failures(step);
		kti_arena_free(&step->scratch);
	}
	return walk->error;
}
