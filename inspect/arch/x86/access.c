/* AT&T syntax: PREFIXES MNEMONIC SOURCE,DESTINATION, with %SEGMENT:DISPLACEMENT(BASE,INDEX,SCALE)
 * for memory. */
#include <stdlib.h>
#include <string.h>

#include "inspect/arch/x86/x86.h"
#include "inspect/base/text.h"

const char *kti_x86_skip_prefixes(const char *text)
{
	while (strchr(text, ' ') &&
	       KTI_STARTS(text, "lock ", "rep", "cs ", "ds ", "es ", "ss ", "data16 ", "addr32 ",
			  "notrack ", "bnd ", "rex", "xacquire ", "xrelease "))
		text = strchr(text, ' ') + 1;
	return text;
}

static void set_direction(struct kti_access *access, const char *mnemonic, bool is_last)
{
	if (KTI_STARTS(mnemonic, "xchg", "cmpxchg") ||
	    (is_last &&
	     KTI_STARTS(mnemonic, "add", "adc", "sub", "sbb", "and", "or", "xor", "inc", "dec",
			"neg", "not", "sh", "sa", "ro", "rc", "bts", "btr", "btc", "xadd")))
		access->reads = access->writes = true;
	else if (!is_last ||
		 KTI_STARTS(mnemonic, "cmp", "test", "bt", "push", "call", "jmp", "mul", "imul",
			    "div", "idiv", "ldmxcsr", "lgdt", "lidt", "xrstor", "fxrstor", "verw"))
		access->reads = true;
	else
		access->writes = KTI_STARTS(mnemonic, "mov", "vmov", "set", "stos", "pop",
					    "stmxcsr", "sgdt", "sidt", "xsave", "fxsave");
}

static int take_register(const struct kti_arch *arch, const char **at, struct kti_access *access)
{
	if (**at != '%')
		return KTI_NO_REG;
	++*at;

	int reg = kti_take_register(arch, at);

	access->is_partial |= reg == KTI_NO_REG || reg == (int)arch->pc;
	return reg;
}

/* Whether the operand is in memory. A bare number is, unless it is a branch's target. */
static bool read_operand(const struct kti_arch *arch, const char *at, bool is_branch,
			 struct kti_access *access)
{
	char *end;

	*access = (struct kti_access){ .base = KTI_NO_REG, .index = KTI_NO_REG, .scale = 1 };
	if (*at == '*')
		at++;
	else if (is_branch)
		return false;
	access->is_partial = KTI_STARTS(at, "%fs:", "%gs:");
	if (KTI_STARTS(at, "%cs:", "%ds:", "%es:", "%fs:", "%gs:", "%ss:"))
		at += strlen("%cs:");
	if (kti_after(at, "(%dx)") || !(*at == '(' || *at == '-' || kti_after(at, "0x")))
		return false;
	access->displacement = (int64_t)strtoull(at, &end, 16);
	at = end;
	if (*at++ != '(')
		return true;
	access->base = take_register(arch, &at, access);
	if (*at++ != ',')
		return true;
	access->index = take_register(arch, &at, access);
	if (*at == ',')
		access->scale = (unsigned)strtoul(at + 1, NULL, 10);
	return true;
}

/* NULL after the last. */
static const char *next_operand(const char *at)
{
	for (bool is_inside = false; *at && *at != ' '; at++) {
		if (*at == ',' && !is_inside)
			return at + 1;
		is_inside = *at == '(' || (is_inside && *at != ')');
	}
	return NULL;
}

void kti_x86_read_accesses(const struct kti_arch *arch, const char *text,
			   struct kti_accesses *accesses)
{
	const char *mnemonic = kti_x86_skip_prefixes(text), *at = strchr(mnemonic, ' ');
	bool is_branch = KTI_STARTS(mnemonic, "j", "call", "loop", "xbegin");

	/* These have the form of an access, and make none. */
	if (!at || KTI_STARTS(mnemonic, "lea", "nop", "prefetch", "ud", "invlpg", "."))
		return;
	for (at += strspn(at, " "); at && accesses->count < KTI_COUNT(accesses->items);
	     at = next_operand(at)) {
		struct kti_access *access = &accesses->items[accesses->count];

		if (!read_operand(arch, at, is_branch, access))
			continue;
		set_direction(access, mnemonic, !next_operand(at));
		/* A bit's number in a register can reach far beyond the operand. */
		access->is_partial |= kti_after(mnemonic, "bt") && !strchr(mnemonic, '$');
		accesses->count++;
	}
}
