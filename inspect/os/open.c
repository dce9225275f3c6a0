/* Tells what a file is, and offers it to each adapter. */
#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/format/pstore/pstore.h"
#include "inspect/io/stream.h"
#include "inspect/live/local.h"
#include "inspect/os/adapter.h"

#define LINK_TIMEOUT_MS 10000

static kti_adapter_fn *const adapters[] = { kti_kt_open, kti_process_open, kti_linux_open,
					    kti_text_open };
static kti_adapter_fn *const live_adapters[] = { kti_device_open, kti_kt_open, kti_process_open,
						 kti_linux_open };

static struct kti_error *not_recognised(const struct kti_input *input)
{
	if (kti_file_packing(&input->file))
		return kti_error(KTI_EFAILED,
				 "this is compressed with %s, and is no text; unpack it first",
				 kti_file_packing(&input->file));
	if (!input->core)
		return kti_error(KTI_EFAILED, "%s", kti_unknown_format);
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

static struct kti_error *open_file(struct kti_input *input, const char *path)
{
	if (input->options->file) {
		input->file = *input->options->file;
		return NULL;
	}
	return kti_path_is_folder(path) ? kti_pstore_open(&input->file, path, &input->arena,
							  &input->members, &input->damage)
					: kti_file_open(&input->file, path);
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
	if (!*target) {
		KTI_EACH(part, &input->parts)
			kti_file_close(part);
		kti_arena_free(&input->arena);
		kti_file_close(&input->file);
	} else if (err) {
		close_adapter(*target);
		*target = NULL;
	}
	return kti_error_wrap(err, "%s", strcmp(path, "-") ? path : "standard input");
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
		KTI_TRY(kti_error_wrap(kti_local_open(name, &live), "%s", name));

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
	if (options->link || (!options->file && (kti_after(path, "remote:") || kti_is_local(path))))
		return open_running(path, options, target);

	struct kti_error *err = open_file(&input, path);

	return finish(&input, path, err ? err : open_input(&input, target), target);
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

	if (!live || ((--live->holds || live->is_held_by_user) && !live->has_failed))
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
