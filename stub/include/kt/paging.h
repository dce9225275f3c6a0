/* kt_port_read and kt_port_write, ready made. They walk this CPU's page tables and go through the
 * kernel's map of RAM, so they never fault or touch a device, and neither read-only text nor SMAP,
 * PAN or SUM stands in their way. They also work while paging is off.
 *
 *	static const struct kt_ram ram = { .physical = 0x80000000, .size = 128 << 20,
 *					   .mapped_at = 0xffffffc000000000 };
 *
 *	size_t kt_port_read(void *dst, uint64_t src, size_t len)
 *	{
 *		return kt_paging_read(&ram, dst, src, len);
 *	}
 *
 * They know x86-64's four and five levels, i386's tables with and without PAE, aarch64's three
 *granules with addresses of up to 48 bits, and Sv39, Sv48 and Sv57. */
#ifndef KT_PAGING_H
#define KT_PAGING_H

#include <kt/base.h>

KT_BEGIN_DECLS

/* Whole pages of physical memory with no device in them, which the kernel can read at `mapped_at`.
 * The ranges together must hold the page tables. A page may be missing there, as a guard page is,
 * if it is mapped nowhere else. */
struct kt_ram {
	uint64_t physical, size;
	uintptr_t mapped_at;
	const struct kt_ram *next; /* another range, or NULL */
};

/* Each returns how many bytes come before the first that is not mapped to that RAM. */
size_t kt_paging_read(const struct kt_ram *ram, void *dst, uint64_t src, size_t len);

/* If the page is read-only at `mapped_at` too, its entry there is writable for a moment. So that
 * entry must itself be writable, and on aarch64 SCTLR_EL1.WXN must be clear. Call it only from
 * kt_port_write. */
size_t kt_paging_write(const struct kt_ram *ram, uint64_t dst, const void *src, size_t len);

KT_END_DECLS

#endif
