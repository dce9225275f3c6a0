#include "inspect/command/pipeline/pipeline.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/crash/fields.h"
#include "inspect/command/crash/locals.h"
#include "inspect/command/crash/stacks.h"
#include "inspect/command/focus.h"
#include "inspect/command/pipeline/formula.h"
#include "inspect/command/printer.h"
#include "inspect/render/table.h"

#define SHARED_TID "" /* in the map of threads, the name under which a tid is marked as shared */

struct step {
	struct kti_row_sink sink;
	struct kti_pipeline *pipeline;
	const char *name;
	const struct kti_call *source; /* whose columns the rows have that come in */
	uint64_t count;                /* how many have come in */

	struct kti_formula formula; /* of where and sort */
	uint64_t limit;             /* of head */
	bool wants_locals;          /* of bt */
};

/* Hand a stage's own error to the pipeline. Returns whether all is well. */
static bool settle(struct step *step, struct kti_query *q)
{
	struct kti_error *err = kti_error_wrap(kti_take_error(q), "%s", step->name);

	/* The command's synopsis is no help with a mistake in a stage. */
	if (kti_error_is(err, KTI_EUSAGE))
		err->code = KTI_ESCRIPT;
	kti_fail(&step->pipeline->error, err);
	return !step->pipeline->error;
}

static struct kti_query scratch_query(struct step *step)
{
	struct kti_query q = step->pipeline->call->query;

	kti_arena_reset(&step->pipeline->scratch);
	return (struct kti_query){ .program = q.program,
				   .arena = &step->pipeline->scratch,
				   .report = q.report };
}

/* Have the rows that come out shown as another command's. */
static void change_form(struct kti_pipeline *pipeline, const struct kti_column *columns,
			kti_show_fn *show)
{
	struct kti_call *copy = KTI_NEW(&pipeline->call->arena, struct kti_call);

	*copy = *pipeline->call;
	copy->arena = (struct kti_arena){ 0 };
	copy->columns = columns;
	copy->show = show;
	pipeline->shown = copy;
}

/* ---- where and sort */

static bool evaluate(struct step *step, const struct kti_value *row, struct kti_value *result)
{
	struct kti_query q = scratch_query(step);

	if (!step->count++)
		kti_formula_check(&q, &step->formula, row);
	*result = kti_formula_run(&q, &step->formula, row);
	return settle(step, &q);
}

/* A mistaken key is an error even if no row comes. */
static void check_keys(struct kti_query *outer, struct kti_row_sink *sink)
{
	struct step *step = (struct step *)sink;
	struct kti_query q = scratch_query(step);

	(void)outer;
	if (!step->count && step->source->columns)
		kti_formula_check(&q, &step->formula,
				  &(struct kti_value){ .columns = step->source->columns });
	/* After `head` has ended the rows early, a later one might have had the key. */
	if (!sink->is_full)
		kti_formula_check_inner(&q, &step->formula);
	settle(step, &q);
}

static bool pass_if_true(struct kti_query *q, struct kti_row_sink *sink, struct kti_value *row)
{
	struct kti_value result;

	return evaluate((struct step *)sink, row, &result) &&
	       (!kti_is_true(&result) || kti_sink_put(q, sink->next, row));
}

static void parse_formula(struct kti_query *q, struct step *step, const char *text)
{
	struct kti_call *call = step->pipeline->call;

	if (call->target && call->target->program.arch)
		step->formula.expr = kti_call_expr(call);
	kti_formula_parse(q, &step->formula, text);
	step->sink.end = check_keys;
}

static void open_where(struct kti_query *q, struct step *step, const char *text)
{
	step->sink.put = pass_if_true;
	parse_formula(q, step, text);
}

/* The sorter orders records by a field, so it gets a record of the key and the row. */
static bool pass_with_key(struct kti_query *q, struct kti_row_sink *sink, struct kti_value *row)
{
	struct kti_value key, pair = { .kind = KTI_RECORD, .first = &key };

	if (!evaluate((struct step *)sink, row, &key))
		return false;
	key.key = "key";
	key.next = row;
	return kti_sink_put(q, sink->next, &pair);
}

static bool pass_without_key(struct kti_query *q, struct kti_row_sink *sink, struct kti_value *pair)
{
	return !((struct step *)sink)->pipeline->error && kti_sink_put(q, sink->next, pair->last);
}

