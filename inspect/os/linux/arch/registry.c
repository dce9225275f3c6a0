#include "inspect/os/linux/boot/vmcoreinfo.h"

extern const struct kti_linux_arch kti_linux_x86_64, kti_linux_aarch64, kti_linux_riscv64,
	kti_linux_ppc64le, kti_linux_s390x;

static const struct kti_linux_arch *const all[] = {
	&kti_linux_x86_64,  &kti_linux_aarch64, &kti_linux_riscv64,
	&kti_linux_ppc64le, &kti_linux_s390x,   NULL,
};

const struct kti_linux_arch *kti_linux_arch_of(const struct kti_arch *arch)
{
	for (size_t i = 0; all[i]; i++)
		if (all[i]->arch == arch)
			return all[i];
	return NULL;
}

struct kti_error *kti_linux_map_memory(struct kti_linux *kernel)
{
	kernel->arch = kti_linux_arch_of(kernel->core->arch);
	if (!kernel->arch)
		return kti_error(KTI_EFAILED, "this version does not read Linux on %s",
				 kernel->core->arch->name);
	if (!kti_vmcoreinfo_number(kernel->info, "PAGESIZE", 10, &kernel->page_size) ||
	    !kernel->page_size)
		return kti_error(KTI_ECORRUPT, "VMCOREINFO lacks PAGESIZE");
	kernel->target.program.memory = &kernel->paging.memory;
	return kernel->arch->map_memory(kernel);
}
