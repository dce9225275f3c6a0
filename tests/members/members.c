/* Runs Linux's subjects on a kernel of which only the types are real, to find the members, types
 * and enumerators that they need and it lacks. Memory holds whatever
 * leads to the branches that the types leave open.
 *
 * usage: members ARCH BTF
 *
 * It prints a line for each look-up that fails ("missed", or "done without" if the subject drops
 * the error), and then for each in the source ("reached" or "unreached"). Tabs part that word, the
 * file, the line, the function, the names and the error. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "inspect/model/system.h"
#include "inspect/model/trace.h"
#include "inspect/model/userland.h"
#include "inspect/model/view.h"
#include "inspect/os/linux/boot/boot.h"
#include "inspect/os/linux/lib/callback.h"
#include "inspect/os/linux/subjects.h"
#include "tests/members/search.h"
#define WITHOUT_MACROS
#include "tests/members/made_up.h"

#define SYMBOL_SPACING ((uint64_t)0x4000)
#define CPU_MASKS 0xffff900000000000
#define VARIABLES 0xffffa00000000000

/* BTF does not say which variables a kernel has. Each of these comes with a type or a member, and
 * any other may be there or not. */
static const struct {
	const char *name, *tag, *member;
	bool is_certain; /* every kernel with that member has it */
} bound_symbols[] = {
	{ "vmap_nodes", "vmap_node", "", true },
	{ "sparse_irqs", "maple_tree", "", false },
	{ "shadow_timekeeper", "timekeeper", "", true },
	{ "arch_rethook_trampoline", "task_struct", "rethooks", true },
	{ "__kretprobe_trampoline", "kretprobe_instance", "ret_addr", true },
	{ "kretprobe_trampoline", "kretprobe_instance", "ret_addr", true },
	{ "stack_slabs", "stack_record", "", true },
	{ "stack_pools", "stack_record", "", true },
	{ "ipi_desc", "irq_desc", "tot_count", true },
	{ "pcpu_ipi_desc", "ipi_descs", "", true },
	{ "hstates", "hstate", "order", true },
	{ "kcore_vmalloc", "kcore_list", "", false },
	{ "pids_cgrp_subsys", "pids_cgroup", "", true },
	{ "ftrace_ops_list", "ftrace_ops", "trampoline", true },
	{ "__start_orc_unwind", "orc_entry", "", true },
	{ "__start_orc_unwind_ip", "orc_entry", "", true },
	{ "zswap_pool_total_size", "task_struct", "", true },
	{ "__start_init_stack", "task_struct", "", true },
	{ "__end_init_stack", "task_struct", "", true },
};

/* Older BTF lacks even the per-CPU variables, whose types DWARF would give. */
static const char *const per_cpu_types[][2] = {
	{ "runqueues", "struct rq" },
	{ "tick_cpu_sched", "struct tick_sched" },
	{ "kernel_cpustat", "struct kernel_cpustat" },
	{ "timer_bases", "struct timer_base [2]" },
	{ "hrtimer_bases", "struct hrtimer_cpu_base" },
};

static const char vmcoreinfo[] = "PAGESIZE=4096\nNUMBER(PG_slab)=1\nNUMBER(SECTION_SIZE_BITS)=27\n";

/* ---- Outcomes */

extern const struct look_up_site first_site[] __asm__("__start_sites"), sites_end[] __asm__(
										"__stop_sites");
static bool *is_reached; /* by site */

/* The latest failure, until it is known whether the subject drops it. */
static struct {
	const struct look_up_site *site;
	const struct kti_query *q;
	char error[200];
} failure;

static void print(const char *outcome, const struct look_up_site *site, const char *error)
{
	dprintf(STDOUT_FILENO, "%s\t%s\t%ld\t%s\t%s\t%s\n", outcome, site->file, site->line,
		site->function, site->names, error);
}

static void settle_failure(const char *outcome)
{
	if (failure.site)
		print(outcome, failure.site, failure.error);
	failure.site = NULL;
}

static bool holds_failure(const struct kti_query *q)
{
	return failure.site && q == failure.q && q->error &&
	       strstr(q->error->message, failure.error);
}

