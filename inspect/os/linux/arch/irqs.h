/* The lines of /proc/interrupts that each architecture adds for the CPUs' own interrupts. */
#ifndef KTI_LINUX_ARCH_IRQS_H
#define KTI_LINUX_ARCH_IRQS_H

#include "inspect/debug/object/object.h"

struct kti_linux_irq_line {
	const char *name, *text; /* as in "LOC" and "Local timer interrupts" */
	/* An integer, a struct irq_desc or a pointer to one. An integer that is not per-CPU counts
	 * for the whole machine. */
	struct kti_object counter;
	bool is_per_cpu;
	bool is_optional; /* it is left out while its count is 0 */
};

typedef KTI_VECTOR(struct kti_linux_irq_line) kti_linux_irq_lines;

void kti_linux_x86_irq_lines(struct kti_query *q, kti_linux_irq_lines *lines);
void kti_linux_aarch64_irq_lines(struct kti_query *q, kti_linux_irq_lines *lines);

#endif
