/* What only a running kernel can do. */
#include <elf.h>
#include <kt/abi/core.h>
#include <kt/abi/service.h>
#include <string.h>

#include "inspect/model/live.h"
#include "inspect/os/kt/kt.h"

#define MAX_RUNS (1 << 24)

static struct kti_error *call(struct kti_target *target, const char *service, const void *args,
			      size_t len, struct kti_arena *arena, struct kti_cursor *answer)
{
	return target->live->ops->call(target->live, service, args, len, arena, answer);
}

/* Call a service with two strings, which a NUL separates. */
static struct kti_error *order(struct kti_target *target, const char *service, const char *first,
			       const char *second, struct kti_arena *arena)
{
	char *args = kti_arena_format(arena, "%s %s", first, second);
	size_t len = strlen(args);

	args[strlen(first)] = '\0';
	return call(target, service, args, len, arena, NULL);
}

static struct kti_error *set_sysctl(struct kti_target *target, const char *name, const char *value,
				    struct kti_arena *arena)
{
	return order(target, "sysctl", name, value, arena);
}

struct kti_error *kti_kt_ask_sysctl(struct kti_target *target, const char *name,
				    struct kti_arena *arena, const char **value)
{
	struct kti_cursor text;

	KTI_TRY(call(target, "sysctl", name, strlen(name), arena, &text));
	*value = text.left ? kti_arena_text(arena, (const char *)text.at, text.left) : "";
	return NULL;
}

static struct kti_error *control_trace(struct kti_target *target, enum kt_trace_order what,
				       const char *instance, const char *filter,
				       struct kti_arena *arena)
{
	return order(target, "trace", kti_arena_format(arena, "%c%s", what, instance), filter,
		     arena);
}

static struct kti_error *take_stackshot(struct kti_target *target, struct kti_arena *arena)
{
	return call(target, "stackshot", "", 0, arena, NULL);
}

static struct kti_note note_of_words(const char *owner, uint32_t type, const uint64_t *words,
				     size_t count, struct kti_arena *arena)
{
	uint8_t *bytes = kti_arena_alloc(arena, count, 8);

	for (size_t i = 0; i < count; i++)
		kti_encode(bytes + 8 * i, words[i], 8, false);
	return (struct kti_note){ owner, type, { .at = bytes, .left = 8 * count } };
}

/* Debuggers take the first thread for the one that crashed, and the index starts with it. */
static void add_notes(struct kti_kt *kt, struct kti_arena *arena, struct kti_core *core)
{
	static const uint8_t progress[8];
	/* gdb looks for signature masks only with Linux's HWCAP_PACA. */
	static const uint64_t can_sign[] = { AT_HWCAP, 1 << 30, AT_NULL, 0 };
	uint64_t mask = kti_signature_mask(
		&kt->target.program,
		kt->index.record.variables.count ? kt->index.record.variables.items->address : 0);

	*KTI_PUSH(arena, &core->notes) = (struct kti_note){
		KT_NOTE_OWNER, KT_NOTE_PROGRESS, { .at = progress, .left = sizeof(progress) }
	};
	KTI_EACH(note, &kt->target.core->notes)
		if (note->type == KT_NOTE_PANIC || note->type == KT_NOTE_INDEX)
			*KTI_PUSH(arena, &core->notes) = *note;
	if (mask)
		*KTI_PUSH(arena, &core->notes) =
			note_of_words("CORE", NT_AUXV, can_sign, KTI_COUNT(can_sign), arena);
	KTI_EACH(thread, &kt->index.record.threads) {
		if (!kti_regs_has(&thread->regs, core->arch->pc))
			continue;
		*KTI_PUSH(arena, &core->notes) =
			kti_prstatus_note(core->arch, &thread->regs, thread->tid, arena);
		if (mask)
			*KTI_PUSH(arena, &core->notes) = note_of_words(
				"LINUX", NT_ARM_PAC_MASK, (uint64_t[]){ mask, mask }, 2, arena);
	}
}

static struct kti_error *plan_core(struct kti_target *target, bool is_minimal,
				   struct kti_arena *arena, struct kti_core *core)
{
	*core = (struct kti_core){ .arch = target->core->arch, .virtual = target->core->virtual };
	add_notes(KTI_CONTAINER(target, struct kti_kt, target), arena, core);
	for (size_t len = 1;; len = 0) {
		struct kti_cursor runs;

		KTI_TRY(call(target, "runs", &(uint8_t){ is_minimal }, len, arena, &runs));
		if (!runs.left)
			return NULL;
		while (runs.left) {
			struct kti_segment run = { .start = kti_take(&runs, 8) };

			run.size = kti_take(&runs, 8);
			run.omission = (unsigned)kti_take(&runs, 1);
			run.stored = run.omission ? 0 : run.size;
			if (runs.bad || !run.size || core->by_virtual.list.count == MAX_RUNS)
				return kti_error(KTI_ECORRUPT,
						 "the kernel's list of memory is bad");
			kti_segments_add(&core->by_virtual, arena, run);
		}
	}
}

const struct kti_control kti_kt_control = {
	.set_sysctl = set_sysctl,
	.trace = control_trace,
	.take_stackshot = take_stackshot,
	.plan_core = plan_core,
	.more_log = kti_kt_more_log,
};
