#include "inspect/debug/object/iterator.h"
#include "inspect/os/linux/arch/irqs.h"

#define MAX_IPIS 16 /* the GIC's software-generated interrupts */

/* NULL at the end of the table, which in some kernels names fewer IPIs than there are. kallsyms has
 * no sizes, so the end is padding or another symbol. */
static const char *ipi_text(struct kti_query *q, uint64_t index)
{
	struct kti_object entry = kti_element(q, kti_global(q, "ipi_types", "char *[]"), index);
	struct kti_place place = { 0 };

	if (q->error || !kti_check(q, kti_program_place(q->program, entry.address, &place)) ||
	    (index && place.symbol && place.symbol->address == entry.address))
		return NULL;
	return kti_read(q, entry, "") ? kti_read_text(q, entry, "") : NULL;
}

/* IPIs were counted in irq_stat, then got a descriptor each, and then one for each CPU. */
void kti_linux_aarch64_irq_lines(struct kti_query *q, kti_linux_irq_lines *lines)
{
	bool shares_descs = kti_program_symbol(q->program, "ipi_desc");
	struct kti_object counters =
		shares_descs ? kti_global(q, "ipi_desc", "struct irq_desc *[]")
		: kti_program_symbol(q->program, "pcpu_ipi_desc")
			? kti_member(q, kti_global(q, "pcpu_ipi_desc", "struct ipi_descs"), "descs")
			: kti_member(q, kti_global(q, "irq_stat", "irq_cpustat_t"), "ipi_irqs");
	uint64_t count = !shares_descs ? kti_type_strip(counters.type)->length
			 : kti_program_symbol(q->program, "nr_ipi")
				 ? kti_read(q, kti_global(q, "nr_ipi", "int"), "")
				 : kti_constant(q, "NR_IPI");
	const char *text = "";

	KTI_FOR(q, counter, kti_elements(q, counters, KTI_MIN(count, MAX_IPIS))) {
		text = text ? ipi_text(q, KTI_KEY(counter)) : NULL;
		if (!q->error)
			*KTI_PUSH(q->arena, lines) = (struct kti_linux_irq_line){
				kti_arena_format(q->arena, "IPI%" PRIu64, KTI_KEY(counter)), text,
				counter, .is_per_cpu = !shares_descs, .is_optional = !text
			};
	}

	struct kti_object errors = kti_global(q, "irq_err_count", "unsigned long");

	if (!q->error)
		*KTI_PUSH(q->arena, lines) =
			(struct kti_linux_irq_line){ "Err", .counter = errors };
}
