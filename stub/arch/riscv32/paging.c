/* M-mode translates no address, so kt/paging.h only checks the ranges of RAM. */
#include "stub/arch/paging.h"
#include "remote/code.h"

KT_STUB_CODE;

bool kt_arch_paging_is_on(void)
{
	return false;
}

bool kt_arch_top_table(uint64_t address, struct kt_level *top)
{
	(void)address, (void)top;
	return false;
}

enum kt_entry_kind kt_arch_follow_entry(uint64_t entry, struct kt_level *level)
{
	(void)entry, (void)level;
	return KT_ENTRY_NONE;
}

uint64_t kt_arch_writable_entry(uint64_t entry)
{
	return entry;
}

void kt_arch_flush_entry(uintptr_t address)
{
	(void)address;
}

void kt_arch_publish_store(uintptr_t address)
{
	(void)address;
	kt_arch_sync_code();
}
