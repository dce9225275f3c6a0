/* libkt's tracer, if its module is loaded. */
#include <string.h>

#include "inspect/kernel/kt/hosted.h"
#include "inspect/kernel/linux/linux.h"
#include "inspect/kernel/trace.h"

#define BOOT_ID_SIZE 16

const char *kti_linux_boot_id(struct kti_program *program, struct kti_arena *arena)
{
	const struct kti_symbol *symbol = kti_program_symbol(program, "sysctl_bootid");
	uint8_t id[BOOT_ID_SIZE];

	if (!symbol ||
	    !kti_succeeded(kti_memory_read(program->memory, symbol->address, id, sizeof(id), NULL)))
		return NULL;

	const char *hex = kti_arena_hex(arena, id, sizeof(id));

	return hex[strspn(hex, "0")] ? kti_arena_format(arena, "%.8s-%.4s-%.4s-%.4s-%s", hex,
							hex + 8, hex + 12, hex + 16, hex + 20)
				     : KTI_UNREAD_BOOT_ID;
}

/* Its variables have no names in a kernel without CONFIG_KALLSYMS_ALL, so it is searched. */
struct kti_error *kti_linux_module_trace(struct kti_target *target, struct kti_arena *arena,
					 struct kti_trace *trace)
{
	struct kti_program *program = &target->program;

	kti_error_free(kti_program_list_modules(program));
	KTI_EACH(module, &program->modules) {
		if (strcmp(module->name, "kt") != 0)
			continue;
		KTI_EACH(span, &module->spans)
			if (!target->anchor)
				target->anchor = kti_anchor_in(program, *span);
		if (!target->anchor)
			return kti_error(KTI_EABSENT,
					 "the tracer of the module kt is not in the dump");
		trace->boot_id = kti_linux_boot_id(program, arena);
		return kti_hosted_trace(target, arena, trace);
	}
	return NULL;
}