static void open_sort(struct kti_query *q, struct step *step, const char *text)
{
	struct step *last = KTI_NEW(q->arena, struct step);

	*last = (struct step){ .sink.put = pass_without_key, .pipeline = step->pipeline };
	step->sink.put = pass_with_key;
	step->sink.next = kti_sink_ordered(q->arena, kti_take_direction(&text) < 0 ? "-key" : "key",
					   &last->sink);
	parse_formula(q, step, text);
}

/* ---- head and count */

static bool pass_first(struct kti_query *q, struct kti_row_sink *sink, struct kti_value *row)
{
	struct step *step = (struct step *)sink;

	return step->limit && kti_sink_put(q, sink->next, row) && ++step->count < step->limit;
}

static void open_head(struct kti_query *q, struct step *step, const char *text)
{
	step->sink.put = pass_first;
	kti_check(q, kti_parse_head(text, &step->limit));
}

static const struct kti_column count_columns[] = { { "count", KTI_AS_NUMBER }, { 0 } };

static bool count_row(struct kti_query *q, struct kti_row_sink *sink, struct kti_value *row)
{
	(void)row;
	((struct step *)sink)->count++;
	return kti_check(q, kti_check_interrupt());
}

static void pass_count(struct kti_query *q, struct kti_row_sink *sink)
{
	struct step *step = (struct step *)sink;
	struct kti_value *row = kti_row(q->arena);

	row->columns = count_columns;
	kti_put(row, "count", KTI_UNSIGNED, step->count);
	if (!step->pipeline->error)
		kti_sink_put(q, sink->next, row);
}

static void show_count(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	(void)is_first;
	kti_print_scalar(screen, KTI_PLAIN, row->first);
	kti_newline(screen);
}

static void open_count(struct kti_query *q, struct step *step, const char *text)
{
	step->sink = (struct kti_row_sink){ .put = count_row, .end = pass_count };
	change_form(step->pipeline, count_columns, show_count);
	if (*text)
		kti_raise(q, KTI_EUSAGE, "it takes no arguments");
}

/* ---- bt */

static void index_threads(struct kti_pipeline *pipeline)
{
	kti_threads all = { 0 };

	kti_report_damage(pipeline->call->report, kti_list_threads(pipeline->call, &all));
	KTI_EACH(thread, &all) {
		kti_map_add(&pipeline->threads, thread->id, 0, thread);
		if (!kti_map_add(&pipeline->threads, NULL, (uint64_t)thread->tid, thread))
			kti_map_add(&pipeline->threads, SHARED_TID, (uint64_t)thread->tid, thread);
		if (thread->address)
			kti_map_add(&pipeline->threads, NULL, thread->address, thread);
	}
}

/* The field by which a row names a thread. A tid comes late, since Linux's idle tasks share one. */
static const struct kti_value *thread_field(const struct kti_value *row)
{
	static const char *const keys[] = { "thread", "address", "tid", "pid" };

	for (size_t i = 0; i < KTI_COUNT(keys); i++)
		if (kti_field_of(row, keys[i])->kind)
			return kti_field_of(row, keys[i]);
	return row->count == 1 ? row->first : kti_field_of(row, "tid");
}

static bool pass_backtrace(struct kti_query *q, struct kti_row_sink *sink, struct kti_value *row)
{
	struct step *step = (struct step *)sink;
	struct kti_pipeline *pipeline = step->pipeline;
	const struct kti_value *field = thread_field(row);

	if (!field->key || field->kind > KTI_TEXT) {
		kti_fail(
			&pipeline->error,
			kti_error(KTI_ESCRIPT, "bt needs rows with a thread, address, tid or pid"));
		return false;
	}
	if (!step->count++)
		index_threads(pipeline);

	const struct kti_thread *thread =
		field->kind ? kti_map_get(&pipeline->threads, field->text, field->number) : NULL;
	struct kti_arena arena = { 0 };
	bool goes_on = true;

	if (thread &&
	    (field->text || !kti_map_get(&pipeline->threads, SHARED_TID, field->number))) {
		struct kti_stack stack = kti_thread_stack(pipeline->call, thread, &arena);

		row = kti_row(&arena);
		row->columns = kti_bt_command.columns;
		kti_put_thread(row, thread);
		kti_put_stack(row, &stack);
		if (step->wants_locals)
			kti_put_locals(pipeline->call, row, &stack);
		goes_on = kti_sink_put(q, sink->next, row);
		kti_note_missing_image(pipeline->call);
	} else {
		kti_report_damage(q->report,
				  kti_error(KTI_ENOTFOUND, "bt: there is %s thread whose %s is %s",
					    thread ? "more than one" : "no", field->key,
					    kti_value_text(&arena, field, KTI_NO_UNIT)));
	}
	kti_arena_free(&arena);
	return goes_on;
}

