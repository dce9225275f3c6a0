#include <kt/trap.h>

#include "stub/stop/stop.h"

void kt_poll_stop(void)
{
	uintptr_t interrupts = kt_arch_mask_interrupts();

	if (kt_stop_is_asked()) {
		struct kt_regs regs = { 0 };

		kt_arch_capture(&regs);
		if (kt_stop_enter(&regs, KT_REGS_SWITCHED))
			kt_stop_leave();
	}
	kt_arch_restore_interrupts(interrupts);
}
