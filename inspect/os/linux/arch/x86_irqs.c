#include <string.h>

#include "inspect/debug/object/iterator.h"
#include "inspect/os/linux/arch/irqs.h"

#define MAX_TEXT 80

/* Each is there only in some configurations. An optional one is in /proc only if it is in use. */
static const struct known_line {
	const char *name, *text, *counter;
	enum {
		IN_IRQ_STAT,
		PER_CPU,
		ATOMIC
	} place;
	bool is_optional;
} known_lines[] = {
	{ "NMI", "Non-maskable interrupts", "__nmi_count", .place = IN_IRQ_STAT },
	{ "LOC", "Local timer interrupts", "apic_timer_irqs", .place = IN_IRQ_STAT },
	{ "SPU", "Spurious interrupts", "irq_spurious_count", .place = IN_IRQ_STAT },
	{ "PMI", "Performance monitoring interrupts", "apic_perf_irqs", .place = IN_IRQ_STAT },
	{ "IWI", "IRQ work interrupts", "apic_irq_work_irqs", .place = IN_IRQ_STAT },
	{ "RTR", "APIC ICR read retries", "icr_read_retry_count", .place = IN_IRQ_STAT },
	{ "PLT", "Platform interrupts", "x86_platform_ipis", .is_optional = true },
	{ "RES", "Rescheduling interrupts", "irq_resched_count", .place = IN_IRQ_STAT },
	{ "CAL", "Function call interrupts", "irq_call_count", .place = IN_IRQ_STAT },
	{ "TLB", "TLB shootdowns", "irq_tlb_count", .place = IN_IRQ_STAT },
	{ "TRM", "Thermal event interrupts", "irq_thermal_count", .place = IN_IRQ_STAT },
	{ "THR", "Threshold APIC interrupts", "irq_threshold_count", .place = IN_IRQ_STAT },
	{ "DFR", "Deferred Error APIC interrupts", "irq_deferred_error_count",
	  .place = IN_IRQ_STAT },
	{ "MCE", "Machine check exceptions", "mce_exception_count", .place = PER_CPU },
	{ "MCP", "Machine check polls", "mce_poll_count", .place = PER_CPU },
	{ "HYP", "Hypervisor callback interrupts", "irq_hv_callback_count", .is_optional = true },
	{ "HRE", "Hyper-V reenlightenment interrupts", "irq_hv_reenlightenment_count",
	  .is_optional = true },
	{ "HVS", "Hyper-V stimer0 interrupts", "hyperv_stimer0_count", .is_optional = true },
	{ "ERR", NULL, "irq_err_count", .place = ATOMIC },
	{ "MIS", NULL, "irq_mis_count", .place = ATOMIC },
	{ "PIN", "Posted-interrupt notification event", "kvm_posted_intr_ipis",
	  .place = IN_IRQ_STAT },
	{ "NPI", "Nested posted-interrupt event", "kvm_posted_intr_nested_ipis",
	  .place = IN_IRQ_STAT },
	{ "PIW", "Posted-interrupt wakeup event", "kvm_posted_intr_wakeup_ipis",
	  .place = IN_IRQ_STAT },
	{ "VPMI", "Perf Guest Mediated PMI", "perf_guest_mediated_pmis", .place = IN_IRQ_STAT },
	{ "PMN", "Posted MSI notification event", "posted_msi_notification_count",
	  .place = IN_IRQ_STAT },
};

static void add_known(struct kti_query *q, struct kti_object stat, const struct known_line *known,
		      kti_linux_irq_lines *lines)
{
	if (known->place == IN_IRQ_STAT ? !kti_has(stat, known->counter)
					: !kti_program_symbol(q->program, known->counter))
		return;

	struct kti_object counter = known->place == IN_IRQ_STAT
					    ? kti_member(q, stat, known->counter)
					    : kti_global(q, known->counter, "unsigned int");

	if (known->place == ATOMIC && kti_has(counter, "counter"))
		counter = kti_member(q, counter, "counter");
	if (!q->error)
		*KTI_PUSH(q->arena, lines) =
			(struct kti_linux_irq_line){ known->name, known->text, counter,
						     known->place != ATOMIC, known->is_optional };
}

/* The newest kernels have an array of counts, a table of their names, and a bitmap of those shown.
 */
static void add_described(struct kti_query *q, struct kti_object counts, kti_linux_irq_lines *lines)
{
	struct kti_object table = kti_global(q, "irq_stat_info", "struct irq_stat_info []");
	struct kti_object shown = kti_global(q, "irq_stat_count_show", "unsigned long []");
	unsigned bits = 8 * q->program->arch->word_size;

	KTI_FOR(q, counter, kti_elements(q, counts, kti_type_strip(counts.type)->length)) {
		uint64_t index = KTI_KEY(counter);
		struct kti_object entry = kti_element(q, table, index);
		const char *text = kti_read_string(q, kti_read(q, entry, "text"), MAX_TEXT);

		text += strspn(text, " ");

		struct kti_linux_irq_line line = {
			kti_read_text(q, entry, "symbol"),
			kti_arena_text(q->arena, text, strcspn(text, "\n")), counter,
			.is_per_cpu = true,
			.is_optional = !(kti_read(q, kti_element(q, shown, index / bits), "") >>
						 index % bits &
					 1)
		};

		if (!q->error)
			*KTI_PUSH(q->arena, lines) = line;
	}
}

void kti_linux_x86_irq_lines(struct kti_query *q, kti_linux_irq_lines *lines)
{
	struct kti_object stat = kti_global(q, "irq_stat", "irq_cpustat_t");

	if (kti_has(stat, "counts"))
		add_described(q, kti_member(q, stat, "counts"), lines);
	else
		for (size_t i = 0; i < KTI_COUNT(known_lines); i++)
			add_known(q, stat, &known_lines[i], lines);
}
