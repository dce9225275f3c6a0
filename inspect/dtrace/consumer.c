#include "inspect/dtrace/consumer.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/map.h"
#include "inspect/dtrace/print.h"

#define MAX_INDENT 400

/* An event in the making. */
struct draft {
	struct kti_consumer *consumer;
	struct kti_decoder decoder;
	struct kti_d_event event;
	FILE *out;
	char *text;
	size_t len;
};

static void begin(struct draft *draft, struct kti_consumer *consumer, unsigned kind)
{
	*draft = (struct draft){ .consumer = consumer,
				 .decoder = { &consumer->script, consumer->probing.root.program,
					      &consumer->scratch },
				 .event.kind = kind };
	if (!(draft->out = open_memstream(&draft->text, &draft->len)))
		kti_out_of_memory();
}

/* Deliver the event, unless there is an error. */
static struct kti_error *end(struct draft *draft, struct kti_error *err)
{
	kti_close_memstream(draft->out, &draft->text);
	draft->event.text = draft->text;
	if (!err)
		err = draft->consumer->deliver(draft->consumer->arg, &draft->event);
	free(draft->text);
	kti_arena_reset(&draft->consumer->scratch);
	return err;
}

static struct kti_error *lay_out(struct kti_consumer *consumer, const char *text)
{
	return consumer->deliver(consumer->arg,
				 &(struct kti_d_event){ .kind = KTI_D_LAYOUT, .text = text });
}

/* ---- Aggregations */

/* The kernel's entries are read only when they are needed, and then once for a poll. */
static struct kti_error *totals_of(struct draft *draft, const struct kti_aggregation *aggregation,
				   uint32_t generation, kti_totals *totals)
{
	struct kti_consumer *consumer = draft->consumer;

	if (!consumer->cpus.count)
		KTI_TRY(kti_probing_aggregations(&consumer->probing, &consumer->arena,
						 &consumer->cpus));
	return kti_totals_of(aggregation, generation, &consumer->cpus, &draft->decoder, totals);
}

static struct kti_error *add_shown(struct draft *draft, struct kti_aggregation *aggregation,
				   uint32_t generation)
{
	struct kti_shown *shown = KTI_PUSH(draft->decoder.arena, &draft->event.shown);

	shown->name = kti_script_text(draft->decoder.script, aggregation->map->name,
				      draft->decoder.arena);
	shown->aggregation = aggregation;
	aggregation->was_printed = true;
	return totals_of(draft, aggregation, generation, &shown->totals);
}

/* The last `count` aggregations that were added, joined by key and in the order of the first. Keys
 * that it lacks count as 0, and so come before its own. */
static void print_shown(struct draft *draft, size_t count, const char *format)
{
	static const struct kti_total nothing;
	const struct kti_shown *all = draft->event.shown.items + draft->event.shown.count - count;
	struct kti_cell *cells = kti_arena_alloc(draft->decoder.arena, count, sizeof(*cells));
	struct kti_map rows = { 0 };

	for (size_t i = 0; i < count; i++)
		KTI_EACH(total, &all[i].totals)
			kti_map_add(&rows, total->identity, i, total);
	for (size_t owner = count; owner--;) {
		KTI_EACH(total, &all[owner].totals) {
			bool is_first_to_have = true;

			for (size_t i = 0; i < count; i++) {
				const struct kti_total *found =
					kti_map_get(&rows, total->identity, i);

				is_first_to_have &= i >= owner || !found;
				cells[i] = (struct kti_cell){ all[i].aggregation,
							      found ? found : &nothing };
			}
			if (is_first_to_have && *format)
				kti_print_formatted(draft->out, &draft->decoder, format,
						    &total->keys, cells, count);
			else if (is_first_to_have)
				kti_print_row(draft->out, &total->keys, cells, count);
		}
	}
	kti_map_free(&rows);
}

/* Keep that many of the highest rows, or if it is negative of the lowest. */
static struct kti_error *retire(struct draft *draft, struct kti_aggregation *aggregation,
				uint32_t generation, int64_t kept, bool clears)
{
	kti_totals totals;

	if (generation < aggregation->generation)
		return NULL;
	KTI_TRY(totals_of(draft, aggregation, generation, &totals));
	kti_totals_sort(&totals);

	size_t count = KTI_MIN(totals.count, kept < 0 ? 0 - (uint64_t)kept : (uint64_t)kept);

	kti_totals_keep(aggregation, generation,
			!count || kept < 0 ? totals.items : totals.items + totals.count - count,
			count, clears);
	draft->consumer->has_retired = true;
	return NULL;
}

