/* From the blocks that a kernel entered to the lines that it ran, and those that it did not. */
#ifndef KTI_COVERAGE_H
#define KTI_COVERAGE_H

#include "inspect/debug/object/program.h"

struct kti_block {
	uint64_t pc; /* the return address of its call to the runtime */
	uint64_t count;
};

typedef KTI_VECTOR(struct kti_block) kti_blocks;

/* A line, or with a name the function that starts there. */
struct kti_tally {
	const char *file; /* with its folder */
	const char *function;
	unsigned line;
	uint64_t count;
	uint64_t owner; /* the code that it was counted in */
};

struct kti_coverage {
	/* By file; its functions by name, and then its lines. */
	KTI_VECTOR(struct kti_tally) tallies;
	size_t rough;  /* functions of which only each block's first line is known */
	size_t strays; /* blocks that are nowhere in the image's instrumented code */
};

/* A block may be given many times. */
KTI_CHECKED struct kti_error *kti_coverage_of(struct kti_program *program, const kti_blocks *blocks,
					      struct kti_arena *arena,
					      struct kti_coverage *coverage);

#endif
