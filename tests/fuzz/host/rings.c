/* libkt's rings and trees, in a core. */
#include "tests/fuzz/host/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_memory(data, size,
		    (const char *[]){ "log", "trace -n 300", "trace --latency", "profile",
				      "account", "sysctl", "stackshot", "corpses", NULL },
		    NULL);
	return 0;
}
