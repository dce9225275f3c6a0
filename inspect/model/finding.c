#include "inspect/model/finding.h"

#include <kt/abi/sanitize.h>

const char *kti_poison_name(uint8_t value)
{
	static const char *const names[UINT8_MAX + 1] = {
		[KT_POISON_STACK_LEFT] = "red zone before a frame's locals",
		[KT_POISON_STACK_MIDDLE] = "red zone between locals",
		[KT_POISON_STACK_RIGHT] = "red zone after a frame's locals",
		[KT_POISON_ALLOCA] = "red zone of an alloca",
		[KT_POISON_FORBIDDEN] = "forbidden by the kernel",
		[KT_POISON_OUT_OF_SCOPE] = "a local that is out of scope",
		[KT_POISON_GLOBAL] = "red zone after a global",
		[KT_POISON_HEAP] = "red zone of a heap's object",
		[KT_POISON_HEADER] = "header of a heap's object",
		[KT_POISON_FREED] = "freed memory",
	};

	return names[value];
}
