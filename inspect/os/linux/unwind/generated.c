/* Code that the kernel wrote as it ran: BPF programs and their trampolines, and ftrace's. */
#include <stdlib.h>

#include "inspect/debug/object/list.h"
#include "inspect/os/linux/unwind/unwind.h"

#define SAVES_REGS 4 /* a flag of struct ftrace_ops */
#define BPF_TAG_SIZE 8

struct kti_generated {
	struct kti_symbol symbol;
	uint64_t original; /* the kernel's code that it is a copy of, or 0 */
};

static void add(struct kti_query *q, const char *name, struct kti_span span, uint64_t original)
{
	if (q->error || !span.start || !span.size)
		return;
	*KTI_PUSH(q->arena, &kti_linux_unwinding(q->program)->generated) = (struct kti_generated){
		{ .address = span.start, .size = span.size, .name = name, .is_code = true },
		original,
	};
}

static void add_bpf_symbol(struct kti_query *q, struct kti_object symbol)
{
	uint64_t start = kti_read(q, symbol, "start"), end = kti_read(q, symbol, "end");

	add(q, kti_read_text(q, symbol, "name"), (struct kti_span){ start, end - start }, 0);
}

/* Before struct bpf_ksym, the list was of programs, and a name was made when it was needed. */
static void add_bpf_program(struct kti_query *q, struct kti_object aux)
{
	struct kti_span span = { kti_read(q, aux, "prog.bpf_func"),
				 kti_read(q, aux, "prog.jited_len") };
	struct kti_cursor tag =
		kti_read_bytes(q, kti_member(q, aux, "prog.tag").address, BPF_TAG_SIZE);
	const char *hex = kti_arena_hex(q->arena, tag.at, tag.left),
		   *name = kti_read_text(q, aux, "name");

	add(q, kti_arena_format(q->arena, "bpf_prog_%s%s%s", hex, *name ? "_" : "", name), span, 0);
}

static void list_bpf(struct kti_query *q)
{
	const char *const name = "the list of BPF programs";

	if (!kti_program_symbol(q->program, "bpf_kallsyms"))
		return;

	struct kti_object head = kti_global(q, "bpf_kallsyms", "struct list_head");
	bool has_symbols = kti_has(kti_struct_at(q, "bpf_prog_aux", 0), "ksym");
	struct kti_iterator *entries = has_symbols
					       ? kti_list(q, head, "bpf_ksym", "lnode")
					       : kti_list(q, head, "bpf_prog_aux", "ksym_lnode");

	KTI_FOR(q, entry, kti_named(entries, name))
		(has_symbols ? add_bpf_symbol : add_bpf_program)(q, entry);
	kti_survive(q, "%s", name);
}

static void add_ftrace_trampoline(struct kti_query *q, struct kti_object ops)
{
	const struct kti_symbol *original = kti_program_symbol(
		q->program,
		kti_read(q, ops, "flags") & SAVES_REGS ? "ftrace_regs_caller" : "ftrace_caller");
	struct kti_span span = { kti_read(q, ops, "trampoline"),
				 kti_read(q, ops, "trampoline_size") };

	if (original)
		add(q, "ftrace_trampoline", span, original->address);
}

/* The list ends with ftrace_list_end, which has no trampoline and links to NULL. */
static void list_ftrace(struct kti_query *q)
{
	const char *const name = "the list of ftrace's users";

	if (!kti_program_symbol(q->program, "ftrace_ops_list"))
		return;

	struct kti_object first = kti_global(q, "ftrace_ops_list", "struct ftrace_ops *");

	KTI_FOR(q, ops, kti_named(kti_chain(q, first, "ftrace_ops", "next"), name))
		if (kti_has(ops, "trampoline"))
			add_ftrace_trampoline(q, ops);
	kti_survive(q, "%s", name);
}

/* Damage to the lists matters only to an address that is not found. */
static const struct kti_generated *generated_at(struct kti_program *program, uint64_t address)
{
	struct kti_linux_unwinding *state = kti_linux_unwinding(program);

	if (!state->lists_generated && program->types) {
		struct kti_query q = { program, &program->arena,
				       .report = &state->generated_damage };

		state->lists_generated = true;
		list_bpf(&q);
		list_ftrace(&q);
		kti_error_free(kti_take_error(&q));
		KTI_SORT(&state->generated, kti_compare_keys);
	}

	size_t count = KTI_COUNT_UP_TO(&state->generated, address);
	const struct kti_generated *last = count ? &state->generated.items[count - 1] : NULL;

	if (last && address - last->symbol.address < last->symbol.size)
		return last;
	KTI_EACH(message, &state->generated_damage.messages)
		kti_report_damage(program->report, kti_error(KTI_ECORRUPT, "%s", *message));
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
