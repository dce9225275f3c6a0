#include "inspect/command/command.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/command/json.h"

#define MAX_SECONDS 9e9

const struct kti_command *const kti_commands[] = {
	&kti_summary_command,   &kti_panic_command,
	&kti_log_command,       &kti_threads_command,
	&kti_bt_command,        &kti_stacks_command,
	&kti_waits_command,     &kti_account_command,
	&kti_trace_command,     &kti_profile_command,
	&kti_stackshot_command, &kti_corpses_command,
	&kti_coverage_command,  &kti_save_command,
	&kti_sysctl_command,    &kti_modules_command,
	&kti_print_command,     &kti_type_command,
	&kti_sym_command,       &kti_memory_command,
	&kti_walk_command,      &kti_whatis_command,
	&kti_translate_command, &kti_search_command,
	&kti_report_command,    &kti_kcdata_command,
	&kti_serve_command,     &kti_gdb_command,
	&kti_stop_command,      &kti_continue_command,
	&kti_probe_command,     &kti_triage_command,
	&kti_help_command,      NULL,
};

const struct kti_command *kti_command_find(const char *name)
{
	for (const struct kti_command *const *command = kti_commands; *command; command++)
		if (!strcmp((*command)->name, name) ||
		    ((*command)->alias && !strcmp((*command)->alias, name)))
			return *command;
	return NULL;
}

static struct kti_error *run(struct kti_call *call)
{
	/* First, so that the flood of errors that it can cause does not crowd it out. */
	if (call->command->needs && call->target->damage)
		kti_report_note(call->report, "%s", call->target->damage);
	if (call->command->needs)
		call->report->why_absent = call->target->why_absent;
	if (call->command->needs >= KTI_NEEDS_KERNEL && !call->target->kernel)
		return kti_error(KTI_EFAILED,
				 "the text has no panic in it, so there is nothing for %s to show",
				 call->command->name);
	if (call->command->needs >= KTI_NEEDS_PROGRAM && !call->target->program.arch)
		return kti_error(KTI_EFAILED, "%s",
				 call->target->program.no_dwarf_reason
					 ? call->target->program.no_dwarf_reason
					 : "the text does not tell its architecture");
	return call->command->run(call);
}

enum kti_status kti_command_run(struct kti_call *call)
{
	const struct kti_command *command = call->command;

	kti_target_hold(call->target);

	struct kti_error *err = run(call), *broken = kti_target_release(call->target);

	/* What a broken link has caused would only mislead. */
	if (broken) {
		kti_report_clear(call->report);
		kti_fail(&broken, err);
		err = broken;
	}

	bool bad_usage = kti_error_is(err, KTI_EUSAGE), bad_script = kti_error_is(err, KTI_ESCRIPT),
	     failed = err && !call->rows;

	kti_report_damage(call->report, err);
	kti_arena_free(&call->arena);
	if (bad_usage)
		kti_report_note(call->report, "usage: %s%s%s", command->name,
				*command->usage ? " " : "", command->usage);
	if (bad_usage || bad_script)
		return KTI_BAD_USAGE;
	return failed                  ? KTI_NO_ANSWER
	       : call->report->damaged ? KTI_PARTIAL
				       : (enum kti_status)call->status;
}

struct kti_error *kti_check_output(const struct kti_call *call)
{
	return ferror(call->screen->file) ? kti_error(KTI_EINTERRUPTED, "the output was closed")
					  : kti_check_interrupt();
}

struct kti_error *kti_emit(struct kti_call *call, struct kti_value *row)
{
	KTI_TRY(kti_check_output(call));
	if (call->censor)
		call->censor(call->censor_arg, row);
	if (call->json && call->line) {
		kti_put_text(row, "command", call->command->name);
		kti_put_text(row, "command_line", call->line);
	}
	if (call->json) {
		kti_json_write(call->screen->file, row);
		fputc('\n', call->screen->file);
	} else {
		call->command->show(call->screen, row, !call->rows);
	}
	call->rows++;
	return NULL;
}

static const char *take_word(struct kti_call *call, size_t index)
{
	const char *word = call->words[index];

	memmove(call->words + index, call->words + index + 1,
		(--call->word_count - index) * sizeof(*call->words));
	return word;
}

