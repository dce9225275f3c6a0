/* The architectures themselves. Only code in a folder called arch may name one. */
#ifndef KTI_ARCH_REGISTRY_H
#define KTI_ARCH_REGISTRY_H

#include "inspect/arch/arch.h"

extern const struct kti_arch kti_arch_x86_64, kti_arch_aarch64, kti_arch_riscv64, kti_arch_ppc64le,
	kti_arch_s390x, kti_arch_i386, kti_arch_cortex_m, kti_arch_riscv32;

/* These are known only by name. */
extern const struct kti_arch kti_arch_arm, kti_arch_ppc64, kti_arch_ppc, kti_arch_mips,
	kti_arch_mips64, kti_arch_sparc64, kti_arch_loongarch64, kti_arch_xtensa, kti_arch_parisc;

#endif
