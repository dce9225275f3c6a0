/* Tells what a file is, and offers it to each adapter. */
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/format/crash_folder.h"
#include "inspect/format/pstore/pstore.h"
#include "inspect/io/archive.h"
#include "inspect/io/stream.h"
#include "inspect/live/kcore.h"
#include "inspect/live/local.h"
#include "inspect/os/adapter.h"

#define LINK_TIMEOUT_MS 10000

static kti_adapter_fn *const adapters[] = { kti_kt_open, kti_process_open, kti_linux_open,
					    kti_text_open };
static kti_adapter_fn *const live_adapters[] = { kti_device_open, kti_kt_open, kti_process_open,
						 kti_linux_open };

static struct kti_error *not_recognised(const struct kti_input *input)
{
	const struct kti_file *file = &input->file;

	if (kti_file_packing(file))
		return kti_error(KTI_EFAILED,
				 "this is compressed with %s, and is neither a core nor a text",
				 kti_file_packing(file));
	if (!input->core)
		return kti_error(KTI_EFAILED, "%s", kti_unknown_format);
	if (kti_file_starts_with(file, ELFMAG, SELFMAG) &&
	    (file->bytes.at[EI_OSABI] == ELFOSABI_STANDALONE ||
	     file->bytes.at[EI_OSABI] == ELFOSABI_FREEBSD))
		return kti_error(
			KTI_EFAILED,
			"this is a FreeBSD dump, which ktinspect does not read; name the core.txt.N or info.N that is beside it");
	if (input->core->truncation)
		return kti_error(KTI_ETRUNCATED,
				 "%s, and what is left does not say which kernel it is",
				 input->core->truncation);
	return kti_error(
		KTI_EFAILED,
		"this core has neither libkt's notes, Linux's VMCOREINFO nor a process's notes");
}

static struct kti_error *open_input(struct kti_input *input, struct kti_target **target)
{
	if (kti_is_packed(input->file.bytes) && kti_file_is_dump(&input->file))
		KTI_TRY(kti_file_unpack(&input->file));
	/* Apple's files come first, since their adapter looks inside gzip for itself. */
	KTI_TRY(kti_xnu_open(input, target));
	if (*target)
		return NULL;
	KTI_TRY(kti_dump_open(&input->file, input->options->parts, input->options->part_count,
			      &input->arena, &input->parts, &input->core));
	for (size_t i = 0; i < KTI_COUNT(adapters) && !*target; i++)
		KTI_TRY(adapters[i](input, target));
	return *target ? NULL : not_recognised(input);
}

static struct kti_error *open_crash(struct kti_input *input, const char *path)
{
	const char *damage = NULL;

	KTI_TRY(kti_crash_folder_open(&input->file, path, &input->arena, &damage));
	if (!input->file.damage)
		input->file.damage = damage;
	return NULL;
}

static struct kti_error *open_folder(struct kti_input *input, const char *path)
{
	if (!kti_folder_is_pstore(path)) {
		struct kti_error *err = open_crash(input, path);

		/* pstore's parts may lie among other files. */
		if (!kti_error_is(err, KTI_ENOTFOUND))
			return err;
		kti_error_free(err);
	}
	return kti_pstore_open(&input->file, path, &input->arena, &input->members, &input->damage);
}

static struct kti_error *open_file(struct kti_input *input, const char *path)
{
	if (input->options->file)
		input->file = *input->options->file;
	else if (kti_path_is_folder(path))
		return open_folder(input, path);
	else
		KTI_TRY(kti_file_open(&input->file, path));
	if (!kti_file_is_archive(&input->file))
		return NULL;

	struct kti_file archive = input->file;

	input->file = (struct kti_file){ 0 };
	kti_archive_hold(&archive);

	struct kti_error *err =
		kti_is_package(path)
			? kti_error(
				  KTI_EFAILED,
				  "this is a package, not a core; give it with -k, and name the core or the log as well")
			: open_crash(input, path);

	kti_file_close(&archive);
	return err;
}

static void close_adapter(struct kti_target *target)
{
	KTI_EACH(part, &target->parts)
		kti_file_close(part);
	kti_program_close(&target->program);
	kti_file_close(&target->file);
	free(target);
}

