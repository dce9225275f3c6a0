#include "inspect/command/focus.h"

#include <string.h>

#include "inspect/debug/unwind/locals.h"

/* ---- The current thread */

static struct kti_error *choose_crashed(struct kti_call *call, kti_threads *chosen)
{
	struct kti_target *target = call->target;
	kti_threads running = { 0 };
	int cpu;

	if (target->is_snapshot)
		return KTI_ASK(target, &call->arena, target->ops->threads, chosen);
	KTI_TRY(kti_error_wrap(
		KTI_ASK_QUIETLY(target, &call->arena, target->ops->crashed_cpu, &cpu),
		"cannot tell which thread crashed"));
	KTI_EACH_SUBJECT(subject, target, culprit)
		kti_report_damage(call->report,
				  KTI_ASK(target, &call->arena, (*subject)->culprit, chosen));
	if (chosen->count)
		return NULL;

	struct kti_error *err =
		KTI_ASK_QUIETLY(target, &call->arena, target->ops->running, &running);

	KTI_EACH(thread, &running)
		if (cpu < 0 ? !thread->is_offline : thread->cpu == cpu)
			*KTI_PUSH(&call->arena, chosen) = *thread;
	/* A log may name the thread and not its CPU. */
	if (cpu < 0 && chosen->count == 1 && !chosen->items->on_cpu)
		return err;
	if (cpu < 0) {
		kti_report_note(call->report,
				"no thread crashed, so these are the ones on the CPUs");
		return err;
	}
	if (!chosen->count)
		return err ? err
			   : kti_error(KTI_ENOTFOUND,
				       "the thread that crashed is not in the target");
	kti_error_free(err);
	return NULL;
}

static struct kti_error *choose_focused(struct kti_call *call, kti_threads *chosen)
{
	struct kti_target *target = call->target;
	kti_threads all = { 0 };

	kti_error_free(KTI_ASK_QUIETLY(target, &call->arena, target->ops->threads, &all));
	KTI_EACH(thread, &all)
		if (!strcmp(thread->id, call->focus->thread))
			*KTI_PUSH(&call->arena, chosen) = *thread;
	if (chosen->count)
		return NULL;
	call->focus->thread = NULL;
	call->focus->frame = 0;
	return kti_error(KTI_ENOTFOUND, "the current thread has ended; `thread` chooses another");
}

struct kti_error *kti_current_threads(struct kti_call *call, kti_threads *threads)
{
	return call->focus && call->focus->thread ? choose_focused(call, threads)
						  : choose_crashed(call, threads);
}

/* ---- The current frame */

struct kti_current kti_stack_of(struct kti_call *call, const struct kti_thread *thread)
{
	struct kti_current current = { .thread = *thread };

	kti_error_free(KTI_ASK_QUIETLY(call->target, &call->arena, call->target->ops->stack, thread,
				       &current.stack));
	return current;
}

struct kti_error *kti_current_frame(struct kti_call *call, struct kti_current *current)
{
	struct kti_focus *focus = call->focus;
	kti_threads threads = { 0 };
	struct kti_error *err = kti_current_threads(call, &threads);

	if (!threads.count)
		return err ? err : kti_error(KTI_ENOTFOUND, "there is no current thread");
	kti_error_free(err);
	*current = kti_stack_of(call, threads.items);
	if (!focus || !focus->frame)
		return NULL;
	current->frame = focus->frame;
	if (focus->frame < current->stack.frames.count &&
	    current->stack.frames.items[focus->frame].pc == focus->pc)
		return NULL;
	focus->frame = 0;
	return kti_error(
		KTI_EFAILED,
		"the thread has run on, and the current frame is gone; `stop` holds a kernel");
}

void kti_set_focus(struct kti_focus *focus, const struct kti_current *current)
{
	if (!focus)
		return;
	focus->thread = kti_arena_text(&focus->arena, current->thread.id, SIZE_MAX);
	focus->cpu = current->thread.cpu;
	focus->frame = current->frame;
	focus->pc = current->frame ? current->stack.frames.items[current->frame].pc : 0;
}

/* ---- Names in expressions */

/* The stack is unwound only for a name that needs it, and then once for the whole command. */
struct scope {
	struct kti_names names;
	struct kti_call *call;
	struct kti_current current;
	kti_locals locals;
	bool has_current, has_locals;
	const char *failure; /* why there is no current frame */
};

