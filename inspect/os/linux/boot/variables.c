#include "inspect/os/linux/boot/variables.h"

#include <string.h>

#include "inspect/os/linux/boot/kallsyms.h"

#define MAX_DATA_SIZE ((uint64_t)8 << 20)

/* Structures in which one member points to a function that nothing else points to. */
static const struct {
	const char *name, *tag, *member, *function;
	bool is_constant;
} holders[] = {
	{ "anon_pipe_buf_ops", "pipe_buf_operations", "release", "anon_pipe_buf_release", true },
	{ "chained_action", "irqaction", "handler", "bad_chained_irq", false },
	{ "clocksource_jiffies", "clocksource", "read", "jiffies_read", false },
	{ "cpu_cgrp_subsys", "cgroup_subsys", "css_alloc", "cpu_cgroup_css_alloc", false },
	{ "freezer_cgrp_subsys", "cgroup_subsys", "css_alloc", "freezer_css_alloc", false },
	{ "pids_cgrp_subsys", "cgroup_subsys", "css_alloc", "pids_css_alloc", false },
	{ "hugetlb_vm_ops", "vm_operations_struct", "fault", "hugetlb_vm_op_fault", true },
	{ "ramfs_ops", "super_operations", "show_options", "ramfs_show_options", true },
	{ "shmem_ops", "super_operations", "statfs", "shmem_statfs", true },
	{ "stop_sched_class", "sched_class", "dequeue_task", "dequeue_task_stop", true },
	{ "dl_sched_class", "sched_class", "dequeue_task", "dequeue_task_dl", true },
	{ "rt_sched_class", "sched_class", "dequeue_task", "dequeue_task_rt", true },
	{ "fair_sched_class", "sched_class", "dequeue_task", "dequeue_task_fair", true },
	{ "ext_sched_class", "sched_class", "dequeue_task", "dequeue_task_scx", true },
	{ "idle_sched_class", "sched_class", "dequeue_task", "dequeue_task_idle", true },
};

/* What a member of another variable points to. */
static const struct {
	const char *name, *variable, *path;
	bool is_per_cpu; /* it points to the first CPU's copy */
} links[] = {
	{ "__start_init_task", "init_task", "stack", false },
	{ "_edata", "init_mm", "end_data", false },
	{ "_end", "init_mm", "brk", false },
	{ "hrtimer_bases", "init_task", "dl.dl_timer.base.cpu_base", true },
	{ "init_ipc_ns", "init_task", "nsproxy.ipc_ns", false },
	{ "runqueues", "init_task", "se.cfs_rq.rq", true },
};

static uint64_t address_of(struct kti_query *q, const char *name)
{
	return kti_global(q, name, "void").address;
}

/* The offset of the only copy of some bytes, or KTI_NOWHERE. */
static uint64_t find_only(struct kti_cursor in, const void *bytes, size_t len)
{
	const uint8_t *first = in.left ? memmem(in.at, in.left, bytes, len) : NULL;

	return first && !memmem(first + 1, in.left - (size_t)(first + 1 - in.at), bytes, len)
		       ? (uint64_t)(first - in.at)
		       : KTI_NOWHERE;
}

/* Only as much is searched as comes before the exported names, and so has been read. */
static uint64_t find_constant(struct kti_linux_variables *variables, const void *bytes, size_t len)
{
	uint64_t offset = find_only(variables->rodata.bytes, bytes, len);

	return offset == KTI_NOWHERE ? offset : variables->rodata.span.start + offset;
}

/* The first task's stack is the first of the variables. */
static uint64_t find_variable(struct kti_query *q, struct kti_linux_variables *variables,
			      const void *bytes, size_t len)
{
	uint64_t start = address_of(q, "__start_init_task");

	if (!variables->data.at && !q->error) {
		uint64_t size = kti_linux_span(q->program, "__start_init_task", "_edata").size;

		size = size && size < MAX_DATA_SIZE ? size : MAX_DATA_SIZE;

		uint8_t *data = kti_arena_alloc(q->arena, size, 1);

		variables->data.at = data;
		kti_error_free(kti_memory_read(q->program->memory, start, data, size,
					       &variables->data.left));
	}

	uint64_t offset = q->error ? KTI_NOWHERE : find_only(variables->data, bytes, len);

	return offset == KTI_NOWHERE ? offset : start + offset;
}

