#include "inspect/os/adapter.h"

#include <stdlib.h>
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
		.parts = input->parts,
		.inputs = input->members,
		.damage = input->file.damage,
		.cpus = KTI_UNKNOWN,
	};
	for (size_t i = 0; i < input->options->images.path_count; i++)
		kti_target_add_input(target, input->options->images.paths[i]);
	kti_target_add_input(target, input->options->baseline);
	kti_target_add_input(target, input->options->codes);
	if (input->core) {
		target->core = input->core;
		target->live = input->core->live;
		target->program.is_live = target->live && !target->live->is_dump;
		target->program.arch = input->core->arch;
		target->format = input->core->format;
		target->damage = input->core->truncation;
	}
	return target;
}

struct kti_thread kti_thread_of_task(const struct kti_task *task, struct kti_arena *arena)
{
	return (struct kti_thread){ .id = kti_arena_format(arena, "%" PRId64, task->tid),
				    .tid = task->tid,
				    .pid = task->pid,
				    .name = task->name,
				    .state = task->state,
				    .cpu = task->cpu,
				    .own = task };
}

static int by_tid(const void *left, const void *right)
{
	return KTI_COMPARE(((const struct kti_thread *)left)->tid,
			   ((const struct kti_thread *)right)->tid);
}

void kti_sort_threads(kti_threads *threads)
{
	KTI_SORT(threads, by_tid);
}

bool kti_adapter_inherit(struct kti_target *target, const struct kti_input *input,
			 uint64_t load_offset)
{
	struct kti_target *old = input->previous;

	if (!old || old->ops != target->ops || !old->build_id || !target->build_id ||
	    strcmp(old->build_id, target->build_id) != 0 ||
	    old->program.kernel.bias != load_offset ||
	    (!old->program.kernel.dwarf && !old->program.kernel.btf))
		return false;
	kti_program_move_build(&target->program, &old->program);
	return true;
}

struct kti_wanted_image kti_adapter_wanted(const struct kti_target *target,
					   struct kti_wanted_image wanted)
{
	wanted.machine = target->program.arch ? target->program.arch->elf_machine : 0;
	wanted.build_id = wanted.module ? wanted.build_id : target->build_id;
	wanted.release = target->release;
	wanted.target_path = strcmp(target->file.path, "-") ? target->file.path : NULL;
	return wanted;
}

struct kti_error *kti_adapter_search(struct kti_target *target,
				     const struct kti_search_options *options,
				     struct kti_wanted_image wanted, struct kti_image **image)
{
	struct kti_program *program = &target->program;

	wanted = kti_adapter_wanted(target, wanted);

	struct kti_error *err = kti_search_image(options, &wanted, program->report, image);

	if (!kti_error_is(err, KTI_ENOTFOUND))
		return err;
	program->no_dwarf_reason = kti_error_to_text(&program->arena, err);
	return NULL;
}

struct kti_error *kti_adapter_find_image(struct kti_target *target, const struct kti_input *input,
					 struct kti_wanted_image wanted, uint64_t load_offset)
{
	struct kti_image *image;

	if (kti_adapter_inherit(target, input, load_offset))
		return NULL;
	KTI_TRY(kti_adapter_search(target, &input->options->images, wanted, &image));
	target->program.kernel.bias = load_offset;
	if (image)
		kti_program_use_image(&target->program, image, load_offset);
	return NULL;
}
