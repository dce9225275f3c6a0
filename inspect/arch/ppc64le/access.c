/* A memory operand is "8(r3)" or, where the mnemonic has an x, the sum of the last two registers.
 * A base of "0" is the number, and not r0. */
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/ppc64le/ppc64le.h"
#include "inspect/base/text.h"

static int take_base(const char **at, struct kti_access *access)
{
	bool is_zero = **at == '0';
	int reg = kti_take_register(&kti_arch_ppc64le, at);

	access->is_partial |= reg == KTI_NO_REG && !is_zero;
	return reg;
}

void kti_ppc64le_read_accesses(const char *text, struct kti_accesses *accesses)
{
	bool is_block = KTI_STARTS(text, "dcbz ");
	const char *open = strchr(text, '('), *at = strchr(text, is_block ? ' ' : ',');
	size_t name_len = strcspn(text, " .");
	struct kti_access access = {
		.reads = KTI_STARTS(text, "lb", "lh", "lw", "ld", "lq", "lf", "lv", "lx", "pl") &&
			 !KTI_STARTS(text, "lvs", "pla", "pli"),
		.writes = is_block || KTI_STARTS(text, "st", "pst"),
		.index = KTI_NO_REG,
		.scale = 1,
	};

	if (!at || (!access.reads && !access.writes))
		return;
	at++;
	if (open) {
		access.displacement = strtoll(at, NULL, 10);
		open++;
		access.base = take_base(&open, &access);
		access.is_partial |= kti_after(open, "),1") != NULL; /* relative to the pc */
	} else if (is_block || text[name_len - 1] == 'x') {
		access.base = take_base(&at, &access);
		at += *at == ',';
		access.index = kti_take_register(&kti_arch_ppc64le, &at);
		access.is_partial |= access.index == KTI_NO_REG;
	} else {
		return;
	}
	accesses->items[accesses->count++] = access;
}
