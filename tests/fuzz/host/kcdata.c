/* Stackshots and corpses. */
#include "tests/fuzz/host/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_file(data, size,
		  (const char *[]){ "kcdata", "summary", "bt --all", "waits", "account",
				    "stackshot", "corpses", NULL });
	return 0;
}
