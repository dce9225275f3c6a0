#include "inspect/model/inputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "inspect/base/text.h"
#include "inspect/io/folder.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

void kti_target_add_input(struct kti_target *target, const char *path)
{
	if (target && path)
		*KTI_PUSH(&target->program.arena, &target->inputs) =
			kti_arena_format(&target->program.arena, "%s", path);
}

typedef bool input_test(const char *path, void *arg);

static bool any_input(const struct kti_target *target, input_test *test, void *arg)
{
	const struct kti_image *kernel = target->program.kernel.image;

	KTI_EACH(part, &target->parts)
		if (test(part->path, arg))
			return true;
	KTI_EACH(input, &target->inputs)
		if (test(*input, arg))
			return true;
	KTI_EACH(module, &target->program.modules)
		if (module->image && test(module->image->path, arg))
			return true;
	return test(target->file.path, arg) || (kernel && test(kernel->path, arg));
}

static bool is_same_file(const char *path, void *arg)
{
	const struct stat *file = arg;
	char *stored = kti_stored_path(path);
	struct stat other;
	int failed = strcmp(stored, "-") ? stat(stored, &other) : fstat(STDIN_FILENO, &other);

	free(stored);
	return !failed && file->st_dev == other.st_dev && file->st_ino == other.st_ino;
}

bool kti_target_reads(const struct kti_target *target, const char *path)
{
	struct stat file;

	return !stat(path, &file) && (S_ISREG(file.st_mode) || S_ISBLK(file.st_mode)) &&
	       any_input(target, is_same_file, &file);
}

static void touch_end(const struct kti_file *file)
{
	if (file->mapped && file->bytes.left)
		(void)*(const volatile uint8_t *)&file->bytes.at[file->bytes.left - 1];
}

void kti_target_touch_ends(const struct kti_target *target)
{
	if (!target)
		return;
	KTI_EACH(part, &target->parts)
		touch_end(part);
	touch_end(&target->file);
}

/* ---- Permissions */

struct audience {
	const char *output;
	gid_t group;
	mode_t mode;
};

static bool has_acl(const char *path)
{
	return getxattr(path, ACL_ATTRIBUTE, NULL, 0) > 0;
}

/* Whether a folder on the way keeps others from the input, and not from the output. */
static bool is_in_closed_folder(char *path, const char *output)
{
	struct stat folder;

	for (char *slash; (slash = strrchr(path, '/')) && slash > path;) {
		*slash = '\0';

		const char *rest = kti_after(output, path);

		if (rest && *rest == '/')
			return false;
		if (stat(path, &folder) || (folder.st_mode & 0011) != 0011)
			return true;
	}
	return false;
}

/* With an ACL, a file's bits for its group say nothing of who may read it. */
static mode_t shared_bits(char *path, const struct audience *audience)
{
	struct stat input;

	if (stat(path, &input) || S_ISFIFO(input.st_mode) || S_ISCHR(input.st_mode) ||
	    has_acl(path) || is_in_closed_folder(path, audience->output))
		return 0;
	if (input.st_gid == audience->group)
		return input.st_mode;

	mode_t everyone = input.st_mode & input.st_mode >> 3 & S_IRWXO;

	return everyone << 3 | everyone;
}

/* Returns whether only the owner's permissions are left. */
static bool narrow(const char *path, void *arg)
{
	struct audience *audience = arg;
	char *real = realpath(strcmp(path, "-") ? path : "/dev/stdin", NULL);

	audience->mode &= S_IRWXU | (real ? shared_bits(real, audience) : 0);
	free(real);
	return audience->mode == S_IRWXU;
}

mode_t kti_target_permissions(const struct kti_target *target, const char *path, gid_t group)
{
	struct audience audience = { path, has_acl(path) ? (gid_t)-1 : group, ACCESSPERMS };

	return target->live || any_input(target, narrow, &audience) ? S_IRWXU : audience.mode;
}
