/* The files that an output must not replace. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/kernel/target.h"

void kti_target_add_input(struct kti_target *target, const char *path)
{
	if (target && path)
		*KTI_PUSH(&target->program.arena, &target->inputs) =
			kti_arena_format(&target->program.arena, "%s", path);
}

static bool is_at(const struct stat *file, const char *path)
{
	struct stat other;

	return !(strcmp(path, "-") ? stat(path, &other) : fstat(STDIN_FILENO, &other)) &&
	       file->st_dev == other.st_dev && file->st_ino == other.st_ino;
}

static bool is_image_of(const struct stat *file, const struct kti_module *module)
{
	return module->image && is_at(file, module->image->path);
}

bool kti_target_reads(const struct kti_target *target, const char *path)
{
	struct stat file;

	if (stat(path, &file) || !(S_ISREG(file.st_mode) || S_ISBLK(file.st_mode)))
		return false;
	KTI_EACH(part, &target->parts)
		if (is_at(&file, part->path))
			return true;
	KTI_EACH(input, &target->inputs)
		if (is_at(&file, *input))
			return true;
	KTI_EACH(module, &target->program.modules)
		if (is_image_of(&file, module))
			return true;
	return is_at(&file, target->file.path) || is_image_of(&file, &target->program.kernel);
}
