/* The names of the functions that the kernel's structures point to. */
#ifndef KTI_LINUX_CALLBACK_H
#define KTI_LINUX_CALLBACK_H

#include "inspect/debug/object/object.h"

struct kti_linux_callback {
	const char
		*function;  /* its address in hex if no function starts there, as after an rmmod */
	const char *module; /* NULL for the kernel */
};

/* Name the function that a member points to. Text is in the query's arena. */
struct kti_linux_callback kti_linux_callback(struct kti_query *q, struct kti_object object,
					     const char *member);
/* Whether it is the kernel's own function of that name. */
bool kti_linux_calls(struct kti_linux_callback callback, const char *name);

#endif
