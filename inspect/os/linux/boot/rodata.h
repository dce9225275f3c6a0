/* The kernel's constants, read as far as a search for one of its tables has come. */
#ifndef KTI_LINUX_RODATA_H
#define KTI_LINUX_RODATA_H

#include "inspect/os/linux/linux.h"

/* Zero all but the first two before the first use. */
struct kti_linux_rodata {
	struct kti_program *program;
	uint64_t from;           /* if 0, the first page after the code that is not executable */
	struct kti_span span;    /* has the constants, and more */
	struct kti_cursor bytes; /* from the start of that; a page that is missing reads as zeros */
	uint8_t *buffer;
	bool is_cut; /* the end of the file has cost some of `bytes` */
};

/* Read on until `bytes` has at least `size`. False if there are not so many. */
bool kti_linux_rodata_reach(struct kti_linux_rodata *rodata, uint64_t size);
/* Move *offset on to where the pattern next is. False if it is not there. */
bool kti_linux_rodata_find(struct kti_linux_rodata *rodata, const void *pattern, size_t len,
			   uint64_t *offset);
/* The number at an offset, or 0 past the end. */
uint64_t kti_linux_rodata_number(struct kti_linux_rodata *rodata, uint64_t offset, size_t size);
void kti_linux_rodata_free(struct kti_linux_rodata *rodata);

#endif
