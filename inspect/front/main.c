/* The command line. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inspect/base/text.h"
#include "inspect/front/shell.h"
#include "inspect/front/terminal.h"

#define VERSION "0.1.0"

static const char usage[] =
	"usage: ktinspect [OPTIONS] TARGET [COMMAND [ARGS]]\n"
	"       ktinspect [OPTIONS] triage PATH...\n"
	"\n"
	"TARGET is a libkt core, a Linux vmcore, a log or a panic report, a pstore folder,\n"
	"a stackshot, a corpse, a kdebug trace, or - for standard input.\n"
	"A kernel image may stand before or after it.\n"
	"With no command, ktinspect prints the summary and, on a terminal, opens a shell.\n"
	"\n"
	"  -k, --kernel PATH  a kernel image, a module, or a folder of them; may repeat\n"
	"      --force        use that image even if it does not match the target\n"
	"      --no-debuginfo use only what the target itself holds\n"
	"      --baseline F   the stackshot that a delta stackshot is to be joined to\n"
	"      --codes F      the names of a kdebug trace's events\n"
	"      --timebase N/D the nanoseconds in a tick of a kdebug trace\n"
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
	struct kti_search_options images;
	KTI_VECTOR(const char *) image_paths, parts, words;
	const char *target, *script;
	const char *baseline, *codes, *timebase;
	bool json, no_pager, help, version;
};

static bool take_flag(struct arguments *args, const char *word)
{
	const struct {
		const char *name;
		bool *value;
	} flags[] = {
		{ "--json", &args->json },          { "--no-debuginfo", &args->images.disabled },
		{ "--force", &args->images.force }, { "--no-pager", &args->no_pager },
		{ "--help", &args->help },          { "-h", &args->help },
		{ "--version", &args->version },
	};

	for (size_t i = 0; i < KTI_COUNT(flags); i++)
		if (!strcmp(word, flags[i].name))
			return *flags[i].value = true;
	return false;
}

/* An option that has one value. It leaves *argv at the last word that it took. */
static bool take_setting(struct arguments *args, char ***argv)
{
	const struct {
		const char *name, **value;
	} settings[] = { { "--baseline", &args->baseline },
			 { "--codes", &args->codes },
			 { "--timebase", &args->timebase } };

	for (size_t i = 0; i < KTI_COUNT(settings); i++) {
		const char *rest = kti_after(**argv, settings[i].name);

		if (rest && (!*rest || *rest == '='))
			return (*settings[i].value = *rest ? rest + 1 : (*argv)[1] ? *++*argv : "");
	}
	return false;
}

static struct kti_error *use_settings(struct arguments *args, struct kti_open_options *options)
{
	struct kti_timebase *timebase = &options->timebase;
	char *denom = kti_arena_format(&args->arena, "%s", args->timebase ? args->timebase : "");

	options->baseline = args->baseline;
	options->codes = args->codes;
	if ((args->baseline && !*args->baseline) || (args->codes && !*args->codes))
		return kti_error(KTI_EUSAGE, "--baseline and --codes need a file");
	if (args->timebase && !(kti_parse_number(strsep(&denom, "/"), &timebase->numer) &&
				kti_parse_number(denom ? denom : "1", &timebase->denom) &&
				kti_timebase_is_known(*timebase)))
		return kti_error(KTI_EUSAGE, "--timebase needs a fraction, such as 125/3");
	return NULL;
}

static bool is_triage(const char *word)
{
	return kti_command_find(word) == &kti_triage_command;
}

/* Our options may stand anywhere before "--". Others belong to the command, if it has begun. */
static struct kti_error *take_options(struct arguments *args, char **argv)
{
	bool in_command = false;

