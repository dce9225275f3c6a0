#include "inspect/command/live/serve/session.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "inspect/live/socket.h"

#define PACKET_SIZE ((size_t)65536)
#define FIRST_SPARE_ID 10000000 /* above any pid of Linux's */

static void send_bytes(void *context, const char *bytes, size_t len)
{
	struct kti_server *server = context;

	while (len--)
		*KTI_PUSH(&server->call->arena, &server->pending) = *bytes++;
}

static void reset(void *context)
{
	((struct kti_server *)context)->is_physical = false;
}

static bool list_thread(void *context, bool first, struct kt_remote_thread *out)
{
	struct kti_server *server = context;

	server->listed = first ? 0 : server->listed;
	if (server->listed == server->threads.count)
		return false;

	const struct kti_served_thread *served = &server->threads.items[server->listed++];
	const struct kti_thread *thread = &served->thread;

	*out = (struct kt_remote_thread){ served->id, thread->name ? thread->name : "",
					  thread->state ? thread->state : "",
					  thread->on_cpu ? thread->cpu : -1 };
	return true;
}

static bool select_thread(void *context, uint64_t id)
{
	struct kti_server *server = context;

	return (server->selected = kti_map_get(&server->by_id, NULL, id));
}

const struct kti_stack *kti_server_stack(struct kti_server *server, uint64_t id)
{
	struct kti_served_thread *served = kti_map_get(&server->by_id, NULL, id);
	struct kti_call *call = server->call;

	if (!served)
		return NULL;
	if (!served->is_unwound)
		kti_error_free(KTI_ASK_QUIETLY(call->target, &call->arena, call->target->ops->stack,
					       &served->thread, &served->stack));
	served->is_unwound = true;
	return &served->stack;
}

static bool copy_reg(void *context, const struct kt_remote_reg *reg, uint8_t *value, bool write)
{
	struct kti_server *server = context;
	const struct kti_stack *stack = kti_server_stack(server, server->selected->id);
	const struct kti_regs *regs = stack->frames.count ? stack->frames.items->regs : NULL;

	if (!write && reg->bank == KT_REMOTE_SIGNATURE_MASK) {
		kti_encode(value, server->remote.signature_mask, reg->size,
			   server->call->target->program.arch->big_endian);
		return true;
	}
	if (write || !reg->bank || !regs || !kti_regs_has(regs, reg->offset / 8U))
		return false;
	kti_encode(value, regs->value[reg->offset / 8], reg->size,
		   server->call->target->program.arch->big_endian);
	return true;
}

struct kti_memory *kti_server_memory(const struct kti_server *server)
{
	const struct kti_target *target = server->call->target;

	return server->is_physical ? target->core->physical : target->program.memory;
}

static size_t read_memory(void *context, uint64_t address, void *bytes, size_t len)
{
	size_t done = 0;

	kti_error_free(kti_memory_read(kti_server_memory(context), address, bytes, len, &done));
	return done;
}

static size_t refuse_write(void *context, uint64_t address, const void *bytes, size_t len)
{
	(void)context, (void)address, (void)bytes, (void)len;
	return 0;
}

static bool refuse_breakpoint(void *context, uint64_t address, unsigned kind, bool insert)
{
	(void)context, (void)address, (void)kind;
	return !insert;
}

static bool refuse_plan(void *context, bool first, const struct kt_remote_action *action)
{
	(void)context, (void)first, (void)action;
	return false;
}

static const struct kt_remote_ops ops = {
	.send = send_bytes,
	.reset = reset,
	.list_thread = list_thread,
	.select_thread = select_thread,
	.copy_reg = copy_reg,
	.read = read_memory,
	.write = refuse_write,
	.breakpoint = refuse_breakpoint,
	.plan = refuse_plan,
};

/* gdb's ids are unique and not 0, which the tids of Linux's idle tasks are not. */
static void add_threads(struct kti_server *server, const kti_threads *threads, int crashed_cpu)
{
	uint64_t spare = FIRST_SPARE_ID;

	for (int rank = 0; rank < 3; rank++)
		KTI_EACH(thread, threads)
			if (rank == (!thread->on_cpu ? 2 : thread->cpu != crashed_cpu))
				KTI_PUSH(&server->call->arena, &server->threads)->thread = *thread;
	KTI_EACH(served, &server->threads) {
		served->id = served->thread.tid > 0 ? (uint64_t)served->thread.tid : spare++;
		while (!kti_map_add(&server->by_id, NULL, served->id, served))
			served->id = spare++;
	}
}

/* Where gdb is to put the image's first segment, or 0 if that is not known. */
static uint64_t image_start(struct kti_program *program)
{
	const struct kti_symbol *text = kti_program_symbol(program, "_text");

	if (program->kernel.image)
		return kti_image_start(program->kernel.image) + program->kernel.bias;
	return text ? text->address : 0;
}

struct kti_error *kti_server_open(struct kti_call *call, struct kti_server *server)
{
	struct kti_target *target = call->target;
	kti_threads threads = { 0 };
	int crashed_cpu = KTI_UNKNOWN;

	*server = (struct kti_server){ .call = call };
	if (!target->core)
		return kti_error(KTI_EABSENT, "gdb needs a core, and this is a %s", target->format);
	if (!strcmp(target->kernel, "process") || (target->live && target->live->is_local))
		return kti_error(KTI_EFAILED, "only a kernel is served, and this is a %s",
				 target->format);

	struct kti_error *err = kti_list_threads(call, &threads);

	if (!threads.count)
		return err ? err : kti_error(KTI_EABSENT, "the target has no threads");
	kti_report_damage(call->report, err);
	kti_error_free(
		KTI_ASK_QUIETLY(target, &call->arena, target->ops->crashed_cpu, &crashed_cpu));
	add_threads(server, &threads, crashed_cpu);
	return NULL;
}

void kti_server_close(struct kti_server *server)
{
	kti_map_free(&server->by_id);
}

void kti_server_greet(struct kti_server *server)
{
	static char buffer[2 * PACKET_SIZE];
	struct kti_program *program = &server->call->target->program;
	struct kt_remote *remote = &server->remote;

	*remote = (struct kt_remote){
		.parts = { &kti_server_requests, &kt_remote_extras },
		.image_start = image_start(program),
		.load_offset = program->kernel.bias,
		.signature_mask = kti_signature_mask(program, image_start(program)),
		.triple = kti_arena_format(&server->call->arena, "%s-unknown-none",
					   program->arch->name),
	};
	kt_remote_init(remote, &ops, program->arch->gdb, server, buffer, 2 * PACKET_SIZE);
	kt_remote_stopped(remote, &(struct kt_remote_stop){ .thread = server->threads.items->id,
							    .signal = KT_REMOTE_SIGTRAP });
}

/* After a detach or a kill, the client acknowledges the reply and then closes the connection. */
void kti_server_talk(struct kti_server *server, int input, int output)
{
	uint8_t bytes[4096];

	for (ssize_t got; !kti_interrupted && (got = read(input, bytes, sizeof(bytes)));) {
		if (got < 0 && errno != EINTR)
			break;
		server->pending.count = 0;
		for (ssize_t i = 0; i < got; i++)
			if (kt_remote_feed(&server->remote, bytes[i]) &&
			    server->remote.request_waits)
				kt_remote_answer(&server->remote);
		if (!kti_send_all(output, server->pending.items, server->pending.count, -1))
			break;
	}
}
