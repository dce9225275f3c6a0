/* The command line. */
#include <errno.h>
#include <ktinspect.h>
#include <string.h>
#include <unistd.h>

#include "inspect/base/text.h"
#include "inspect/command/line.h"
#include "inspect/command/settings.h"
#include "inspect/format/crash_folder.h"
#include "inspect/front/download.h"
#include "inspect/front/fatal.h"
#include "inspect/front/input.h"
#include "inspect/front/meter.h"
#include "inspect/front/shell.h"
#include "inspect/front/terminal.h"
#include "inspect/io/scratch.h"
#include "inspect/live/local.h"

/* For the other end of a pipeline to start. A pipe from ssh or a CI runner stays silent for good.
 */
#define PIPE_WAIT_MS 100

static const char usage[] =
	"usage: ktinspect [OPTIONS] TARGET [COMMAND [ARGS]]\n"
	"       ktinspect [OPTIONS] triage PATH...\n"
	"       ktinspect [OPTIONS] receive FOLDER\n"
	"\n"
	"TARGET is the core of a libkt kernel, of Linux or of a process; a log or a panic report;\n"
	"a stackshot, a corpse or a kdebug trace; a folder or an archive that holds one crash;\n"
	"or - for standard input. It may be compressed.\n"
	"A running one is remote:ADDRESS (a Unix socket, [udp:]HOST:PORT or serial device),\n"
	"pid:PID, /proc/kcore for this machine's Linux, or /dev/kt for libkt's Linux module.\n"
	"A kernel image may stand before or after it.\n"
	"With no command, ktinspect prints the summary and, on a terminal, opens a shell.\n"
	"Commands that are piped to it are run as with -c.\n"
	"\n"
	"  -k, --kernel PATH  a kernel image, a module, or a folder or package of them; may repeat\n"
	"      --force        use that image even if it does not match the target\n"
	"      --no-debuginfo use only what the target itself holds\n"
	"      --baseline F   the stackshot that a delta stackshot is to be joined to\n"
	"      --codes F      the names of a kdebug trace's events\n"
	"      --timebase N/D the nanoseconds in a tick of a kdebug trace\n"
	"      --link-timeout SECONDS  how long a running kernel may be silent (10)\n"
	"      --json         print one JSON object a line\n"
	"  -c 'CMD; CMD'      run several commands, going on after one fails\n"
	"      --no-pager     never use a pager\n"
	"  -h, --help         show this\n"
	"      --version      show the version\n"
	"\n"
	"Exit status: 0 a whole answer, 1 no answer, 2 bad usage, 3 a partial answer.\n"
	"\n"
	"Commands (`ktinspect help COMMAND` says more):\n";

struct arguments {
	struct kti_arena arena;
	struct kti_settings settings;
	KTI_VECTOR(const char *) parts, words;
	const char *target, *script;
	bool json, no_pager, help, version;
};

static bool take_flag(struct arguments *args, const char *word)
{
	const struct {
		const char *name;
		bool *value;
	} flags[] = {
		{ "--json", &args->json },       { "--no-pager", &args->no_pager },
		{ "--help", &args->help },       { "-h", &args->help },
		{ "--version", &args->version },
	};

	for (size_t i = 0; i < KTI_COUNT(flags); i++)
		if (!strcmp(word, flags[i].name))
			return *flags[i].value = true;
	return false;
}

/* Take an option that says how to open the target. *argv is left at the last word taken. */
static bool take_setting(struct arguments *args, char ***argv, struct kti_error **err)
{
	const char *word = strcmp(**argv, "-k") ? **argv : "--kernel", *value = strchr(word, '=');
	const char *name = kti_after(kti_arena_text(&args->arena, word, strcspn(word, "=")), "--");
	enum kti_setting_kind kind = name ? kti_setting_kind(name) : KTI_NO_SETTING;

	if (value)
		value++;
	else if (kind == KTI_SETTING_VALUE && (*argv)[1])
		value = *++*argv;
	if (kind)
		*err = kti_settings_set(&args->settings, name, value);
	return kind;
}

