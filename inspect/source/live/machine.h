/* Each architecture's registers as the gdb protocol has them. A register's `offset` is 8 times its
 * number in struct kti_regs. QEMU's come in the same order. */
#ifndef KTI_MACHINE_H
#define KTI_MACHINE_H

#include "inspect/base/arch.h"
#include "remote/machine.h"

const struct kt_remote_machine *kti_machine_of(const struct kti_arch *arch);

/* By the <architecture> in a target description. NULL if it is none that we know. */
const struct kti_arch *kti_arch_described(const char *description);

/* Decode the reply to `g`. */
struct kti_regs kti_regs_from_reply(const struct kti_arch *arch, struct kti_cursor reply);

#endif
