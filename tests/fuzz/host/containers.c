/* ELF and kdump cores, whole and flattened, and compressed frames. */
#include "tests/fuzz/host/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_file(data, size,
		  (const char *[]){ "summary", "log", "memory 0xffffffff80200000",
				    "search --string VMCORE --physical", NULL });
	return 0;
}
