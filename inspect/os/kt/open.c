#include <kt/abi/core.h>

#include "inspect/format/kt/armour.h"
#include "inspect/os/kt/sanitize.h"

static struct kti_error *percpu_offset(struct kti_program *program, unsigned cpu, uint64_t *offset)
{
	struct kti_kt *kt = KTI_CONTAINER(program, struct kti_kt, target.program);

	KTI_EACH(percpu, &kt->index.record.percpu) {
		if (percpu->cpu == cpu) {
			*offset = percpu->offset;
			return NULL;
		}
	}
	KTI_TRY(kti_kt_damage(&kt->index));
	return kti_error(KTI_ENOTFOUND, "the target has no per-CPU data for a CPU %u", cpu);
}

static const struct kti_program_ops program_ops = { .load = kti_program_need_dwarf,
						    .percpu_offset = percpu_offset };

static const struct kti_target_ops ops = {
	.panics = kti_kt_panics,
	.log = kti_kt_log,
	.threads = kti_kt_threads,
	.running = kti_kt_running,
	.stack = kti_kt_stack,
	.crashed_cpu = kti_kt_crashed_cpu,
	.subjects =
		(const struct kti_subject *const[]){ &kti_kt_account, &kti_kt_coverage,
						     &kti_kt_dates, &kti_kt_explorer, &kti_kt_shots,
						     &kti_kt_sysctl, &kti_kt_trace, NULL },
};

/* Damage is kept with the record, for the commands that need it. */
static struct kti_error *parse(struct kti_kt *kt, const char *what, struct kti_cursor bytes,
			       struct kti_kt_record *out)
{
	struct kti_arena *arena = &kt->target.program.arena;
	struct kti_error *err =
		kti_error_wrap(kti_record_parse(&out->record, arena, bytes), "%s", what);

	if (kti_error_is(err, KTI_EFAILED))
		return err;
	if (err)
		out->damage = kti_error_to_text(arena, err);
	else if (out->record.flags & KT_END_FULL)
		out->damage = kti_arena_format(
			arena, "%s is incomplete: the kernel's buffer for it was full", what);
	else if (out->record.flags & KT_END_FAULTED)
		out->damage = kti_arena_format(
			arena, "%s is incomplete: the kernel faulted while making it", what);
	return NULL;
}

static struct kti_cursor note(const struct kti_core *core, enum kt_note_type type)
{
	const struct kti_note *found = kti_core_note(core, KT_NOTE_OWNER, type, NULL);

	return found ? found->payload : (struct kti_cursor){ 0 };
}

/* A console's own copy of the panic record is used, if there is one. */
static struct kti_error *read_core(struct kti_kt *kt, const struct kti_core *core)
{
	struct kti_program *program = &kt->target.program;

	kt->is_core = kt->target.has_all_threads = kt->target.has_waits = true;
	kt->target.own_core = core;
	kt->memory = core->by_virtual;
	if (core->live) {
		program->memory = core->virtual;
		kt->target.control = core->live->is_dump ? NULL : &kti_kt_control;
	}
	KTI_TRY(parse(kt, core->live ? "the kernel's index" : "the core's index",
		      note(core, KT_NOTE_INDEX), &kt->index));
	if (!kt->panics.count && !(kt->index.record.flags & KT_END_NO_PANIC))
		KTI_TRY(parse(kt, "the panic record", note(core, KT_NOTE_PANIC),
			      KTI_PUSH(&program->arena, &kt->panics)));
	KTI_EACH(percpu, &kt->index.record.percpu)
		program->kernel.percpu = (struct kti_span){ percpu->start, percpu->size };
	return NULL;
}

static struct kti_error *read_console(struct kti_kt *kt, const kti_armoured_list *found)
{
	struct kti_arena *arena = &kt->target.program.arena;

	KTI_EACH(armoured, found) {
		struct kti_kt_record *record = KTI_PUSH(arena, &kt->panics);

		KTI_TRY(parse(kt, "the panic record", armoured->bytes, record));
		if (record->damage && armoured->lost_lines)
			record->damage = kti_arena_format(
				arena, "%s (%zu of its lines are missing or garbled)",
				record->damage, armoured->lost_lines);
	}
	kt->memory = (struct kti_segments){
		.noun = "address",
		.hole_code = KTI_EABSENT,
		.hole_text = "is not in the panic record; memory is only in a core"
	};
	kti_segments_finish(&kt->memory);
	if (found->count > 1)
		kti_report_note(
			kt->target.program.report,
			"the log holds the panics of %zu boots: `panic` shows all, and other commands the last",
			found->count);
	return NULL;
}

