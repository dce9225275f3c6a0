#include "inspect/command/crash/vitals.h"

#include "inspect/command/why/words.h"

#define MIB (1 << 20)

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

void kti_put_vitals(struct kti_value *row, const struct kti_vitals *vitals)
{
	kti_put_known(row, "uptime_ns", vitals->uptime_ns);

	struct kti_value *load = kti_put(row, "load", vitals->load[2] < 0 ? KTI_NULL : KTI_LIST, 0);

	for (size_t i = 0; load->kind && i < KTI_COUNT(vitals->load); i++)
		kti_put(load, NULL, KTI_REAL, 0)->real = (double)vitals->load[i] / 100;
	kti_put_text(row, "taint", vitals->taint);
	kti_put_known(row, "memory_total", vitals->memory_total);
	kti_put_known(row, "memory_free", vitals->memory_free);
	put_hints(kti_put(row, "hints", KTI_LIST, 0), vitals);
}

void kti_show_state(struct kti_screen *screen, const struct kti_value *row)
{
	const struct kti_value *load = kti_get(row, "load")->first;
	const char *taint = kti_get(row, "taint")->text;

	kti_print(screen, KTI_PLAIN, "up ");
	if (kti_get(row, "uptime_ns")->kind)
		kti_print(screen, KTI_PLAIN, "%s",
			  kti_uptime_words(row->arena, kti_get(row, "uptime_ns")->number));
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
	if (time->kind)
		kti_print(screen, KTI_PLAIN, "at %s, ",
			  kti_uptime_words(time->arena, time->number));
}
