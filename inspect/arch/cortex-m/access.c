/* A memory operand is [BASE], [BASE, #OFFSET] or [BASE, INDEX, lsl #SHIFT]. An offset after the
 * bracket is added only after the access. An ldm or stm has its base before its list. */
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/cortex-m/cortex_m.h"
#include "inspect/base/text.h"

#define MAX_SHIFT 3

/* libopcodes calls r10, r11 and r12 by their old roles. */
static int take_register(const char **text)
{
	static const char *const roles[] = { "sl", "fp", "ip" };

	for (size_t i = 0; i < KTI_COUNT(roles); i++) {
		if (kti_after(*text, roles[i])) {
			*text += strlen(roles[i]);
			return 10 + (int)i;
		}
	}
	return kti_take_register(&kti_arch_cortex_m, text);
}

static void read_offset(const char *at, struct kti_access *access)
{
	if (kti_after(at, ", #")) {
		access->displacement = strtoll(kti_after(at, ", #"), NULL, 0);
	} else if ((at = kti_after(at, ", "))) {
		access->index = take_register(&at);
		access->is_partial |= access->index == KTI_NO_REG;
		if (kti_after(at, ", lsl #"))
			access->scale <<=
				KTI_MIN(strtoul(kti_after(at, ", lsl #"), NULL, 10), MAX_SHIFT);
	}
}

void kti_thumb_read_accesses(const char *text, struct kti_accesses *accesses)
{
	bool is_list = KTI_STARTS(text, "ldm", "stm", "vldm", "vstm");
	const char *at = strchr(text, is_list ? ' ' : '[');
	struct kti_access access = { .reads = KTI_STARTS(text, "ld", "vld", "tbb", "tbh"),
				     .writes = KTI_STARTS(text, "st", "vst"),
				     .index = KTI_NO_REG,
				     .scale = 1 };

	if (!at++ || (!access.reads && !access.writes))
		return;
	access.base = take_register(&at);
	/* A list that descends begins below its base, by its length. */
	access.is_partial = access.base == KTI_NO_REG || access.base == KTI_ARM_PC ||
			    KTI_STARTS(text, "ldmdb", "stmdb", "vldmdb", "vstmdb");
	if (!is_list)
		read_offset(at, &access);
	accesses->items[accesses->count++] = access;
}
