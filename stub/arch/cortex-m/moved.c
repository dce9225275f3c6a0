/* Apart from cpu.c, since in the small profile only gdb moves a pc. */
#include "remote/code.h"
#include "stub/arch/arch.h"

KT_STUB_CODE;

/* An IT block's conditions must not fall on other code, such as a function that gdb calls. They
 * stay if an IT is near enough before the pc, as it is when gdb comes back from that call. */
void kt_arch_pc_moved(struct kt_regs *regs)
{
	const uintptr_t longest_block = 14;

	for (uintptr_t back = 2; regs->xpsr & KT_ARM_IT_STATE && back <= longest_block; back += 2) {
		uint16_t code = 0;

		kt_port_read(&code, (regs->pc & ~1U) - back, sizeof(code));
		if (code >> 8 == 0xbf && code & 0xf)
			return;
	}
	regs->xpsr &= ~KT_ARM_IT_STATE;
}