	for (bool ended = false; *argv; argv++) {
		bool is_script = !strcmp(*argv, "-c"),
		     is_option = !ended && **argv == '-' && argv[0][1];
		const char *value = kti_after(*argv, "--kernel=");

		if (is_option &&
		    (is_script || !strcmp(*argv, "-k") || !strcmp(*argv, "--kernel")) &&
		    !(value = *++argv))
			return kti_error(KTI_EUSAGE, "%s needs a value", argv[-1]);
		if (is_option && is_script) {
			args->script = args->script ? kti_arena_format(&args->arena, "%s;%s",
								       args->script, value)
						    : value;
		} else if (is_option && value) {
			*KTI_PUSH(&args->arena, &args->image_paths) = value;
		} else if (is_option && !strcmp(*argv, "--")) {
			ended = true;
		} else if (!is_option || !(take_flag(args, *argv) || take_setting(args, &argv))) {
			if (is_option && !in_command)
				return kti_error(KTI_EUSAGE, "unknown option %s", *argv);
			in_command |= args->words.count ? kti_command_find(*argv) != NULL
							: is_triage(*argv);
			*KTI_PUSH(&args->arena, &args->words) = *argv;
		}
	}
	return NULL;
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
	while (args->words.count && !kti_command_find(*args->words.items) &&
	       kti_path_is_part(*args->words.items) && !kti_path_is_image(path))
		*KTI_PUSH(&args->arena, &args->parts) = shift(args);
}

/* As for crash, a kernel image and the target may come in either order. */
static struct kti_error *take_files(struct arguments *args)
{
	if (!args->words.count)
		return kti_error(KTI_EUSAGE, "name a core or a log");
	take_target(args, shift(args));
	if (!args->words.count || kti_command_find(*args->words.items))
		return args->script && args->words.count
			       ? kti_error(KTI_EUSAGE, "give either -c or a command")
			       : NULL;

	const char *other = shift(args);

	if (kti_path_is_image(args->target)) {
		*KTI_PUSH(&args->arena, &args->image_paths) = args->target;
		take_target(args, other);
	} else if (!access(other, F_OK) || strchr(other, '/')) {
		*KTI_PUSH(&args->arena, &args->image_paths) = other;
	} else {
		return kti_error(KTI_EUSAGE, "%s is neither a command nor a file", other);
	}
	if (args->words.count && !kti_command_find(*args->words.items))
		return kti_error(KTI_EUSAGE, "there is no command %s", *args->words.items);
	return args->script && args->words.count
		       ? kti_error(KTI_EUSAGE, "give either -c or a command")
		       : NULL;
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
		return kti_session_run_script(session, args->script);
	if (args->words.count)
		return kti_session_run(session, args->words.items, args->words.count);

	enum kti_status status = kti_session_run(session, (const char *[]){ "summary" }, 1);

	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && session->target->kernel)
		kti_shell(session);
	return status;
}

static enum kti_status run(struct arguments *args, char **argv, struct kti_session *session)
{
	struct kti_error *err = take_options(args, argv);
	struct kti_open_options options = { .report = &session->report };

	*session = (struct kti_session){ .json = args->json,
					 .no_pager = args->no_pager,
					 .names_commands = args->script };
	session->images = args->images;
	session->images.paths = args->image_paths.items;
	session->images.path_count = args->image_paths.count;
	if (!err && args->version)
		return puts("ktinspect " VERSION) < 0 ? KTI_NO_ANSWER : KTI_WHOLE;
	if (!err && args->help)
		return show_help(args, session);
	if (!err && (names_help(args) || (args->words.count && is_triage(*args->words.items))))
		return kti_session_run(session, args->words.items, args->words.count);
	if (err || (err = take_files(args)) || (err = use_settings(args, &options))) {
		kti_report_note(&session->report, "%s; see ktinspect --help",
				kti_error_to_text(&args->arena, err));
		return KTI_BAD_USAGE;
	}
	options.parts = args->parts.items;
	options.part_count = args->parts.count;
	options.images = args->images;
	options.images.paths = args->image_paths.items;
	options.images.path_count = args->image_paths.count;
	if ((err = kti_target_open(args->target, &options, &session->target))) {
		kti_report_damage(&session->report, err);
		return KTI_NO_ANSWER;
	}
	return run_commands(args, session);
}

static void out_of_memory(void)
{
	fflush(stdout);
	fputs("ktinspect: out of memory\n", stderr);
	_exit(KTI_NO_ANSWER);
}

int main(int argc, char **argv)
{
	struct arguments args = { 0 };
	struct kti_session session;

	kti_out_of_memory = out_of_memory;
	signal(SIGPIPE, SIG_IGN);
	kti_terminal_buffer_output();

	enum kti_status status = run(&args, argv + (argc > 0), &session);

	kti_session_tell(&session);
	kti_target_close(session.target);
	kti_arena_free(&args.arena);
	return (int)status;
}
