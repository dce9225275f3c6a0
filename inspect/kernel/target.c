/* Tells what a file is, and offers it to each adapter. */
#include <stdlib.h>
#include <string.h>

#include "inspect/kernel/adapter.h"
#include "inspect/source/pstore.h"
#include "inspect/source/stream.h"

static kti_adapter_fn *const adapters[] = { kti_kt_open, kti_linux_open, kti_text_open };

static struct kti_error *not_recognised(const struct kti_input *input)
{
	if (kti_file_packing(&input->file))
		return kti_error(KTI_EFAILED,
				 "this is compressed with %s, and is no text; unpack it first",
				 kti_file_packing(&input->file));
	if (!input->core)
		return kti_error(KTI_EFAILED, "unknown format: this is neither a core nor a text");
	if (input->core->truncation)
		return kti_error(KTI_ETRUNCATED,
				 "%s, and what is left does not say which kernel it is",
				 input->core->truncation);
	return kti_error(
		KTI_EFAILED,
		"this core has neither libkt's notes nor Linux's VMCOREINFO; is it a process's core?");
}

static struct kti_error *open_input(struct kti_input *input, struct kti_target **target)
{
	/* These come first, since they look inside gzip for themselves. */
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
	return kti_path_is_folder(path)
		       ? kti_pstore_open(&input->file, path, &input->arena, &input->damage)
		       : kti_file_open(&input->file, path);
}

struct kti_error *kti_target_open(const char *path, const struct kti_open_options *options,
				  struct kti_target **target)
{
	struct kti_input input = { .options = options };
	struct kti_error *err = open_file(&input, path);

	*target = NULL;
	if (!err)
		err = open_input(&input, target);
	if (!*target) {
		KTI_EACH(part, &input.parts)
			kti_file_close(part);
		kti_arena_free(&input.arena);
		kti_file_close(&input.file);
	} else if (err) {
		kti_target_close(*target);
		*target = NULL;
	}
	return kti_error_wrap(err, "%s", strcmp(path, "-") ? path : "standard input");
}

void kti_target_close(struct kti_target *target)
{
	if (!target)
		return;
	KTI_EACH(part, &target->parts)
		kti_file_close(part);
	kti_program_close(&target->program);
	kti_file_close(&target->file);
	free(target);
}
