#include "panic/backtrace.h"
#include "stub/arch/arch.h"

void kt_backtrace(struct kt_thread *thread, struct kt_backtrace *trace)
{
	uintptr_t fp = *kt_reg(&thread->regs, KT_ARCH_FP), caller_fp, pc;

	*trace = (struct kt_backtrace){ 0 };
	if (!(thread->known_regs >> KT_ARCH_PC & 1))
		return;
	trace->pcs[trace->count++] = *kt_reg(&thread->regs, KT_ARCH_PC);
	if (!(thread->known_regs >> KT_ARCH_FP & 1))
		return;
	/* A caller's frame need not lie higher: a trap may have changed stacks. */
	for (; fp && kt_arch_frame(fp, &caller_fp, &pc) && pc && caller_fp != fp; fp = caller_fp) {
		if (trace->count == KT_BACKTRACE_MAX) {
			trace->cut = true;
			return;
		}
		trace->pcs[trace->count++] = pc;
	}
}