/* An object is void only after a failure, which may have been waived. */
static bool is_about_types(const struct kti_error *err)
{
	return (err->code == KTI_ENOTFOUND || err->code == KTI_EFAILED) &&
	       !kti_after(err->message, "void ");
}

void note_look_up(const struct look_up_site *site, struct kti_query *q, bool was_well)
{
	bool has_failed = q->error && was_well && !holds_failure(q) && is_about_types(q->error);

	if ((!q->error || has_failed) && !is_reached[site - first_site]) {
		is_reached[site - first_site] = true;
		mark_progress();
	}
	if (has_failed) {
		settle_failure("missed");
		failure.site = site;
		failure.q = q;
		snprintf(failure.error, sizeof(failure.error), "%s", q->error->message);
	}
}

void note_drop(const struct kti_query *q)
{
	if (holds_failure(q))
		settle_failure("done without");
}

/* ---- The made-up kernel */

static const struct kti_arch *arch;
static struct kti_btf *btf;

bool now_and_then(void)
{
	return next_number() == 3 || !below(16);
}

static bool toss(void)
{
	return below(2);
}

uint64_t made_up_info(const struct kti_query *q, const char *name)
{
	(void)q;
	return strcmp(name, "VA_BITS") ? 2 + next_number() % 8 : 48;
}

static struct kti_error *read_some(struct kti_memory *memory, uint64_t address, void *buffer,
				   size_t *len)
{
	(void)memory;
	if (is_pass_over() || *len > SYMBOL_SPACING)
		return kti_error(KTI_EINTERRUPTED, "the pass is over");

	/* There are two CPUs. */
	bool is_mask = kti_span_has((struct kti_span){ CPU_MASKS, SYMBOL_SPACING }, address);
	uint64_t word = !is_mask ? next_number() : address == CPU_MASKS ? 3 : 0;

	for (size_t i = 0; i < *len; i++)
		((uint8_t *)buffer)[i] = (uint8_t)(word >> 8 * (i % sizeof(word)));
	return NULL;
}

struct kti_error *made_up_walk(uint64_t address, struct kti_page_walk *walk)
{
	*walk = (struct kti_page_walk){ .size = 1 << 21, .physical = address };
	return next_number() ? NULL : kti_error(KTI_EUNMAPPED, "there is no page");
}

/* The linker puts each of these in the place of a test that made-up memory would hardly pass. */
#define WAIVE(name, parameters, ...)                                     \
	bool real_##name parameters __asm__("__real_kti_linux_" #name);  \
	bool waive_##name parameters __asm__("__wrap_kti_linux_" #name); \
	bool waive_##name parameters                                     \
	{                                                                \
		return real_##name(__VA_ARGS__) || next_number() == 1;   \
	}

WAIVE(direct_address, (struct kti_program * program, uint64_t physical, uint64_t *address), program,
      physical, address)
WAIVE(is_direct, (struct kti_program * program, uint64_t address, uint64_t *physical), program,
      address, physical)
WAIVE(pfn_of, (struct kti_query * q, uint64_t page, uint64_t *pfn), q, page, pfn)
WAIVE(calls, (struct kti_linux_callback callback, const char *name), callback, name)

struct kti_object real_page(struct kti_query *q,
			    uint64_t physical) __asm__("__real_kti_linux_page");
struct kti_object any_page(struct kti_query *q, uint64_t physical) __asm__("__wrap_kti_linux_page");

struct kti_object any_page(struct kti_query *q, uint64_t physical)
{
	struct kti_object page = real_page(q, physical);

	page.address = next_number();
	return page;
}

uint64_t real_hz(struct kti_query *q) __asm__("__real_kti_linux_hz");
uint64_t any_hz(struct kti_query *q) __asm__("__wrap_kti_linux_hz");

uint64_t any_hz(struct kti_query *q)
{
	real_hz(&(struct kti_query){ .program = q->program, .arena = q->arena });
	return 100;
}

const char made_up_text[] = "text";

int compare_texts(const char *a, const char *b)
{
	return (!strcmp(a, made_up_text) || !strcmp(b, made_up_text)) ? next_number() != 1
								      : strcmp(a, b);
}

