/* Linux's log, tasks, locks and sysctls, in a dump. */
#include "tests/fuzz/host/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_memory(data, size,
		    (const char *[]){ "log", "threads", "waits", "account", "sysctl kernel",
				      "walk mount", "walk task | head 3 | walk vma", NULL },
		    NULL);
	return 0;
}