static bool takes_no_target(const char *word)
{
	const struct kti_command *command = kti_command_find(word);

	return command == &kti_triage_command || command == &kti_receive_command;
}

static bool is_probe(const char *word)
{
	return kti_command_find(word) == &kti_probe_command;
}

/* Our options may stand anywhere before "--". Others belong to the command, if it has begun. */
static struct kti_error *take_options(struct arguments *args, char **argv)
{
	struct kti_error *err = NULL;
	bool in_command = false;

	for (bool ended = false; *argv && !err; argv++) {
		bool is_option = !ended && **argv == '-' && argv[0][1];

		if (is_option && !strcmp(*argv, "-c")) {
			if (!*++argv)
				return kti_error(KTI_EUSAGE, "-c needs a value");
			args->script = args->script ? kti_arena_format(&args->arena, "%s;%s",
								       args->script, *argv)
						    : *argv;
		} else if (is_option && !strcmp(*argv, "--")) {
			ended = true;
		} else if (!is_option ||
			   !(take_flag(args, *argv) || take_setting(args, &argv, &err))) {
			if (is_option && !in_command)
				return kti_error(KTI_EUSAGE, "unknown option %s", *argv);
			in_command |= args->words.count ? kti_command_of_line(*argv) != NULL
							: takes_no_target(*argv) || is_probe(*argv);
			*KTI_PUSH(&args->arena, &args->words) = *argv;
		}
	}
	return err;
}

static const char *shift(struct arguments *args)
{
	args->words.count--;
	return *args->words.items++;
}

static bool names_help(const struct arguments *args)
{
	return args->words.count && !strcmp(*args->words.items, "help") && access("help", F_OK);
}

/* The other files of a split dump may follow it. */
static void take_target(struct arguments *args, const char *path)
{
	args->target = path;
	while (args->words.count && !kti_command_of_line(*args->words.items) &&
	       kti_path_is_part(*args->words.items) && !kti_path_is_image(path))
		*KTI_PUSH(&args->arena, &args->parts) = shift(args);
}

/* A script's #! line puts the command first, and the kernel comes among the script's arguments. */
static struct kti_error *put_kernel_first(struct arguments *args)
{
	const char **words = args->words.items;

	for (size_t i = 1; i < args->words.count; i++) {
		const char *word = words[i];

		if (kti_after(word, "remote:")) {
			memmove(words + 1, words, i * sizeof(*words));
			*words = word;
			return NULL;
		}
	}
	return kti_error(KTI_EUSAGE, "name the kernel to probe, as in remote:ADDRESS");
}

/* As for crash, a kernel image and the target may come in either order. */
static struct kti_error *take_second_file(struct arguments *args, const char *path)
{
	const char *image = path;

	if (kti_path_is_image(args->target) || kti_is_package(args->target)) {
		image = args->target;
		take_target(args, path);
	} else if (access(path, F_OK) && !strchr(path, '/')) {
		return kti_error(KTI_EUSAGE, "%s is neither a command nor a file", path);
	}
	return kti_settings_set(&args->settings, "kernel", image);
}

static struct kti_error *take_files(struct arguments *args)
{
	if (!args->words.count)
		return kti_error(KTI_EUSAGE, "name a core or a log");
	if (is_probe(*args->words.items) && access(*args->words.items, F_OK))
		KTI_TRY(put_kernel_first(args));
	if (kti_command_find(*args->words.items) && access(*args->words.items, F_OK))
		return kti_error(KTI_EUSAGE, "name a core or a log before the command %s",
				 *args->words.items);
	take_target(args, shift(args));
	if (args->words.count && !kti_command_of_line(*args->words.items))
		KTI_TRY(take_second_file(args, shift(args)));
	if (args->words.count && !kti_command_of_line(*args->words.items))
		return kti_error(KTI_EUSAGE, "there is no command %s", *args->words.items);
	return args->script && args->words.count
		       ? kti_error(KTI_EUSAGE, "give either -c or a command")
		       : NULL;
}

