/* The stage `walk`: it finds a walker, and runs it once or from each object. */
#include <string.h>

#include "inspect/command/focus.h"
#include "inspect/command/walk/walk.h"

#define MAX_TID INT32_MAX /* a larger number is an address */

struct source {
	struct kti_step step;
	const char *name;
	const struct kti_walker *named;
	const struct kti_generic_walker *generic;
	struct kti_walk_start start;
	kti_threads threads; /* all of the target's, once a tid has been given */
	size_t found;
};

static void open_source(struct kti_step *step)
{
	struct source *source = (struct source *)step;
	struct kti_call *call = step->walk->call;
	const struct kti_walker *named;

	source->name = kti_take_word(&step->text, &call->arena);
	for (size_t i = 0; (named = kti_target_walker(call->target, i)); i++)
		if (!strcmp(named->name, source->name))
			source->named = named;
	for (const struct kti_generic_walker *generic = kti_generic_walkers; generic->name;
	     generic++)
		if (!strcmp(generic->name, source->name))
			source->generic = generic;
	if (!source->named && !source->generic)
		kti_raise(&step->q, KTI_EUSAGE, "there is no walker \"%s\"; `walk` lists them",
			  source->name);
	else if (!source->named && !*step->text)
		kti_raise(&step->q, KTI_EUSAGE, "walk %s needs %s", source->name,
			  source->generic->usage);
}

/* Pass on what an iterator yields, and free it. Returns whether more is wanted. */
static bool pass_all(struct source *source, struct kti_iterator *iterator, const char *key_name)
{
	struct kti_step *step = &source->step;
	struct kti_item item = step->item ? *step->item : (struct kti_item){ 0 };
	bool wants_more = true;

	while (wants_more && kti_next(&step->q, iterator, &item.object)) {
		if (key_name) {
			item.key_name = key_name;
			item.key = iterator->key;
		}
		source->found++;
		wants_more = kti_step_put(step->next, &item);
	}
	kti_iterator_free(&iterator);
	return wants_more;
}

static bool walk_from(struct source *source, struct kti_object from)
{
	struct kti_query *q = &source->step.q;

	return q->error || pass_all(source, kti_walk(q, source->named, from), source->named->key);
}

static bool walk_from_address(struct source *source, uint64_t address)
{
	return walk_from(source, kti_struct_at(&source->step.q, source->named->takes, address));
}

/* Several threads can have one tid, as Linux's idle tasks do. */
static bool walk_from_tid(struct source *source, int64_t tid)
{
	struct kti_call *call = source->step.walk->call;
	bool is_found = false;

	if (!source->threads.count)
		kti_error_free(KTI_ASK_QUIETLY(call->target, &call->arena,
					       call->target->ops->threads, &source->threads));
	KTI_EACH(thread, &source->threads) {
		is_found |= thread->tid == tid;
		if (thread->tid == tid && !walk_from_address(source, thread->address))
			return false;
	}
	if (!is_found)
		kti_raise(&source->step.q, KTI_EFAILED, "there is no thread %" PRId64, tid);
	return true;
}

static bool walk_from_current(struct source *source)
{
	kti_threads threads = { 0 };

	kti_check(&source->step.q, kti_current_threads(source->step.walk->call, &threads));
	return !threads.count || walk_from_address(source, threads.items->address);
}

static bool walk_named(struct source *source)
{
	struct kti_step *step = &source->step;
	struct kti_query *q = &step->q;
	const struct kti_walker *threads = kti_thread_walker(step->walk->call->target);
	const char *takes = source->named->takes;
	bool takes_thread = takes && threads && threads->yields && !strcmp(takes, threads->yields);
	struct kti_object from =
		step->item ? step->item->object : kti_object_at(q->program, &kti_void, 0);

	if (!takes && (*step->text || step->item))
		kti_raise(q, KTI_EUSAGE,
			  "walk %s starts from nothing, so it must come first and alone",
			  source->name);
	if (!takes)
		return walk_from(source, from);
	if (*step->text && !source->start.tree)
		source->start.tree = kti_step_parse(step, step->text, NULL);
	if (*step->text)
		from = kti_expr_run(q, &step->expr, source->start.tree);
	else if (takes_thread && !step->item)
		return walk_from_current(source);
	if (kti_type_is_integer(from.type)) {
		uint64_t number = kti_read(q, from, "");

		return takes_thread && number <= MAX_TID ? walk_from_tid(source, (int64_t)number)
							 : walk_from_address(source, number);
	}
	if (kti_type_is_pointer(from.type))
		from = kti_element(q, from, 0);

	const char *tag = kti_type_strip(from.type)->name;

	if (!tag || strcmp(tag, takes) != 0)
		kti_raise(q, KTI_EUSAGE, "walk %s starts from a struct %s", source->name, takes);
	return walk_from(source, from);
}

static bool walk_generic(struct source *source)
{
	struct kti_step *step = &source->step;

	if (!source->start.tree)
		source->start.tree = kti_step_parse(step, step->text, &source->start.rest);
	source->start.object = kti_expr_run(&step->q, &step->expr, source->start.tree);
	return step->q.error ||
	       pass_all(source, source->generic->open(&step->q, &step->expr, source->start),
			source->generic->key);
}

static bool walk(struct kti_step *step)
{
	struct source *source = (struct source *)step;
	size_t found = source->found, damage = step->q.damage;
	bool wants_more = source->named ? walk_named(source) : walk_generic(source);

	if (source->found > found)
		kti_survive(&step->q, "walk %s", source->name);
	else if (step->q.damage > damage) /* or a count of 0 would pass for an answer */
		kti_raise(&step->q, KTI_ECORRUPT, "walk %s could reach nothing", source->name);
	return wants_more;
}

const struct kti_step_kind kti_walk_step = { "walk", sizeof(struct source), KTI_YIELDS_OTHERS,
					     .open = open_source, .put = walk };
