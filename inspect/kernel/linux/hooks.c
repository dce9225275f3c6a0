/* Return addresses that a tracer has replaced with its trampoline's. kretprobes and fprobe keep the
 * true ones in a list, and function_graph in a shadow stack. Either may have saved the other's. */
#include "inspect/kernel/linux/unwind.h"

#define MAX_SAVED 1024
#define KRETPROBE_BUCKETS 64
#define FRAME_OFFSET_MASK 0x3ff /* in a shadow stack's word, how far below it the entry starts */

enum tracer {
	KRETPROBE,
	GRAPH,
};

struct saved {
	uint64_t address;
	uint64_t frame; /* which tells whose it is; 0 if only the order does */
};

struct reader {
	struct kti_object task;
	struct kti_arena arena;
	KTI_VECTOR(struct saved) list; /* the newest first */
	struct kti_error *err;
};

struct kti_trampoline {
	uint64_t address;
	enum tracer tracer;
	void (*read)(struct reader *reader);
};

/* `frame` is the name of a member that the entry may lack, or NULL. */
static void add(struct reader *reader, struct kti_object entry, const char *address,
		const char *frame)
{
	struct saved saved = {
		kti_read(entry, address, &reader->err),
		frame && kti_has(entry, frame) ? kti_read(entry, frame, &reader->err) : 0,
	};

	if (reader->list.count == MAX_SAVED)
		kti_fail(&reader->err, kti_error(KTI_ECORRUPT, "there are over %d", MAX_SAVED));
	if (!reader->err)
		*KTI_PUSH(&reader->arena, &reader->list) = saved;
}

/* The entries of an llist or an hlist. */
static kti_objects collect(struct reader *reader, struct kti_object head, const char *tag,
			   const char *member)
{
	struct kti_shape shape = kti_shape_of(head.program, tag, member, &reader->err);
	struct kti_object first = kti_member(head, "first", &reader->err);
	kti_objects entries = { 0 };

	shape.next = "next";
	if (!reader->err)
		reader->err = kti_nodes_collect(first, shape, &reader->arena, &entries);
	return entries;
}

static void read_rethooks(struct reader *reader)
{
	kti_objects nodes = collect(reader, kti_member(reader->task, "rethooks", &reader->err),
				    "rethook_node", "llist");

	KTI_EACH(node, &nodes)
		add(reader, *node, "ret_addr", "frame");
}

/* On arm64 `fp` was the sp, which frame records do not give, until its unwinder began to use it. */
static const char *kretprobe_frame(struct kti_program *program)
{
	return !program->arch->link || kti_program_symbol(program, "kretprobe_find_ret_addr")
		       ? "fp"
		       : NULL;
}

/* Before each task had a list, all instances were in one hash table. */
static void read_kretprobe_table(struct reader *reader)
{
	struct kti_program *program = reader->task.program;
	struct kti_object bucket = kti_struct_at(
		program, "hlist_head",
		kti_linux_address(program, "kretprobe_inst_table", &reader->err), &reader->err);

	for (int i = 0; i < KRETPROBE_BUCKETS && !reader->err; i++) {
		kti_objects instances = collect(reader, bucket, "kretprobe_instance", "hlist");

		KTI_EACH(instance, &instances)
			if (kti_read(*instance, "task", &reader->err) == reader->task.address)
				add(reader, *instance, "ret_addr", kretprobe_frame(program));
		bucket.address += kti_sizeof(bucket, &reader->err);
	}
}

static void read_kretprobes(struct reader *reader)
{
	kti_program_prefer(reader->task.program, "register_kretprobe");
	if (!kti_has(reader->task, "kretprobe_instances")) {
		read_kretprobe_table(reader);
		return;
	}

	kti_objects instances =
		collect(reader, kti_member(reader->task, "kretprobe_instances", &reader->err),
			"kretprobe_instance", "llist");

	KTI_EACH(instance, &instances)
		add(reader, *instance, "ret_addr", kretprobe_frame(reader->task.program));
}

