/* What the targets that fuzz ktinspect share. Each also checks that the output stays text, or valid
 * JSON. Lists of commands end with NULL. */
#ifndef FUZZ_HARNESS_H
#define FUZZ_HARNESS_H

#include "inspect/command/command.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Set *output, for free(), unless that is NULL. */
enum kti_status run_line(struct kti_target *target, const char *line, bool json, char **output);

/* The dump that $FUZZ_DUMP names, with no image. */
struct kti_target *open_dump(void);

/* The input is a whole file. */
void fuzz_file(const uint8_t *data, size_t size, const char *const *commands);

/* The input picks a command, and is a list of changes to the parts of the dump's memory that it
 * reads. `forget` drops what an adapter has kept of those, and may be NULL. */
void fuzz_memory(const uint8_t *data, size_t size, const char *const *commands,
		 void (*forget)(struct kti_target *target));

/* A program whose memory is the input, from address 0 on. Close it. */
struct bare {
	struct kti_memory memory;
	struct kti_cursor bytes;
};

void bare_program(struct bare *bare, const uint8_t *data, size_t size, struct kti_program *program);

#endif
