/* Starts gdb on the target, and serves it through a socket in a private folder. */
#include <errno.h>
#include <poll.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "inspect/command/live/serve/names.h"
#include "inspect/command/live/serve/session.h"
#include "inspect/live/socket.h"

#define POLL_MS 50
#define NOWHERE "0x4000000000000000" /* for the sections that were not loaded */

struct launch {
	struct kti_call *call;
	KTI_VECTOR(const char *) argv;
};

static void add(struct launch *launch, const char *option, const char *value)
{
	if (option)
		*KTI_PUSH(&launch->call->arena, &launch->argv) = option;
	*KTI_PUSH(&launch->call->arena, &launch->argv) = value;
}

/* For gdb's commands that split their arguments as a shell does. */
static const char *quoted(const char *text, struct kti_arena *arena)
{
	char *copy = kti_arena_alloc(arena, 2 * strlen(text) + 1, 1), *at = copy;

	for (; *text; *at++ = *text++)
		if (strchr(" \t\n'\"\\", *text))
			*at++ = '\\';
	return copy;
}

/* Without this wrapper, gdb would ask for confirmation and list every section. */
static void add_quietly(struct launch *launch, const char *command)
{
	add(launch, "-ex",
	    kti_arena_format(&launch->call->arena,
			     "pipe -d @@ -- with confirm off -- %s @@ cat >/dev/null", command));
}

static void add_module(struct launch *launch, struct kti_module *module)
{
	struct kti_arena *arena = &launch->call->arena;
	struct kti_image *image = module->image;
	const char *command = kti_arena_format(arena, "add-symbol-file %s -o " NOWHERE,
					       quoted(image->path, arena));

	for (size_t i = 0; i < image->placed.count; i++)
		if (image->placed.items[i] && kti_image_section_name(image, i))
			command = kti_arena_format(arena, "%s -s %s 0x%" PRIx64, command,
						   quoted(kti_image_section_name(image, i), arena),
						   image->placed.items[i]);
	add_quietly(launch, command);
}

static void add_modules(struct launch *launch)
{
	struct kti_program *program = &launch->call->target->program;
	const char *missing = NULL;

	kti_report_damage(launch->call->report, kti_program_list_modules(program));
	KTI_EACH(module, &program->modules) {
		kti_program_load_image(program, module);
		if (kti_has_plain_image(module))
			add_module(launch, module);
		else
			missing = kti_arena_format(&launch->call->arena, "%s%s%s",
						   missing ? missing : "", missing ? ", " : "",
						   module->name);
	}
	if (missing)
		kti_report_note(
			launch->call->report,
			"gdb had no types or lines for these modules, whose files are missing or "
			"compressed: %s",
			missing);
}

/* The names that the target itself holds, for whatever has no image. */
static bool add_names(struct launch *launch, const char *path)
{
	struct kti_call *call = launch->call;
	struct kti_error *err = kti_write_names(&call->target->program, path, &call->arena);

	if (!err)
		add_quietly(launch, kti_arena_format(&call->arena, "add-symbol-file %s",
						     quoted(path, &call->arena)));
	else if (err->code != KTI_ENOTFOUND)
		kti_report_note(call->report, "%s", err->message);
	return kti_succeeded(err);
}

/* Find one of ktinspect's own files relative to the program, in a checkout or under PREFIX. */
static const char *find_own(const char *const *places, struct kti_arena *arena)
{
	char *self = realpath("/proc/self/exe", NULL), *slash = self ? strrchr(self, '/') : NULL;
	const char *found = NULL;

	for (; slash && *places && !found; places++) {
		found = kti_arena_format(arena, "%.*s/%s", (int)(slash - self), self, *places);
		found = access(found, R_OK) ? NULL : found;
	}
	free(self);
	return found;
}

static void add_macros(struct launch *launch)
{
	struct kti_arena *arena = &launch->call->arena;
	const char *macros =
		find_own((const char *[]){ "../share/ktinspect/macros/kt.py", "../macros/kt.py",
					   "../../macros/kt.py", NULL },
			 arena);
	const char *library = find_own((const char *[]){ "libktinspect.so.1", NULL }, arena);

	if (library)
		setenv("KTINSPECT_LIBRARY", library, false);
	if (macros)
		add(launch, "-ix", macros);
	else
		kti_report_note(launch->call->report,
				"macros/kt.py was not found, so gdb lacked it");
}

/* Prefer gdb-multiarch, since plain gdb knows only the host's architecture. Signals that ktinspect
 * ignores get their defaults back. */
static struct kti_error *spawn(struct launch *launch, pid_t *pid)
{
	const char *chosen = getenv("KTINSPECT_GDB");
	const char *const *name = chosen ? (const char *[]){ chosen, NULL }
					 : (const char *[]){ "gdb-multiarch", "gdb", NULL };
	posix_spawnattr_t attributes;
	sigset_t usual;
	int error = ENOENT;

