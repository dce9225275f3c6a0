/* A dump can have zeros in place of a page, and nothing in its container shows that. These checks
 * tell a page that was wiped from one in which the kernel kept a 0. */
#ifndef KTI_LINUX_WIPED_H
#define KTI_LINUX_WIPED_H

#include "inspect/debug/object/object.h"

/* Fail if the address's page is all zeros, which is impossible for the page that holds `what`. */
void kti_linux_check_page(struct kti_query *q, uint64_t address, const char *what);
/* Read a large table that has no long run of zeros, and check each of its whole pages likewise. */
struct kti_cursor kti_linux_read_table(struct kti_query *q, struct kti_span span, const char *what);
/* As kti_read, for a member that always shares its page with something that is not 0. */
uint64_t kti_linux_read_intact(struct kti_query *q, struct kti_object object, const char *path);
/* As kti_read_text and kti_read_string, for a name that may be empty only beside other data. */
const char *kti_linux_read_name(struct kti_query *q, struct kti_object object, const char *path);
const char *kti_linux_name_at(struct kti_query *q, uint64_t address, size_t limit);

#endif