static struct kti_error *act_on_aggregations(struct draft *draft,
					     const struct kt_script_action *action,
					     struct kti_cursor generations, const kti_data *data)
{
	struct kti_cursor maps = kti_script_bytes(draft->decoder.script, action->maps);
	int64_t number = data->count ? (int64_t)data->items->number : 0;
	size_t count = maps.left;

	while (maps.left) {
		struct kti_aggregation *aggregation =
			&draft->consumer->aggregations[kti_take(&maps, 1)];
		uint32_t generation = (uint32_t)kti_take(&generations, 8);
		bool clears = action->kind == KT_DO_CLEAR;

		if (action->kind == KT_DO_PRINTA)
			KTI_TRY(add_shown(draft, aggregation, generation));
		else if (action->kind != KT_DO_NORMALIZE)
			KTI_TRY(retire(draft, aggregation, generation, clears ? INT64_MAX : number,
				       clears));
		else if (data->count && number <= 0)
			return kti_error(KTI_EFAILED,
					 "line %" PRIu32 ": normalize cannot divide by %" PRId64,
					 action->line, number);
		else
			aggregation->divisor = data->count ? number : 1;
	}
	if (action->kind == KT_DO_PRINTA && count) {
		fputs(action->format ? "" : "\n", draft->out);
		print_shown(draft, count,
			    kti_script_text(draft->decoder.script, action->format,
					    draft->decoder.arena));
	}
	return NULL;
}

/* ---- Records */

static struct kti_error *act(struct draft *draft, const struct kt_script_action *action,
			     struct kti_cursor *words)
{
	const struct kti_script *script = draft->decoder.script;
	struct kti_cursor generations =
		kti_take_bytes(words, 8 * kti_script_bytes(script, action->maps).left);
	kti_data data = kti_data_take(&draft->decoder, action->types, words);

	if (words->bad)
		return kti_error(KTI_ECORRUPT, "a record of the script is cut short");
	if (action->kind >= KT_DO_PRINTA)
		return draft->consumer->is_late
			       ? NULL
			       : act_on_aggregations(draft, action, generations, &data);
	if (action->kind == KT_DO_TRACEMEM && data.count == 2 && data.items->text) {
		uint64_t size = data.items[--data.count].number;

		if (size && size < strlen(data.items->text) / 2)
			data.items->text =
				kti_arena_text(draft->decoder.arena, data.items->text, 2 * size);
	}
	if (action->kind == KT_DO_PRINTF)
		kti_print_formatted(draft->out, &draft->decoder,
				    kti_script_text(script, action->format, draft->decoder.arena),
				    &data, NULL, 0);
	else if (action->kind != KT_DO_EXIT && data.count)
		kti_print_traced(draft->out, data.items, script->header.flags & KT_SCRIPT_QUIET);
	KTI_EACH(datum, &data)
		if (action->kind != KT_DO_EXIT)
			*KTI_PUSH(draft->decoder.arena, &draft->event.values) = *datum;
	return NULL;
}

static bool names_end(const char *name, const char *which)
{
	const char *dash = strrchr(name, '-');

	return !strcmp(dash ? dash + 1 : name, which);
}

static bool is_same_firing(uint64_t earlier, uint64_t later)
{
	return KT_FIRING_PROBE(earlier) == KT_FIRING_PROBE(later) &&
	       KT_FIRING_CPU(earlier) == KT_FIRING_CPU(later) &&
	       KT_FIRING_CLAUSE(earlier) < KT_FIRING_CLAUSE(later);
}

/* For flowindent: the first record of an entry probe's firing indents, and the last of a return's
 * undoes that. */
static void print_flow(struct draft *draft, uint64_t firing, uint64_t next)
{
	struct kti_consumer *consumer = draft->consumer;
	const char *const *fields = draft->event.fields;
	const char *function = fields[KTI_FUNCTION_NAME], *name = fields[KTI_PROBE_NAME];
	bool enters = names_end(name, "entry") && !is_same_firing(consumer->last_firing, firing);
	bool returns = names_end(name, "return") && !is_same_firing(firing, next);
	bool is_syscall = !strcmp(fields[KTI_PROVIDER], "syscall");
	const char *arrow = enters ? (is_syscall ? " => " : " -> ") : is_syscall ? " <= " : " <- ";

	consumer->indent -= returns && consumer->indent ? 2 : 0;
	fprintf(draft->out, "%3u %-41s ", draft->event.cpu,
		enters || returns
			? kti_arena_format(draft->decoder.arena, "%*s%s%s", consumer->indent, "",
					   arrow, *function ? function : name)
			: kti_arena_format(draft->decoder.arena, "%*s| %s:%s", consumer->indent, "",
					   function, name));
	consumer->indent += enters && consumer->indent < MAX_INDENT ? 2 : 0;
	consumer->last_firing = firing;
}

