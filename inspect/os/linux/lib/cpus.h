/* The CPUs: which there are, their per-CPU variables, and their registers at the crash. */
#ifndef KTI_LINUX_CPUS_H
#define KTI_LINUX_CPUS_H

#include "inspect/os/linux/linux.h"

/* Append the CPUs that are present. A panic takes all but one of them offline. */
void kti_linux_cpus(struct kti_query *q, kti_cpus *cpus);
/* Each present CPU's copy of an object at a per-CPU address. The key is the CPU. */
struct kti_iterator *kti_linux_copies(struct kti_query *q, struct kti_object object);
/* As kti_program_ops says. */
struct kti_error *kti_linux_percpu_offset(struct kti_program *program, unsigned cpu,
					  uint64_t *offset);

/* Whether a CPU had been taken offline, or never started. A CPU that a panic stopped is not
 * offline, and neither is one whose state cannot be read. */
bool kti_linux_is_offline(struct kti_program *program, unsigned cpu);
/* As kti_target_ops says. */
void kti_linux_crashed_cpu(struct kti_query *q, int *cpu);
/* False if the dump has no registers for that CPU. */
bool kti_linux_cpu_regs(struct kti_program *program, unsigned cpu, struct kti_regs *regs);

#endif
