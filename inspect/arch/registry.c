#include "inspect/arch/registry.h"

#include <ctype.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "inspect/base/text.h"
#include "remote/machine.h"

#define ELF_LOONGARCH 258 /* missing from older C libraries */

/* clang-format off */
#define NAMED(id, machine, word, bfd, alignment, ...) \
	const struct kti_arch kti_arch_##id = \
		{ .name = #id, .elf_machine = machine, .word_size = word, .bfd_name = bfd, \
		  .code_alignment = alignment, __VA_ARGS__ }

NAMED(arm, EM_ARM, 4, "arm", 4, .aliases = { "arm32" }, .mach_cpu_type = 12,
      .symbol_mode_bits = 1, .bfd_options = "no-force-thumb");
NAMED(ppc64, EM_PPC64, 8, "powerpc:common64", 4, .aliases = { "powerpc64" });
NAMED(ppc, EM_PPC, 4, "powerpc:common", 4, .big_endian = true);
NAMED(mips, EM_MIPS, 4, "mips:isa32r2", 4);
NAMED(mips64, EM_MIPS, 8, "mips:isa64r2", 4);
NAMED(sparc64, EM_SPARCV9, 8, "sparc:v9b", 4, .big_endian = true);
NAMED(loongarch64, ELF_LOONGARCH, 8, "loongarch64", 4);
NAMED(xtensa, EM_XTENSA, 4, "xtensa", 1);
NAMED(parisc, EM_PARISC, 4, "hppa2.0", 4, .big_endian = true);
/* clang-format on */

static const struct kti_arch *const all[] = {
	&kti_arch_x86_64,  &kti_arch_aarch64,  &kti_arch_riscv64,
	&kti_arch_ppc64le, &kti_arch_s390x,    &kti_arch_i386,
	&kti_arch_arm,     &kti_arch_cortex_m, &kti_arch_riscv32,
	&kti_arch_ppc64,   &kti_arch_ppc,      &kti_arch_mips,
	&kti_arch_mips64,  &kti_arch_sparc64,  &kti_arch_loongarch64,
	&kti_arch_xtensa,  &kti_arch_parisc,   NULL,
};

const struct kti_arch *kti_arch_of_elf(unsigned machine, size_t word_size, bool big_endian)
{
	const struct kti_arch *found = NULL;

	/* A name alone covers both byte orders, and gives way to a full description. */
	for (size_t i = 0; all[i] && !(found && found->reg_count); i++)
		if (all[i]->elf_machine == machine && all[i]->word_size == word_size &&
		    (all[i]->big_endian == big_endian || !all[i]->reg_count))
			found = all[i];
	return found;
}

const struct kti_arch *kti_arch_of_mach(uint64_t cpu_type)
{
	for (size_t i = 0; cpu_type && all[i]; i++)
		if (all[i]->mach_cpu_type == cpu_type)
			return all[i];
	return NULL;
}

static bool is_first_word(const char *word, const char *text)
{
	return word && !strncasecmp(text, word, strlen(word)) &&
	       !isalnum((unsigned char)text[strlen(word)]);
}

const struct kti_arch *kti_arch_sibling(const struct kti_arch *arch)
{
	for (size_t i = 0; all[i]; i++)
		if (all[i] != arch && all[i]->elf_machine == arch->elf_machine)
			return all[i];
	return NULL;
}

const struct kti_arch *kti_arch_named(const char *text)
{
	for (size_t i = 0; all[i]; i++) {
		bool fits = is_first_word(all[i]->name, text);

		for (size_t alias = 0; alias < KTI_COUNT(all[i]->aliases); alias++)
			fits |= is_first_word(all[i]->aliases[alias], text);
		if (fits)
			return all[i];
	}
	return NULL;
}

const struct kti_arch *kti_arch_named_after(char separator, const char *text)
{
	const struct kti_arch *arch = NULL;

	while (!arch && (text = strchr(text, separator)))
		arch = kti_arch_named(++text);
	return arch;
}

const struct kti_arch *kti_arch_of_prstatus(size_t size, bool big_endian)
{
	for (size_t i = 0; size && all[i]; i++)
		if (all[i]->prstatus_size == size && all[i]->big_endian == big_endian)
			return all[i];
	return NULL;
}

const struct kti_arch *kti_arch_described(const char *description)
{
	const char *tag = strstr(description, "<architecture>");

	for (size_t i = 0; tag && all[i]; i++) {
		const char *rest =
			all[i]->gdb ? kti_after(strchr(tag, '>') + 1, all[i]->gdb->names) : NULL;

		if (rest && *rest == '<')
			return all[i];
	}
	return NULL;
}

const struct kti_arch *kti_arch_of_host(void)
{
#if defined(__x86_64__)
	return &kti_arch_x86_64;
#elif defined(__aarch64__)
	return &kti_arch_aarch64;
#elif defined(__riscv) && __riscv_xlen == 64
	return &kti_arch_riscv64;
#else
	return NULL;
#endif
}

struct kti_error *kti_arch_require(const struct kti_arch *arch, const char *format, ...)
{
	struct kti_arena arena = { 0 };
	const char *others = NULL, *last = NULL;
	va_list args;

	if (arch && arch->reg_count)
		return NULL;
	for (size_t i = 0; all[i]; i++) {
		if (all[i]->reg_count) {
			others = others ? kti_arena_format(&arena, "%s, %s", others, last) : last;
			last = all[i]->name;
		}
	}
	va_start(args, format);
	char *input = kti_vformat(format, args);
	va_end(args);

	struct kti_error *err =
		kti_error(KTI_EFAILED, "%s, and this version reads %s and %s", input, others, last);

	free(input);
	kti_arena_free(&arena);
	return err;
}

struct kti_error *kti_arch_for_elf(const char *noun, unsigned machine, size_t word_size,
				   bool big_endian, const struct kti_arch **arch)
{
	*arch = kti_arch_of_elf(machine, word_size, big_endian);
	if (*arch)
		return kti_arch_require(*arch, "the %s is of %s", noun, (*arch)->name);
	return kti_arch_require(NULL, "the %s is of ELF machine %u, %zu-bit %s-endian", noun,
				machine, 8 * word_size, big_endian ? "big" : "little");
}