bool is_name_in(const char *name, const char *const *patterns)
{
	return strcmp(name, made_up_text) ? kti_name_in(name, patterns)
					  : next_number() && !below(6);
}

const char *after_prefix(const char *text, const char *prefix)
{
	return text && !strcmp(text, made_up_text) && next_number() == 1 ? text
									 : kti_after(text, prefix);
}

/* The linker's marks are apart. Other symbols are where pointers are likely to point. */
static uint64_t address_of(const char *name, size_t index)
{
	if (kti_after(name, "__cpu_"))
		return CPU_MASKS;
	return kti_after(name, "__") ? VARIABLES + SYMBOL_SPACING * index : 1 + below(2);
}

static const struct kti_symbol *symbol_named(struct kti_program *program, const char *name)
{
	struct kti_symtab *symtab = &program->kernel.symtab;
	size_t count = symtab->symbols.count;

	if (!kti_program_symbol(program, name))
		*KTI_PUSH(&program->arena, &symtab->symbols) = (struct kti_symbol){
			.name = kti_arena_text(&program->arena, name, strlen(name)),
			.address = address_of(name, count),
			.kind = KTI_SYMBOL_OBJECT,
		};
	return kti_program_symbol(program, name);
}

const char *made_up_variable(struct kti_program *program, const char *name)
{
	return symbol_named(program, name)->name;
}

const struct kti_symbol *made_up_symbol(struct kti_program *program, const char *name)
{
	for (size_t i = 0; i < KTI_COUNT(bound_symbols); i++) {
		if (strcmp(name, bound_symbols[i].name) != 0)
			continue;

		struct kti_query q = { .program = program };
		bool is_possible = kti_has(kti_struct_at(&q, bound_symbols[i].tag, 0),
					   bound_symbols[i].member);

		if (!kti_worked(&q) || !is_possible)
			return NULL;
		if (bound_symbols[i].is_certain)
			return symbol_named(program, name);
	}
	return next_number() ? symbol_named(program, name) : NULL;
}

struct kti_error *made_up_find(struct kti_program *program, const char *name,
			       struct kti_place *place)
{
	*place = (struct kti_place){ &program->kernel, made_up_symbol(program, name), 0 };
	return place->symbol ? NULL : kti_error(KTI_EABSENT, "there is no %s", name);
}

struct kti_error *made_up_place(struct kti_place *place)
{
	static const struct kti_symbol function = { .name = made_up_text, .is_code = true };
	static struct kti_module kernel;

	*place = (struct kti_place){ &kernel, &function, 0 };
	return NULL;
}

static bool next_entry(struct kti_query *q, struct kti_iterator *self)
{
	(void)q;
	self->object.address = 1 + below(2);
	return self->count ? self->count < 2 && next_number() == 2 : next_number() != 0;
}

struct kti_iterator *made_up_entries(struct kti_query *q, struct kti_iterator *real,
				     struct kti_type *type)
{
	struct kti_error *damage = NULL;
	struct kti_query trial = { q->program, q->arena, .first_damage = &damage };

	if (real && !below(8))
		kti_next(&trial, real, &(struct kti_object){ 0 });
	kti_iterator_free(&real);
	kti_fail(&damage, trial.error);
	if (kti_error_is(damage, KTI_ENOTFOUND))
		kti_check(q, damage);
	else
		kti_error_free(damage);

	struct kti_iterator *self = kti_iterator_new(q, sizeof(*self), next_entry, NULL);

	if (self)
		self->object = kti_object_at(q->program, type, 0);
	return kti_named(self, "a made-up list");
}

static const char *declaration_of(const char *variable)
{
	for (size_t i = 0; i < KTI_COUNT(per_cpu_types); i++)
		if (!strcmp(variable, per_cpu_types[i][0]))
			return per_cpu_types[i][1];
	return kti_linux_declaration_of(variable);
}

static struct kti_error *percpu_offset(struct kti_program *program, unsigned cpu, uint64_t *offset)
{
	(void)program;
	*offset = cpu;
	return NULL;
}

static void must(struct kti_error *err)
{
	if (err) {
		fprintf(stderr, "members: %s\n", err->message);
		exit(EXIT_FAILURE);
	}
}

