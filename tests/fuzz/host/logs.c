/* Panic logs of every dialect, and libkt's armour. */
#include "tests/fuzz/host/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_file(data, size, (const char *[]){ "summary", "panic", "bt --all", "modules", NULL });
	return 0;
}
