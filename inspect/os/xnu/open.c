/* Tells kcdata from kdebug, and reads what the options add to them. */
#include <string.h>
#include <unistd.h>

#include "inspect/format/apple/kdebug_codes.h"
#include "inspect/io/stream.h"
#include "inspect/os/xnu/xnu.h"

#define MAX_TRACE_SIZE ((size_t)2 << 30)
#define SNIFFED 64
#define UUID_SIZE 16

struct kti_error *kti_xnu_damage(const struct kti_target *target)
{
	return target->damage ? kti_error(KTI_ECORRUPT, "%s", target->damage) : NULL;
}

/* Keep only the first damage, which is the cause of the rest. */
static void keep_damage(struct kti_target *target, struct kti_error *err)
{
	if (err && !target->damage)
		target->damage = kti_error_to_text(&target->program.arena, err);
	else
		kti_error_free(err);
}

static void vitals(struct kti_query *q, const struct kti_evidence *evidence,
		   struct kti_vitals *found)
{
	const struct kti_xnu_shot *shot = kti_xnu_of(kti_target_of(q))->shot;
	struct kti_kcdata_value time =
		kti_kcdata_get(shot ? shot->root : NULL, "mach_absolute_time");

	(void)evidence;
	if (shot && time.type)
		found->uptime_ns = kti_ticks_to_ns(shot->timebase,
						   kti_kcdata_number(time, "value", UINT64_MAX));
}

static void stackshot(struct kti_query *q, struct kti_shots *shots)
{
	struct kti_xnu *xnu = kti_xnu_of(kti_target_of(q));

	shots->stackshot = xnu->shot_bytes;
	shots->buffers = xnu->buffers;
	kti_report_damage(q->program->report, kti_xnu_damage(kti_target_of(q)));
	if (!xnu->buffers.count)
		kti_raise(q, KTI_ENOTFOUND, "this %s has no stackshot", xnu->target.format);
}

static const struct kti_subject subject = {
	.vitals = vitals,
	.usage = kti_xnu_usage,
	.trace = kti_xnu_trace,
	.stackshot = stackshot,
	.corpses = kti_xnu_corpses,
};

static const struct kti_target_ops ops = {
	.panics = kti_xnu_panics,
	.threads = kti_xnu_threads,
	.running = kti_xnu_running,
	.stack = kti_xnu_stack,
	.crashed_cpu = kti_no_crashed_cpu,
	.subjects = (const struct kti_subject *const[]){ &subject, NULL },
};

static struct kti_error *list_modules(struct kti_program *program)
{
	return KTI_CONTAINER(program, struct kti_xnu, target.program)->is_libkt
		       ? NULL
		       : kti_error(KTI_EABSENT,
				   "this file names images only by UUID, and `kcdata` shows those");
}

static void close_program(struct kti_program *program)
{
	kti_map_free(&KTI_CONTAINER(program, struct kti_xnu, target.program)->names);
}

static const struct kti_program_ops program_ops = { .list_modules = list_modules,
						    .close = close_program };

/* Up to `most` bytes of the file, unpacked if it is compressed. */
static struct kti_error *unwrap(struct kti_cursor file, size_t most, struct kti_arena *arena,
				struct kti_cursor *bytes)
{
	*bytes = file;
	return kti_is_packed(file) ? kti_unpack(&file, most, arena, bytes) : NULL;
}

/* A delta joins the stackshot before it. */
static struct kti_error *add_buffer(struct kti_xnu *xnu, struct kti_cursor bytes, const char *whose)
{
	struct kti_arena *arena = &xnu->target.program.arena;
	const struct kti_kcdata *root;
	struct kti_error *err = kti_kcdata_parse(bytes, arena, &root);
	uint32_t kind = root->type->number;

	keep_damage(&xnu->target, whose ? kti_error_wrap(err, "%s", whose) : err);
	if (kind == KT_KCDATA_STACKSHOT || kind == KT_KCDATA_DELTA) {
		struct kti_xnu_shot *shot = KTI_NEW(arena, struct kti_xnu_shot);

		err = kti_xnu_shot_read(root, kind == KT_KCDATA_DELTA ? xnu->shot : NULL, arena,
					shot);
		/* A baseline that the user named must fit. In a file of several buffers, a delta
		 * can stand alone. */
		if (err && !xnu->shot_bytes.left)
			return err;
		if (err) {
			kti_report_note(xnu->target.program.report, "%s",
					kti_error_to_text(arena, err));
			KTI_TRY(kti_xnu_shot_read(root, NULL, arena, shot));
		}
		xnu->shot = shot;
		xnu->shot_bytes = whose ? xnu->shot_bytes : bytes;
	} else if (kind != KTI_KCDATA_SELF_TESTS && !whose) {
		*KTI_PUSH(arena, &xnu->corpses) = (struct kti_xnu_corpse){ root, bytes };
	}
	xnu->last = root;
	return NULL;
}

