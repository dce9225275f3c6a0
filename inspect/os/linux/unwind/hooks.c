/* Return addresses that a tracer has replaced with its trampoline's. kretprobes and fprobe keep the
 * true ones in a list, and function_graph in a shadow stack. Either may have saved the other's. */
#include "inspect/debug/object/list.h"
#include "inspect/os/linux/unwind/unwind.h"

#define MAX_SAVED 1024
#define KRETPROBE_BUCKETS 64
#define FRAME_OFFSET_MASK 0x3ff /* in a shadow stack's word, how far below it the entry starts */

enum tracer {
	KRETPROBE,
	GRAPH,
};

struct saved {
	uint64_t address;
	uint64_t frame; /* see frame_of; 0 if only the order tells the frame */
};

struct reader {
	struct kti_object task;
	KTI_VECTOR(struct saved) list; /* the newest first */
};

struct kti_trampoline {
	uint64_t address;
	enum tracer tracer;
	void (*read)(struct kti_query *q, struct reader *reader);
};

/* `frame` is the name of a member that the entry may lack, or NULL. Returns whether to go on: order
 * matters, so nothing counts after an entry that is lost. */
static bool add(struct kti_query *q, struct reader *reader, struct kti_object entry,
		const char *address, const char *frame)
{
	struct saved saved = {
		kti_read(q, entry, address),
		frame && kti_has(entry, frame) ? kti_read(q, entry, frame) : 0,
	};

	if (reader->list.count == MAX_SAVED)
		kti_raise(q, KTI_ECORRUPT, "there are over %d", MAX_SAVED);
	if (q->error || q->damage)
		return false;
	*KTI_PUSH(q->arena, &reader->list) = saved;
	return true;
}

/* The entries of an llist or an hlist. */
static struct kti_iterator *entries(struct kti_query *q, struct kti_object head, const char *tag,
				    const char *member)
{
	struct kti_shape shape = kti_shape_of(q, tag, member);

	shape.next = "next";
	return kti_nodes(q, kti_member(q, head, "first"), shape);
}

static void read_rethooks(struct kti_query *q, struct reader *reader)
{
	KTI_FOR(q, node,
		entries(q, kti_member(q, reader->task, "rethooks"), "rethook_node", "llist"))
		if (!add(q, reader, node, "ret_addr", "frame"))
			break;
}

/* With a link register, `fp` held the sp, which frame records do not give, until the kernel's own
 * unwinder began to use that member. */
static const char *kretprobe_frame(struct kti_program *program)
{
	return !program->arch->link || kti_program_symbol(program, "kretprobe_find_ret_addr")
		       ? "fp"
		       : NULL;
}

/* Before each task had a list, all instances were in one hash table. */
static void read_kretprobe_table(struct kti_query *q, struct reader *reader)
{
	struct kti_object table = kti_global(q, "kretprobe_inst_table", "struct hlist_head [64]");

	KTI_FOR(q, bucket, kti_elements(q, table, KRETPROBE_BUCKETS))
		KTI_FOR(q, instance, entries(q, bucket, "kretprobe_instance", "hlist"))
			if (kti_read(q, instance, "task") == reader->task.address &&
			    !add(q, reader, instance, "ret_addr", kretprobe_frame(q->program)))
				return;
}

static void read_kretprobes(struct kti_query *q, struct reader *reader)
{
	if (!kti_has(reader->task, "kretprobe_instances")) {
		read_kretprobe_table(q, reader);
		return;
	}

	struct kti_object head = kti_member(q, reader->task, "kretprobe_instances");

	KTI_FOR(q, instance, entries(q, head, "kretprobe_instance", "llist"))
		if (!add(q, reader, instance, "ret_addr", kretprobe_frame(q->program)))
			break;
}

/* The shadow stack is an array of entries or, since several tracers can share it, of words. */
static void read_shadow_stack(struct kti_query *q, struct reader *reader)
{
	struct kti_object stack = kti_member(q, reader->task, "ret_stack");
	int64_t top = (int64_t)kti_read(q, reader->task, "curr_ret_stack");

	if (kti_has(stack, "ret")) {
		while (top >= 0 &&
		       add(q, reader, kti_element(q, stack, (uint64_t)top), "ret", "retp"))
			top--;
		return;
	}
	while (top-- > 0 && !q->error) {
		uint64_t word = kti_read(q, kti_element(q, stack, (uint64_t)top), "");
		int64_t offset = (int64_t)(word & FRAME_OFFSET_MASK);

		if (!offset || offset > top)
			kti_raise(q, KTI_ECORRUPT, "the shadow stack is corrupt");
		top -= offset;

		uint64_t entry = kti_element(q, stack, (uint64_t)top).address;

		add(q, reader, kti_struct_at(q, "ftrace_ret_stack", entry), "ret", "retp");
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

/* A frame is known by where its return address is or, with a link register, by its caller's frame
 * pointer. */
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
	struct kti_report damage = { 0 };
	struct kti_query q = { unwinder->program, &damage.arena, .report = &damage };
	struct reader reader = { .task = kti_struct_at(&q, "task_struct", unwinder->task) };
	size_t *next = &unwinder->recovered[trampoline->tracer];

	trampoline->read(&q, &reader);
	do
		*saved = *next < reader.list.count ? reader.list.items[(*next)++]
						   : (struct saved){ 0 };
	while (saved->frame && saved->frame != frame_of(unwinder));
	kti_raise(&q, KTI_ECORRUPT, "%s",
		  damage.messages.count ? *damage.messages.items
					: "the true one is not among those it saved");
	kti_report_clear(&damage);
	if (saved->address) {
		kti_error_free(kti_take_error(&q));
		return NULL;
	}
	return kti_error_wrap(kti_take_error(&q), "%s replaced a return address",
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
