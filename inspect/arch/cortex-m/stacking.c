/* The frame that an exception stacks, and EXC_RETURN, which stands for a handler's return address.
 */
#include "inspect/arch/cortex-m/cortex_m.h"

#define SECURE_HANDLER 0x01
#define ON_PSP 0x04
#define NO_FLOATS 0x10
#define NO_CALLEE_SAVED 0x20
#define SECURE_STACK 0x40
#define AT_RESET 0xffffffff

#define BASIC_SIZE 0x20
#define EXTENDED_SIZE 0x68
#define REALIGNED (1U << 9) /* in the stacked xPSR */

static enum kti_return kind_of_return(uint64_t address)
{
	if (address == AT_RESET)
		return KTI_RETURN_NOWHERE;
	if (address >> 7 != AT_RESET >> 7 || address & 2)
		return KTI_RETURN_TO_CALLER;
	if (!(address & NO_CALLEE_SAVED) ||
	    !(address & SECURE_HANDLER) != !(address & SECURE_STACK))
		return KTI_RETURN_OUT_OF_SIGHT;
	return address & ON_PSP ? KTI_RETURN_BY_SECOND_STACK : KTI_RETURN_BY_STACK;
}

static void unstack(uint64_t exc_return, uint64_t address, struct kti_cursor frame,
		    struct kti_regs *regs)
{
	static const uint8_t order[] = { 0, 1, 2, 3, KTI_ARM_R12, KTI_ARM_LR, KTI_ARM_PC };

	for (size_t i = 0; i < KTI_COUNT(order); i++)
		kti_regs_set(regs, order[i], kti_take(&frame, 4));

	uint64_t xpsr = kti_take(&frame, 4);

	kti_regs_set(regs, KTI_ARM_XPSR, xpsr & ~REALIGNED);
	kti_regs_set(regs, KTI_ARM_SP,
		     address + (exc_return & NO_FLOATS ? BASIC_SIZE : EXTENDED_SIZE) +
			     (xpsr & REALIGNED ? 4 : 0));
	if (exc_return & ON_PSP)
		kti_regs_set(regs, KTI_ARM_PSP, regs->value[KTI_ARM_SP]);
}

const struct kti_stacking kti_cortex_m_stacking = { KTI_ARM_PSP, kind_of_return, unstack };
