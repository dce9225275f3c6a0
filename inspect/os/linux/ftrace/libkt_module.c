/* libkt's tracer, if its module is loaded. */
#include <string.h>

#include "inspect/model/trace.h"
#include "inspect/os/kt/hosted.h"
#include "inspect/os/linux/ftrace/ftrace.h"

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

/* The module's variables have no names without CONFIG_KALLSYMS_ALL, so its memory is searched. */
static void open_trace(struct kti_query *q, struct kti_trace *trace)
{
	struct kti_target *target = kti_target_of(q);

	kti_error_free(kti_program_list_modules(q->program));
	KTI_EACH(module, &q->program->modules) {
		if (strcmp(module->name, "kt") != 0)
			continue;
		KTI_EACH(span, &module->spans)
			if (!target->anchor)
				target->anchor = kti_anchor_in(q->program, *span);
		if (!target->anchor) {
			kti_raise(q, KTI_EABSENT, "the tracer of the module kt is not in the dump");
			return;
		}
		trace->boot_id = kti_linux_boot_id(q->program, q->arena);
		kti_hosted_trace(q, trace);
		return;
	}
}

const struct kti_subject kti_linux_libkt_module_subject = { .trace = open_trace };
