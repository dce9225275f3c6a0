#include "inspect/kernel/adapter.h"

#include <string.h>

void *kti_adapter_new(struct kti_input *input, size_t size, const struct kti_target_ops *ops,
		      const struct kti_program_ops *program_ops)
{
	struct kti_target *target = kti_alloc(1, size);

	*target = (struct kti_target){
		.ops = ops,
		.program = { .ops = program_ops,
			     .report = input->options->report,
			     .arena = input->arena },
		.file = input->file,
		.cpus = KTI_UNKNOWN,
	};
	if (input->core) {
		target->program.arch = input->core->arch;
		target->format = "ELF core";
		target->damage = input->core->truncation;
	}
	return target;
}

struct kti_error *kti_adapter_find_image(struct kti_target *target, const struct kti_input *input,
					 struct kti_wanted_image wanted, uint64_t load_offset)
{
	struct kti_program *program = &target->program;
	struct kti_image *image;

	wanted.machine = program->arch->elf_machine;
	wanted.build_id = target->build_id;
	wanted.release = target->release;
	wanted.target_path = strcmp(target->file.path, "-") ? target->file.path : NULL;

	struct kti_error *err =
		kti_search_image(&input->options->images, &wanted, program->report, &image);

	if (!err)
		kti_program_use_image(program, image, load_offset);
	else if (err->code == KTI_ENOTFOUND)
		program->no_dwarf_reason = kti_error_to_text(&program->arena, err);
	else
		return err;
	return NULL;
}
