/* The caches of a Cortex-M7 or M55, and the default of kt_port_persist. */
#include "remote/code.h"
#include "stub/arch/cortex-m/system.h"

KT_STUB_CODE;

void kt_arm_clean_caches(uintptr_t address, size_t len)
{
	uintptr_t first = address & ~(CACHE_LINE - 1U);

	kt_arch_sync_code();
	for (uintptr_t line = first;
	     CCR & CCR_CACHES && len && line - first < address - first + len; line += CACHE_LINE) {
		DCCMVAC = line;
		kt_arch_sync_code();
		ICIMVAU = line;
	}
	kt_arch_sync_code();
}

KT_WEAK void kt_port_persist(const void *data, size_t len)
{
	kt_arm_clean_caches((uintptr_t)data, len);
}
