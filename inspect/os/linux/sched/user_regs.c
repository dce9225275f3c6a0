#include "inspect/os/linux/sched/user_regs.h"

#include <string.h>

#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/sched/tasks.h"
#include "inspect/os/linux/sched/threads.h"
#include "inspect/os/linux/unwind/unwind.h"

/* Entry code also serves traps from kernel mode. Only for those does it reach below the user
 * registers by the size of a second set. The frame pointer counts too, since arm64's vectors use sp
 * as a scratch register. A trap within an interrupt finds it on another stack of the kernel's. */
static bool is_deep_in_stack(struct kti_query *q, uint64_t stack, const struct kti_regs *regs)
{
	const struct kti_arch *arch = q->program->arch;
	uint64_t room = kti_linux_stack_size(q) - 2 * kti_sizeof(q, kti_struct_at(q, "pt_regs", 0));
	uint64_t fp = regs->value[arch->fp], record;

	if (regs->value[arch->sp] - stack <= room || fp - stack <= room)
		return true;
	/* The kernel's own page tables map nothing that user mode's frame pointer could point to.
	 */
	return fp - stack > kti_linux_stack_size(q) &&
	       kti_succeeded(kti_program_read_number(q->program, fp, arch->word_size, &record));
}

/* The registers on a running thread's stack are current only while it is well inside the kernel. */
static bool is_in_user_mode(struct kti_query *q, const struct kti_thread *thread, uint64_t stack,
			    struct kti_regs *regs)
{
	struct kti_program *program = q->program;

	if (!kti_linux_cpu_regs(program, (unsigned)thread->cpu, regs))
		kti_raise(q, KTI_EABSENT,
			  "it was running, and the dump has no registers for its CPU");
	else if (kti_linux_of(program)->arch->is_user_mode(regs))
		return true;
	else if (kti_span_has(kti_linux_unwinding(program)->entry_code,
			      regs->value[program->arch->pc]) &&
		 !is_deep_in_stack(q, stack, regs))
		kti_raise(q, KTI_EABSENT, "it was entering or leaving the kernel");
	return false;
}

struct kti_linux_user_state kti_linux_user_state(struct kti_query *q,
						 const struct kti_thread *thread)
{
	const struct kti_linux_arch *arch = kti_linux_of(q->program)->arch;
	struct kti_linux_user_state state = { .call = KTI_UNKNOWN };
	struct kti_object task = kti_linux_task_of(q, thread);
	uint64_t stack = kti_linux_read_intact(q, task, "stack");

	if (kti_read(q, task, "flags") & KTI_PF_KTHREAD)
		kti_raise(q, KTI_ENOTFOUND, "it is a kernel thread");
	else if (!stack)
		kti_raise(q, KTI_ENOTFOUND, "it has exited, and its stack has been freed");
	if (q->error || (thread->on_cpu && is_in_user_mode(q, thread, stack, &state.regs)))
		return state;

	uint64_t top = stack + kti_linux_stack_size(q);

	state.regs = (struct kti_regs){ 0 };
	arch->user_state(q, task, top, &state);
	if (!state.regs.value[arch->arch->pc] && !state.regs.value[arch->arch->sp]) {
		/* It is a worker of io_uring's or vhost's, or has yet to call execve. */
		kti_linux_check_page(q, top - 1, "a thread's user registers");
		kti_raise(q, KTI_ENOTFOUND, "it has never run in user mode");
	}
	if (!arch->is_user_mode(&state.regs) || arch->is_impossible(&state.regs))
		kti_raise(q, KTI_ECORRUPT, "its user registers were overwritten");
	return state;
}

/* kallsyms has no sizes, but is in order of address. */
static uint64_t table_size(const struct kti_program *program, const struct kti_symbol *table)
{
	if (table->size || !program->has_own_names || table->address == KTI_NOWHERE)
		return table->size;

	const struct kti_symbol *next = table, *last = KTI_LAST(&program->kernel.symtab.symbols);

	while (next < last && next->address == table->address)
		next++;
	return next->address - table->address;
}

const char *kti_linux_call_name(struct kti_query *q, const struct kti_linux_user_state *state)
{
	struct kti_program *program = q->program;
	const struct kti_symbol *table =
		state->call_table ? kti_program_symbol(program, state->call_table) : NULL;

	if (!table) {
		kti_raise(q, KTI_ENOTFOUND, "the kernel has no table of %s calls",
			  state->is_compat ? "compat" : "system");
		return NULL;
	}

	size_t word = program->arch->word_size;
	uint64_t offset = (uint64_t)state->call * word;
	uint64_t handler = offset < table_size(program, table)
				   ? kti_read_at(q, table->address + offset, word)
				   : 0;
	const struct kti_symbol *function = kti_code_place(program, handler).symbol;
	const char *name =
		function && function->address == handler ? strstr(function->name, "sys_") : NULL;

	if (!name) {
		kti_raise(q, KTI_ENOTFOUND, "the kernel's table has no handler of its own for it");
		return NULL;
	}
	name += strlen("sys_");
	return kti_arena_text(q->arena, name, strcspn(name, "."));
}

