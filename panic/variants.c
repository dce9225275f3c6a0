/* The ways to panic that not every kernel links. */
#include "panic/cause.h"
#include "stub/arch/arch.h"

void kt_vpanic(const char *format, va_list args)
{
	struct kt_cause cause = { .format = format };
	struct kt_regs regs = { 0 };

	va_copy(cause.args, args);
	kt_arch_capture(&regs);
	kt_panic_over(&cause, &regs, KT_REGS_SWITCHED);
}

void kt_panic_trap(const struct kt_regs *regs, const char *format, ...)
{
	struct kt_cause cause = { .format = format, .is_trap = true };
	struct kt_regs copy = *regs;

	va_start(cause.args, format);
	kt_panic_over(&cause, &copy, KT_REGS_ALL);
}