/* The shadow stack is an array of entries or, since several tracers can share it, of words. */
static void read_shadow_stack(struct reader *reader)
{
	struct kti_error **err = &reader->err;
	struct kti_object stack = kti_member(reader->task, "ret_stack", err);
	int64_t top = (int64_t)kti_read(reader->task, "curr_ret_stack", err);

	if (kti_has(stack, "ret")) {
		for (; top >= 0 && !*err; top--)
			add(reader, kti_element(stack, (uint64_t)top, err), "ret", "retp");
		return;
	}
	while (top-- > 0 && !*err) {
		int64_t offset =
			(int64_t)(kti_read(kti_element(stack, (uint64_t)top, err), "", err) &
				  FRAME_OFFSET_MASK);

		if (!offset || offset > top)
			kti_fail(err, kti_error(KTI_ECORRUPT, "the shadow stack is corrupt"));
		top -= offset;
		add(reader,
		    kti_struct_at(stack.program, "ftrace_ret_stack",
				  kti_element(stack, (uint64_t)top, err).address, err),
		    "ret", "retp");
	}
}

static const struct kti_trampoline *trampoline_at(struct kti_program *program, uint64_t address)
{
	static const struct {
		const char *name;
		struct kti_trampoline trampoline;
	} known[] = {
		{ "arch_rethook_trampoline", { 0, KRETPROBE, read_rethooks } },
		{ "__kretprobe_trampoline", { 0, KRETPROBE, read_kretprobes } },
		{ "kretprobe_trampoline", { 0, KRETPROBE, read_kretprobes } },
		{ "return_to_handler", { 0, GRAPH, read_shadow_stack } },
	};
	struct kti_linux_unwinding *state = kti_linux_unwinding(program);

	for (size_t i = state->trampolines.count; i < KTI_COUNT(known); i++) {
		const struct kti_symbol *symbol = kti_program_symbol(program, known[i].name);

		*KTI_PUSH(&program->arena, &state->trampolines) = known[i].trampoline;
		KTI_LAST(&state->trampolines)->address = symbol ? symbol->address : 0;
	}
	KTI_EACH(trampoline, &state->trampolines)
		if (address && trampoline->address == address)
			return trampoline;
	return NULL;
}

/* A frame is known by where its return address is or, on arm64, by its caller's frame pointer. */
static uint64_t frame_of(const struct kti_unwinder *unwinder)
{
	const struct kti_arch *arch = unwinder->program->arch;

	return arch->link ? unwinder->regs.value[arch->fp]
			  : unwinder->regs.value[arch->sp] - arch->word_size;
}

/* Take the next address that was saved for this frame. */
static struct kti_error *take_saved(struct kti_unwinder *unwinder,
				    const struct kti_trampoline *trampoline, struct saved *saved)
{
	struct reader reader = { 0 };
	size_t *next = &unwinder->recovered[trampoline->tracer];

	reader.task = kti_struct_at(unwinder->program, "task_struct", unwinder->task, &reader.err);
	trampoline->read(&reader);
	do
		*saved = *next < reader.list.count ? reader.list.items[(*next)++]
						   : (struct saved){ 0 };
	while (saved->frame && saved->frame != frame_of(unwinder));
	kti_arena_free(&reader.arena);
	if (saved->address) {
		kti_error_free(reader.err);
		return NULL;
	}
	kti_fail(&reader.err, kti_error(KTI_ECORRUPT, "the true one is not among those it saved"));
	return kti_error_wrap(reader.err, "%s replaced a return address",
			      trampoline->tracer == GRAPH ? "function_graph" : "a kretprobe");
}

struct kti_error *kti_linux_unhook(struct kti_unwinder *unwinder)
{
	struct kti_program *program = unwinder->program;
	uint64_t *pc = &unwinder->regs.value[program->arch->pc];

	for (const struct kti_trampoline *trampoline; (trampoline = trampoline_at(program, *pc));) {
		struct saved saved;

		KTI_TRY(take_saved(unwinder, trampoline, &saved));
		*pc = saved.address | program->code_bits;
		unwinder->is_exact = false;
	}
	return NULL;
}

bool kti_linux_is_hooked(const struct kti_unwinder *unwinder, uint64_t address, uint64_t recorded)
{
	const struct kti_trampoline *trampoline = trampoline_at(unwinder->program, address);
	struct kti_unwinder trial = *unwinder;
	struct saved saved;

	return trampoline && kti_succeeded(take_saved(&trial, trampoline, &saved)) &&
	       (saved.frame || address != recorded);
}