/* As in "read(fd=5, buf=0x7f57, count=1)". ftrace's description of the call, where there is one,
 * has its parameters. */
static const char *call_text(struct kti_query *q, struct kti_arena *arena,
			     const struct kti_linux_user_state *state, const char *name)
{
	const struct kti_symbol *symbol =
		name && !state->is_compat
			? kti_program_symbol(q->program,
					     kti_arena_format(arena, "__syscall_meta__%s", name))
			: NULL;
	struct kti_query quiet = { .program = q->program, .arena = arena };
	struct kti_object about =
		kti_struct_at(&quiet, "syscall_metadata", symbol ? symbol->address : 0);
	uint64_t count = symbol ? kti_read(&quiet, about, "nb_args") : 0;
	bool has_names = kti_worked(&quiet) && symbol && count <= KTI_COUNT(state->arguments);
	const char *text = name ? kti_arena_format(arena, "%s(", name)
				: kti_arena_format(arena, "#%" PRId64 "(", state->call);

	for (size_t i = 0; i < (has_names ? count : KTI_COUNT(state->arguments)); i++) {
		const char *parameter =
			has_names ? kti_read_text(&quiet,
						  kti_element(&quiet,
							      kti_member(&quiet, about, "args"), i),
						  "")
				  : "";

		text = kti_arena_format(
			arena, state->arguments[i] > 9 ? "%s%s%s%s0x%" PRIx64 : "%s%s%s%s%" PRIu64,
			text, i ? ", " : "", parameter, *parameter ? "=" : "", state->arguments[i]);
	}
	kti_worked(&quiet);
	return kti_arena_format(arena, "%s)%s", text, state->is_compat ? " [compat]" : "");
}

static void put_call(struct kti_query *q, struct kti_rows *out,
		     const struct kti_linux_user_state *state)
{
	struct kti_value *arguments = kti_value_list(&out->arena);
	const char *name = kti_linux_call_name(q, state);

	if (kti_error_is(q->error, KTI_ENOTFOUND))
		kti_cell_unknown(out, "call", kti_error_to_text(&out->arena, kti_take_error(q)));
	else
		KTI_CELL(out, "call", name);
	for (size_t i = 0; i < KTI_COUNT(state->arguments); i++)
		kti_put(arguments, NULL, KTI_ADDRESS, state->arguments[i]);
	KTI_CELL(out, "number", state->call);
	KTI_CELL(out, "arguments", arguments);
	KTI_CELL(out, "compat", state->is_compat);
	KTI_CELL(out, "text", call_text(q, &out->arena, state, name));
}

static void add_row(struct kti_query *q, struct kti_rows *out, const struct kti_thread *thread)
{
	struct kti_linux_user_state state = kti_linux_user_state(q, thread);
	struct kti_error *err = kti_take_error(q);

	if (!out->argument && (err ? err->code == KTI_ENOTFOUND : state.call < 0)) {
		kti_error_free(err);
		return;
	}
	KTI_CELL(out, "tid", thread->tid);
	KTI_CELL(out, "name", thread->name);
	KTI_CELL(out, "state", thread->state);
	if (kti_error_is(err, KTI_ENOTFOUND) ||
	    (thread->on_cpu && kti_error_is(err, KTI_EABSENT))) {
		kti_cell_unknown(out, "text", kti_error_to_text(&out->arena, err));
	} else if (!kti_check(q, err)) {
		KTI_CELL(out, "text", "");
	} else {
		KTI_CELL(out, "sp", state.regs.value[q->program->arch->sp]);
		KTI_CELL(out, "pc", state.regs.value[q->program->arch->pc]);
		if (state.call >= 0)
			put_call(q, out, &state);
		else
			KTI_CELL(out, "text", "(in no system call)");
	}
	kti_end_row(out);
}

static void list_calls(struct kti_query *q, struct kti_rows *out)
{
	if (!out->argument)
		kti_linux_threads(q, &out->threads);
	for (size_t i = 0; i < out->threads.count && !q->error; i++)
		add_row(q, out, &out->threads.items[i]);
}

const struct kti_view kti_linux_syscalls_view = {
	.name = "syscalls",
	.group = KTI_GROUP_THREADS,
	.summary = "the system call that each thread is in, with its arguments",
	.argument = KTI_THREAD_ARGUMENT,
	.columns = KTI_COLUMNS(
		{ "tid", KTI_AS_NUMBER }, { "state", KTI_AS_TEXT }, { "name", KTI_AS_TEXT },
		{ "number", KTI_AS_NUMBER, .json_only = true },
		{ "call", KTI_AS_TEXT, .json_only = true, .help = "the kernel's name for it" },
		{ "compat", KTI_AS_BOOLEAN, .json_only = true, .help = "it is of a 32-bit ABI" },
		{ "arguments", KTI_AS_LIST, .json_only = true, .help = "all six registers" },
		{ "sp", KTI_AS_ADDRESS, .json_only = true },
		{ "pc", KTI_AS_ADDRESS, .json_only = true },
		{ "text", KTI_AS_TEXT, .title = "CALL" }),
	.if_empty = "no thread is in a system call",
	.rows = list_calls,
};
