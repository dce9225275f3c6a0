/* Linux's unwind tables, its modules' and the stacks that they describe, in a dump. */
#include "inspect/os/linux/unwind/unwind.h"
#include "tests/fuzz/host/harness.h"

static void forget(struct kti_target *target)
{
	struct kti_linux *kernel = kti_linux_of(&target->program);

	kti_linux_close_unwinding(kernel);
	kernel->unwinding = NULL;
	kti_error_free(target->program.modules_error);
	target->program.modules_error = NULL;
	target->program.modules_listed = false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_memory(data, size, (const char *[]){ "bt", "modules", NULL }, forget);
	return 0;
}