/* Damage is kept with the target, unless it leaves no buffer. */
static struct kti_error *add_buffers(struct kti_xnu *xnu, struct kti_cursor bytes,
				     const char *whose, kti_kcdata_buffers *buffers)
{
	struct kti_error *err = kti_kcdata_split(bytes, &xnu->target.program.arena, buffers);

	if (!buffers->count)
		return err;
	keep_damage(&xnu->target, whose ? kti_error_wrap(err, "%s", whose) : err);
	KTI_EACH(buffer, buffers)
		KTI_TRY(add_buffer(xnu, *buffer, whose));
	return NULL;
}

/* Open another input, which is closed with the target. */
static struct kti_error *open_part(struct kti_target *target, const char *path,
				   struct kti_cursor *bytes)
{
	struct kti_file file;

	KTI_TRY(kti_file_open(&file, path));
	*KTI_PUSH(&target->program.arena, &target->parts) = file;
	keep_damage(target, kti_error_wrap(unwrap(file.bytes, KTI_KCDATA_MAX_SIZE,
						  &target->program.arena, bytes),
					   "%s", path));
	return NULL;
}

static struct kti_error *read_baseline(struct kti_xnu *xnu, const char *path)
{
	struct kti_cursor bytes = { 0 };

	KTI_TRY(open_part(&xnu->target, path, &bytes));
	KTI_TRY(add_buffers(xnu, bytes, path, &(kti_kcdata_buffers){ 0 }));
	return xnu->shot ? NULL : kti_error(KTI_EFAILED, "this is no stackshot");
}

static struct kti_error *read_kcdata(struct kti_xnu *xnu, struct kti_cursor bytes,
				     const char *baseline)
{
	static const struct {
		uint32_t kind;
		const char *format;
	} formats[] = { { KT_KCDATA_STACKSHOT, "stackshot" },
			{ KT_KCDATA_DELTA, "delta stackshot" },
			{ KT_KCDATA_CORPSE, "corpse" },
			{ KTI_KCDATA_BACKTRACE, "light corpse" },
			{ KTI_KCDATA_REASON, "reason for an exit" },
			{ KTI_KCDATA_SELF_TESTS, "list of self-tests" } };

	if (baseline)
		KTI_TRY(kti_error_wrap(read_baseline(xnu, baseline), "the baseline %s", baseline));
	KTI_TRY(add_buffers(xnu, bytes, NULL, &xnu->buffers));
	if (baseline && xnu->last->type->number != KT_KCDATA_DELTA)
		return kti_error(KTI_EFAILED,
				 "--baseline is for a delta stackshot, and this is none");
	xnu->target.format = "kcdata file";
	for (size_t i = 0; i < KTI_COUNT(formats); i++)
		if (formats[i].kind == xnu->last->type->number)
			xnu->target.format = formats[i].format;
	if (xnu->buffers.count > 1 && xnu->shot)
		kti_report_note(
			xnu->target.program.report,
			"the file has %zu buffers: `kcdata` shows all, and other commands the last stackshot",
			xnu->buffers.count);
	xnu->is_libkt = kti_xnu_is_libkts(xnu->last);
	return NULL;
}

/* Add names from a trace.codes file. A malformed line loses only its own name. */
static struct kti_error *add_codes(struct kti_xnu *xnu, struct kti_cursor text, const char *whose)
{
	struct kti_program *program = &xnu->target.program;
	struct kti_error *err =
		kti_error_wrap(kti_kdebug_codes(text, &program->arena, &xnu->names), "%s", whose);

	if (!kti_error_is(err, KTI_ECORRUPT))
		return err;
	kti_report_note(program->report, "%s", kti_error_to_text(&program->arena, err));
	return NULL;
}

static struct kti_error *read_codes(struct kti_xnu *xnu, const char *path)
{
	const char *whose = kti_arena_format(&xnu->target.program.arena, "the codes file %s", path);
	struct kti_cursor text = { 0 };

	KTI_TRY(kti_error_wrap(open_part(&xnu->target, path, &text), "%s", whose));
	return add_codes(xnu, text, whose);
}

/* The first name that an id is given holds. Only the user's own file has to be sound. */
static struct kti_error *find_names(struct kti_xnu *xnu, const char *named)
{
	struct kti_program *program = &xnu->target.program;
	const char *beside = kti_arena_format(&program->arena, "%s.codes", xnu->target.file.path);
	struct kti_error *err = NULL;

	if (named)
		KTI_TRY(read_codes(xnu, named));
	KTI_EACH(text, &xnu->kdebug.codes)
		kti_fail(&err, add_codes(xnu, *text, "the trace's own codes"));
	if (!access(beside, F_OK))
		kti_fail(&err, read_codes(xnu, beside));
	xnu->has_codes = xnu->names.count;
	if (err)
		kti_report_note(program->report, "%s", kti_error_to_text(&program->arena, err));
	return NULL;
}