static void open_bt(struct kti_query *q, struct step *step, const char *text)
{
	struct kti_call *call = step->pipeline->call;

	step->sink.put = pass_backtrace;
	step->wants_locals = !strcmp(text, "--locals");
	change_form(step->pipeline, kti_bt_command.columns, kti_bt_command.show);
	if (*text && !step->wants_locals)
		kti_raise(q, KTI_EUSAGE, "in a pipeline it takes only --locals");
	if (!call->target || !call->target->kernel)
		kti_raise(q, KTI_EUSAGE, "there is no kernel");
}

/* ---- The chain */

static const struct kind {
	const char *name;
	void (*open)(struct kti_query *q, struct step *step, const char *text);
} kinds[] = {
	{ "where", open_where }, { "sort", open_sort }, { "head", open_head },
	{ "count", open_count }, { "bt", open_bt },
};

const char *kti_row_stage_name(size_t index)
{
	return index < KTI_COUNT(kinds) ? kinds[index].name : NULL;
}

static const struct kind *kind_of(const char *name)
{
	for (size_t i = 0; i < KTI_COUNT(kinds); i++)
		if (!strcmp(name, kinds[i].name))
			return &kinds[i];
	return NULL;
}

static bool begins_pipeline(struct kti_call *call, const char *text)
{
	const struct kind *kind = kind_of(kti_split_stages(text, &call->arena).items->name);

	if (call->command->bars == KTI_BARS_ARE_OWN)
		return kind && (kind->open == open_bt || **call->words == '|');
	return kind && call->command->bars != KTI_BARS_ARE_C;
}

/* The bar before the first stage, or NULL. `text` is the words, joined by spaces. */
static const char *find_bar(struct kti_call *call, const char *text)
{
	const char *at = text;

	if (call->command->takes_expression) {
		while (*(at += kti_stage_len(at)) && !begins_pipeline(call, at + 1))
			at++;
		return *at ? at : NULL;
	}
	/* Other commands have lost their quotes, so only a bar that begins a word counts. */
	for (size_t i = 0; i < call->word_count; at += strlen(call->words[i++]) + 1)
		if (*at == '|' && begins_pipeline(call, at + 1))
			return at;
	return NULL;
}

void kti_pipeline_take(struct kti_pipeline *pipeline, struct kti_call *call)
{
	KTI_VECTOR(const char *) kept = { 0 };
	const char *text = kti_join(&call->arena, call->words, call->word_count, " ");
	const char *bar = find_bar(call, text);

	*pipeline = (struct kti_pipeline){ .call = call };
	if (!bar)
		return;
	pipeline->stages = kti_split_stages(bar + 1, &call->arena);
	for (const char *at = text; at < bar; at += strlen(*KTI_LAST(&kept)) + 1) {
		const char *word = call->words[kept.count];

		*KTI_PUSH(&call->arena, &kept) =
			kti_arena_text(&call->arena, word, (size_t)(bar - at));
	}
	call->words = kept.items;
	call->word_count = kept.count;
}

struct kti_error *kti_pipeline_connect(struct kti_pipeline *pipeline)
{
	struct kti_call *call = pipeline->call;
	struct kti_row_sink *first = NULL, **link = &first;
	struct kti_query q = call->query;

	pipeline->shown = call;
	KTI_EACH(stage, &pipeline->stages) {
		const struct kind *kind = kind_of(stage->name);
		struct step *step = KTI_NEW(&call->arena, struct step);

		if (!kind)
			return kti_no_such_stage(stage);
		if (pipeline->shown->show == show_count)
			return kti_error(KTI_ESCRIPT, "%s cannot follow count", stage->name);
		*step = (struct step){ .pipeline = pipeline,
				       .name = kind->name,
				       .source = pipeline->shown };
		kind->open(&q, step, stage->text);
		if (!settle(step, &q))
			return kti_error_copy(pipeline->error);
		for (*link = &step->sink; *link;)
			link = &(*link)->next;
	}
	*link = pipeline->shown == call ? call->printer : kti_printer(pipeline->shown);
	call->sink = first;
	return NULL;
}

struct kti_error *kti_pipeline_close(struct kti_pipeline *pipeline)
{
	kti_arena_free(&pipeline->scratch);
	kti_map_free(&pipeline->threads);
	if (pipeline->shown && pipeline->shown != pipeline->call)
		kti_arena_free(&pipeline->shown->arena);
	return pipeline->error;
}
