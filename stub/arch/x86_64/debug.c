#include "stub/arch/x86/debug.h"

/* clang-format off */
static const struct kt_remote_reg rows[] = {
	SAVED(rax, 8, FEATURE), SAVED(rbx, 8, INT), SAVED(rcx, 8, INT), SAVED(rdx, 8, INT),
	SAVED(rsi, 8, INT), SAVED(rdi, 8, INT), SAVED(rbp, 8, DATA_PTR), SAVED(rsp, 8, DATA_PTR),
	KT_GENERAL_REGS(8, 8, 8, KT_REMOTE_INT, r8),
	SAVED(rip, 8, CODE_PTR), SAVED(rflags, 4, INT), SAVED(cs, 4, INT), SAVED(ss, 4, INT),
#if !KT_IS_SMALL /* which has KT_ARCH_GDB_DEFAULT, and no floating point */
	ROWS_AFTER_SS(16),
#endif
};

const struct kt_remote_machine kt_arch_machine = {
#if KT_IS_SMALL
	NULL,
#else
	"i386:x86-64\0i386.core\0"
	"rax\0rbx\0rcx\0rdx\0rsi\0rdi\0rbp\0rsp\0r\0rip\0eflags\0cs\0ss\0"
	NAMES_AFTER_SS,
#endif
	rows, KT_COUNT(rows),
};
/* clang-format on */
