/* kdebug traces. */
#include "tests/fuzz/host/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_file(data, size,
		  (const char *[]){ "summary", "trace -S", "trace --latency", "profile", "threads",
				    NULL });
	return 0;
}