	sigemptyset(&usual);
	sigaddset(&usual, SIGINT);
	sigaddset(&usual, SIGPIPE);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &usual);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
	for (; *name && error == ENOENT; name++) {
		launch->argv.items[0] = *name;
		error = posix_spawnp(pid, *name, NULL, &attributes, (char **)launch->argv.items,
				     environ);
	}
	posix_spawnattr_destroy(&attributes);
	return error ? kti_error(KTI_EFAILED, "cannot start %s: %s; KTINSPECT_GDB names another",
				 launch->argv.items[0], strerror(error))
		     : NULL;
}

/* Pass a SIGTERM or SIGHUP on to gdb, and keep serving: gdb needs its target to exit cleanly. */
static bool pass_on_ending(pid_t pid)
{
	bool is_ending = kti_interrupted;

	kti_interrupted = false;
	if (is_ending)
		kill(pid, SIGTERM);
	return is_ending;
}

/* Serve gdb until it exits. Meanwhile Ctrl-C is for gdb alone. */
static struct kti_error *serve_child(struct launch *launch, struct kti_server *server, int listener)
{
	struct sigaction usual;
	int status = 0;
	pid_t pid;

	fflush(launch->call->screen->file);
	sigaction(SIGINT, &(struct sigaction){ .sa_handler = SIG_IGN }, &usual);

	struct kti_error *err = spawn(launch, &pid);

	while (!err && !waitpid(pid, &status, WNOHANG)) {
		int client = poll(&(struct pollfd){ listener, POLLIN, 0 }, 1, POLL_MS) > 0
				     ? kti_accept(listener)
				     : -1;

		pass_on_ending(pid);
		if (client >= 0) {
			kti_server_greet(server);
			do
				kti_server_talk(server, client, client);
			while (pass_on_ending(pid));
			close(client);
		}
	}
	sigaction(SIGINT, &usual, NULL);
	return err || !status ? err : kti_error(KTI_EFAILED, "gdb ended with a failure");
}

static struct kti_error *launch_in(struct kti_server *server, const char *folder, const char *names)
{
	struct kti_call *call = server->call;
	const struct kti_program *program = &call->target->program;
	const char *socket = kti_arena_format(&call->arena, "%s/socket", folder);
	struct launch launch = { call, { 0 } };
	int listener;

	add(&launch, "gdb", "-q");
	add_macros(&launch);
	if (kti_has_plain_image(&program->kernel))
		add(&launch, "-se", program->kernel.image->path);
	add_modules(&launch);

	bool has_names = add_names(&launch, names);

	if (!kti_has_plain_image(&program->kernel))
		kti_report_note(
			call->report, "gdb had no %s: %s", has_names ? "types or lines" : "symbols",
			program->kernel.image ? "it cannot read a packed image; unpack that first"
					      : program->no_dwarf_reason);
	add(&launch, "-ex", kti_arena_format(&call->arena, "target remote %s", socket));
	for (size_t i = 0; i < call->word_count; i++)
		add(&launch, NULL, call->words[i]);
	add(&launch, NULL, NULL);
	KTI_TRY(kti_error_wrap(kti_listen(socket, &call->arena, &listener, &socket), "%s", socket));

	struct kti_error *err = serve_child(&launch, server, listener);

	kti_stop_listening(socket, listener);
	return err;
}

static struct kti_error *run(struct kti_call *call)
{
	const char *temporary = getenv("TMPDIR");
	char *folder = kti_arena_format(&call->arena, "%s/ktinspect.XXXXXX",
					temporary && *temporary == '/' ? temporary : "/tmp");
	struct kti_server server;

	KTI_TRY(kti_server_open(call, &server));
	kti_program_need_dwarf(&call->target->program);

	struct kti_error *err = NULL;

	if (mkdtemp(folder)) {
		const char *names = kti_arena_format(&call->arena, "%s/names", folder);

		err = launch_in(&server, folder, names);
		unlink(names);
		rmdir(folder);
	} else {
		err = kti_error(KTI_EFAILED, "cannot make %s: %s", folder, strerror(errno));
	}
	kti_server_close(&server);
	return err;
}

const struct kti_command kti_gdb_command = {
	.name = "gdb",
	.usage = "[ARGUMENTS]",
	.summary = "open the target in gdb, with the kernel's and the modules' symbols",
	.details =
		"The arguments are gdb's, as in: gdb -batch -ex bt. KTINSPECT_GDB names the program.\n",
	.group = KTI_GROUP_TOOLS,
	.takes_dashes = true,
	.needs = KTI_NEEDS_PROGRAM,
	.lingers = true,
	.run = run,
};
