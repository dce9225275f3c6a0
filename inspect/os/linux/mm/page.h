/* Physical pages: the direct map, which has all of them, and each one's struct page. */
#ifndef KTI_LINUX_PAGE_H
#define KTI_LINUX_PAGE_H

#include "inspect/os/linux/linux.h"

/* Translate a kernel address. False if it is not mapped, or the dump has no physical memory. */
bool kti_linux_physical(struct kti_program *program, uint64_t address, uint64_t *physical);
/* Where the direct map has a physical address. False if it has not. */
bool kti_linux_direct_address(struct kti_program *program, uint64_t physical, uint64_t *address);
/* As kti_linux_physical, but false too for an address that is outside the direct map. */
bool kti_linux_is_direct(struct kti_program *program, uint64_t address, uint64_t *physical);

/* The struct page of a physical address. Its address is 0 if that memory has none. */
struct kti_object kti_linux_page(struct kti_query *q, uint64_t physical);
/* The first page of the compound page that `page` is part of, or else `page` itself. */
struct kti_object kti_linux_head_page(struct kti_query *q, struct kti_object page);
/* False if `page` is not the address of a struct page. */
bool kti_linux_pfn_of(struct kti_query *q, uint64_t page, uint64_t *pfn);
/* Every struct page, with its PFN as the key. That is slow on a large machine. */
struct kti_iterator *kti_linux_pages(struct kti_query *q);

/* The kernel's name for a head page's type, such as "buddy", "table" or "slab", or else "". */
const char *kti_linux_page_type(struct kti_query *q, struct kti_object page);
bool kti_linux_is_slab(struct kti_query *q, struct kti_object page);
/* Whether a head page is anonymous memory. It must not be a slab, or free. */
bool kti_linux_is_anonymous(struct kti_query *q, struct kti_object page);
/* `flag` is a bit's number, such as the value of PG_reserved. */
bool kti_linux_page_has(struct kti_query *q, struct kti_object page, uint64_t flag);

#endif