static void describe_fault(struct draft *draft, uint32_t enabling,
			   const struct kt_script_clause *clause, struct kti_cursor words)
{
	struct kti_d_event *event = &draft->event;
	uint64_t action = kti_take(&words, 8);

	kti_take(&words, 8);

	uint64_t fault = kti_take(&words, 8);

	event->number = kti_take(&words, 8);
	event->what = fault == KT_FAULT_ADDRESS    ? "invalid address"
		      : fault == KT_FAULT_DIVISION ? "divide-by-zero"
		      : fault == KT_FAULT_SCRATCH  ? "out of scratch space"
						   : "illegal operation";
	fprintf(draft->out,
		"error on enabled probe ID %" PRIu32 " (ID %" PRIu32 ": %s:%s:%s:%s): %s",
		enabling + 1, event->id, event->fields[0], event->fields[1], event->fields[2],
		event->fields[3], event->what);
	if (fault == KT_FAULT_ADDRESS)
		fprintf(draft->out, " (0x%" PRIx64 ")", event->number);
	if (action && action <= clause->count) {
		event->line = draft->decoder.script->actions.items[clause->first + action - 1].line;
		fprintf(draft->out, " in action #%" PRIu64 " at line %u", action, event->line);
	} else {
		fputs(" in predicate", draft->out);
	}
}

static struct kti_error *consume_record(struct kti_consumer *consumer, struct kti_cursor words,
					uint64_t next)
{
	const struct kti_script *script = &consumer->script;
	uint64_t firing = kti_take(&words, 8);
	bool is_fault = firing & KT_FIRING_FAULT, flows = script->header.flags & KT_SCRIPT_FLOW,
	     is_quiet = script->header.flags & KT_SCRIPT_QUIET;
	struct kti_error *err = NULL;
	struct draft draft;

	if (KT_FIRING_PROBE(firing) >= script->probes.count ||
	    KT_FIRING_CLAUSE(firing) >= script->probes.items[KT_FIRING_PROBE(firing)].count)
		return kti_error(KTI_ECORRUPT, "a record is of no clause of the script");

	const struct kt_script_probe *probe = &script->probes.items[KT_FIRING_PROBE(firing)];
	const struct kt_script_family *family = &script->families.items[probe->family];
	uint32_t enabling = probe->first + KT_FIRING_CLAUSE(firing);
	const struct kt_script_clause *clause =
		&script->clauses.items[script->enablings.items[enabling]];
	const uint32_t fields[] = { family->provider, family->module, probe->function,
				    family->name };

	if (!is_fault && !consumer->has_heading && (flows || !is_quiet))
		KTI_TRY(lay_out(consumer, flows ? "CPU FUNCTION                                 \n"
						: "CPU     ID                    FUNCTION:NAME\n"));
	consumer->has_heading |= !is_fault;
	begin(&draft, consumer, is_fault ? KTI_D_FAULT : KTI_D_FIRING);
	draft.event.cpu = KT_FIRING_CPU(firing);
	draft.event.id = probe->id;
	for (size_t i = 0; i < KTI_PROBE_FIELDS; i++)
		draft.event.fields[i] = kti_script_text(script, fields[i], &consumer->scratch);
	if (is_fault) {
		describe_fault(&draft, enabling, clause, words);
		return end(&draft, NULL);
	}
	if (flows)
		print_flow(&draft, firing, next);
	else if (!is_quiet)
		fprintf(draft.out, "%3u %6" PRIu32 " %32s ", draft.event.cpu, probe->id,
			kti_arena_format(&consumer->scratch, "%s:%s",
					 draft.event.fields[KTI_FUNCTION_NAME],
					 draft.event.fields[KTI_PROBE_NAME]));
	for (uint32_t i = 0; i < clause->count && !err; i++)
		err = act(&draft, &script->actions.items[clause->first + i], &words);
	fputs(is_quiet ? "" : "\n", draft.out);
	return end(&draft, err);
}