static const struct kti_frame *frame_of(struct kti_query *q, struct scope *scope)
{
	struct kti_error *err =
		scope->has_current ? NULL : kti_current_frame(scope->call, &scope->current);

	scope->has_current = true;
	if (err)
		scope->failure = kti_error_to_text(&scope->call->arena, err);
	if (scope->failure)
		kti_raise(q, KTI_ENOTFOUND, "%s", scope->failure);
	return !scope->failure && scope->current.stack.frames.count
		       ? &scope->current.stack.frames.items[scope->current.frame]
		       : NULL;
}

static struct kti_object pointer(struct kti_query *q, struct kti_type *target, uint64_t address)
{
	return kti_op_address(q, kti_object_at(q->program, target, address));
}

/* Every architecture also has pc, sp and fp. Returns -1 if there is no such register. */
static int register_number(const struct kti_arch *arch, const char *name)
{
	for (unsigned i = 0; i < arch->reg_count; i++)
		if (!strcmp(name, arch->reg_names[i]))
			return (int)i;
	return !strcmp(name, "pc")   ? (int)arch->pc
	       : !strcmp(name, "sp") ? (int)arch->sp
	       : !strcmp(name, "fp") ? (int)arch->fp
				     : -1;
}

static struct kti_object register_value(struct kti_query *q, struct scope *scope, const char *name,
					unsigned number)
{
	const struct kti_arch *arch = q->program->arch;
	const struct kti_frame *frame = frame_of(q, scope);
	struct kti_regs regs =
		frame ? kti_frame_regs(frame, &scope->call->arena) : (struct kti_regs){ 0 };
	const char *known = "";

	if (frame && frame->has_pc)
		kti_regs_set(&regs, arch->pc, frame->pc);
	if (!kti_regs_has(&regs, number)) {
		for (unsigned i = 0; i < arch->reg_count; i++)
			if (kti_regs_has(&regs, i))
				known = kti_arena_format(q->arena, "%s $%s", known,
							 arch->reg_names[i]);
		kti_raise(q, KTI_ENOTFOUND, "%s was not saved for frame %zu, which has%s", name,
			  scope->current.frame, *known ? known : " no registers");
	}
	return number == arch->pc || number == arch->sp || number == arch->fp
		       ? pointer(q, &kti_void, regs.value[number])
		       : kti_op_integer(q, regs.value[number], arch->word_size, false);
}

const struct kti_walker *kti_thread_walker(const struct kti_target *target)
{
	const struct kti_walker *walker;

	for (size_t i = 0; (walker = kti_target_walker(target, i)); i++)
		if (!walker->takes &&
		    (!strcmp(walker->name, "task") || !strcmp(walker->name, "thread")))
			break;
	return walker;
}

/* Only a walker can tell the type of a libkt kernel's threads. */
static struct kti_object current_thread(struct kti_query *q, struct scope *scope)
{
	const struct kti_walker *walker = kti_thread_walker(scope->call->target);
	struct kti_query quiet = { .program = q->program, .arena = q->arena };
	struct kti_object first = kti_object_at(q->program, &kti_void, 0);
	struct kti_iterator *threads = walker ? walker->all(&quiet) : NULL;

	kti_next(&quiet, threads, &first);
	kti_iterator_free(&threads);
	kti_error_free(quiet.error);
	frame_of(q, scope);
	if (!scope->current.thread.address)
		kti_raise(q, KTI_ENOTFOUND, "the current thread's address is not known");
	return pointer(q, first.type, scope->current.thread.address);
}

static bool find_local(struct kti_query *q, struct scope *scope, const char *name,
		       struct kti_object *object)
{
	const struct kti_frame *frame = frame_of(q, scope);

	if (frame && !scope->has_locals)
		kti_error_free(
			kti_frame_locals(q->program, frame, &scope->call->arena, &scope->locals));
	scope->has_locals = true;
	/* A variable of an inner block comes later, and hides an outer one. */
	for (size_t i = scope->locals.count; i--;) {
		const struct kti_local *local = &scope->locals.items[i];

		if (strcmp(local->name, name) != 0)
			continue;
		if (local->is_at_entry || local->is_assembled)
			kti_raise(q, KTI_ENOTFOUND, "%s has no value in frame %zu: %s", name,
				  scope->current.frame,
				  local->is_at_entry
					  ? "optimised out; `bt --locals` shows what was passed"
					  : "it is not in memory; `bt --locals` shows it");
		if (local->reason)
			kti_raise(q, KTI_ENOTFOUND, "%s has no value in frame %zu: %s", name,
				  scope->current.frame, local->reason);
		*object = local->object;
		return true;
	}
	return q->error;
}

