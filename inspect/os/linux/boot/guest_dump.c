/* Finds VMCOREINFO in a guest's dump that has no note for it. RAM survives a reboot, and with it
 * the notes and page tables of kernels that are gone, so each find is checked against the CPUs. */
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/progress.h"
#include "inspect/os/linux/boot/guest.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"

#define PAGE_SIZE 4096
#define UTSNAME_SIZE 400

enum verdict {
	STALE,
	POSSIBLE,
	CURRENT,
};

static bool has_own_release(struct kti_linux *kernel, uint64_t names_at, struct kti_arena *arena)
{
	const char *release = kti_vmcoreinfo_text(kernel->info, "OSRELEASE", arena);
	char names[UTSNAME_SIZE];
	struct kti_error *err =
		kti_memory_read(&kernel->paging.memory, names_at, names, sizeof(names), NULL);
	bool is_so = err ? err->code == KTI_ETRUNCATED
			 : release && memmem(names, sizeof(names), release, strlen(release) + 1);

	kti_error_free(err);
	return is_so;
}

/* Of the CPUs in kernel mode, at least one must be running this kernel's code on a stack of its. */
static enum verdict judge_by_registers(const struct kti_linux *kernel)
{
	const struct kti_arch *arch = kernel->core->arch;
	enum verdict verdict = POSSIBLE;
	struct kti_page_walk code, stack;
	struct kti_regs regs;

	for (const struct kti_note *note = NULL;
	     (note = kti_core_note(kernel->core, "CORE", NT_PRSTATUS, note));) {
		if (!kti_regs_from_prstatus(arch, note->payload, &regs) ||
		    !kti_paging_is_kernels(&kernel->paging, regs.value[arch->pc]))
			continue;

		struct kti_error *err =
			kti_paging_walk(&kernel->paging, regs.value[arch->pc], &code);

		kti_fail(&err, kti_paging_walk(&kernel->paging, regs.value[arch->sp] - 1, &stack));

		bool is_unknown = kti_error_is(err, KTI_ETRUNCATED);

		if (kti_succeeded(err) && code.executable)
			return CURRENT;
		if (is_unknown)
			return POSSIBLE;
		verdict = STALE;
	}
	return verdict;
}

static enum verdict judge(struct kti_linux *kernel, struct kti_arena *arena)
{
	uint64_t names_at, slide = 0;

	/* Any note proves that this is Linux, so that the architecture is refused by name. */
	if (!kti_linux_arch_of(kernel->core->arch))
		return CURRENT;
	if (!kti_succeeded(kti_linux_map_memory(kernel)) ||
	    !kti_vmcoreinfo_number(kernel->info, "SYMBOL(init_uts_ns)", 16, &names_at) ||
	    !has_own_release(kernel, names_at, arena))
		return STALE;
	if (kernel->arch->is_in_cpu_tables && kernel->arch->is_in_cpu_tables(kernel, names_at))
		return CURRENT;

	enum verdict verdict = judge_by_registers(kernel);

	if (verdict != CURRENT)
		return verdict;
	if (kti_core_note(kernel->core, "QEMU", 0, NULL))
		return STALE;
	/* Two boots can share their addresses, unless a wide KASLR has moved them. */
	kti_vmcoreinfo_number(kernel->info, "KERNELOFFSET", 16, &slide);
	return kernel->arch->has_wide_kaslr && slide ? CURRENT : POSSIBLE;
}

static bool are_equal(struct kti_cursor a, struct kti_cursor b)
{
	return a.left == b.left && !memcmp(a.at, b.at, a.left);
}

/* The size of the whole pages that follow the one at an offset, and are missing as that one is. */
static uint64_t missing_after(struct kti_memory *memory, struct kti_span range, uint64_t offset)
{
	uint64_t at = range.start + offset, last = range.start + (range.size - 1);

	if (kti_succeeded(kti_memory_read(memory, at, &(char){ 0 }, 1, NULL)))
		return 0;

	uint64_t end = kti_memory_end_of_hole(memory, at, last);

	return (KTI_MIN(end, last) - at) / PAGE_SIZE * PAGE_SIZE;
}

/* The kernel's own copy starts a page. */
static struct kti_error *search(const struct kti_core *core, struct kti_arena *arena,
				struct kti_cursor *found)
{
	struct kti_linux *kernel = kti_alloc(1, sizeof(*kernel));
	struct kti_arena scratch = { 0 };
	enum verdict best = STALE;
	bool has_any = false, has_rival = false;

	kernel->core = core;
	KTI_EACH(range, &core->ranges) {
		for (uint64_t offset = (0 - range->start) % PAGE_SIZE;
		     offset < range->size && best != CURRENT && !kti_interrupted;
		     offset += PAGE_SIZE) {
			kti_progress("seeking VMCOREINFO", offset, range->size);
			kernel->info =
				kti_vmcoreinfo_at(core->physical, range->start + offset, &scratch);
			if (!kernel->info.left) {
				offset += missing_after(core->physical, *range, offset);
				continue;
			}

			enum verdict verdict = judge(kernel, &scratch);

			has_any = true;
			has_rival |= verdict && best && !are_equal(*found, kernel->info);
			if (verdict > best)
				*found = kti_vmcoreinfo_at(core->physical, range->start + offset,
							   arena);
			best = KTI_MAX(best, verdict);
			kti_arena_reset(&scratch);
		}
	}
	kti_arena_free(&scratch);
	kti_arena_free(&kernel->target.program.arena);
	free(kernel);
	if (best == CURRENT || !has_any || (best && !has_rival))
		return NULL;
	return kti_error(
		KTI_EFAILED,
		"the dump has no VMCOREINFO note, and its RAM has %s; give QEMU -device vmcoreinfo",
		best ? "those of several boots, which its CPUs do not tell apart"
		     : "only that of a kernel which its CPUs are no longer running");
}

struct kti_error *kti_vmcoreinfo_in_dump(const struct kti_core *core, struct kti_arena *arena,
					 struct kti_cursor *found)
{
	const struct kti_linux_arch *arch = kti_linux_arch_of(core->arch);
	uint64_t address = arch && arch->info_address ? arch->info_address(core) : 0;

	if (address && (*found = kti_vmcoreinfo_at(core->physical, address, arena)).left)
		return NULL;
	return search(core, arena, found);
}
