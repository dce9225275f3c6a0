/* Finds VMCOREINFO in a running guest. QEMU's gdb server does not say where it is. */
#include <elf.h>
#include <string.h>

#include "inspect/os/linux/boot/guest.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"

#define PAGE_SIZE 4096
#define STRIDE (2 << 20)
#define ZONE_BOUNDARY (1ULL << 32)
#define UTSNAME_SIZE 400

static bool has_cpu_in_kernel(const struct kti_core *core)
{
	struct kti_regs regs;

	for (const struct kti_note *note = NULL;
	     (note = kti_core_note(core, "CORE", NT_PRSTATUS, note));)
		if (kti_regs_from_prstatus(core->arch, note->payload, &regs) &&
		    kti_is_upper_half(core->arch, regs.value[core->arch->pc]))
			return true;
	return false;
}

/* RAM survives a reboot, and with it the note of a kernel that is gone. The CPUs' own page tables
 * tell them apart, though in user mode those may not map the kernel. */
static struct kti_cursor current_at(const struct kti_core *core, uint64_t address,
				    struct kti_arena *arena)
{
	struct kti_cursor info = kti_vmcoreinfo_at(core->live->uncached, address, arena);
	const char *release = kti_vmcoreinfo_text(info, "OSRELEASE", arena);
	char names[UTSNAME_SIZE];
	uint64_t symbol;

	if (!release || !kti_vmcoreinfo_number(info, "SYMBOL(init_uts_ns)", 16, &symbol))
		return (struct kti_cursor){ 0 };
	if (kti_succeeded(kti_memory_read(core->virtual, symbol, names, sizeof(names), NULL))
		    ? !memmem(names, sizeof(names), release, strlen(release) + 1)
		    : has_cpu_in_kernel(core))
		return (struct kti_cursor){ 0 };
	core->live->hint = address;
	return info;
}

/* The note is allocated early, so it lies near the start of some zone. The zones are searched side
 * by side.
 */
struct kti_cursor kti_vmcoreinfo_in_guest(const struct kti_core *core, struct kti_arena *arena)
{
	struct kti_cursor found = core->live->hint ? current_at(core, core->live->hint, arena)
						   : (struct kti_cursor){ 0 };
	KTI_VECTOR(struct kti_span) zones = { 0 };

	KTI_EACH(range, &core->ranges) {
		uint64_t low =
			kti_span_has(*range, ZONE_BOUNDARY) ? ZONE_BOUNDARY - range->start : 0;

		*KTI_PUSH(arena, &zones) = (struct kti_span){ range->start, low };
		*KTI_PUSH(arena, &zones) =
			(struct kti_span){ range->start + low, range->size - low };
	}
	for (uint64_t from = 0, left = true; left; from += STRIDE) {
		left = false;
		KTI_EACH(zone, &zones) {
			for (uint64_t at = from; at < KTI_MIN(from + STRIDE, zone->size);
			     at += PAGE_SIZE) {
				if (found.left || kti_interrupted || core->live->has_failed)
					return found;
				found = current_at(core, zone->start + at, arena);
				left = true;
			}
		}
	}
	return found;
}
