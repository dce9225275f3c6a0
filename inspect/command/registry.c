#include "inspect/command/registry.h"

#include <assert.h>
#include <string.h>

#include "inspect/command/view.h"
#include "inspect/os/views.h"

#define MAX_VIEWS 128

static const struct kti_command *const commands[] = {
	&kti_summary_command,
	&kti_why_command,
	&kti_panic_command,
	&kti_log_command,
	&kti_threads_command,
	&kti_bt_command,
	&kti_thread_command,
	&kti_frame_command,
	&kti_up_command,
	&kti_down_command,
	&kti_regs_command,
	&kti_dis_command,
	&kti_stacks_command,
	&kti_waits_command,
	&kti_account_command,
	&kti_trace_command,
	&kti_profile_command,
	&kti_stackshot_command,
	&kti_corpses_command,
	&kti_coverage_command,
	&kti_save_command,
	&kti_system_command,
	&kti_sysctl_command,
	&kti_modules_command,
	&kti_print_command,
	&kti_type_command,
	&kti_sym_command,
	&kti_memory_command,
	&kti_walk_command,
	&kti_whatis_command,
	&kti_translate_command,
	&kti_search_command,
	&kti_report_command,
	&kti_kcdata_command,
	&kti_serve_command,
	&kti_gdb_command,
	&kti_stop_command,
	&kti_continue_command,
	&kti_probe_command,
	&kti_triage_command,
	&kti_receive_command,
	&kti_help_command,
	NULL,
};

const struct kti_command *kti_command_at(size_t index)
{
	/* A view's command is made when it is first wanted. */
	static struct kti_command of_views[MAX_VIEWS];

	for (const struct kti_command *const *command = commands; *command; command++)
		if (!index--)
			return *command;

	const struct kti_view *view = kti_known_view(index);

	assert(index < MAX_VIEWS);
	if (view && !of_views[index].view)
		of_views[index] = kti_command_of_view(view);
	return view ? &of_views[index] : NULL;
}

const struct kti_command *kti_command_find(const char *name)
{
	const struct kti_command *command;

	for (size_t i = 0; (command = kti_command_at(i)); i++)
		if (!strcmp(command->name, name) ||
		    (command->alias && !strcmp(command->alias, name)))
			break;
	return command;
}