static enum kti_status show_version(struct kti_session *session)
{
	if (puts("ktinspect " KTINSPECT_VERSION) >= 0 && !fflush(stdout))
		return KTI_WHOLE;
	kti_report_note(&session->report, "cannot write the output: %s", strerror(errno));
	return KTI_NO_ANSWER;
}

static enum kti_status show_help(struct arguments *args, struct kti_session *session)
{
	const char *words[2] = { "help" };

	KTI_EACH(word, &args->words)
		if (!words[1] && kti_command_find(*word))
			words[1] = *word;
	session->no_pager = true;
	if (!words[1] && !session->json)
		fputs(usage, stdout);
	return kti_session_run(session, words, words[1] ? 2 : 1);
}

static enum kti_status run_commands(struct arguments *args, struct kti_session *session)
{
	if (args->script)
		return kti_session_run_at_once(session, args->script);
	if (args->words.count)
		return kti_session_run(session, args->words.items, args->words.count);

	enum kti_status status = kti_session_run(session, (const char *[]){ "summary" }, 1);

	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && session->target->kernel)
		kti_shell(session);
	else if (kti_input_has_commands(args->target, 0, NULL))
		kti_report_note(
			&session->report,
			"commands came late on standard input, and were not run; `-c -` waits");
	return status;
}

static enum kti_status run(struct arguments *args, char **argv, struct kti_session *session)
{
	struct kti_error *err = take_options(args, argv);
	struct kti_open_options *options = &args->settings.options;

	*session = (struct kti_session){ .json = args->json,
					 .no_pager = args->no_pager,
					 .names_commands = args->script };
	session->images = options->images;
	if (!err && args->version)
		return show_version(session);
	if (!err && args->help)
		return show_help(args, session);
	if (!err &&
	    (names_help(args) || (args->words.count && takes_no_target(*args->words.items))))
		return kti_session_run(session, args->words.items, args->words.count);
	if (err || (err = take_files(args))) {
		kti_report_note(&session->report, "%s; see ktinspect --help",
				kti_error_to_text(&args->arena, err));
		return KTI_BAD_USAGE;
	}
	if (args->script ? !strcmp(args->script, "-")
			 : !args->words.count && kti_input_has_commands(args->target, PIPE_WAIT_MS,
									&session->report)) {
		args->script = kti_read_commands(&args->arena);
		session->names_commands = true;
	}
	if (isatty(STDERR_FILENO))
		kti_unpack_progress = kti_show_unpacking;
	options->report = &session->report;
	options->parts = args->parts.items;
	options->part_count = args->parts.count;
	if (kti_after(args->target, "remote:") || kti_is_local(args->target) ||
	    kti_path_is_kcore(args->target))
		kti_terminal_catch_interrupt();
	else
		kti_meter_begin(NULL);
	err = kti_target_open(args->target, options, &session->target);
	kti_meter_end();
	if (err) {
		enum kti_status status = err->code == KTI_EUSAGE ? KTI_BAD_USAGE : KTI_NO_ANSWER;

		kti_report_damage(&session->report, err);
		return status;
	}
	return run_commands(args, session);
}

int main(int argc, char **argv)
{
	struct arguments args = { 0 };
	struct kti_session session;

	kti_install_signal_handlers();
	kti_terminal_buffer_output();
	kti_download_progress = kti_show_download;

	enum kti_status status = run(&args, argv + (argc > 0), &session);

	kti_session_tell(&session);
	kti_target_close(session.target);
	kti_arena_free(&session.focus.arena);
	kti_arena_free(&args.settings.arena);
	kti_arena_free(&args.arena);
	kti_check_heap();
	return (int)status;
}
