/* What Linux keeps at an address: a task, a stack, or memory from one of its allocators. */
#include "inspect/kernel/linux/explorer.h"

struct question {
	struct kti_program *program;
	uint64_t address;
	struct kti_arena *arena;
	kti_facts *facts;
};

/* THREAD_SIZE is a macro, but the first task's stack lies between two symbols. */
static uint64_t stack_size(struct kti_program *program, struct kti_error **err)
{
	uint64_t size = kti_linux_span(program, "__start_init_stack", "__end_init_stack").size;

	if (!size && !(size = kti_linux_span(program, "__start_init_task", "__end_init_task").size))
		kti_fail(err, kti_error(KTI_ENOTFOUND, "the size of a task's stack is not known"));
	return size;
}

static struct kti_error *add_of_task(const struct question *question, struct kti_object task,
				     const char *kind, const char *part, struct kti_span span)
{
	struct kti_error *err = NULL;

	if (!span.start || !kti_span_has(span, question->address))
		return NULL;

	const char *name = kti_read_text(task, "comm", question->arena, &err);
	uint64_t tid = kti_read(task, "pid", &err);

	if (!err)
		kti_add_fact(question->arena, question->facts, kind, name, span,
			     kti_arena_format(question->arena,
					      "the %s of thread %" PRIu64 " \"%s\"", part, tid,
					      name));
	return err;
}

/* x86 allocates only as much of the structure as the CPU's registers need. */
static uint64_t task_size(struct kti_object task, struct kti_error **err)
{
	return kti_program_symbol(task.program, "arch_task_struct_size")
		       ? kti_linux_read(task.program, "arch_task_struct_size", 4, err)
		       : kti_sizeof(task, err);
}

static struct kti_error *find_task(const struct question *question)
{
	kti_objects tasks = { 0 };
	struct kti_error *first =
		kti_linux_walk(question->program, "task", question->arena, &tasks);
	uint64_t size = stack_size(question->program, &first);

	KTI_EACH(task, &tasks) {
		struct kti_error *err = NULL;
		struct kti_span own = { task->address, task_size(*task, &err) };
		struct kti_span stack = { kti_read(*task, "stack", &err), size };

		kti_fail(&first, err);
		kti_fail(&first, add_of_task(question, *task, "thread", "task_struct", own));
		kti_fail(&first, add_of_task(question, *task, "stack", "stack", stack));
	}
	return first;
}

static struct kti_error *add_vmap(const struct question *question, struct kti_object area,
				  struct kti_span span)
{
	struct kti_error *err = NULL;
	uint64_t caller = kti_read(area, "vm", &err) ? kti_read(area, "vm.caller", &err) : 0;
	struct kti_place place = { 0 };

	if (caller)
		kti_fail(&err, kti_program_place(question->program, caller, &place));

	const char *name = place.symbol ? place.symbol->name : NULL;

	kti_add_fact(question->arena, question->facts, "vmalloc", name, span,
		     name ? kti_arena_format(question->arena, "an area that %s mapped", name)
			  : "an area that is in use");
	return err;
}

static struct kti_error *find_vmap(const struct question *question)
{
	kti_objects areas = { 0 };
	struct kti_error *first =
		kti_linux_walk(question->program, "vmap", question->arena, &areas);

	KTI_EACH(area, &areas) {
		struct kti_error *err = NULL;
		uint64_t start = kti_read(*area, "va_start", &err);
		struct kti_span span = { start, kti_read(*area, "va_end", &err) - start };

		if (!err && kti_span_has(span, question->address)) {
			kti_error_free(first);
			return add_vmap(question, *area, span);
		}
		kti_fail(&first, err);
	}
	return first;
}

static void add_alias(const struct question *question, struct kti_target *target, uint64_t physical)
{
	uint64_t aliases[KTI_MAX_ALIASES];

	if (kti_linux_aliases(target, physical, aliases) && *aliases != question->address)
		kti_add_fact(
			question->arena, question->facts, "alias", NULL, (struct kti_span){ 0 },
			kti_arena_format(question->arena,
					 "the kernel uses this memory at 0x%" PRIx64, *aliases));
}

struct kti_error *kti_linux_whatis(struct kti_target *target, uint64_t address,
				   struct kti_arena *arena, kti_facts *facts)
{
	struct kti_linux *kernel = kti_linux_of(&target->program);
	const struct question question = { &target->program, address, arena, facts };
	struct kti_page_walk walk;
	uint64_t direct;

	KTI_TRY(kti_linux_prepare(&target->program, "start_kernel"));

	struct kti_error *err = find_task(&question);

	if (!kti_paging_of(target))
		kti_fail(&err,
			 kti_error(KTI_EFAILED, "slabs cannot be found without physical memory"));

	bool is_mapped = kti_paging_of(target) &&
			 kti_succeeded(kti_paging_walk(&kernel->paging, address, &walk));

	if (is_mapped)
		add_alias(&question, target, walk.physical);
	if (!is_mapped || !kti_linux_direct_address(kernel, walk.physical, &direct) ||
	    direct != address) {
		kti_fail(&err, find_vmap(&question));
		return err;
	}
	kti_fail(&err,
		 kti_error_wrap(kti_linux_find_slab(kernel, address, walk.physical, arena, facts),
				"whether it is in a slab"));
	kti_add_fact(arena, facts, "direct", NULL, (struct kti_span){ 0 },
		     "the kernel's map of all memory");
	return err;
}
