/* The fixed addresses that a function's machine code uses. */
#ifndef KTI_LINUX_REFERENCES_H
#define KTI_LINUX_REFERENCES_H

#include "inspect/base/cursor.h"

struct kti_linux_reference {
	uint64_t address;
	enum kti_linux_use {
		KTI_LOADS = 'r',   /* from it, or from an array that begins there */
		KTI_STORES = 'w',  /* the same way, or changes it atomically */
		KTI_PASSES = 'p',  /* it to `callee`, as the first argument */
		KTI_HANDLES = 'h', /* it in any other way, such as by comparing or storing it */
	} use;
	uint64_t callee;
};

typedef KTI_VECTOR(struct kti_linux_reference) kti_linux_references;

/* Append those of the function whose code is at `start`. False if part of it cannot be told. */
bool kti_linux_aarch64_references(struct kti_cursor code, uint64_t start, struct kti_arena *arena,
				  kti_linux_references *found);

#endif