static struct kti_target *open_kernel(void)
{
	static struct kti_memory memory = { .read_some = read_some };
	static struct kti_report report;
	static struct kti_open_options options = { .report = &report };
	static struct kti_program_ops ops;
	static struct kti_core core;
	struct kti_input input = { .options = &options, .core = &core, .file.path = "-" };
	struct kti_target *target = NULL;

	kti_report_clear(&report);
	core = (struct kti_core){ .arch = arch, .physical = &memory };
	*KTI_PUSH(&input.arena, &core.notes) =
		(struct kti_note){ "VMCOREINFO",
				   0,
				   { .at = (const uint8_t *)vmcoreinfo,
				     .left = sizeof(vmcoreinfo) - 1 } };
	must(kti_linux_open(&input, &target));

	struct kti_program *program = &target->program;

	ops = *program->ops;
	ops.declaration_of = declaration_of;
	ops.percpu_offset = percpu_offset;
	ops.find_image = NULL;
	program->ops = &ops;
	program->memory = &memory;
	target->cpus = 2;
	program->is_loaded = program->modules_listed = program->has_own_names = true;
	program->kernel.btf = btf;
	kti_program_use_types(program, &program->kernel);
	return target;
}

/* ---- The questions */

static struct kti_thread made_up_thread(void)
{
	return (struct kti_thread){ .id = "1",
				    .tid = 1,
				    .pid = 1,
				    .name = "init",
				    .state = below(4) ? "D" : "R",
				    .on_cpu = !below(4),
				    .address = VARIABLES };
}

/* What a stack or an image of a module would have asked for. */
static void ask_module(struct kti_query *q)
{
	struct kti_module module = { .name = made_up_text, .address = VARIABLES };

	kti_error_free(kti_linux_load_symbols(q->program, &module));
	kti_linux_find_module(q->program, &module);
	kti_arena_free(&module.arena);
}

static void ask_space(struct kti_query *q, struct kti_user_space *space)
{
	if (!q->error)
		kti_check(q, kti_memory_read(&space->memory, 1, &(char){ 0 }, 1, NULL));
}

static bool drop_row(struct kti_query *q, struct kti_row_sink *self, struct kti_value *row)
{
	(void)q, (void)self, (void)row;
	return true;
}

static void ask_view(struct kti_query *q, const struct kti_view *view, kti_threads threads)
{
	struct kti_args args = { .declared = view->options };
	struct kti_rows out = { .target = &kti_linux_of(q->program)->target, .args = &args };

	for (const struct kti_option *option = args.declared; option && option->name; option++) {
		if (toss())
			continue;
		*KTI_PUSH(q->arena, &args.given) = (struct kti_given){ option, made_up_text, 1 };
		view = option->view ? option->view : view;
	}
	if (view->needs_argument || (view->argument && toss())) {
		out.argument = made_up_text;
		out.threads = threads;
		out.object = kti_object_value(
			q->program, kti_type_integer(q->arena, "long", 8, false), next_number());
	}
	kti_view_run(q, view, &out, &(struct kti_row_sink){ .put = drop_row });
}

static void ask_walker(struct kti_query *q, const struct kti_walker *walker)
{
	struct kti_object start = { 0 };

	if (walker->takes)
		start = kti_struct_at(q, walker->takes, VARIABLES);
	if (!q->error)
		KTI_FOR(q, object, kti_walk(q, walker, start))
			continue;
}

static void ask_function(struct kti_query *q, const struct kti_function *function)
{
	static const char *const tags[] = { "file",   "path",  "mount", "vfsmount",
					    "dentry", "inode", "page" };
	struct kti_type *type = kti_struct_at(q, tags[below(KTI_COUNT(tags))], 0).type;
	struct kti_object arguments[KTI_MAX_ARGUMENTS];

	for (size_t i = 0; i < function->arity; i++)
		arguments[i] = kti_object_value(q->program, kti_type_pointer(q->arena, type, 8), 1);
	function->call(q, arguments);
}

/* The questions are numbered as they come, and a pass asks only one. */
#define ASK(condition, call)                  \
	do {                                  \
		if ((condition) && !number--) \
			(call);               \
	} while (0)
