/* Running a script in a kernel that is stopped between these calls. */
#ifndef KTI_PROBE_CONTROL_H
#define KTI_PROBE_CONTROL_H

#include "inspect/dtrace/consumer.h"

/* Send the consumer's script, enable its probes and fire BEGIN. `refused` gets the indexes, among
 * the script's probes, of those that the kernel found it could not do without. */
KTI_CHECKED struct kti_error *kti_script_start(struct kti_live *live, struct kti_consumer *consumer,
					       struct kti_arena *arena, kti_probe_indexes *refused);

/* Renew the lease, and consume what is new. */
KTI_CHECKED struct kti_error *kti_script_poll(struct kti_live *live, struct kti_consumer *consumer);

/* Disable the script's probes, and fire END. */
KTI_CHECKED struct kti_error *kti_script_stop(struct kti_live *live);

#endif
