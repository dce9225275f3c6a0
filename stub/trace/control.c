/* Instances, and who owns them. */
#include <kt/abi/filter.h>

#include "stub/base/clock.h"
#include "stub/trace/tracer.h"

#define HEADER_SIZE KT_TRACE_SIZE(0, 0)

_Static_assert(sizeof(struct kt_tracer) <= HEADER_SIZE &&
		       sizeof(struct kt_trace_cpu) + sizeof(struct kt_slot) ==
			       KT_TRACE_SIZE(1, 1) - HEADER_SIZE,
	       "KT_TRACE_SIZE is right");

struct kt_trace kt_trace_default;
struct kt_tracing kt_tracing = { .resynchronize = true };

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_trace_site),
	KT_LAYOUT_MEMBER(kt_trace_site, enabled, "unsigned"),
	KT_LAYOUT_MEMBER(kt_trace_site, flags, "unsigned"),
	KT_LAYOUT_MEMBER(kt_trace_site, arg_count, "unsigned"),
	KT_LAYOUT_MEMBER(kt_trace_site, bit, "unsigned"),
	KT_LAYOUT_MEMBER(kt_trace_site, debugid, "unsigned"),
	KT_LAYOUT_MEMBER(kt_trace_site, group, "*kt_trace_group"),
	KT_LAYOUT_MEMBER(kt_trace_site, name, "*char"),
	KT_LAYOUT_MEMBER(kt_trace_site, format, "*char"),
	KT_LAYOUT_MEMBER(kt_trace_site, file, "*char"),
	KT_LAYOUT_MEMBER(kt_trace_site, line, "unsigned"),
	KT_LAYOUT_MEMBER(kt_trace_site, next, "*kt_trace_site"),

	KT_LAYOUT_STRUCTURE(kt_trace_group),
	KT_LAYOUT_MEMBER(kt_trace_group, name, "*char"),
	KT_LAYOUT_MEMBER(kt_trace_group, instance, "*void"),
	KT_LAYOUT_MEMBER(kt_trace_group, enable, "unsigned"),
	KT_LAYOUT_MEMBER(kt_trace_group, sites, "*kt_trace_site"),
	KT_LAYOUT_MEMBER(kt_trace_group, next, "*kt_trace_group"),

	KT_LAYOUT_STRUCTURE(kt_trace_cpu),
	KT_LAYOUT_MEMBER(kt_trace_cpu, ring, "kt_ring"),

	KT_LAYOUT_STRUCTURE(kt_owner),
	KT_LAYOUT_MEMBER(kt_owner, exists, "unsigned"),
	KT_LAYOUT_MEMBER(kt_owner, recording, "unsigned"),
	KT_LAYOUT_MEMBER(kt_owner, id, "unsigned"),
	KT_LAYOUT_ARRAY(kt_owner, filter, "char"),
	KT_LAYOUT_ARRAY(kt_owner, pids, "unsigned"),
	KT_LAYOUT_MEMBER(kt_owner, pid_count, "unsigned"),

	KT_LAYOUT_STRUCTURE(kt_tracer),
	KT_LAYOUT_MEMBER(kt_tracer, instance, "*void"),
	KT_LAYOUT_MEMBER(kt_tracer, name, "*char"),
	KT_LAYOUT_MEMBER(kt_tracer, next, "*kt_tracer"),
	KT_LAYOUT_MEMBER(kt_tracer, cpu_count, "unsigned"),
	KT_LAYOUT_MEMBER(kt_tracer, strays, "unsigned"),
	KT_LAYOUT_MEMBER(kt_tracer, cpus, "*kt_trace_cpu"),
	KT_LAYOUT_MEMBER(kt_tracer, background, "kt_owner"),
	KT_LAYOUT_MEMBER(kt_tracer, foreground, "kt_owner"),

	KT_LAYOUT_STRUCTURE(kt_tracing),
	KT_LAYOUT_MEMBER(kt_tracing, tracers, "*kt_tracer"),
	KT_LAYOUT_MEMBER(kt_tracing, groups, "*kt_trace_group"),
	KT_LAYOUT_MEMBER(kt_tracing, ticks_per_second, "unsigned"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_tracing, rows);

static struct kt_owner *in_force(struct kt_tracer *tracer)
{
	return tracer->foreground.exists ? &tracer->foreground : &tracer->background;
}

/* A class at a time, so that a type that passes both before and after never fails in between. */
static void set_types(struct kt_tracer *tracer, const char *filter)
{
	for (unsigned class_number = 0; class_number <= UINT8_MAX; class_number++) {
		uint8_t bits[32];

		kt_filter_class(filter, class_number, bits);
		for (size_t i = 0; i < sizeof(bits); i++)
			KT_STORE(tracer->types[class_number * sizeof(bits) + i], bits[i]);
	}
}