bool kti_take_flag(struct kti_call *call, const char *flag)
{
	for (size_t i = 0; i < call->word_count; i++)
		if (!strcmp(call->words[i], flag))
			return take_word(call, i);
	return false;
}

bool kti_parse_number(const char *text, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, kti_after(text, "0x") ? 16 : 10);
	return isdigit((unsigned char)*text) && !*end && !errno;
}

bool kti_parse_seconds(const char *text, uint64_t *ns)
{
	char *end;
	double seconds = strtod(text, &end);

	if (end == text || *end || !(seconds >= 0 && seconds < MAX_SECONDS))
		return false;
	*ns = (uint64_t)(seconds * 1e9 + 0.5);
	return true;
}

const char *kti_take_text(struct kti_call *call, const char *option)
{
	for (size_t i = 0; i < call->word_count; i++) {
		const char *rest = kti_after(call->words[i], option);

		/* A number may follow a short option directly, as in -j4. */
		if (!rest ||
		    (*rest && *rest != '=' && (option[1] == '-' || !isdigit((unsigned char)*rest))))
			continue;
		take_word(call, i);
		return *rest                  ? rest + (*rest == '=')
		       : i < call->word_count ? take_word(call, i)
					      : "";
	}
	return NULL;
}

struct kti_error *kti_take_option(struct kti_call *call, const char *option, uint64_t *value)
{
	const char *text = kti_take_text(call, option);

	return !text || kti_parse_number(text, value)
		       ? NULL
		       : kti_error(KTI_EUSAGE, "%s needs a number", option);
}

struct kti_error *kti_take_seconds(struct kti_call *call, const char *option, uint64_t *ns)
{
	const char *text = kti_take_text(call, option);

	return !text || kti_parse_seconds(text, ns)
		       ? NULL
		       : kti_error(KTI_EUSAGE, "%s needs a number of seconds", option);
}

struct kti_error *kti_take_rest(struct kti_call *call, const char **text)
{
	if (!call->word_count)
		return kti_error(KTI_EUSAGE, "%s needs an argument", call->command->name);
	if (kti_after(*call->words, "--"))
		return kti_take_end(call);
	*text = take_word(call, 0);
	while (call->word_count)
		*text = kti_arena_format(&call->arena, "%s %s", *text, take_word(call, 0));
	return NULL;
}

struct kti_error *kti_take_end(struct kti_call *call)
{
	return call->word_count ? kti_error(KTI_EUSAGE, "%s does not take %s", call->command->name,
					    *call->words)
				: NULL;
}

struct kti_error *kti_take_expr(struct kti_call *call, struct kti_expr *expr)
{
	uint64_t cpu = UINT64_MAX;
	int crashed = 0;

	KTI_TRY(kti_take_option(call, "--cpu", &cpu));
	if (cpu == UINT64_MAX)
		kti_error_free(call->target->ops->crashed_cpu(call->target, &crashed));
	else if (cpu > INT32_MAX)
		return kti_error(KTI_ENOTFOUND, "there is no CPU %" PRIu64, cpu);
	*expr = (struct kti_expr){
		.program = &call->target->program,
		.arena = &call->arena,
		.cpu = cpu == UINT64_MAX ? (unsigned)KTI_MAX(crashed, 0) : (unsigned)cpu,
	};
	return NULL;
}

struct kti_error *kti_list_threads(struct kti_call *call, kti_threads *threads)
{
	if (!call->target->has_all_threads)
		kti_report_note(call->report, "a %s %s", call->target->format,
				call->target->is_snapshot
					? "does not list every thread"
					: "holds only the threads that were on a CPU");
	return call->target->ops->threads(call->target, &call->arena, threads);
}

struct kti_error *kti_unsupported(const struct kti_call *call)
{
	return kti_error(KTI_EFAILED, "`%s` is not available for %s targets", call->command->name,
			 call->target->kernel);
}

void kti_note_missing_image(struct kti_call *call)
{
	const struct kti_program *program = &call->target->program;

	if (program->no_dwarf_reason)
		kti_report_note(call->report, "frames have no %s: %s",
				kti_program_has_names(program) ? "lines" : "names or lines",
				program->no_dwarf_reason);
}
