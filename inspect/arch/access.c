#include "inspect/arch/access.h"

#include <ctype.h>
#include <string.h>

#include "inspect/arch/code.h"

struct kti_accesses kti_read_accesses(const struct kti_arch *arch, const char *text)
{
	struct kti_accesses accesses = { 0 };

	if (arch->isa && arch->isa->read_accesses)
		arch->isa->read_accesses(text, &accesses);
	for (size_t i = 0; i < accesses.count; i++)
		accesses.items[i].is_narrow = arch->word_size == 4;
	return accesses;
}

static bool read_register(const struct kti_regs *regs, int reg, uint64_t *value)
{
	*value = 0;
	if (reg == KTI_NO_REG)
		return true;
	if (!regs || !kti_regs_has(regs, (unsigned)reg))
		return false;
	*value = regs->value[reg];
	return true;
}

bool kti_access_address(const struct kti_access *access, const struct kti_regs *regs,
			uint64_t *address)
{
	uint64_t base, index;

	if (access->is_partial || !read_register(regs, access->base, &base) ||
	    !read_register(regs, access->index, &index))
		return false;
	if (access->extension != KTI_WHOLE_INDEX)
		index = (uint32_t)index;
	if (access->extension == KTI_SIGNED_INDEX)
		index = kti_sign_extend(index, 32);
	*address = base + index * access->scale + (uint64_t)access->displacement;
	if (access->is_narrow)
		*address = (uint32_t)*address;
	return true;
}

int kti_take_register(const struct kti_arch *arch, const char **text)
{
	const char *name = *text;

	while (isalnum((unsigned char)**text))
		++*text;

	size_t len = (size_t)(*text - name);

	for (unsigned i = 0; i < arch->reg_count; i++)
		if (strlen(arch->reg_names[i]) == len && !strncmp(arch->reg_names[i], name, len))
			return (int)i;
	return KTI_NO_REG;
}