static uint64_t by_function(struct kti_query *q, struct kti_linux_variables *variables,
			    const char *name)
{
	const struct kti_arch *arch = q->program->arch;
	uint8_t word[8];

	for (size_t i = 0; i < KTI_COUNT(holders); i++) {
		const struct kti_symbol *function =
			strcmp(holders[i].name, name)
				? NULL
				: kti_program_symbol(q->program, holders[i].function);

		if (!function)
			continue;
		kti_encode(word, function->address, arch->word_size, arch->big_endian);

		uint64_t at = holders[i].is_constant
				      ? find_constant(variables, word, arch->word_size)
				      : find_variable(q, variables, word, arch->word_size);
		uint64_t offset =
			kti_member(q, kti_struct_at(q, holders[i].tag, 0), holders[i].member)
				.address;

		return at == KTI_NOWHERE || q->error ? KTI_NOWHERE : at - offset;
	}
	return 0;
}

static uint64_t by_link(struct kti_query *q, const char *name)
{
	for (size_t i = 0; i < KTI_COUNT(links); i++) {
		if (strcmp(links[i].name, name) != 0)
			continue;

		uint64_t address = kti_read(q, kti_variable(q, links[i].variable), links[i].path),
			 offset = 0;

		if (links[i].is_per_cpu && !q->error)
			kti_check(q, q->program->ops->percpu_offset(q->program, 0, &offset));
		return kti_worked(q) && address ? address - offset : 0;
	}
	return 0;
}

/* BTF has each per-CPU variable's offset in their section, and one that is exported places that. */
static uint64_t by_percpu_section(struct kti_program *program,
				  struct kti_linux_variables *variables, const char *name)
{
	uint64_t known = (uintptr_t)kti_map_get(&variables->exports, "kstat", 0), first, offset,
		 size;

	if (!known || !kti_btf_percpu(program->kernel.btf, "kstat", &first, &size))
		return 0;
	if (!strcmp(name, "__per_cpu_start") || !strcmp(name, "__per_cpu_end"))
		return known - first + (strcmp(name, "__per_cpu_end") ? 0 : size);
	return kti_btf_percpu(program->kernel.btf, name, &offset, &size) ? known - first + offset
									 : 0;
}

/* Any other task's stack is as large as the first's. */
static uint64_t end_of_first_stack(struct kti_query *q)
{
	uint64_t link = kti_read(q, kti_variable(q, "init_task"), "tasks.next");
	struct kti_object task = kti_struct_at(
		q, "task_struct", link - kti_shape_of(q, "task_struct", "tasks").node.address);

	return address_of(q, "__start_init_task") +
	       kti_read(q, task, "stack_vm_area.nr_pages") * kti_linux_of(q->program)->page_size;
}

/* Each entry begins with the letters for a flag that is set and for one that is clear. */
static uint64_t find_taints(struct kti_query *q, struct kti_linux_rodata *rodata)
{
	uint64_t size = kti_sizeof(q, kti_struct_at(q, "taint_flag", 0));

	for (uint64_t at = 0; size && kti_linux_rodata_find(rodata, "PG", 2, &at); at++)
		if (kti_linux_rodata_reach(rodata, at + 2 * size + 2) &&
		    !memcmp(rodata->bytes.at + at + size, "F ", 2) &&
		    !memcmp(rodata->bytes.at + at + 2 * size, "S ", 2))
			return rodata->span.start + at;
	return KTI_NOWHERE;
}

/* Since 6.1 the banner that counts follows a weak one, which lacks the time of the build. */
static uint64_t find_banner(struct kti_query *q, struct kti_linux_rodata *rodata)
{
	const char *start =
		kti_arena_format(q->arena, "Linux version %s ", kti_target_of(q)->release);
	uint64_t address = 0;

	for (const uint8_t *at = rodata->bytes.at, *end = at + rodata->bytes.left;
	     at && (at = memmem(at, (size_t)(end - at), start, strlen(start))); at++)
		address = rodata->span.start + (uint64_t)(at - rodata->bytes.at);
	return address;
}

/* Where BTF has no such section: the first chunk begins with the first CPU's copy of it, and the
 * part that is given out later follows that and the modules'. */
