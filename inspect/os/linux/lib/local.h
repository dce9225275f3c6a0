/* local_t, a counter that only its own CPU changes. */
#ifndef KTI_LINUX_LIB_LOCAL_H
#define KTI_LINUX_LIB_LOCAL_H

/* The path of such a member's value. On ppc64 that is no atomic_long_t. */
#define KTI_LINUX_LOCAL(member) member ".a.counter|" member ".v"

#endif