#define ASK_SUBJECT(member, ...) ASK((*subject)->member, (*subject)->member(q, __VA_ARGS__))

/* Returns `number` less the count of questions. */
static long ask(struct kti_query *q, long number)
{
	struct kti_target *target = &kti_linux_of(q->program)->target;
	struct kti_thread thread = made_up_thread();
	kti_threads threads = { 0 };
	struct kti_evidence evidence = { &threads, &(kti_lines){ 0 } };

	*KTI_PUSH(q->arena, &threads) = thread;
	ASK(true, target->ops->threads(q, &threads));
	ASK(true, target->ops->stack(q, &thread, &(struct kti_stack){ 0 }));
	ASK(true, target->ops->panics(q, &(kti_panics){ 0 }));
	ASK(true, kti_check(q, kti_linux_list_modules(q->program)));
	ASK(true, ask_module(q));
	KTI_EACH_SUBJECT(subject, target, views)
		for (const struct kti_view *const *view = (*subject)->views; *view; view++)
			ASK(true, ask_view(q, *view, threads));
	for (size_t i = 0; kti_target_walker(target, i); i++)
		ASK(true, ask_walker(q, kti_target_walker(target, i)));
	for (size_t i = 0; kti_target_function(target, i); i++)
		ASK(true, ask_function(q, kti_target_function(target, i)));
	for (const struct kti_subject *const *subject = kti_linux_subjects; *subject; subject++) {
		const struct kti_userland *userland = (*subject)->userland;

		ASK_SUBJECT(whatis, next_number(), &(kti_facts){ 0 });
		ASK_SUBJECT(check, &evidence, &(kti_hints){ 0 });
		ASK_SUBJECT(trace, &(struct kti_trace){ 0 });
		ASK_SUBJECT(vitals, &evidence, &(struct kti_vitals){ 0 });
		ASK_SUBJECT(system, &(struct kti_system){ 0 });
		ASK_SUBJECT(dates, &(struct kti_dates){ 0 });
		for (int kind_of_wait = 0; kind_of_wait < 16; kind_of_wait++)
			ASK_SUBJECT(find_waits, &threads);
		ASK_SUBJECT(culprit, &threads);
		ASK_SUBJECT(usage, below(3), &(kti_usages){ 0 });
		ASK_SUBJECT(sysctls, &(struct kti_sysctl_scope){ toss() ? &thread : NULL, toss() },
			    &(kti_sysctls){ 0 });
		ASK(userland,
		    userland->describe(q, &threads, true, &(struct kti_thread_details){ 0 }));
		ASK(userland, userland->regs(q, &thread, &(struct kti_regs){ 0 }));
		ASK(userland, userland->stacks(q, &threads, &(struct kti_stack){ 0 }));
		ASK(userland, ask_space(q, userland->space(q, &thread)));
	}
	return number;
}

/* Returns the count of questions. */
static long open_and_ask(long question)
{
	static struct kti_routes routes; /* kept for speed */
	struct kti_target *target = open_kernel();
	struct kti_arena arena = { 0 };
	struct kti_query q = kti_query_of(&target->program, &arena);

	target->program.routes = routes;

	long count = question - ask(&q, question);

	routes = target->program.routes;
	target->program.routes = (struct kti_routes){ 0 };
	settle_failure("missed");
	kti_error_free(q.error);
	kti_arena_free(&arena);
	target->program.kernel.btf = NULL;
	kti_program_close(&target->program);
	free(target);
	return count;
}

static void pass(long question)
{
	open_and_ask(question);
}

int main(int argc, char **argv)
{
	size_t count = (size_t)(sites_end - first_site);
	struct kti_file file;

	if (argc != 3 || !(arch = kti_arch_named(argv[1])))
		must(kti_error(KTI_EUSAGE, "usage: members ARCH BTF"));
	must(kti_file_open(&file, argv[2]));
	must(kti_btf_open(file.bytes, arch->word_size, NULL, &btf));
	is_reached = shared_memory(count);
	search(pass, open_and_ask(-1));
	for (size_t i = 0; i < count; i++)
		print(is_reached[i] ? "reached" : "unreached", &first_site[i], "");
	return EXIT_SUCCESS;
}
