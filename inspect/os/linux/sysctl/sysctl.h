/* Shared by the walk of the tree of sysctls and by the decoders of their values. */
#ifndef KTI_LINUX_SYSCTL_H
#define KTI_LINUX_SYSCTL_H

#include "inspect/os/linux/linux.h"

/* One sysctl, as a task would read it. */
struct kti_leaf {
	struct kti_query *q;
	struct kti_object task, entry;
	const char *name; /* its last component */
	uint64_t data, size;
	bool from_image; /* read what the kernel's image has at each address */
};

/* The value as that handler would print it. The error is KTI_ENOTFOUND if we cannot tell, and has
 * another code if the dump is damaged. */
const char *kti_sysctl_decode(struct kti_leaf *leaf, const char *handler);

/* How the leaves of a handler are decoded. */
enum kti_decoding {
	KTI_AS_INTS,
	KTI_AS_UINTS,
	KTI_AS_ULONGS,
	KTI_AS_BYTE,
	KTI_AS_STRING,
	KTI_AS_SECONDS, /* each of these four is kept as ticks */
	KTI_AS_MS,
	KTI_AS_LONG_MS,
	KTI_AS_USER_TICKS,
	KTI_AS_OTHER,
};

/* For a handler that prints its data as one of the stock handlers does. */
enum kti_decoding kti_sysctl_decoding(const char *handler);

#endif
