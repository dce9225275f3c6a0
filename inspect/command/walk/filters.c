/* The stages that choose among objects, or order them. */
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/walk/pipeline.h"
#include "inspect/debug/operator.h"

#define DEFAULT_HEAD 10

struct keyed {
	const struct kti_object *object;
	const char *text;
	uint64_t number; /* with its top bit flipped if it is signed */
	int direction;
};

struct filter {
	const char *text;
	int direction;
	kti_objects kept;
	KTI_VECTOR(struct keyed) keys;
};

static struct kti_error *keep_if_true(struct kti_pipeline *pipeline, void *arg)
{
	struct filter *filter = arg;
	struct kti_evaluator eval = { .program = pipeline->expr.program,
				      .arena = &pipeline->scratch };
	struct kti_object result;

	KTI_TRY(kti_expr_evaluate(&pipeline->expr, filter->text, &result));
	if (kti_op_load(&eval, result).value && !eval.err)
		*KTI_PUSH(&pipeline->call->arena, &filter->kept) = *pipeline->expr.scope;
	return eval.err;
}

struct kti_error *kti_where_stage(struct kti_pipeline *pipeline, const char *text)
{
	struct filter filter = { .text = text };

	KTI_TRY(kti_pipeline_each(pipeline, keep_if_true, &filter));
	pipeline->objects = filter.kept;
	return NULL;
}

static struct kti_error *add_key(struct kti_pipeline *pipeline, void *arg)
{
	struct filter *filter = arg;
	struct kti_evaluator eval = { .program = pipeline->expr.program,
				      .arena = &pipeline->call->arena };
	struct keyed key = { .object = pipeline->expr.scope, .direction = filter->direction };
	struct kti_object result;

	KTI_TRY(kti_expr_evaluate(&pipeline->expr, filter->text, &result));

	const struct kti_type *type = kti_type_strip(result.type);

	if (type->kind == KTI_ARRAY ||
	    (type->kind == KTI_POINTER && kti_type_is_char(type->target)))
		key.text = kti_op_text(&eval, result);
	else
		key.number = kti_read(result, "", &eval.err) ^ (uint64_t)type->is_signed << 63;
	if (!eval.err)
		*KTI_PUSH(eval.arena, &filter->keys) = key;
	return eval.err;
}

/* Equal keys keep their order, so that one sort can follow another. */
static int by_key(const void *left, const void *right)
{
	const struct keyed *a = left, *b = right;
	int order = a->text || b->text ? strcmp(a->text ? a->text : "", b->text ? b->text : "")
				       : KTI_COMPARE(a->number, b->number);

	return order ? a->direction * KTI_COMPARE(order, 0) : KTI_COMPARE(a->object, b->object);
}

struct kti_error *kti_sort_stage(struct kti_pipeline *pipeline, const char *text)
{
	const char *rest = kti_after(text, "-r ");
	struct filter filter = { .text = rest ? rest : text, .direction = rest ? -1 : 1 };

	KTI_TRY(kti_pipeline_each(pipeline, add_key, &filter));
	KTI_SORT(&filter.keys, by_key);
	KTI_EACH(key, &filter.keys)
		*KTI_PUSH(&pipeline->call->arena, &filter.kept) = *key->object;
	pipeline->objects = filter.kept;
	return NULL;
}

struct kti_error *kti_head_stage(struct kti_pipeline *pipeline, const char *text)
{
	uint64_t count = DEFAULT_HEAD;

	/* As the shell's head takes it, too. */
	if (*text && !kti_parse_number(text + (*text == '-' ? strspn(text, "-n ") : 0), &count))
		return kti_error(KTI_EUSAGE, "head takes a number");
	pipeline->objects.count = KTI_MIN(pipeline->objects.count, count);
	return NULL;
}
