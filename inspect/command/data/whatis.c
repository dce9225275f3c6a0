#include <string.h>

#include "inspect/command/crash/fields.h"
#include "inspect/model/identity.h"

#define TEXT_COLUMN 10

/* The keys of an allocation or a free. */
struct track_keys {
	const char *frames, *tid, *cpu, *age;
};

static const struct track_keys allocation = { "allocated_by", "allocated_tid", "allocated_cpu",
					      "allocated_age_ns" };
static const struct track_keys release = { "freed_by", "freed_tid", "freed_cpu", "freed_age_ns" };

static void put_track(struct kti_value *row, const struct track_keys *keys,
		      const struct kti_track *track)
{
	struct kti_value *frames = kti_put(row, keys->frames, track ? KTI_LIST : KTI_NULL, 0);

	if (track)
		kti_put_frames(frames, &track->stack);
	kti_put_known(row, keys->tid, track ? track->tid : KTI_UNKNOWN);
	kti_put_known(row, keys->cpu, track ? track->cpu : KTI_UNKNOWN);
	kti_put_known(row, keys->age, track ? track->age_ns : KTI_UNKNOWN);
}

static struct kti_error *emit(struct kti_call *call, uint64_t address, const struct kti_fact *fact)
{
	struct kti_value *row = kti_row(&call->arena);
	bool has_start = fact->span.start || fact->span.size;

	kti_put(row, "address", KTI_ADDRESS, address);
	kti_put_text(row, "kind", fact->kind);
	kti_put_text(row, "name", fact->name);
	kti_put(row, "start", has_start ? KTI_ADDRESS : KTI_NULL, fact->span.start);
	kti_put(row, "offset", has_start ? KTI_SIGNED : KTI_NULL, address - fact->span.start);
	kti_put(row, "size", fact->span.size ? KTI_UNSIGNED : KTI_NULL, fact->span.size);
	kti_put_text(row, "text", fact->text);
	if (!strcmp(fact->kind, "slab")) {
		kti_put_text(row, "state", kti_state_name(fact->state));
		put_track(row, &allocation, fact->allocated);
		put_track(row, &release, fact->freed);
	}
	return kti_emit(call, row);
}

static struct kti_error *run(struct kti_call *call)
{
	struct kti_query q = kti_query_of(&call->target->program, &call->arena);
	kti_facts facts = { 0 };
	const char *text = "";
	struct kti_expr expr;
	uint64_t address;

	KTI_TRY(kti_take_expr(call, &expr));
	KTI_TRY(kti_take_rest(call, &text));
	KTI_TRY(kti_parse_address(&expr, text, &address));
	address = kti_find_facts(&q, address, &facts);
	KTI_TRY(kti_take_error(&q));
	KTI_EACH(fact, &facts)
		KTI_TRY(emit(call, address, fact));
	return NULL;
}

static void show_track(struct kti_screen *screen, const struct kti_value *row, const char *title,
		       const struct track_keys *keys)
{
	if (!kti_get(row, keys->frames)->kind)
		return;
	kti_tab(screen, 2 + TEXT_COLUMN);
	kti_print(screen, KTI_HEADING, "%s", title);
	kti_print(screen, KTI_PLAIN, " in thread %" PRIu64 " on CPU %" PRIu64,
		  kti_get(row, keys->tid)->number, kti_get(row, keys->cpu)->number);
	if (kti_get(row, keys->age)->number && kti_get(row, keys->age)->kind)
		kti_print(screen, KTI_PLAIN, ", %.3f s earlier",
			  (double)kti_get(row, keys->age)->number / 1e9);
	else if (kti_get(row, keys->age)->kind)
		kti_print(screen, KTI_PLAIN, ", in the last tick");
	kti_newline(screen);
	for (const struct kti_value *frame = kti_get(row, keys->frames)->first; frame;
	     frame = frame->next) {
		kti_tab(screen, 4 + TEXT_COLUMN);
		kti_show_frame(screen, frame);
		kti_newline(screen);
	}
}

static void show(struct kti_screen *screen, const struct kti_value *row, bool is_first)
{
	uint64_t offset = kti_get(row, "offset")->number;
	bool is_before = (int64_t)offset < 0;

	if (is_first) {
		kti_print_scalar(screen, KTI_HEADING, kti_get(row, "address"));
		kti_newline(screen);
	}
	kti_print(screen, KTI_NAME, "  %s", kti_get_text(row, "kind", ""));
	kti_tab(screen, 2 + TEXT_COLUMN);
	kti_print(screen, KTI_PLAIN, "%s", kti_get_text(row, "text", ""));
	if (kti_get(row, "start")->kind)
		kti_print(screen, KTI_FAINT, ": 0x%" PRIx64 "%c0x%" PRIx64,
			  kti_get(row, "start")->number, is_before ? '-' : '+',
			  is_before ? 0 - offset : offset);
	if (kti_get(row, "size")->kind)
		kti_print(screen, KTI_FAINT, ", of %" PRIu64 " bytes",
			  kti_get(row, "size")->number);
	kti_newline(screen);
	show_track(screen, row, "allocated", &allocation);
	show_track(screen, row, "freed", &release);
}

const struct kti_command kti_whatis_command = {
	.name = "whatis",
	.usage = "ADDRESS",
	.summary = "what is at an address",
	.details =
		"It names each thing that holds the address: a symbol, a module, a CPU's variables, a\n"
		"thread's structure or stack, and on Linux a slab's object or an area of vmalloc's.\n"
		"It tells whether a slab's object is free and, with slub_debug=U, who freed it.\n"
		"With libkt's address sanitizer it tells whether that is live, freed or a red zone.\n",
	.group = KTI_GROUP_DATA,
	.options = KTI_OPTIONS(KTI_CPU_OPTION),
	.columns = KTI_COLUMNS(
		{ "address", KTI_AS_ADDRESS }, { "kind", KTI_AS_TEXT }, { "name", KTI_AS_TEXT },
		{ "start", KTI_AS_ADDRESS }, { "offset", KTI_AS_SIGNED }, { "size", KTI_AS_BYTES },
		{ "text", KTI_AS_TEXT },
		{ "state", KTI_AS_TEXT, .help = "of a slab object: allocated or free" },
		{ "allocated_by", KTI_AS_LIST, .fields = kti_frame_columns },
		{ "allocated_tid", KTI_AS_NUMBER }, { "allocated_cpu", KTI_AS_NUMBER },
		{ "allocated_age_ns", KTI_AS_DURATION },
		{ "freed_by", KTI_AS_LIST, .fields = kti_frame_columns },
		{ "freed_tid", KTI_AS_NUMBER }, { "freed_cpu", KTI_AS_NUMBER },
		{ "freed_age_ns", KTI_AS_DURATION }),
	.needs = KTI_NEEDS_PROGRAM,
	.takes_expression = true,
	.run = run,
	.show = show,
};
