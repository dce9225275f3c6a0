/* How the machine was doing: its uptime, load, taint and free memory. */
#include "inspect/os/linux/lib/taint.h"
#include "inspect/os/linux/log/printk.h"
#include "inspect/os/linux/mm/amounts.h"
#include "inspect/os/linux/time/moment.h"

#define LOAD_BITS 11 /* of a load average's fraction */

static void read_load(struct kti_query *q, struct kti_vitals *vitals)
{
	struct kti_object averages = kti_global(q, "avenrun", "unsigned long [3]");

	for (size_t i = 0; i < KTI_COUNT(vitals->load); i++) {
		uint64_t fixed = kti_read(q, kti_element(q, averages, i), "");

		if (!q->error)
			vitals->load[i] =
				(int64_t)((fixed + (1 << LOAD_BITS) / 200) * 100 >> LOAD_BITS);
	}
}

static void read_memory(struct kti_query *q, struct kti_vitals *vitals)
{
	uint64_t total = kti_linux_mem_total(q), unused = kti_linux_counted(q, "NR_FREE_PAGES");

	if (q->error)
		return;
	vitals->memory_total = (int64_t)total;
	vitals->memory_free = (int64_t)unused;
}

static const char *read_taint(struct kti_query *q, const kti_lines *lines)
{
	uint64_t mask = kti_read(q, kti_global(q, "tainted_mask", "unsigned long"), "");

	/* A taint is never cleared. */
	if (!mask && (kti_linux_has_logged(lines, " Tainted: G") ||
		      kti_linux_has_logged(lines, " Tainted: P") ||
		      kti_linux_has_logged(lines, " taints kernel")))
		kti_raise(q, KTI_ECORRUPT,
			  "the dump is damaged: tainted_mask is 0, and its log has a taint");
	return kti_linux_taint(q, mask);
}

static void read_vitals(struct kti_query *q, const struct kti_evidence *evidence,
			struct kti_vitals *vitals)
{
	/* With no types, each part would fail for the same reason. */
	kti_struct_at(q, "task_struct", 0);
	if (q->error)
		return;
	vitals->taint = read_taint(q, evidence->lines);
	kti_survive(q, "the taint");

	uint64_t uptime = kti_linux_uptime(q);

	if (kti_survive(q, "the uptime"))
		vitals->uptime_ns = (int64_t)uptime;
	read_load(q, vitals);
	kti_survive(q, "the load");
	read_memory(q, vitals);
	kti_survive(q, "the amount of memory");
}

const struct kti_subject kti_linux_vitals_subject = { .vitals = read_vitals };
