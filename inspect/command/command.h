/* Commands. Each turns a target's records into rows; its text form is made from those rows alone,
 * so that text and JSON cannot disagree. */
#ifndef KTI_COMMAND_H
#define KTI_COMMAND_H

#include "inspect/lang/expr.h"
#include "inspect/model/subject.h"
#include "inspect/model/view.h"
#include "inspect/render/screen.h"

typedef void kti_show_fn(struct kti_screen *screen, const struct kti_value *row, bool is_first);

struct kti_call {
	const struct kti_command *command;
	struct kti_target *target; /* NULL only for a command that needs none */
	struct kti_report *report;
	struct kti_focus *focus; /* of the session; may be NULL */
	struct kti_arena arena;  /* freed when the command ends */
	const char **words;      /* after the name; by the time of `run`, only the operands */
	size_t word_count;

	/* Set before the command's `run`. */
	struct kti_query query;
	struct kti_args args;
	const struct kti_view *view; /* NULL unless the command is one */
	const struct kti_column *columns;
	kti_show_fn *show; /* `run` may choose another */
	/* Rows go to `sink`. It is the printer, unless a pipeline puts its stages before that. */
	struct kti_row_sink *sink, *printer;

	struct kti_screen *screen;
	bool json;
	const char *line; /* if not NULL, each JSON row names the command and this line */
	size_t rows;      /* that the command has given to its sink */
	int status;       /* of a whole answer: what a D script gave to exit() */

	/* If set, this is called to hide secrets in each row before the row is printed. */
	void (*censor)(void *arg, struct kti_value *row);
	void *censor_arg;

	bool is_nested; /* its output is for another command, and not for the user */
	/* For a command that opens targets of its own. `progress` may be NULL. */
	const struct kti_search_options *images;
	void (*progress)(size_t done, size_t total);
};

struct kti_command {
	const char *name;
	const char *alias;
	const char *usage; /* of its operands; NULL if it takes none */
	const char *summary;
	const char *details;              /* lines that end in "\n", or NULL */
	const struct kti_option *options; /* NULL if it has none */
	const struct kti_column *columns; /* every key that its rows can have */
	const struct kti_view *view;      /* that it was made from, or NULL */
	enum kti_group group;
	enum {
		KTI_NEEDS_NOTHING,
		KTI_NEEDS_TARGET,
		KTI_NEEDS_KERNEL,  /* a text with no panic will not do */
		KTI_NEEDS_PROGRAM, /* nor a record that has lost its architecture */
	} needs;
	enum kti_bars {
		KTI_BARS_BEGIN_STAGES,
		KTI_BARS_ARE_OWN, /* it runs the stages before any `bt` itself */
		KTI_BARS_ARE_C,
	} bars; /* what a | among its words means */
	bool takes_expression;
	bool takes_dashes; /* an undeclared option is passed on as an operand */
	bool lingers;      /* it runs until it is ended, so a pager would be in the way */

	/* Fails if the target cannot answer; `help` then omits the command. May be NULL. */
	struct kti_error *(*check)(const struct kti_call *call);
	/* A failure after some rows makes the answer partial. */
	struct kti_error *(*run)(struct kti_call *call);
	/* If this is NULL, the rows are shown as a table of the columns. */
	kti_show_fn *show;
};

/* These are also the exit statuses. */
enum kti_status {
	KTI_WHOLE = 0,
	KTI_NO_ANSWER = 1,
	KTI_BAD_USAGE = 2,
	KTI_PARTIAL = 3,
};

/* Run call->command. What went wrong is left in call->report. */
enum kti_status kti_command_run(struct kti_call *call);
/* The same, for a caller that holds the target and frees the arena itself. */
KTI_CHECKED struct kti_error *kti_command_answer(struct kti_call *call);

/* Whether the target can answer the command when it has no options. Any command suits NULL. */
bool kti_command_suits(const struct kti_command *command, struct kti_target *target);
/* Its options and operands, as in "[-n COUNT] ADDRESS". */
const char *kti_command_usage(struct kti_arena *arena, const struct kti_command *command);

/* ---- For commands */

/* Whether the rows are for a program or a pipeline, and not straight for a reader. */
static inline bool kti_rows_are_data(const struct kti_call *call)
{
	return call->json || call->sink != call->printer;
}

/* These two fail with KTI_EINTERRUPTED if the output is closed or the user has interrupted.
 * kti_emit also does when no more rows are wanted, which is no failure of the command. */
KTI_CHECKED struct kti_error *kti_check_output(const struct kti_call *call);
KTI_CHECKED struct kti_error *kti_emit(struct kti_call *call, struct kti_value *row);

/* The operands, joined. Fails if there are none. */
KTI_CHECKED struct kti_error *kti_take_rest(struct kti_call *call, const char **text);
/* Fails if any operand remains. */
KTI_CHECKED struct kti_error *kti_take_end(struct kti_call *call);

#define KTI_CPU_OPTION                                                                          \
	{                                                                                       \
		"cpu", KTI_TAKES_NUMBER("N"), .help = "whose copy of a per-CPU variable to use" \
	}

/* Set up to evaluate expressions on the CPU that --cpu names, or else on the current thread's. */
KTI_CHECKED struct kti_error *kti_take_expr(struct kti_call *call, struct kti_expr *expr);

/* The target's threads, with a note if it does not hold them all. */
KTI_CHECKED struct kti_error *kti_list_threads(struct kti_call *call, kti_threads *threads);

/* Append the threads that each word names by tid, name or address. Fails if a word names none, but
 * goes on to the rest. */
KTI_CHECKED struct kti_error *kti_find_threads(struct kti_call *call, const char *const *words,
					       size_t count, kti_threads *found);

/* The `check` of a command that only reads memory. */
KTI_CHECKED struct kti_error *kti_check_memory(const struct kti_call *call);
/* The error for a command that this kernel's adapter cannot serve. */
KTI_CHECKED struct kti_error *kti_unsupported(const struct kti_call *call);

/* Note that frames lack names or lines: once in a run or a shell, and not after --no-debuginfo. */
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
	kti_coverage_command, kti_thread_command, kti_frame_command, kti_up_command,
	kti_regs_command, kti_dis_command, kti_down_command, kti_why_command, kti_system_command;
extern const struct kti_command kti_receive_command;

#endif
