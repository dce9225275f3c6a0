/* A text as a target. Its one thread is that of the report which is its cause. */
#include <elf.h>
#include <string.h>

#include "inspect/debug/object.h"
#include "inspect/kernel/adapter.h"
#include "inspect/kernel/linux/oops.h"
#include "inspect/kernel/text/scan.h"
#include "inspect/kernel/text/symbols.h"
#include "inspect/source/stream.h"

#define LOONGARCH 258 /* which an older <elf.h> lacks */

struct text {
	struct kti_target target;
	struct kti_logbook book;
	const struct kti_logged *cause; /* NULL if there are no reports */
	struct kti_search_options images;
	struct kti_segments memory;
	const char *loss; /* what could not be read, or NULL */
};

static struct text *text_of(struct kti_target *target)
{
	return KTI_CONTAINER(target, struct text, target);
}

static bool same(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static void add_symbols(struct text *text, const struct kti_logged *report, struct kti_stack *stack,
			struct kti_arena *arena)
{
	const struct kti_logged *cause = text->cause;

	if (!text->images.disabled && same(report->kernel, cause->kernel) &&
	    (report->release ? same(report->release, cause->release) : report->boot == cause->boot))
		kti_add_symbols(&text->target, &text->images, report, stack, arena);
	kti_drop_misnamed(report, stack, arena);
}

static struct kti_error *damage_of(const struct kti_logged *report)
{
	return report->damage
		       ? kti_error(KTI_ETRUNCATED, "a report is incomplete: %s", report->damage)
		       : NULL;
}

static struct kti_error *panics(struct kti_target *target, struct kti_arena *arena,
				kti_panics *found)
{
	struct text *text = text_of(target);
	struct kti_error *err = text->loss ? kti_error(KTI_ETRUNCATED, "%s", text->loss) : NULL;

	for (size_t i = 0; i < text->book.reports.count && !kti_interrupted; i++) {
		const struct kti_logged *report = &text->book.reports.items[i];
		struct kti_panic *panic = KTI_PUSH(arena, found);

		*panic = kti_logbook_panic(&text->book, i);
		panic->thread = report == text->cause ? "1" : NULL;
		add_symbols(text, report, &panic->stack, arena);
		if (panic->registers.count && same(report->arch, text->cause->arch))
			kti_place_registers(target->program.arch, panic, &target->program.arena);
		kti_fail(&err, damage_of(report));
	}
	return err;
}

static struct kti_error *threads(struct kti_target *target, struct kti_arena *arena,
				 kti_threads *found)
{
	const struct kti_logged *cause = text_of(target)->cause;

	*KTI_PUSH(arena, found) = (struct kti_thread){ .id = "1",
						       .tid = cause->panic.tid,
						       .pid = cause->pid,
						       .name = cause->panic.name,
						       .cpu = cause->panic.cpu,
						       .on_cpu = cause->panic.cpu >= 0 };
	return NULL;
}

static struct kti_error *stack(struct kti_target *target, const struct kti_thread *thread,
			       struct kti_arena *arena, struct kti_stack *found)
{
	struct text *text = text_of(target);

	(void)thread;
	*found = text->cause->panic.stack;
	found->own_from = 0;
	found->note = kti_logged_note(text->cause);
	add_symbols(text, text->cause, found, arena);
	return damage_of(text->cause);
}

static struct kti_error *crashed_cpu(struct kti_target *target, int *cpu)
{
	*cpu = text_of(target)->cause ? text_of(target)->cause->panic.cpu : KTI_UNKNOWN;
	return NULL;
}

static struct kti_error *vitals(struct kti_target *target, const kti_threads *all,
				const kti_lines *lines, struct kti_arena *arena,
				struct kti_vitals *found)
{
	const struct kti_logged *cause = text_of(target)->cause;

	(void)all, (void)lines, (void)arena;
	if (cause) {
		found->uptime_ns = cause->panic.time_ns;
		found->taint = cause->taint;
	}
	return NULL;
}

/* A panic does not list them again after an oops or a warning has. */
static struct kti_error *list_modules(struct kti_program *program)
{
	const struct text *text = KTI_CONTAINER(program, struct text, target.program);
	const struct kti_logged *lister = text->cause;

	KTI_EACH(report, &text->book.reports)
		if (!text->cause->modules.count && report->modules.count &&
		    report->boot == lister->boot)
			lister = report;
	if (!lister || !lister->lists_modules)
		return kti_error(KTI_ENOTFOUND, "the report does not have one");
	KTI_EACH(logged, &lister->modules) {
		struct kti_module *module = KTI_PUSH(&program->arena, &program->modules);

		*module = (struct kti_module){ .name = logged->name,
					       .taint = logged->taint,
					       .is_out_of_tree =
						       logged->taint && strchr(logged->taint, 'O'),
					       .symbols_loaded = true };
		if (logged->span.size)
			*KTI_PUSH(&program->arena, &module->spans) = logged->span;
	}
	return lister->may_lack_modules
		       ? kti_error(KTI_ETRUNCATED, "the log has no end to it, so it may be cut")
		       : NULL;
}

/* libkt's first line is a BSD's too, and only its last ones say whose it is. */
static void drop_repeats(struct kti_logbook *book)
{
	size_t count = 0;

	KTI_EACH(report, &book->reports)
		if (report->kernel || report == KTI_LAST(&book->reports) ||
		    !same(report->panic.message, report[1].panic.message) || !report[1].kernel)
			book->reports.items[count++] = *report;
	book->reports.count = count;
}

/* The boot that counts is the last that crashed, or else the last that had a report. */
static const struct kti_logged *find_cause(struct kti_logbook *book)
{
	const struct kti_logged *latest = KTI_LAST(&book->reports);
	struct kti_arena scratch = { 0 };
	kti_panics all = { 0 };
	const struct kti_logged *crash = NULL;

	/* kdump's own kernel can panic while it saves the crash that matters. */
	for (const struct kti_logged *report = book->reports.items;
	     report <= KTI_LAST(&book->reports); report++)
		if (kti_panic_is_fatal(&report->panic) &&
		    !(report->is_kdumps && crash && crash->boot + 1 == report->boot))
			latest = crash = report;
	for (size_t i = 0; i < book->reports.count; i++) {
		struct kti_logged *report = &book->reports.items[i];

		report->panic.from_earlier_boot =
			report->boot != latest->boot || !same(report->kernel, latest->kernel);
		*KTI_PUSH(&scratch, &all) = kti_logbook_panic(book, i);
	}

	const struct kti_panic *cause = kti_panic_cause(&all);

	if (cause)
		latest = &book->reports.items[cause - all.items];
	kti_arena_free(&scratch);
	return latest;
}

/* A log can be of an architecture whose cores we do not read. */
static void set_arch(struct kti_program *program, const char *name)
{
	static const struct {
		const char *name;
		uint16_t machine, word_size;
	} named[] = {
		{ "x86_64", EM_X86_64, 8 },      { "aarch64", EM_AARCH64, 8 },
		{ "i386", EM_386, 4 },           { "arm", EM_ARM, 4 },
		{ "riscv64", EM_RISCV, 8 },      { "riscv32", EM_RISCV, 4 },
		{ "ppc64", EM_PPC64, 8 },        { "ppc", EM_PPC, 4 },
		{ "s390x", EM_S390, 8 },         { "mips", EM_MIPS, 4 },
		{ "mips64", EM_MIPS, 8 },        { "sparc64", EM_SPARCV9, 8 },
		{ "loongarch64", LOONGARCH, 8 }, { "xtensa", EM_XTENSA, 4 },
		{ "parisc", EM_PARISC, 4 },
	};

	for (size_t i = 0; i < KTI_COUNT(named); i++) {
		if (!same(name, named[i].name))
			continue;

		const struct kti_arch *known = kti_arch_of_elf_machine(named[i].machine);
		struct kti_arch *bare = KTI_NEW(&program->arena, struct kti_arch);

		*bare = (struct kti_arch){ .name = name,
					   .elf_machine = named[i].machine,
					   .word_size = named[i].word_size };
		program->arch = known && same(name, known->name) ? known : bare;
	}
}

/* Only a build id makes it safe to use an image that the user has not named. */
static struct kti_error *find_image(struct text *text, const struct kti_input *input)
{
	struct kti_target *target = &text->target;
	struct kti_program *program = &target->program;
	bool is_linux = same(target->kernel, "linux"), is_named = text->images.path_count;

	if (same(target->kernel, "xnu") && is_named)
		kti_report_note(program->report,
				"-k is not used: this version reads no Mach-O images");
	if (same(target->kernel, "xnu") || (!is_named && !target->build_id)) {
		text->images.disabled = true;
		return NULL;
	}
	KTI_TRY(kti_adapter_find_image(
		target, input,
		(struct kti_wanted_image){ .release_of = is_linux ? kti_linux_release_of : NULL,
					   .put_off = &program->download_id,
					   .has_modules = is_linux },
		0));
	/* Linux names its own frames, so nobody need hear of an image that they did not ask for. */
	if (is_linux && !program->kernel.image)
		program->no_dwarf_reason = NULL;
	return NULL;
}

static struct kti_error *describe(struct text *text, const struct kti_input *input)
{
	struct kti_target *target = &text->target;
	const struct kti_logged *cause = text->cause = find_cause(&text->book);
	const char *arch = cause->arch;

	target->kernel = cause->kernel ? cause->kernel : "unknown";
	target->release = cause->release;
	target->build_id = cause->build_id;
	target->hostname = cause->hostname;
	KTI_EACH(report, &text->book.reports) {
		if (report->panic.from_earlier_boot) {
			kti_report_note(
				target->program.report,
				"the log holds the reports of several boots: `panic` shows all, and other commands the last crash");
		} else {
			arch = arch ? arch : report->arch;
			target->release = target->release ? target->release : report->release;
		}
	}
	set_arch(&target->program, arch);
	target->program.memory = &text->memory.memory;
	text->memory =
		(struct kti_segments){ .noun = "address",
				       .hole_code = KTI_EABSENT,
				       .hole_text = "is not in a log; memory is only in a core" };
	kti_segments_finish(&text->memory);
	return find_image(text, input);
}

/* A panic that is not among libkt's records must not go unmentioned, or one of them passes for it.
 */
static const char *other_panic(const struct kti_scan *scan, struct kti_arena *arena)
{
	KTI_EACH(report, &scan->book.reports)
		if (kti_panic_is_fatal(&report->panic) && report->panic.message &&
		    (report->kernel ? !same(report->kernel, "kt")
				    : report->line > scan->last_armour_line))
			return kti_arena_format(arena,
						"besides libkt's, the log has another panic: %s",
						report->panic.message);
	return NULL;
}

/* A program or a kernel's image has these messages among its strings. */
static bool has_proof(const struct kti_logbook *book)
{
	KTI_EACH(report, &book->reports)
		if (report->panic.stack.frames.count || report->panic.time_ns >= 0)
			return true;
	return false;
}

/* A vague sign counts only if no report accounts for it. */
static const char *unread_crash(const struct kti_logbook *book, struct kti_arena *arena)
{
	const struct kti_unread *sign = &book->unread;

	if (!*sign->text || (!sign->system && book->reports.count))
		return NULL;
	return kti_arena_format(arena,
				"line %zu " KTI_UNREAD_CRASH
				"%s%s, in a form that ktinspect does not read: %s",
				sign->line, sign->system ? " of " : "",
				sign->system ? sign->system : "", sign->text);
}

struct kti_error *kti_text_open(struct kti_input *input, struct kti_target **target)
{
	static const struct kti_target_ops ops = {
		.panics = panics,
		.threads = threads,
		.running = threads,
		.stack = stack,
		.crashed_cpu = crashed_cpu,
		.vitals = vitals,
	};
	static const struct kti_program_ops program_ops = { .load = kti_program_need_dwarf,
							    .list_modules = list_modules };
	struct kti_scan scan = { .book.arena = &input->arena };

	if (input->core)
		return NULL;

	struct kti_error *err = kti_scan(&input->file, &scan);

	if (kti_error_is(err, KTI_EINTERRUPTED) ||
	    (err && !scan.is_text && !scan.book.reports.count))
		return err;

	const char *loss = err ? kti_error_to_text(&input->arena, err) : input->damage;

	/* A text at the start of a binary file does not make that an all-clear. */
	if (!scan.book.reports.count && input->file.bytes.left > KTI_CHUNK_SIZE &&
	    !kti_file_packing(&input->file))
		scan.is_text &= kti_file_is_mostly_text(&input->file);
	drop_repeats(&scan.book);
	input->armour = (struct kti_cursor){ .at = scan.armour.items, .left = scan.armour.count };
	input->damage = loss ? loss : other_panic(&scan, &input->arena);
	if ((err = kti_kt_open(input, target)) || *target ||
	    (!scan.is_text && !has_proof(&scan.book)))
		return err;
	if (scan.armour.count && !scan.book.reports.count)
		return kti_error(KTI_ECORRUPT,
				 "it has a libkt panic record, and no line of that is sound");

	const char *unread = unread_crash(&scan.book, &input->arena);

	if (unread && !scan.book.reports.count)
		return kti_error(KTI_EFAILED, "%s", unread);

	struct text *text = kti_adapter_new(input, sizeof(*text), &ops, &program_ops);

	*target = &text->target;
	text->book = scan.book;
	text->book.arena = &text->target.program.arena;
	text->images = input->options->images;
	text->target.format = "text";
	if (!loss && scan.book.dropped)
		loss = kti_arena_format(text->book.arena,
					"there are too many reports to keep, and %zu are left out",
					scan.book.dropped);
	text->loss = loss ? loss : unread;
	return scan.book.reports.count ? describe(text, input) : NULL;
}
