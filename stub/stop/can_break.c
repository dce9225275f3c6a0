/* Apart from stop.c, so that only a kernel that changes its code links trap_path.c. */
#include "remote/code.h"
#include "stub/stop/stop.h"

KT_STUB_CODE;

bool kt_can_break(uint64_t address)
{
	return !kt_is_stub_code(address) && kt_port_can_break(address);
}
