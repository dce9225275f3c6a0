/* The text and the arguments of the tracer's events. */
#include <kt/abi/format.h>
#include <kt/abi/thread.h>
#include <string.h>

#include "inspect/os/kt/trace.h"

static void describe_raw(struct kti_cursor payload, struct kti_arena *arena,
			 struct kti_details *details)
{
	kti_expand_format("0x%llx 0x%llx 0x%llx 0x%llx", payload, 4, 8, arena, details);
}

static const struct change {
	uint32_t debugid;
	const char *name, *format;
} changes[] = {
	{ KT_CHANGE_STOP, "trace.stop", "the filter was %s, and the owner %llu" },
	{ KT_CHANGE_RELEASE, "trace.release", "the filter was %s, and the owner %llu" },
	{ KT_CHANGE_ENABLE, "trace.enable", "%s_enable=0x%llx" },
	{ 0, "trace.change", "%s %llu" },
};

static const struct change *change_of(int64_t debugid)
{
	const struct change *change = changes;

	while (change->debugid && change->debugid != debugid)
		change++;
	return change;
}

const char *kti_kt_change_name(uint32_t debugid)
{
	return change_of(debugid)->name;
}

static void describe_hex(struct kti_cursor payload, struct kti_arena *arena,
			 struct kti_details *details)
{
	uint64_t len = kti_take(&payload, 8), kept = kti_take(&payload, 8);
	struct kti_cursor bytes = kti_take_bytes(&payload, KT_STRING_LEN(kept));
	const char *hex = kti_arena_hex(arena, bytes.at, bytes.left);
	char *spaced = kti_arena_alloc(arena, 3 * bytes.left + 1, 1);

	if (payload.bad)
		return;
	for (size_t i = 0; i < bytes.left; i++)
		memcpy(spaced + 3 * i, (char[]){ ' ', hex[2 * i], hex[2 * i + 1] }, 3);
	*KTI_PUSH(arena, &details->args) = (struct kti_argument){ .number = len };
	*KTI_PUSH(arena, &details->args) =
		(struct kti_argument){ .type = KTI_ARG_TEXT, .text = hex };
	details->text = kti_arena_format(arena, "%" PRIu64 " bytes:%s%s", len, spaced,
					 kept & KT_STRING_CUT ? " ..." : "");
}

static void describe_switch(struct kti_details *details)
{
	const struct kti_argument *args = details->args.items;

	details->next = (struct kti_switch){ .tid = KTI_UNKNOWN, .pid = KTI_UNKNOWN };
	if (details->args.count < KT_SWITCH_ARGS)
		return;
	details->next =
		(struct kti_switch){ (int64_t)args[KT_SWITCH_TID].number,
				     (int64_t)args[KT_SWITCH_PID].number, args[KT_SWITCH_NAME].text,
				     args[KT_SWITCH_IDLE].number, KT_THREAD_UNKNOWN };
	for (unsigned state = 0; state <= KT_THREAD_EXITED && args[KT_SWITCH_LEFT_STATE].text;
	     state++)
		if (!strcmp(args[KT_SWITCH_LEFT_STATE].text, kt_thread_state_name(state)))
			details->next.left_state = state;
}

void kti_kt_describe(struct kti_kt *kt, const struct kti_kt_event *entry, struct kti_arena *arena,
		     struct kti_details *details)
{
	const struct kti_site *site = entry->site;

	*details = (struct kti_details){ .caller = entry->caller };
	if (entry->event.kind == KTI_EVENT_SAMPLE)
		kti_kt_describe_sample(kt, entry->payload, arena, details);
	else if (entry->event.kind == KTI_EVENT_CHANGE)
		kti_expand_format(change_of(entry->event.debugid)->format, entry->payload, 2, 8,
				  arena, details);
	else if (entry->is_raw)
		describe_raw(entry->payload, arena, details);
	else if (site && site->flags & KT_SITE_HEX)
		describe_hex(entry->payload, arena, details);
	else if (site)
		kti_expand_format(site->format, entry->payload, site->arg_count,
				  kt->target.program.arch->word_size, arena, details);
	if (entry->event.kind == KTI_EVENT_SWITCH)
		describe_switch(details);
	if (!site)
		return;
	details->file = site->file;
	details->line = site->line;
	details->is_error = site->flags & KT_SITE_ERROR;
	if (!details->text)
		kti_report_damage(kt->target.program.report,
				  kti_error(KTI_ECORRUPT, "a %s event does not match its format",
					    site->name));
}
