/* Commands. Each turns a target's records into rows; its text form is made from those rows alone,
 * so that text and JSON cannot disagree. */
#ifndef KTI_COMMAND_H
#define KTI_COMMAND_H

#include "inspect/command/screen.h"
#include "inspect/debug/expr.h"
#include "inspect/kernel/target.h"

struct kti_call {
	const struct kti_command *command;
	struct kti_target *target; /* NULL only for a command that needs none */
	struct kti_report *report;
	struct kti_arena arena; /* freed when the command ends */
	const char **words;     /* the arguments that have not been taken */
	size_t word_count;

	struct kti_screen *screen;
	bool json;
	const char *line; /* if not NULL, each JSON row names the command and this line */
	size_t rows;
	int status; /* of a whole answer: what a D script gave to exit() */

	/* If this is set, it may change each row before that is shown. */
	void (*censor)(void *arg, struct kti_value *row);
	void *censor_arg;

	/* For a command that opens targets of its own. `progress` may be NULL. */
	const struct kti_search_options *images;
	void (*progress)(size_t done, size_t total);
};

struct kti_command {
	const char *name;
	const char *alias;
	const char *usage; /* of its arguments */
	const char *summary;
	const char *details; /* lines that end in "\n" */
	enum {
		KTI_NEEDS_NOTHING,
		KTI_NEEDS_TARGET,
		KTI_NEEDS_KERNEL,  /* a text with no panic will not do */
		KTI_NEEDS_PROGRAM, /* nor a record that has lost its architecture */
	} needs;
	bool takes_expression; /* for completion */
	bool lingers;          /* it runs until it is ended, so a pager would be in the way */

	/* A failure after some rows makes the answer partial. */
	struct kti_error *(*run)(struct kti_call *call);
	void (*show)(struct kti_screen *screen, const struct kti_value *row, bool is_first);
};

/* In the order that help lists them, and ending with NULL. */
extern const struct kti_command *const kti_commands[];

/* By name or alias. NULL if there is none. */
const struct kti_command *kti_command_find(const char *name);

/* These are also the exit statuses. */
enum kti_status {
	KTI_WHOLE = 0,
	KTI_NO_ANSWER = 1,
	KTI_BAD_USAGE = 2,
	KTI_PARTIAL = 3,
};

/* Run call->command. What went wrong is left in call->report. */
enum kti_status kti_command_run(struct kti_call *call);

/* ---- For commands */

/* Both fail if the output is closed or the user has interrupted. */
KTI_CHECKED struct kti_error *kti_check_output(const struct kti_call *call);
KTI_CHECKED struct kti_error *kti_emit(struct kti_call *call, struct kti_value *row);

/* Each takes what it finds out of the call's words. */
bool kti_take_flag(struct kti_call *call, const char *flag);
/* An option's value: NULL if the option is absent, and "" if only its value is. */
const char *kti_take_text(struct kti_call *call, const char *option);
/* Leaves *value alone if the option is absent. */
KTI_CHECKED struct kti_error *kti_take_option(struct kti_call *call, const char *option,
					      uint64_t *value);
KTI_CHECKED struct kti_error *kti_take_seconds(struct kti_call *call, const char *option,
					       uint64_t *ns);
/* The remaining words, joined. Fails if there are none. */
KTI_CHECKED struct kti_error *kti_take_rest(struct kti_call *call, const char **text);
/* Fails if any word remains. */
KTI_CHECKED struct kti_error *kti_take_end(struct kti_call *call);

bool kti_parse_number(const char *text, uint64_t *value);
bool kti_parse_seconds(const char *text, uint64_t *ns);

/* Take --cpu, and set up to evaluate expressions on that CPU, or else on the one that crashed. */
KTI_CHECKED struct kti_error *kti_take_expr(struct kti_call *call, struct kti_expr *expr);

/* The target's threads, with a note if it does not hold them all. */
KTI_CHECKED struct kti_error *kti_list_threads(struct kti_call *call, kti_threads *threads);

/* The error for a command that this kernel's adapter cannot serve. */
KTI_CHECKED struct kti_error *kti_unsupported(const struct kti_call *call);

/* Tell the user, once, if frames will lack names or lines. */
void kti_note_missing_image(struct kti_call *call);

extern const struct kti_command kti_summary_command, kti_panic_command, kti_log_command,
	kti_threads_command, kti_bt_command, kti_stacks_command, kti_waits_command,
	kti_account_command, kti_trace_command, kti_profile_command, kti_stackshot_command,
	kti_corpses_command, kti_save_command, kti_sysctl_command, kti_modules_command,
	kti_print_command, kti_type_command, kti_sym_command, kti_memory_command,
	kti_kcdata_command, kti_help_command;
extern const struct kti_command kti_walk_command, kti_whatis_command, kti_translate_command,
	kti_search_command, kti_report_command, kti_serve_command, kti_gdb_command,
	kti_stop_command, kti_continue_command, kti_probe_command, kti_triage_command,
	kti_coverage_command;

#endif
