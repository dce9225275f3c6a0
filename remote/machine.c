#include "remote/machine.h"
#include "remote/code.h"

KT_STUB_CODE;

bool kt_remote_find_reg(const struct kt_remote_machine *machine, uint64_t number,
			struct kt_remote_reg *reg)
{
	for (unsigned i = 0; i < machine->row_count; i++) {
		unsigned count = machine->rows[i].count ? machine->rows[i].count : 1;

		if (number < count) {
			*reg = machine->rows[i];
			reg->offset += (uint16_t)(number * (reg->size <= sizeof(uintptr_t)
								    ? sizeof(uintptr_t)
								    : (reg->size + 7U) & ~7U));
			return true;
		}
		number -= count;
	}
	return false;
}
