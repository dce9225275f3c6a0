/* Whatever the verifier accepts must end, and stay within its code and its stack. */
#include "stub/vm/vm.h"

#include <kt/port.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

size_t kt_port_read(void *dst, uint64_t src, size_t len)
{
	memset(dst, (int)src, len);
	return src % 5 ? len : 0;
}

static bool read_reg(const void *context, unsigned number, uint64_t *value)
{
	(void)context;
	*value = number % 2 ? (uint64_t)INT64_MIN : UINT64_MAX;
	return number < 32;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (kt_vm_verify(data, size))
		kt_vm_run(data, &(struct kt_vm_world){ read_reg, NULL }, &(uint64_t){ 0 });
	return 0;
}
