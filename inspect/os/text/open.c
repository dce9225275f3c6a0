/* A text as a target. Its one thread is that of the report which is its cause. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/io/stream.h"
#include "inspect/logs/dialects/linux/oops.h"
#include "inspect/logs/scan.h"
#include "inspect/model/subject.h"
#include "inspect/model/system.h"
#include "inspect/os/adapter.h"
#include "inspect/os/text/symbols.h"

struct text {
	struct kti_target target;
	struct kti_logbook book;
	const struct kti_logged *cause; /* NULL if there are no reports */
	struct kti_search_options images;
	struct kti_segments memory;
	const char *loss; /* what could not be read, or NULL */
};

static struct text *text_of(const struct kti_query *q)
{
	return KTI_CONTAINER(q->program, struct text, target.program);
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

static void panics(struct kti_query *q, kti_panics *found)
{
	struct text *text = text_of(q);
	struct kti_error *err = text->loss ? kti_error(KTI_ETRUNCATED, "%s", text->loss) : NULL;

	for (size_t i = 0; i < text->book.reports.count && !kti_interrupted; i++) {
		const struct kti_logged *report = &text->book.reports.items[i];
		struct kti_panic *panic = KTI_PUSH(q->arena, found);

		*panic = kti_logbook_panic(&text->book, i);
		panic->thread = report == text->cause ? "1" : NULL;
		add_symbols(text, report, &panic->stack, q->arena);
		if (panic->registers.count && report->arch == text->cause->arch)
			kti_place_registers(q->program->arch, panic, &q->program->arena);
		if (report->arch != q->program->arch)
			panic->code.bytes.left = 0;
		kti_fail(&err, damage_of(report));
	}
	kti_check(q, err);
}

static void threads(struct kti_query *q, kti_threads *found)
{
	const struct kti_logged *cause = text_of(q)->cause;

	*KTI_PUSH(q->arena, found) = (struct kti_thread){ .id = "1",
							  .tid = cause->panic.tid,
							  .pid = cause->pid,
							  .name = cause->panic.name,
							  .cpu = cause->panic.cpu,
							  .on_cpu = cause->panic.cpu >= 0 };
}

static void stack(struct kti_query *q, const struct kti_thread *thread, struct kti_stack *found)
{
	struct text *text = text_of(q);

	(void)thread;
	*found = text->cause->panic.stack;
	found->own_from = 0;
	found->note = kti_logged_note(text->cause);
	add_symbols(text, text->cause, found, q->arena);
	kti_check(q, damage_of(text->cause));
}

static void crashed_cpu(struct kti_query *q, int *cpu)
{
	*cpu = text_of(q)->cause ? text_of(q)->cause->panic.cpu : KTI_UNKNOWN;
}

static void vitals(struct kti_query *q, const struct kti_evidence *evidence,
		   struct kti_vitals *found)
{
	const struct kti_logged *cause = text_of(q)->cause;

	(void)evidence;
	if (cause) {
		found->uptime_ns = cause->panic.time_ns;
		found->taint = cause->taint;
	}
}

/* Linux names the machine in each report, as "MAKER PRODUCT, BIOS VERSION" or "MODEL (DT)". */
static void describe_machine(struct kti_query *q, struct kti_system *system)
{
	const struct text *text = text_of(q);

	KTI_EACH(report, &text->book.reports) {
		const char *name = report->hardware;

		if (!name || report->boot != text->cause->boot)
			continue;

		const char *bios = strstr(name, ", BIOS "),
			   *end = bios ? bios : strstr(name, " (DT)");

		/* With neither ending, the line may have been cut or wrapped. */
		if (!end)
			continue;
		system->hardware = kti_arena_text(q->arena, name, (size_t)(end - name));
		system->firmware = bios ? kti_after(bios, ", BIOS ") : NULL;
	}
}

/* A panic that follows an oops or a warning does not list the modules again. */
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

/* libkt's "panic:" line also fits the BSDs, so drop a BSD report that repeats one of libkt's. */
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
	const struct kti_arch *arch = cause->arch;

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
	target->program.arch = arch;
	target->program.memory = &text->memory.memory;
	text->memory =
		(struct kti_segments){ .noun = "address",
				       .hole_code = KTI_EABSENT,
				       .hole_text = "is not in a log; memory is only in a core" };
	kti_segments_finish(&text->memory);
	return find_image(text, input);
}

/* Mention a panic that is not among libkt's records, or an older record would pass for it. */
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

static const struct kti_subject subject = {
	.vitals = vitals,
	.system = describe_machine,
};

static const struct kti_target_ops ops = {
	.panics = panics,
	.threads = threads,
	.running = threads,
	.stack = stack,
	.crashed_cpu = crashed_cpu,
	.subjects = (const struct kti_subject *const[]){ &subject, NULL },
};

struct kti_error *kti_text_open(struct kti_input *input, struct kti_target **target)
{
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
