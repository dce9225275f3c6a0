/* What a user types: lines, expressions and pipelines, on a dump. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/host/harness.h"

#define RUNS_PER_OPENING 20000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const commands[] = { "print", "type", "whatis", "walk module |",
						"walk task | head 2 | walk" };
	static struct kti_target *target;
	static unsigned runs;

	if (!size)
		return 0;
	if (runs++ % RUNS_PER_OPENING == 0) {
		kti_target_close(target);
		target = open_dump();
	}

	char *line = kti_format("%s %.*s", commands[*data % KTI_COUNT(commands)], (int)size - 1,
				data + 1);

	run_line(target, line, size % 2, NULL);
	free(line);
	return 0;
}
