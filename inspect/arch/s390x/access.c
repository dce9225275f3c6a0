/* A memory operand is DISPLACEMENT(BASE), DISPLACEMENT(INDEX,BASE) or DISPLACEMENT(LENGTH,BASE). r0
 * there stands for no register. Shifts, branches and `la` have such operands too, and touch
 * nothing.
 */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/s390x/s390x.h"
#include "inspect/base/text.h"

static int take_register(const char **at)
{
	if (**at != '%') {
		*at += strspn(*at, "0123456789");
		return KTI_NO_REG;
	}
	++*at;

	int reg = kti_take_register(&kti_arch_s390x, at);

	return reg ? reg : KTI_NO_REG;
}

/* `open` is at the operand's parenthesis, and a mnemonic comes before it. */
static struct kti_access operand_at(const char *open)
{
	struct kti_access access = { .index = KTI_NO_REG, .scale = 1 };
	const char *at = open;

	while (isdigit((unsigned char)at[-1]) || at[-1] == '-')
		at--;
	access.displacement = strtoll(at, NULL, 10);
	at = open + 1;
	access.is_partial = kti_after(at, "%v");
	access.base = take_register(&at);
	if (*at++ == ',') {
		access.index = access.base;
		access.base = take_register(&at);
	}
	if (access.base == KTI_NO_REG) {
		access.base = access.index;
		access.index = KTI_NO_REG;
	}
	return access;
}

void kti_s390x_read_accesses(const char *text, struct kti_accesses *accesses)
{
	bool updates = KTI_STARTS(text, "cs", "cds", "laa", "lan", "lao", "lax", "asi ", "agsi ",
				  "alsi ", "algsi ", "ni ", "niy ", "oi ", "oiy ", "xi ", "xiy ",
				  "nc ", "oc ", "xc ");
	bool stores = KTI_STARTS(text, "st", "mv", "vst");
	bool loads = KTI_STARTS(text, "l", "c", "a", "ic", "tm", "n", "o", "x", "m", "d", "s ",
				"sy ", "sg", "sh", "sl ", "sly ", "slg", "slb", "vl ", "vlm ") &&
		     !KTI_STARTS(text, "la ", "lay ", "lae", "nop", "mc ", "diag", "mvcl", "clcl");
	const char *first = strchr(text, '('), *second = first ? strchr(first + 1, '(') : NULL;

	if (!first || (!updates && !stores && !loads))
		return;
	if (second) {
		accesses->items[accesses->count] = operand_at(second);
		accesses->items[accesses->count++].reads = true;
	}

	struct kti_access *access = &accesses->items[accesses->count++];

	*access = operand_at(first);
	access->reads = !stores;
	access->writes = stores || updates;
}