static void set_triggers(struct kt_tracer *tracer, const struct kt_trigger *triggers)
{
	bool has_event_triggers = false;

	for (size_t i = 0; i < KT_SAMPLE_MAX_TRIGGERS; i++) {
		KT_STORE64(tracer->triggers[i].action, 0);
		KT_STORE64(tracer->triggers[i].period_ns, triggers[i].period_ns);
		KT_STORE(tracer->triggers[i].debugid, triggers[i].debugid);
		KT_RELEASE64(tracer->triggers[i].action, triggers[i].action);
		has_event_triggers |= triggers[i].action && !triggers[i].period_ns;
	}
	__atomic_store_n(&tracer->has_event_triggers, has_event_triggers, __ATOMIC_RELEASE);
}

static void set_recording(struct kt_tracer *tracer, bool on)
{
	__atomic_store_n(&tracer->instance->recording, on, __ATOMIC_RELEASE);
	kt_sites_refresh();
}

static void enforce(struct kt_tracer *tracer)
{
	const struct kt_owner *session = in_force(tracer);

	/* With no owner the rings keep their mode, which says how to read them. */
	for (unsigned cpu = 0; cpu < tracer->cpu_count && session->exists; cpu++)
		kt_ring_stop_when_full(&tracer->cpus[cpu].ring, session->stop_when_full);
	set_types(tracer, session->filter);
	for (size_t i = 0; i < session->pid_count; i++)
		KT_STORE(tracer->pids[i], session->pids[i]);
	KT_STORE(tracer->pid_count, session->pid_count);
	KT_STORE(tracer->callers, session->callers);
	set_triggers(tracer, session->triggers);
	set_recording(tracer, session->exists && session->recording);
}

void kt_trace_commit(struct kt_tracer *tracer)
{
	enforce(tracer);
	kt_unlock(&kt_tracing.lock);
}

static void commit_end(struct kt_tracer *tracer, uint32_t change, const struct kt_owner *session)
{
	enforce(tracer);
	kt_trace_mark(tracer, change, session->filter, session->id);
	kt_unlock(&kt_tracing.lock);
}

/* The default instance goes first in the list. */
static void link(struct kt_tracer *tracer)
{
	struct kt_tracer **link = &kt_tracing.tracers;

	while (*link && tracer->instance != &kt_trace_default)
		link = &(*link)->next;
	tracer->next = *link;
	__atomic_store_n(link, tracer, __ATOMIC_RELEASE);
}

int kt_trace_init(struct kt_trace *instance, const struct kt_trace_config *config)
{
	struct kt_tracer *tracer = config->buffer;
	uint64_t rate = kt_port_ticks_per_second();
	bool is_bare = kt_tracing.attend;

	if (!tracer || (uintptr_t)tracer % 64 || !config->cpus || config->cpus > KT_MAX_CPUS ||
	    config->size < KT_TRACE_SIZE(config->cpus, is_bare ? 0 : KT_TRACE_MIN_ENTRIES) ||
	    (!config->name && instance != &kt_trace_default))
		return KT_EINVAL;
	if (kt_trace_ticks() == KT_NO_TIME || !rate || rate >> 34)
		return KT_ENODEV;
	kt_lock(&kt_tracing.lock);
	if (instance->tracer) {
		kt_unlock(&kt_tracing.lock);
		return KT_EEXIST;
	}
	__builtin_memset(tracer, 0, KT_TRACE_SIZE(config->cpus, 0));
	tracer->instance = instance;
	tracer->name = config->name ? config->name : "default";
	tracer->cpu_count = config->cpus;
	tracer->cpus = (struct kt_trace_cpu *)((char *)tracer + HEADER_SIZE);
	tracer->background =
		(struct kt_owner){ .exists = true, .recording = true, .filter = "ALL" };

	size_t ring_size = (config->size - KT_TRACE_SIZE(config->cpus, 0)) / config->cpus;
	struct kt_slot *slots = (struct kt_slot *)&tracer->cpus[config->cpus];

	for (unsigned cpu = 0; cpu < config->cpus; slots += tracer->cpus[cpu++].ring.count) {
		if (is_bare)
			kt_ring_init_bare(&tracer->cpus[cpu].ring);
		else
			kt_ring_init(&tracer->cpus[cpu].ring, slots, ring_size);
	}
	if (instance == &kt_trace_default)
		KT_STORE(kt_tracing.entries, tracer->cpus->ring.count);
	if (!kt_tracing.ticks_per_second)
		kt_tracing.ticks_per_second = rate;
	__atomic_store_n(&instance->tracer, tracer, __ATOMIC_RELEASE);
	link(tracer);
	kt_layouts_publish(&layouts);
	if (!KT_IS_SMALL) /* whose stub serves only gdb */
		kt_service_publish(&kt_trace_service);
	kt_buffer_publish(config->buffer, config->size);
	kt_trace_commit(tracer);
	return 0;
}