static struct kti_error *read_kdebug(struct kti_xnu *xnu, struct kti_cursor bytes,
				     const struct kti_open_options *options)
{
	struct kti_target *target = &xnu->target;
	struct kti_kdebug *kdebug = &xnu->kdebug;

	keep_damage(target, kti_kdebug_parse(bytes, &target->program.arena, kdebug));
	if (kdebug->stackshot.left)
		keep_damage(target,
			    kti_error_wrap(add_buffers(xnu, kdebug->stackshot, NULL, &xnu->buffers),
					   "its stackshot"));
	if (target->damage && !kdebug->runs.count && !kdebug->threads.count && !xnu->shot)
		return kti_xnu_damage(target);
	if (kti_timebase_is_known(options->timebase))
		kdebug->timebase = options->timebase;
	target->format = kti_arena_format(&target->program.arena, "kdebug trace of version %u",
					  kdebug->version);
	target->cpus = kdebug->cpus;
	xnu->is_libkt = kdebug->is_libkt;
	return find_names(xnu, options->codes);
}

/* A release ends with its build, as in "/RELEASE_ARM64_T8101". */
static const struct kti_arch *arch_of(const char *release, uint64_t cpu_type)
{
	static const struct kti_arch unknown = { .word_size = sizeof(uint64_t) };
	const char *build = release ? strrchr(release, '/') : NULL;
	const struct kti_arch *arch =
		build ? kti_arch_named_after('_', build) : kti_arch_of_mach(cpu_type);

	return arch ? arch : &unknown;
}

/* libkt lists its kernel as one image: the load offset, and 16 bytes of the build id. */
static struct kti_error *find_libkt_image(struct kti_xnu *xnu,
					  const struct kti_search_options *options)
{
	struct kti_target *target = &xnu->target;
	struct kti_program *program = &target->program;
	const struct kti_xnu_task *kernel = xnu->shot ? xnu->shot->kernel : NULL;
	kti_xnu_images listed =
		kernel ? kernel->space.own : kti_xnu_images_in(xnu->last, &program->arena);
	struct kti_image *image;

	program->kernel.bias = listed.count ? listed.items->address : xnu->kdebug.load_offset;
	target->build_id = listed.count
				   ? kti_arena_hex(&program->arena, listed.items->uuid, UUID_SIZE)
				   : xnu->kdebug.build_id;
	KTI_TRY(kti_adapter_search(target, options,
				   (struct kti_wanted_image){ .is_id_padded = listed.count },
				   &image));
	if (!image)
		return NULL;
	if (image->arch)
		program->arch = image->arch;
	kti_program_use_image(program, image, program->kernel.bias);
	return NULL;
}

static struct kti_error *identify(struct kti_xnu *xnu, const struct kti_search_options *options)
{
	struct kti_target *target = &xnu->target;
	struct kti_program *program = &target->program;
	const struct kti_xnu_shot *shot = xnu->shot;

	target->kernel = xnu->is_libkt ? "kt" : "xnu";
	target->release = shot ? shot->release
			       : kti_kcdata_text(kti_kcdata_get(xnu->last, "osversion"), "value",
						 &program->arena);
	target->has_all_threads = shot || xnu->kdebug.threads.count;
	target->has_waits = shot && shot->has_waits;
	if (shot && !target->damage)
		target->damage = shot->damage;
	program->arch =
		arch_of(xnu->is_libkt ? NULL : target->release,
			kti_kcdata_number(kti_kcdata_get(xnu->last, "cputype"), "value", 0));
	if (xnu->is_libkt)
		return find_libkt_image(xnu, options);
	program->no_dwarf_reason =
		"Apple's symbols are in Mach-O files, which this version does not read";
	if (options->path_count)
		kti_report_note(
			program->report,
			"%s was not used; a delta's baseline goes with --baseline, and a codes file with --codes",
			*options->paths);
	return NULL;
}

struct kti_error *kti_xnu_open(struct kti_input *input, struct kti_target **target)
{
	const struct kti_open_options *options = input->options;
	struct kti_cursor bytes;

	kti_error_free(unwrap(input->file.bytes, SNIFFED, &input->arena, &bytes));

	bool is_trace = kti_kdebug_is_file(bytes);

	if (!is_trace && (options->codes || options->timebase.numer))
		return kti_error(KTI_EFAILED,
				 "--codes and --timebase are for a kdebug trace, and this is none");
	if (options->baseline && !kti_kcdata_is_file(bytes))
		return kti_error(KTI_EFAILED,
				 "--baseline is for a delta stackshot, and this is none");
	if (!is_trace && !kti_kcdata_is_file(bytes))
		return NULL;

	struct kti_xnu *xnu = kti_adapter_new(input, sizeof(*xnu), &ops, &program_ops);
	struct kti_program *program = &xnu->target.program;

	*target = &xnu->target;
	xnu->target.is_snapshot = true;
	xnu->no_memory =
		(struct kti_segments){ .noun = "address",
				       .hole_code = KTI_EABSENT,
				       .hole_text =
					       "is not in the file; memory is only in a core" };
	kti_segments_finish(&xnu->no_memory);
	program->memory = &xnu->no_memory.memory;
	keep_damage(*target,
		    unwrap(input->file.bytes, is_trace ? MAX_TRACE_SIZE : KTI_KCDATA_MAX_SIZE,
			   &program->arena, &bytes));
	KTI_TRY(is_trace ? read_kdebug(xnu, bytes, options)
			 : read_kcdata(xnu, bytes, options->baseline));
	return identify(xnu, &options->images);
}
