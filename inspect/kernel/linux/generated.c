/* Code that the kernel wrote as it ran: BPF programs and their trampolines, and ftrace's. */
#include <stdlib.h>

#include "inspect/kernel/linux/unwind.h"

#define SAVES_REGS 4 /* a flag of struct ftrace_ops */
#define BPF_TAG_SIZE 8

struct kti_generated {
	struct kti_symbol symbol;
	uint64_t original; /* the kernel's code that it is a copy of, or 0 */
};

static void add(struct kti_program *program, const char *name, struct kti_span span,
		uint64_t original)
{
	if (!span.start || !span.size)
		return;
	*KTI_PUSH(&program->arena, &kti_linux_unwinding(program)->generated) =
		(struct kti_generated){
			{ .address = span.start, .size = span.size, .name = name, .is_code = true },
			original,
		};
}

static void add_bpf_symbol(struct kti_object symbol, struct kti_error **err)
{
	uint64_t start = kti_read(symbol, "start", err), end = kti_read(symbol, "end", err);
	const char *name = kti_read_text(symbol, "name", &symbol.program->arena, err);

	if (!*err)
		add(symbol.program, name, (struct kti_span){ start, end - start }, 0);
}

/* Before struct bpf_ksym, the list was of programs, and a name was made when it was needed. */
static void add_bpf_program(struct kti_object aux, struct kti_error **err)
{
	struct kti_arena *arena = &aux.program->arena;
	struct kti_span span = { kti_read(aux, "prog.bpf_func", err),
				 kti_read(aux, "prog.jited_len", err) };
	struct kti_cursor tag = kti_read_bytes(
		aux.program, kti_member(aux, "prog.tag", err).address, BPF_TAG_SIZE, arena, err);
	const char *name = kti_read_text(aux, "name", arena, err);

	if (!*err)
		add(aux.program,
		    kti_arena_format(arena, "bpf_prog_%s%s%s",
				     kti_arena_hex(arena, tag.at, tag.left), *name ? "_" : "",
				     name),
		    span, 0);
}

static struct kti_error *list_bpf(struct kti_program *program)
{
	const struct kti_symbol *list = kti_program_symbol(program, "bpf_kallsyms");
	struct kti_error *err = NULL;
	kti_objects found = { 0 };

	if (!list)
		return NULL;
	kti_program_prefer(program, "bpf_prog_kallsyms_add");

	struct kti_object head = kti_struct_at(program, "list_head", list->address, &err);
	bool has_symbols = kti_has(kti_struct_at(program, "bpf_prog_aux", 0, &err), "ksym");

	KTI_TRY(err);

	struct kti_error *broken =
		kti_list_collect(head, has_symbols ? "bpf_ksym" : "bpf_prog_aux",
				 has_symbols ? "lnode" : "ksym_lnode", &program->arena, &found);

	KTI_EACH(entry, &found)
		(has_symbols ? add_bpf_symbol : add_bpf_program)(*entry, &err);
	kti_fail(&broken, err);
	return kti_error_wrap(broken, "the list of BPF programs");
}

static struct kti_error *list_ftrace(struct kti_program *program)
{
	const struct kti_symbol *list = kti_program_symbol(program, "ftrace_ops_list"),
				*end = kti_program_symbol(program, "ftrace_list_end");
	struct kti_error *err = NULL;
	struct kti_map seen = { 0 };

	if (!list || !end)
		return NULL;
	kti_program_prefer(program, "register_ftrace_function");
	for (uint64_t next = kti_read_at(program, list->address, program->arch->word_size, &err);
	     !err && next != end->address && !(err = kti_visit_once(&seen, next));) {
		struct kti_object ops = kti_struct_at(program, "ftrace_ops", next, &err);

		if (kti_has(ops, "trampoline")) {
			const struct kti_symbol *original = kti_program_symbol(
				program, kti_read(ops, "flags", &err) & SAVES_REGS
						 ? "ftrace_regs_caller"
						 : "ftrace_caller");
			struct kti_span span = { kti_read(ops, "trampoline", &err),
						 kti_read(ops, "trampoline_size", &err) };

			if (original)
				add(program, "ftrace_trampoline", span, original->address);
		}
		next = kti_read(ops, "next", &err);
	}
	kti_map_free(&seen);
	return kti_error_wrap(err, "the list of ftrace's users");
}

static const struct kti_generated *generated_at(struct kti_program *program, uint64_t address)
{
	struct kti_linux_unwinding *state = kti_linux_unwinding(program);

	if (!state->lists_generated && program->types) {
		state->lists_generated = true;
		state->generated_error = list_bpf(program);
		kti_fail(&state->generated_error, list_ftrace(program));
		KTI_SORT(&state->generated, kti_compare_keys);
	}

	size_t count = KTI_COUNT_UP_TO(&state->generated, address);
	const struct kti_generated *last = count ? &state->generated.items[count - 1] : NULL;

	if (last && address - last->symbol.address < last->symbol.size)
		return last;
	kti_report_damage(program->report, kti_error_copy(state->generated_error));
	return NULL;
}

const struct kti_symbol *kti_linux_generated_code(struct kti_program *program, uint64_t address)
{
	const struct kti_generated *code = generated_at(program, address);

	return code ? &code->symbol : NULL;
}

uint64_t kti_linux_original_code(struct kti_program *program, uint64_t address)
{
	const struct kti_generated *code = generated_at(program, address);

	return code && code->original ? code->original + (address - code->symbol.address) : 0;
}