static struct kti_error *finish(struct kti_input *input, const char *path, struct kti_error *err,
				struct kti_target **target)
{
	err = kti_error_wrap(err, "%s", strcmp(path, "-") ? path : "standard input");
	if (!*target) {
		KTI_EACH(part, &input->parts)
			kti_file_close(part);
		kti_arena_free(&input->arena);
		kti_file_close(&input->file);
	} else if (err) {
		close_adapter(*target);
		*target = NULL;
	}
	return err;
}

static struct kti_error *look(struct kti_live *live, struct kti_input *input,
			      struct kti_target **target)
{
	struct kti_core *core = KTI_NEW(&input->arena, struct kti_core);

	KTI_TRY(live->ops->look(live, &input->arena, core));
	input->core = core;
	for (size_t i = 0; i < KTI_COUNT(live_adapters) && !*target; i++)
		KTI_TRY(live_adapters[i](input, target));
	KTI_TRY(kti_check_interrupt());
	return *target ? NULL
		       : kti_error(
				 KTI_EFAILED,
				 "the guest's RAM has no VMCOREINFO of a running Linux; has it booted? "
				 "For a libkt kernel, name its own stub and not QEMU's");
}

/* An adapter keeps much of what it has read, so each stop gets a new one. Only the kernel's build
 * passes to it from the `previous` one, which may be NULL. */
static struct kti_error *open_live(struct kti_live *live, const char *name,
				   const struct kti_open_options *options,
				   struct kti_target *previous, struct kti_target **target)
{
	struct kti_input input = { .options = options, .file.path = "-", .previous = previous };
	bool had_types = previous && previous->program.types;
	struct kti_error *err = look(live, &input, target), *broken;

	if (err || !*target || live->has_failed) {
		if (had_types && !previous->program.types)
			kti_program_move_build(&previous->program, &(*target)->program);
		broken = live->ops->release(live);
		kti_fail(&broken, err);
		return finish(&input, name, broken, target);
	}
	(*target)->name = name;
	(*target)->options = *options;
	(*target)->changes_seen = live->changes;
	return NULL;
}

static struct kti_error *open_running(const char *name, const struct kti_open_options *options,
				      struct kti_target **target)
{
	int timeout_ms = options->link_timeout_ms ? options->link_timeout_ms : LINK_TIMEOUT_MS;
	struct kti_live *live = NULL;

	if (options->link || kti_after(name, "remote:"))
		live = kti_remote_new(
			options->link ? options->link
				      : kti_link_new(kti_after(name, "remote:"), timeout_ms));
	else
		KTI_TRY(kti_error_wrap(
			(kti_is_local(name) ? kti_local_open : kti_kcore_open)(name, &live), "%s",
			name));

	struct kti_error *err = open_live(live, name, options, NULL, target);

	if (err)
		live->ops->close(live);
	return err;
}

struct kti_error *kti_target_open(const char *path, const struct kti_open_options *options,
				  struct kti_target **target)
{
	struct kti_input input = { .options = options };

	*target = NULL;
	if (options->link || (!options->file && (kti_after(path, "remote:") || kti_is_local(path) ||
						 kti_path_is_kcore(path))))
		return open_running(path, options, target);

	struct kti_error *err = open_file(&input, path);

	if (err)
		return finish(&input, path, err, target);
	/* A crash's file may lie within what was named. */
	path = input.file.path;
	err = open_input(&input, target);
	return finish(&input, path, err, target);
}

struct kti_error *kti_target_refresh(struct kti_target **target)
{
	struct kti_target *old = *target, *new = NULL;

	if (!old || !old->live || old->changes_seen == old->live->changes)
		return NULL;
	KTI_TRY(open_live(old->live, old->name, &old->options, old, &new));
	close_adapter(old);
	*target = new;
	return NULL;
}

void kti_target_hold(struct kti_target *target)
{
	if (target && target->live)
		target->live->holds++;
}

struct kti_error *kti_target_release(struct kti_target *target)
{
	struct kti_live *live = target ? target->live : NULL;

	/* Nothing holds this machine's kernel still, so each command looks afresh. */
	if (!live ||
	    ((--live->holds || live->is_held_by_user) && !live->has_failed && !live->is_kcore))
		return NULL;
	return live->ops->release(live);
}

void kti_target_close(struct kti_target *target)
{
	if (!target)
		return;
	if (target->live)
		target->live->ops->close(target->live);
	close_adapter(target);
}