/* A core has these facts twice, and either copy may be the one that survived. */
static struct kti_error *identify(struct kti_kt *kt, const struct kti_input *input)
{
	struct kti_target *target = &kt->target;
	const struct kti_record *panic = &kt->last_panic->record, *index = &kt->index.record;
	const struct kti_record *system = panic->machine ? panic : index;
	struct kti_program *program = &target->program;

	if (!target->damage)
		target->damage = kt->last_panic->damage ? kt->last_panic->damage
				 : kt->is_core          ? kt->index.damage
							: kt->other_panic;
	if (!panic->items && !index->items)
		return kti_error(KTI_ETRUNCATED, "%s, and nothing of it can be read",
				 target->damage);
	target->release = panic->release ? panic->release : index->release;
	target->build_id = panic->build_id ? panic->build_id : index->build_id;
	if (!system->machine) {
		program->no_dwarf_reason =
			"the part of the record that says where the kernel was loaded is lost";
		return NULL;
	}
	target->cpus = (int)KTI_MIN(system->cpus, INT32_MAX);
	program->code_bits = system->high_signature_mask;
	program->low_code_bits = system->low_signature_mask;
	KTI_TRY(kti_arch_for_elf("record", system->machine, system->word_size, system->big_endian,
				 &program->arch));
	return kti_adapter_find_image(
		target, input,
		(struct kti_wanted_image){ .recorded_path = panic->image_path ? panic->image_path
									      : index->image_path,
					   .put_off = &program->download_id },
		system->load_offset);
}

/* A core from an earlier boot than the last record's is left alone. */
static void look_for_core(struct kti_input *input, const kti_armoured_list *found)
{
	const struct kti_core *core = NULL;
	uint32_t id = 0;
	struct kti_error *err = kti_dump_in_console(input->armour, &input->arena, &id, &core);

	if (err)
		kti_report_note(input->options->report, "the core in this log cannot be read: %s",
				err->message);
	else if (core && found->count && KTI_LAST(found)->id != (uint16_t)id)
		kti_report_note(input->options->report,
				"the core in this log is not of its last panic, and is ignored");
	else
		input->core = core;
	kti_error_free(err);
}

struct kti_error *kti_kt_open(struct kti_input *input, struct kti_target **target)
{
	static const struct kti_kt_record no_panic;
	bool is_bare = kti_file_starts_with(&input->file, KT_RECORD_MAGIC, KT_RECORD_MAGIC_SIZE);
	kti_armoured_list found = { 0 };

	if (is_bare)
		KTI_PUSH(&input->arena, &found)->bytes = input->file.bytes;
	else if (!input->core)
		kti_armour_extract(&input->arena, input->armour, &found);
	if (!is_bare && !input->core)
		look_for_core(input, &found);
	if (input->core && !found.count
		    ? !kti_core_note(input->core, KT_NOTE_OWNER, KT_NOTE_PROGRESS, NULL) &&
			      !kti_core_note(input->core, KT_NOTE_OWNER, KT_NOTE_INDEX, NULL)
		    : !found.count)
		return NULL;

	struct kti_kt *kt = kti_adapter_new(input, sizeof(*kt), &ops, &program_ops);

	*target = &kt->target;
	kt->target.kernel = "kt";
	kt->other_panic = input->damage;
	kt->target.program.memory = &kt->memory.memory;
	kt->target.program.has_frame_pointers = true;
	if (!input->core)
		kt->target.format = is_bare ? "panic record" : "console log";
	if (found.count)
		KTI_TRY(read_console(kt, &found));
	if (input->core)
		KTI_TRY(read_core(kt, input->core));
	kt->last_panic = kt->panics.count ? KTI_LAST(&kt->panics) : &no_panic;
	KTI_TRY(identify(kt, input));
	kti_kt_add_flash(kt);
	kti_kt_use_layouts(kt);
	kti_kt_ignore_tags(kt);
	return NULL;
}