/* ---- Polls */

static struct kti_error *report_drops(struct kti_consumer *consumer, const char *what,
				      uint64_t count, const char *remedy)
{
	struct draft draft;

	if (!count)
		return NULL;
	begin(&draft, consumer, KTI_D_DROPS);
	draft.event.what = what;
	draft.event.number = count;
	fprintf(draft.out, "%" PRIu64 " %s%s (%s)", count, what, count > 1 ? "s" : "", remedy);
	return end(&draft, NULL);
}

static struct kti_error *report_all_drops(struct kti_consumer *consumer)
{
	static const char *const kinds[KT_DROPS][2] = {
		{ "aggregation drop", "there are too many keys" },
		{ "dynamic variable drop",
		  "assign 0 to those that are done with, or raise dynvarsize" },
		{ "speculative drop", "the speculation was full or had ended; see specsize" },
		{ "failed speculation", "no speculative buffer available; see nspec" },
		{ "return probe drop", "more than KT_MAX_RETURNS calls were in progress" },
		{ "firing drop", "kt_probe_init was told of too few CPUs" },
	};

	for (size_t i = 0; i < KT_DROPS; i++) {
		KTI_TRY(report_drops(consumer, kinds[i][0],
				     consumer->news.drops[i] - consumer->drops[i], kinds[i][1]));
		consumer->drops[i] = consumer->news.drops[i];
	}
	return report_drops(consumer, "drop", consumer->news.lost,
			    "newer records overwrote them; see bufsize");
}

/* A generation can end with no record to say so, if that was dropped or its clause failed. */
static struct kti_error *catch_up(struct kti_consumer *consumer)
{
	struct draft draft = { .consumer = consumer,
			       .decoder = { &consumer->script, consumer->probing.root.program,
					    &consumer->scratch } };

	for (size_t i = 0; i < consumer->script.maps.count; i++) {
		if (consumer->is_late)
			consumer->aggregations[i].generation = consumer->news.generations[i];
		else if (consumer->news.generations[i])
			KTI_TRY(retire(&draft, &consumer->aggregations[i],
				       consumer->news.generations[i] - 1, INT64_MAX, false));
	}
	return NULL;
}

struct kti_error *kti_consume(struct kti_consumer *consumer)
{
	size_t map_count = consumer->script.maps.count;
	const kti_cursors *records = &consumer->news.records;

	if (!consumer->aggregations) {
		consumer->last_firing = UINT64_MAX;
		consumer->aggregations = kti_alloc(map_count + 1, sizeof(*consumer->aggregations));
		for (unsigned i = 0; i < map_count; i++)
			consumer->aggregations[i] = (struct kti_aggregation){
				.map = &consumer->script.maps.items[i], .index = i, .divisor = 1
			};
	}
	kti_arena_reset(&consumer->arena);
	consumer->cpus = (kti_cursors){ 0 };

	struct kti_error *damage =
		kti_probing_news(&consumer->probing, map_count, &consumer->arena, &consumer->news);
	struct kti_error *err = report_all_drops(consumer);

	for (size_t i = 0; i < records->count && !err; i++) {
		struct kti_cursor next =
			i + 1 < records->count ? records->items[i + 1] : (struct kti_cursor){ 0 };

		err = consume_record(consumer, records->items[i], kti_take(&next, 8));
	}
	kti_fail(&err, damage);
	return err ? err : catch_up(consumer);
}

struct kti_error *kti_consume_totals(struct kti_consumer *consumer)
{
	KTI_TRY(lay_out(consumer, "\n"));
	for (size_t i = 0; i < consumer->script.maps.count; i++) {
		struct kti_aggregation *aggregation = &consumer->aggregations[i];
		struct draft draft;

		if (aggregation->map->kind >= KT_MAP_NUMBERS || aggregation->was_printed)
			continue;
		begin(&draft, consumer, KTI_D_TOTALS);

		struct kti_error *err = add_shown(&draft, aggregation, UINT32_MAX);

		print_shown(&draft, 1, "");
		KTI_TRY(end(&draft, err));
	}
	return NULL;
}

void kti_consumer_close(struct kti_consumer *consumer)
{
	for (size_t i = 0; consumer->aggregations && i < consumer->script.maps.count; i++)
		kti_arena_free(&consumer->aggregations[i].arena);
	free(consumer->aggregations);
	kti_arena_free(&consumer->arena);
	kti_arena_free(&consumer->scratch);
}
