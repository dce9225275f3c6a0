/* The kinds of event, from the structures out of which the kernel makes its `format` files. */
#include "inspect/base/text.h"
#include "inspect/os/linux/ftrace/ftrace.h"

#define MAX_FORMAT 262144
#define MAX_RECORD 65536

const char *kti_ftrace_name(struct kti_query *q, struct kti_object object, const char *path)
{
	return kti_read_string(q, kti_read(q, object, path), KTI_FTRACE_MAX_NAME);
}

void kti_ftrace_oldest_first(struct kti_query *q, struct kti_iterator *list, kti_objects *entries)
{
	kti_objects newest_first = { 0 };

	KTI_FOR(q, entry, list)
		*KTI_PUSH(q->arena, &newest_first) = entry;
	while (newest_first.count)
		*KTI_PUSH(q->arena, entries) = newest_first.items[--newest_first.count];
}

static void add_field(struct kti_query *q, struct kti_object object, kti_ftrace_fields *fields)
{
	struct kti_ftrace_field field = {
		.name = kti_ftrace_name(q, object, "name"),
		.type = kti_ftrace_name(q, object, "type"),
		.offset = kti_read(q, object, "offset"),
		.size = kti_read(q, object, "size"),
		.length = kti_has(object, "len") ? kti_read(q, object, "len") : 0,
		.is_signed = kti_read(q, object, "is_signed"),
	};
	const char *located = kti_after(field.type, "__data_loc "),
		   *relative = kti_after(field.type, "__rel_loc ");
	const char *element = located ? located : relative ? relative : field.type;
	bool is_word = field.size && field.size <= 8 && !(field.size & (field.size - 1));

	if (field.offset > MAX_RECORD || field.size > MAX_RECORD)
		kti_raise(q, KTI_ECORRUPT, "its field %s is corrupt", field.name);
	field.shape = located                               ? KTI_FIELD_LOCATED
		      : relative                            ? KTI_FIELD_RELATIVE
		      : !is_word || strchr(field.type, '[') ? KTI_FIELD_BYTES
		      : strchr(field.type, '*')             ? KTI_FIELD_POINTER
							    : KTI_FIELD_NUMBER;
	field.is_text = field.shape >= KTI_FIELD_BYTES &&
			(kti_after(element, "char[") || kti_after(element, "const char[") ||
			 !strcmp(element, "char"));
	if (!q->error)
		*KTI_PUSH(q->arena, fields) = field;
}

/* A system call's arguments are known by their order, so a list with any damage is no use. */
static void read_fields(struct kti_query *q, struct kti_object head, kti_ftrace_fields *fields)
{
	size_t damage = q->damage;
	kti_objects found = { 0 };

	kti_ftrace_oldest_first(q,
				kti_named(kti_list(q, head, "ftrace_event_field", "link"),
					  "a list of events' fields"),
				&found);
	if (q->damage > damage)
		kti_raise(q, KTI_ECORRUPT, "its list of fields is corrupt");
	KTI_EACH(field, &found)
		add_field(q, *field, fields);
}

void kti_ftrace_list_types(struct kti_query *q, struct kti_ftrace *ftrace)
{
	struct kti_object head = kti_global(q, "ftrace_events", "struct list_head");

	ftrace->tracepoint_flag = kti_constant(q, "TRACE_EVENT_FL_TRACEPOINT");
	KTI_FOR(q, call,
		kti_named(kti_list(q, head, "trace_event_call", "list"), "the kinds of event")) {
		unsigned id = kti_read(q, call, "event.type") % KTI_FTRACE_TYPES;

		if (id) {
			ftrace->types[id] = KTI_NEW(q->arena, struct kti_ftrace_type);
			ftrace->types[id]->address = call.address;
		}
	}
	kti_survive(q, "the kinds of event");
	read_fields(q, kti_global(q, "ftrace_common_fields", "struct list_head"),
		    &ftrace->common_fields);
	kti_survive(q, "the fields that all events have");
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

static void find_handler(struct kti_query *q, struct kti_ftrace_type *type, struct kti_object call)
{
	uint64_t address =
		kti_read(q, call, "event.funcs") ? kti_read(q, call, "event.funcs.trace") : 0;
	struct kti_place place = { 0 };

	if (address)
		kti_check(q, kti_program_place(q->program, address, &place));
	type->handler = place.symbol ? place.symbol->name : "";
	type->module = place.module && place.module->name ? place.module : NULL;
}

/* The events that enter system calls share a class, so each keeps its fields to itself. */
static struct kti_object fields_of(struct kti_query *q, struct kti_object call)
{
	if (!kti_read(q, call, "class.get_fields"))
		return kti_member(q, call, "class.fields");
	return kti_member(q, kti_struct_at(q, "syscall_metadata", kti_read(q, call, "data")),
			  "enter_fields");
}

static void load(struct kti_query *q, struct kti_ftrace *ftrace, struct kti_ftrace_type *type)
{
	if (!type->address)
		kti_raise(q, KTI_ENOTFOUND, "the kernel does not list it");

	struct kti_object call = kti_struct_at(q, "trace_event_call", type->address);
	bool is_tracepoint = kti_read(q, call, "flags") & ftrace->tracepoint_flag;
	const char *name = kti_ftrace_name(q, call, is_tracepoint ? "tp.name" : "name");

	if (q->error)
		return;
	type->name = name;
	type->system = kti_ftrace_name(q, call, "class.system");
	read_fields(q, fields_of(q, call), &type->fields);
	type->print_fmt = kti_read_string(q, kti_read(q, call, "print_fmt"), MAX_FORMAT);
	find_handler(q, type, call);
	if (!q->error)
		find_interval(ftrace, type);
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

	struct kti_query q = kti_query_of(ftrace->program, ftrace->arena);

	load(&q, ftrace, type);
	kti_explain(&q, "the kind of event %u", id);
	if (q.error) {
		type->problem = kti_arena_format(ftrace->arena, "%s", q.error->message);
		type->print_fmt = NULL;
		type->was_raw = true;
		kti_report_damage(ftrace->program->report, kti_take_error(&q));
	}
	return type;
}
