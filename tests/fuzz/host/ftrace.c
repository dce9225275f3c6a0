/* Linux's trace buffers and print formats, in a dump. */
#include "tests/fuzz/host/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_memory(data, size, (const char *[]){ "trace -n 200 --instance all", NULL }, NULL);
	return 0;
}