static uint64_t percpu_bound(struct kti_query *q, bool is_end)
{
	uint64_t offset = 0, address = kti_read(q, kti_global(q, "pcpu_base_addr", "void *"), "");

	if (is_end) {
		struct kti_object chunk = kti_global(q, "pcpu_first_chunk", "struct pcpu_chunk *");

		address = kti_read(q, chunk, "base_addr") + kti_read(q, chunk, "start_offset");
	}
	if (!q->error)
		kti_check(q, q->program->ops->percpu_offset(q->program, 0, &offset));
	return q->error ? 0 : address - offset;
}

static uint64_t locate(struct kti_query *q, struct kti_linux_variables *variables, const char *name)
{
	uint64_t address = (uintptr_t)kti_map_get(&variables->exports, name, 0);

	if (!strcmp(name, "taint_flags"))
		return find_taints(q, &variables->rodata);
	if (!strcmp(name, "__end_init_task")) {
		address = end_of_first_stack(q);
		return q->error ? 0 : address;
	}
	if (!strcmp(name, "linux_banner"))
		return find_banner(q, &variables->rodata);
	if (address || (address = kti_linux_stated_address(q->program, name)) ||
	    (address = by_percpu_section(q->program, variables, name)) ||
	    (address = by_link(q, name)) || (address = by_function(q, variables, name)))
		return address;
	if (!strcmp(name, "__per_cpu_start") || !strcmp(name, "__per_cpu_end"))
		return percpu_bound(q, !strcmp(name, "__per_cpu_end"));
	return kti_linux_follow_trail(q, name);
}

/* A table of system calls lasts as long as its words point to functions. */
static uint64_t size_of(struct kti_query *q, const char *name, uint64_t address)
{
	struct kti_module *kernel = &q->program->kernel;
	uint64_t size = 0, word = q->program->arch->word_size;

	for (; strstr(name, "sys_call_table"); size += word) {
		const struct kti_symbol *function = kti_symtab_at(
			&kernel->symtab, &kernel->arena, kti_read_at(q, address + size, word));

		if (!function || !strstr(function->name, "sys_"))
			break;
	}
	return size;
}

const struct kti_symbol *kti_linux_infer_symbol(struct kti_program *program, const char *name)
{
	struct kti_linux_variables *variables = kti_linux_of(program)->variables;

	if (!variables || !program->kernel.btf || !program->has_own_names || kti_interrupted)
		return NULL;

	struct kti_symbol *symbol = kti_map_get(&variables->symbols, name, 0);
	struct kti_query q = { .program = program, .arena = &program->arena };

	if (!variables->has_exports) {
		variables->has_exports = true;
		kti_linux_read_exports(&q, variables);
		kti_worked(&q);
	}
	if (!symbol) {
		/* It is entered first, as absent, so that no search can lead back to itself. */
		symbol = KTI_NEW(&program->arena, struct kti_symbol);
		*symbol = kti_linux_symbol('D', kti_arena_format(&program->arena, "%s", name),
					   strlen(name));
		kti_map_add(&variables->symbols, symbol->name, 0, symbol);
		symbol->address = locate(&q, variables, name);
		symbol->size = size_of(&q, name, symbol->address);
	}
	kti_error_free(q.error);
	return symbol->address ? symbol : NULL;
}

void kti_linux_seek_variables(struct kti_linux *kernel)
{
	struct kti_program *program = &kernel->target.program;
	const struct kti_symbol *code_end =
		kti_symtab_find(&program->kernel.symtab, "_etext", &(size_t){ 0 });

	if (kti_symtab_find(&program->kernel.symtab, "init_task", &(size_t){ 0 }))
		return;
	kernel->variables = KTI_NEW(&program->arena, struct kti_linux_variables);
	kernel->variables->rodata =
		(struct kti_linux_rodata){ .program = program,
					   .from = code_end ? code_end->address : 0 };
	program->no_variable_reason = "the kernel was built without CONFIG_KALLSYMS_ALL; give its "
				      "System.map or its vmlinux with -k";
}

void kti_linux_close_variables(struct kti_linux *kernel)
{
	if (!kernel->variables)
		return;
	kti_linux_rodata_free(&kernel->variables->rodata);
	kti_map_free(&kernel->variables->exports);
	kti_map_free(&kernel->variables->exported);
	kti_map_free(&kernel->variables->symbols);
}