static int lock_permitted(const struct kt_trace *instance, enum kt_caller caller)
{
	const struct kt_tracer *tracer = __atomic_load_n(&instance->tracer, __ATOMIC_ACQUIRE);

	if (!tracer)
		return KT_ENODEV;
	if (caller != KT_CALLER_KERNEL && !kt_port_permits(KT_ACTION_TRACE, tracer->name))
		return KT_EPERM;
	kt_lock(&kt_tracing.lock);
	return 0;
}

static int refuse(int error)
{
	kt_unlock(&kt_tracing.lock);
	return error;
}

static bool is_owner(const struct kt_owner *session, uint64_t owner)
{
	return session->exists && session->id == owner;
}

int kt_trace_lock_owned(struct kt_trace *instance, enum kt_caller caller, uint64_t owner,
			struct kt_owner **session)
{
	int error = lock_permitted(instance, caller);

	if (error)
		return error;
	*session = in_force(instance->tracer);
	return is_owner(*session, owner) ? 0 : refuse(KT_EBUSY);
}

static bool copy_session(struct kt_owner *copy, const struct kt_trace_session *session,
			 size_t *error_at)
{
	const char *filter = session->filter ? session->filter : "ALL";
	size_t len = kt_text_len(filter, sizeof(copy->filter));
	const char *error =
		len > KT_TRACE_FILTER_MAX ? filter + KT_TRACE_FILTER_MAX : kt_filter_error(filter);

	if (error && error_at)
		*error_at = (size_t)(error - filter);
	if (error || session->pid_count > KT_TRACE_MAX_PIDS)
		return false;
	*copy = (struct kt_owner){ .exists = true,
				   .recording = true,
				   .stop_when_full = session->stop_when_full,
				   .callers = session->callers,
				   .id = session->owner,
				   .pid_count = (uint32_t)session->pid_count };
	__builtin_memcpy(copy->filter, filter, len);
	for (size_t i = 0; i < session->pid_count; i++)
		copy->pids[i] = session->pids[i];
	return true;
}

int kt_trace_start(struct kt_trace *instance, enum kt_caller caller,
		   const struct kt_trace_session *session, size_t *error_at)
{
	int error = lock_permitted(instance, caller);
	struct kt_owner copy;

	if (error)
		return error;

	struct kt_tracer *tracer = instance->tracer;
	struct kt_owner *place = session->foreground ? &tracer->foreground : &tracer->background;

	if (!copy_session(&copy, session, error_at))
		return refuse(KT_EINVAL);
	if ((place->exists && !is_owner(place, session->owner)) ||
	    (tracer->foreground.exists && !is_owner(&tracer->foreground, session->owner)))
		return refuse(KT_EBUSY);
	set_recording(tracer, false);
	for (unsigned cpu = 0; cpu < tracer->cpu_count; cpu++)
		kt_ring_restart(&tracer->cpus[cpu].ring);
	tracer->foreground.exists = false;
	*place = copy;
	kt_trace_commit(tracer);
	return 0;
}

int kt_trace_stop(struct kt_trace *instance, enum kt_caller caller, uint64_t owner)
{
	struct kt_owner *session;
	int error = kt_trace_lock_owned(instance, caller, owner, &session);

	if (error)
		return error;
	session->recording = false;
	commit_end(instance->tracer, KT_CHANGE_STOP, session);
	return 0;
}

int kt_trace_release(struct kt_trace *instance, enum kt_caller caller, uint64_t owner)
{
	int error = lock_permitted(instance, caller);

	if (error)
		return error;

	struct kt_tracer *tracer = instance->tracer;
	struct kt_owner *session =
		is_owner(&tracer->foreground, owner) ? &tracer->foreground : &tracer->background;

	if (!is_owner(session, owner))
		return refuse(KT_ENOENT);
	session->exists = false;
	commit_end(tracer, KT_CHANGE_RELEASE, session);
	return 0;
}

enum kt_trace_state kt_trace_state(const struct kt_trace *instance, uint64_t *owner)
{
	if (lock_permitted(instance, KT_CALLER_KERNEL))
		return KT_TRACE_OFF;

	const struct kt_owner *session = in_force(instance->tracer);
	enum kt_trace_state state = !session->exists ? KT_TRACE_OFF
				    : session == &instance->tracer->foreground
					    ? KT_TRACE_FOREGROUND
					    : KT_TRACE_BACKGROUND;

	if (owner && session->exists)
		*owner = session->id;
	kt_unlock(&kt_tracing.lock);
	return state;
}

void kt_trace_set_resynchronize(bool on)
{
	KT_STORE(kt_tracing.resynchronize, on);
}
