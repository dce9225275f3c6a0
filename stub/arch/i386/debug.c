#include "stub/arch/x86/debug.h"

/* clang-format off */
static const struct kt_remote_reg rows[] = {
	SAVED(eax, 4, FEATURE), SAVED(ecx, 4, INT), SAVED(edx, 4, INT), SAVED(ebx, 4, INT),
	SAVED(esp, 4, DATA_PTR), SAVED(ebp, 4, DATA_PTR), SAVED(esi, 4, INT), SAVED(edi, 4, INT),
	SAVED(eip, 4, CODE_PTR), SAVED(eflags, 4, INT), SAVED(cs, 4, INT), SAVED(ss, 4, INT),
	ROWS_AFTER_SS(8),
};

const struct kt_remote_machine kt_arch_machine = {
	"i386\0i386.core\0"
	"eax\0ecx\0edx\0ebx\0esp\0ebp\0esi\0edi\0eip\0eflags\0cs\0ss\0"
	NAMES_AFTER_SS,
	rows, KT_COUNT(rows),
};
/* clang-format on */
