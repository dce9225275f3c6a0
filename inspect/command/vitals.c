#include "inspect/command/vitals.h"

#include <string.h>

#define NS_PER_SECOND 1000000000
#define MIB (1 << 20)

static void add_hint(struct kti_call *call, struct kti_vitals *vitals, const char *kind,
		     const char *text)
{
	*KTI_PUSH(&call->arena, &vitals->hints) = (struct kti_hint){ kind, text, KTI_UNKNOWN, 1 };
}

static void add_stack_hints(struct kti_call *call, const struct kti_stack *stack,
			    struct kti_vitals *vitals)
{
	struct kti_program *program = &call->target->program;

	if (stack->overflowed)
		add_hint(call, vitals, "stack_overflow", "the stack overflowed");
	KTI_EACH(frame, &stack->frames) {
		if (frame->module)
			kti_error_free(kti_program_list_modules(program));
		KTI_EACH(module, &program->modules) {
			if (!frame->module || strcmp(frame->module, module->name) != 0 ||
			    !module->is_out_of_tree)
				continue;
			add_hint(call, vitals, "out_of_tree",
				 kti_arena_format(&call->arena,
						  "the out-of-tree module %s is on the stack",
						  module->name));
			return;
		}
	}
}

static void put_hints(struct kti_value *list, const struct kti_vitals *vitals)
{
	KTI_EACH(hint, &vitals->hints) {
		struct kti_value *out = kti_put(list, NULL, KTI_RECORD, 0);

		kti_put_text(out, "kind", hint->kind);
		kti_put_text(out, "text", hint->text);
		kti_put_known(out, "time_ns", hint->time_ns);
		kti_put(out, "count", KTI_UNSIGNED, hint->count);
	}
}

void kti_put_vitals(struct kti_call *call, struct kti_value *row, const kti_threads *threads,
		    const kti_lines *lines, const struct kti_panic *panic)
{
	struct kti_target *target = call->target;
	struct kti_vitals vitals = { .uptime_ns = KTI_UNKNOWN,
				     .load = { KTI_UNKNOWN, KTI_UNKNOWN, KTI_UNKNOWN },
				     .memory_total = KTI_UNKNOWN,
				     .memory_free = KTI_UNKNOWN };

	if (panic)
		add_stack_hints(call, &panic->stack, &vitals);
	if (target->ops->vitals)
		kti_report_damage(call->report, target->ops->vitals(target, threads, lines,
								    &call->arena, &vitals));
	kti_put_known(row, "uptime_ns", vitals.uptime_ns);

	struct kti_value *load = kti_put(row, "load", vitals.load[2] < 0 ? KTI_NULL : KTI_LIST, 0);

	for (size_t i = 0; load->kind && i < KTI_COUNT(vitals.load); i++)
		kti_put(load, NULL, KTI_REAL, 0)->real = (double)vitals.load[i] / 100;
	kti_put_text(row, "taint", vitals.taint);
	kti_put_known(row, "memory_total", vitals.memory_total);
	kti_put_known(row, "memory_free", vitals.memory_free);
	put_hints(kti_put(row, "hints", KTI_LIST, 0), &vitals);
}

static void show_duration(struct kti_screen *screen, uint64_t seconds)
{
	const uint64_t day = 86400;

	if (seconds >= day)
		kti_print(screen, KTI_PLAIN, "%" PRIu64 "d ", seconds / day);
	kti_print(screen, KTI_PLAIN, "%" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds % day / 3600,
		  seconds / 60 % 60, seconds % 60);
}

void kti_show_state(struct kti_screen *screen, const struct kti_value *row)
{
	const struct kti_value *load = kti_get(row, "load")->first;
	const char *taint = kti_get(row, "taint")->text;

	kti_print(screen, KTI_PLAIN, "up ");
	if (kti_get(row, "uptime_ns")->kind)
		show_duration(screen, kti_get(row, "uptime_ns")->number / NS_PER_SECOND);
	else
		kti_print(screen, KTI_PLAIN, "(not known)");
	if (load)
		kti_print(screen, KTI_PLAIN, ", load");
	for (; load; load = load->next)
		kti_print(screen, KTI_PLAIN, " %.2f", load->real);
	if (kti_get(row, "memory_total")->kind)
		kti_print(screen, KTI_PLAIN, ", %" PRIu64 " of %" PRIu64 " MiB free",
			  kti_get(row, "memory_free")->number / MIB,
			  kti_get(row, "memory_total")->number / MIB);
	if (taint)
		kti_print(screen, KTI_PLAIN, ", %s%s", *taint ? "tainted " : "not tainted", taint);
}

void kti_show_when(struct kti_screen *screen, const struct kti_value *time)
{
	if (!time->kind)
		return;
	kti_print(screen, KTI_PLAIN, "at ");
	show_duration(screen, time->number / NS_PER_SECOND);
	kti_print(screen, KTI_PLAIN, ", ");
}

void kti_show_hint(struct kti_screen *screen, const struct kti_value *hint)
{
	if (kti_get(hint, "count")->number > 1)
		kti_print(screen, KTI_FAINT, "(1 of %" PRIu64 ") ", kti_get(hint, "count")->number);
	kti_show_when(screen, kti_get(hint, "time_ns"));
	kti_print(screen, KTI_ALARM, "%s", kti_get_text(hint, "text", ""));
}
