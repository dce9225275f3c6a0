/* A memory operand is the last, as in "ld a0,8(a1)" or "amoadd.w a0,a1,(a2)". */
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/riscv/riscv.h"
#include "inspect/base/text.h"

void kti_riscv_read_accesses(const char *text, struct kti_accesses *accesses)
{
	const char *open = strchr(text, '('), *comma = strrchr(text, ',');
	struct kti_access access = { .reads = KTI_STARTS(text, "l", "fl", "amo"),
				     .writes = KTI_STARTS(text, "s", "fs", "amo"),
				     .index = KTI_NO_REG,
				     .scale = 1 };

	if (!open || !comma || (!access.reads && !access.writes))
		return;
	open++;
	access.displacement = strtoll(comma + 1, NULL, 10);
	access.base = kti_take_register(&kti_arch_riscv64, &open);
	access.is_partial = access.base == KTI_NO_REG;
	/* x0 is always zero, and no dump holds it. */
	if (!access.base)
		access.base = KTI_NO_REG;
	accesses->items[accesses->count++] = access;
}
