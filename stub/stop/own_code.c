#include "remote/code.h"
#include "stub/stop/stop.h"

KT_STUB_CODE;

bool kt_is_stub_code(uint64_t address)
{
	extern const struct kt_code kt_code_start[] __asm__("__start_kt_stub_code") KT_WEAK;
	extern const struct kt_code kt_code_stop[] __asm__("__stop_kt_stub_code") KT_WEAK;

	for (const struct kt_code *code = kt_code_start; (uintptr_t)code < (uintptr_t)kt_code_stop;
	     code++)
		if (address >= code->start && address < code->end)
			return true;
	return false;
}
