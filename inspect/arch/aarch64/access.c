/* A memory operand is [BASE], [BASE, #OFFSET] or [BASE, INDEX, EXTENSION #SHIFT]. An offset after
 * the bracket is added only after the access. */
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/aarch64/aarch64.h"
#include "inspect/base/text.h"

#define MAX_SHIFT 4

static void read_index(const char *at, struct kti_access *access)
{
	char name[] = "x00";
	const char *wide = name, *shift = strchr(at, '#');

	/* w3 is the low half of x3. */
	memcpy(name + 1, at + 1, strnlen(at + 1, 2));
	access->index = kti_take_register(&kti_arch_aarch64, &wide);
	access->is_partial |= (*at != 'x' && *at != 'w') || access->index == KTI_NO_REG;
	if (*at == 'w')
		access->extension = strstr(at, "sxtw") ? KTI_SIGNED_INDEX : KTI_UNSIGNED_INDEX;
	if (shift)
		access->scale <<= KTI_MIN(strtoul(shift + 1, NULL, 10), MAX_SHIFT);
}

void kti_aarch64_read_accesses(const char *text, struct kti_accesses *accesses)
{
	const char *at = strstr(text, " [");
	bool is_atomic = KTI_STARTS(text, "cas", "swp", "ldadd", "ldclr", "ldeor", "ldset", "ldsm",
				    "ldum", "stadd", "stclr", "steor", "stset", "stsm", "stum");
	struct kti_access access = { .reads = is_atomic || kti_after(text, "ld"),
				     .writes = is_atomic || kti_after(text, "st"),
				     .index = KTI_NO_REG,
				     .scale = 1 };

	if (!at || (!access.reads && !access.writes))
		return;
	at += strlen(" [");
	access.base = kti_take_register(&kti_arch_aarch64, &at);
	access.is_partial = access.base == KTI_NO_REG || strstr(at, "mul vl");
	if (kti_after(at, ", #"))
		access.displacement = strtoll(kti_after(at, ", #"), NULL, 0);
	else if (kti_after(at, ", ") && at[2])
		read_index(kti_after(at, ", "), &access);
	accesses->items[accesses->count++] = access;
}
