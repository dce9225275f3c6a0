/* The kinds of event, from the structures out of which the kernel makes its `format` files. */
#include "inspect/base/text.h"
#include "inspect/kernel/linux/ftrace/ftrace.h"

#define MAX_FORMAT 262144
#define MAX_RECORD 65536

static const char *string_at(struct kti_ftrace *ftrace, struct kti_object object, const char *path,
			     size_t limit, struct kti_error **err)
{
	return kti_read_string(ftrace->program, kti_read(object, path, err), limit, ftrace->arena,
			       err);
}

static void add_field(struct kti_ftrace *ftrace, struct kti_object object,
		      kti_ftrace_fields *fields, struct kti_error **err)
{
	struct kti_ftrace_field field = {
		.name = string_at(ftrace, object, "name", KTI_FTRACE_MAX_NAME, err),
		.type = string_at(ftrace, object, "type", KTI_FTRACE_MAX_NAME, err),
		.offset = kti_read(object, "offset", err),
		.size = kti_read(object, "size", err),
		.length = kti_has(object, "len") ? kti_read(object, "len", err) : 0,
		.is_signed = kti_read(object, "is_signed", err),
	};
	const char *located = kti_after(field.type, "__data_loc "),
		   *relative = kti_after(field.type, "__rel_loc ");
	const char *element = located ? located : relative ? relative : field.type;
	bool is_word = field.size && field.size <= 8 && !(field.size & (field.size - 1));

	if (field.offset > MAX_RECORD || field.size > MAX_RECORD)
		kti_fail(err, kti_error(KTI_ECORRUPT, "its field %s is corrupt", field.name));
	field.shape = located                               ? KTI_FIELD_LOCATED
		      : relative                            ? KTI_FIELD_RELATIVE
		      : !is_word || strchr(field.type, '[') ? KTI_FIELD_BYTES
		      : strchr(field.type, '*')             ? KTI_FIELD_POINTER
							    : KTI_FIELD_NUMBER;
	field.is_text = field.shape >= KTI_FIELD_BYTES &&
			(kti_after(element, "char[") || kti_after(element, "const char[") ||
			 !strcmp(element, "char"));
	if (!*err)
		*KTI_PUSH(ftrace->arena, fields) = field;
}

/* The kernel's list has the last one first. */
static void read_fields(struct kti_ftrace *ftrace, struct kti_object head,
			kti_ftrace_fields *fields, struct kti_error **err)
{
	kti_objects found = { 0 };

	if (!*err)
		*err = kti_list_collect(head, "ftrace_event_field", "link", ftrace->arena, &found);
	while (found.count && !*err)
		add_field(ftrace, found.items[--found.count], fields, err);
}

static struct kti_object list_called(struct kti_program *program, const char *name,
				     struct kti_error **err)
{
	return kti_struct_at(program, "list_head", kti_linux_address(program, name, err), err);
}

struct kti_error *kti_ftrace_list_types(struct kti_ftrace *ftrace)
{
	struct kti_error *err = NULL, *damage = NULL;
	struct kti_object head = list_called(ftrace->program, "ftrace_events", &err);
	kti_objects calls = { 0 };

	ftrace->tracepoint_flag = kti_constant(ftrace->program, "TRACE_EVENT_FL_TRACEPOINT", &err);
	if (!err)
		err = kti_list_collect(head, "trace_event_call", "list", ftrace->arena, &calls);
	KTI_EACH(call, &calls) {
		struct kti_error *failure = NULL;
		unsigned id = kti_read(*call, "event.type", &failure) % KTI_FTRACE_TYPES;

		if (id) {
			ftrace->types[id] = KTI_NEW(ftrace->arena, struct kti_ftrace_type);
			*ftrace->types[id] = (struct kti_ftrace_type){ .program = call->program,
								       .address = call->address };
		}
		kti_fail(&err, failure);
	}
	read_fields(ftrace, list_called(ftrace->program, "ftrace_common_fields", &damage),
		    &ftrace->common_fields, &damage);
	kti_fail(&err, damage);
	return kti_error_wrap(err, "the kinds of event");
}