static struct kti_kept *kept_as(struct kti_focus *focus, const char *name)
{
	if (focus)
		KTI_EACH(kept, &focus->variables)
			if (!strcmp(kept->name, name))
				return kept;
	return NULL;
}

static struct kti_object recall(struct kti_query *q, const struct kti_target *target,
				const struct kti_kept *kept)
{
	if (kept->object.text)
		return kti_op_string(q, kept->object.text);
	if (kept->changes_seen == target->changes_seen)
		return kept->object;

	if (kept->object.memory)
		kti_raise(q, KTI_ENOTFOUND, "it is in another address space");

	struct kti_expr types = { .only_type = true };
	struct kti_type *type =
		kti_expr_run(q, &types, kti_expr_parse(q, &types, kept->type_name)).type;

	kti_explain(q, "the kernel has run since %s was set", kept->name);
	if (q->error)
		q->error->code = KTI_ENOTFOUND;
	return kept->object.is_value ? kti_object_value(q->program, type, kept->object.value)
				     : kti_object_at(q->program, type, kept->object.address);
}

static bool find(struct kti_query *q, struct kti_names *names, const char *name,
		 struct kti_object *object)
{
	struct scope *scope = (struct scope *)names;
	struct kti_focus *focus = scope->call->focus;

	if (*name != '$')
		return focus && focus->thread && find_local(q, scope, name, object);

	const struct kti_kept *kept = kept_as(focus, name);
	int number = register_number(q->program->arch, name + 1);

	if (kept)
		*object = recall(q, scope->call->target, kept);
	else if (number >= 0)
		*object = register_value(q, scope, name, (unsigned)number);
	else if (!strcmp(name, "$thread"))
		*object = current_thread(q, scope);
	else
		return false;
	return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by KTI_MAX_TYPE_DEPTH */
static struct kti_type *keep_type(struct kti_arena *arena, struct kti_type *type, int depth)
{
	/* An expression makes only pointers and arrays. Every other type is the program's. */
	if ((type->kind != KTI_POINTER && type->kind != KTI_ARRAY) || depth > KTI_MAX_TYPE_DEPTH)
		return type;

	struct kti_type *copy = KTI_NEW(arena, struct kti_type);

	*copy = *type;
	copy->target = keep_type(arena, type->target, depth + 1);
	return copy;
}

struct kti_object kti_keep_object(struct kti_arena *arena, struct kti_object object)
{
	object.type = keep_type(arena, object.type, 0);
	object.text = object.text ? kti_arena_text(arena, object.text, SIZE_MAX) : NULL;
	return object;
}

static void assign(struct kti_query *q, struct kti_names *names, const char *name,
		   struct kti_object value)
{
	const struct kti_call *call = ((struct scope *)names)->call;
	struct kti_focus *focus = call->focus;
	struct kti_kept *kept = kept_as(focus, name);

	if (!focus || register_number(q->program->arch, name + 1) >= 0 ||
	    !strcmp(name, "$thread") || !strcmp(name, "$key")) {
		kti_raise(q, KTI_EFAILED, "%s cannot be assigned to", name);
		return;
	}
	*(kept ? kept : KTI_PUSH(&focus->arena, &focus->variables)) = (struct kti_kept){
		.name = kti_arena_text(&focus->arena, name, SIZE_MAX),
		.object = kti_keep_object(&focus->arena, value),
		.type_name = kti_type_declare(&focus->arena, value.type, ""),
		.changes_seen = call->target->changes_seen,
	};
}

static const struct kti_function *function(struct kti_names *names, size_t index)
{
	return kti_target_function(((struct scope *)names)->call->target, index);
}

struct kti_expr kti_call_expr(struct kti_call *call)
{
	struct kti_target *target = call->target;
	struct scope *scope = KTI_NEW(&call->arena, struct scope);
	int cpu = call->focus && call->focus->thread ? call->focus->cpu : KTI_UNKNOWN;

	*scope = (struct scope){ .names = { .find = find, .assign = assign, .function = function },
				 .call = call };
	if (cpu < 0)
		kti_error_free(
			KTI_ASK_QUIETLY(target, &call->arena, target->ops->crashed_cpu, &cpu));
	return (struct kti_expr){ .program = &target->program,
				  .arena = &call->arena,
				  .cpu = (unsigned)KTI_MAX(cpu, 0),
				  .names = &scope->names };
}
