/* Registers as the gdb protocol has them. QEMU's come in the same order as ours. */
#ifndef KTI_ARCH_GDB_H
#define KTI_ARCH_GDB_H

#include "inspect/arch/arch.h"
#include "remote/machine.h"

/* Rows of a description, whose `offset` is that of the register in kti_regs.value. */
/* clang-format off */
#define KTI_GDB_RUN(first, count, size, type, reg) \
	{ first, count, size, KT_REMOTE_##type, KT_REMOTE_GENERAL, size, sizeof(uint64_t) * (reg) }
#define KTI_GDB_ONE(size, type, reg) KTI_GDB_RUN(0, 0, size, type, reg)
#define KTI_GDB_ABSENT { .size = 4 }
/* clang-format on */

/* Decode the reply to `g`. */
struct kti_regs kti_regs_from_reply(const struct kti_arch *arch, struct kti_cursor reply);

#endif