/* A call that never returns to its caller would begin an interval that never ends. */
static void find_interval(struct kti_ftrace *ftrace, struct kti_ftrace_type *type)
{
	static const char *const endless[] = { "exit", "exit_group", "rt_sigreturn" };
	static const char *const pairs[][3] = {
		{ "irq_handler", "irq_handler_entry", "irq_handler_exit" },
		{ "softirq", "softirq_entry", "softirq_exit" },
		{ "timer_expire", "timer_expire_entry", "timer_expire_exit" },
		{ "hrtimer_expire", "hrtimer_expire_entry", "hrtimer_expire_exit" },
		{ "workqueue_execute", "workqueue_execute_start", "workqueue_execute_end" },
		{ NULL, "funcgraph_entry", "funcgraph_exit" }, /* each has its function's name */
	};
	const char *entered = kti_after(type->name, "sys_enter_"),
		   *call = entered ? entered : kti_after(type->name, "sys_exit_");

	for (size_t i = 0; call && i < KTI_COUNT(endless); i++)
		if (!strcmp(call, endless[i]))
			return;
	if (call && !strcmp(type->system, "syscalls")) {
		type->kind = entered ? KTI_EVENT_BEGIN : KTI_EVENT_END;
		type->enters_system_call = entered;
		type->interval = kti_arena_format(ftrace->arena, "sys_%s", call);
	}
	for (size_t i = 0; i < KTI_COUNT(pairs); i++) {
		bool begins = !strcmp(type->name, pairs[i][1]);

		if (begins || !strcmp(type->name, pairs[i][2])) {
			type->kind = begins ? KTI_EVENT_BEGIN : KTI_EVENT_END;
			type->interval = pairs[i][0];
		}
	}
	if (!strcmp(type->name, "sched_switch") && !strcmp(type->system, "sched"))
		type->kind = KTI_EVENT_SWITCH;
}

static void find_handler(struct kti_ftrace_type *type, struct kti_object call,
			 struct kti_error **err)
{
	uint64_t address =
		kti_read(call, "event.funcs", err) ? kti_read(call, "event.funcs.trace", err) : 0;
	struct kti_place place = { 0 };

	if (address && !*err)
		*err = kti_program_place(call.program, address, &place);
	type->handler = place.symbol ? place.symbol->name : "";
	type->module = place.module && place.module->name ? place.module : NULL;
}

/* The calls that enter system calls share a class, so each keeps its fields to itself. */
static struct kti_object fields_of(struct kti_object call, struct kti_error **err)
{
	if (!kti_read(call, "class.get_fields", err))
		return kti_member(call, "class.fields", err);
	return kti_member(
		kti_struct_at(call.program, "syscall_metadata", kti_read(call, "data", err), err),
		"enter_fields", err);
}

static struct kti_error *load(struct kti_ftrace *ftrace, struct kti_ftrace_type *type)
{
	if (!type->address)
		return kti_error(KTI_ENOTFOUND, "the kernel does not list it");

	struct kti_error *err = NULL;
	struct kti_object call =
		kti_struct_at(ftrace->program, "trace_event_call", type->address, &err);
	bool is_tracepoint = kti_read(call, "flags", &err) & ftrace->tracepoint_flag;
	const char *name = string_at(ftrace, call, is_tracepoint ? "tp.name" : "name",
				     KTI_FTRACE_MAX_NAME, &err);

	KTI_TRY(err);
	type->name = name;
	type->system = string_at(ftrace, call, "class.system", KTI_FTRACE_MAX_NAME, &err);
	read_fields(ftrace, fields_of(call, &err), &type->fields, &err);
	type->print_fmt = string_at(ftrace, call, "print_fmt", MAX_FORMAT, &err);
	find_handler(type, call, &err);
	if (!err)
		find_interval(ftrace, type);
	return err;
}

struct kti_ftrace_type *kti_ftrace_type(struct kti_ftrace *ftrace, unsigned id)
{
	struct kti_ftrace_type *type = ftrace->types[id];

	if (type && type->name)
		return type;
	if (!type)
		type = ftrace->types[id] = KTI_NEW(ftrace->arena, struct kti_ftrace_type);
	type->id = id;
	type->name = "unknown";

	struct kti_error *err = kti_error_wrap(load(ftrace, type), "the kind of event %u", id);

	if (err) {
		type->problem = kti_arena_format(ftrace->arena, "%s", err->message);
		type->print_fmt = NULL;
		type->was_raw = true;
		kti_report_damage(ftrace->program->report, err);
	}
	return type;
}
