/* Samples, grouped by the functions on their stacks. */
#ifndef KTI_PROFILE_H
#define KTI_PROFILE_H

#include <stdio.h>

#include "inspect/debug/unwind/unwind.h"

struct kti_hot_stack {
	const char *folded; /* the functions, outermost first, joined by ';' */
	size_t count;
	struct kti_stack stack; /* with only what is the same in every sample */
	size_t kernel_frames;
};

typedef KTI_VECTOR(struct kti_hot_stack *) kti_hot_stacks;

/* flame.c: an SVG with a box for each function, as wide as its share of the samples. */
void kti_write_flame_graph(FILE *file, const kti_hot_stacks *stacks, const char *title);

#endif
