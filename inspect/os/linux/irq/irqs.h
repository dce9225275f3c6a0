/* Interrupts. */
#ifndef KTI_LINUX_IRQS_H
#define KTI_LINUX_IRQS_H

#include "inspect/os/linux/linux.h"

/* Each struct irq_desc, whether or not it has a handler. The key is the IRQ. */
struct kti_iterator *kti_linux_irqs(struct kti_query *q);
/* The struct irqactions of a struct irq_desc: one for each device that shares it. */
struct kti_iterator *kti_linux_irq_actions(struct kti_query *q, struct kti_object desc);

#endif
