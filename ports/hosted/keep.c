/* Code here can be unloaded, and its constants are not in a core. So the tracer is given copies of
 * instances, groups and sites, and never points to the originals. What is loaded again finds the
 * copies that it had. */
#include "ports/hosted/host.h"

#define CHUNK_SIZE 65536

static atomic_uint lock;
static unsigned ring_count;

static void *take(size_t size)
{
	static char *next;
	static size_t left;

	size = (size + 7) & ~(size_t)7;
	if (size > left) {
		size_t more = size > CHUNK_SIZE ? size : CHUNK_SIZE;
		char *chunk = kt_host_map(more);

		if (!chunk)
			return NULL;
		next = chunk;
		left = more;
	}
	left -= size;
	return next + left;
}

static const char *keep_text(const char *text)
{
	size_t size = __builtin_strlen(text) + 1;
	char *copy = take(size);

	return copy ? __builtin_memcpy(copy, text, size) : NULL;
}

static bool is_equal(const char *left, const char *right)
{
	return !__builtin_strcmp(left, right);
}

static int set_entries(struct kt_trace *instance, unsigned long entries)
{
	uint32_t count = KT_TRACE_MIN_ENTRIES;

	if (entries < KT_TRACE_MIN_ENTRIES || entries > KT_TRACE_MAX_ENTRIES)
		return KT_EINVAL;
	while (count < entries)
		count *= 2;
	KT_STORE(instance->entries, count);
	if (instance == &kt_trace_default)
		KT_STORE(kt_tracing.entries, count);
	return 0;
}

int kt_trace_set_entries(struct kt_trace *instance, unsigned long entries)
{
	const struct kt_tracer *tracer = KT_FOLLOW(instance->tracer);

	return tracer ? set_entries(tracer->instance, entries) : KT_ENODEV;
}

static int start(struct kt_trace *instance, const char *name, unsigned long entries)
{
	struct kt_trace_config config = { .name = keep_text(name),
					  .cpus = ring_count,
					  .size = KT_TRACE_SIZE(ring_count, 0) };

	if (!config.name || !(config.buffer = kt_host_map(config.size)))
		return KT_EFULL;

	int error = kt_trace_init(instance, &config);

	if (error)
		return error;
	if (set_entries(instance, entries)) {
		kt_warn("the instance %s cannot have %lu entries, only %d to %d", name, entries,
			KT_TRACE_MIN_ENTRIES, KT_TRACE_MAX_ENTRIES);
		set_entries(instance, KT_USUAL_ENTRIES);
	}
	kt_host_started(instance->tracer);
	return 0;
}

int kt_keep_start(unsigned rings, unsigned long entries)
{
	ring_count = rings;
	return start(&kt_trace_default, "default", entries);
}

/* The original is left able to stand for the copy. */
static struct kt_trace *keep_instance(struct kt_trace *original)
{
	struct kt_tracer *tracer = kt_tracing.tracers;

	if (original->tracer)
		return original->tracer->instance;
	if (!original->name)
		return NULL;
	while (tracer && !is_equal(tracer->name, original->name))
		tracer = tracer->next;

	struct kt_trace *copy = tracer ? tracer->instance : take(sizeof(*copy));

	if (!copy ||
	    (!tracer && start(copy, original->name,
			      original->entries ? original->entries : kt_trace_default.entries)))
		return NULL;
	__atomic_store_n(&original->tracer, copy->tracer, __ATOMIC_RELEASE);
	__atomic_store_n(&original->recording, true, __ATOMIC_RELEASE);
	return copy;
}

static struct kt_trace_group *keep_group(const struct kt_trace_group *original)
{
	struct kt_trace_group wanted = { .instance = keep_instance(original->instance),
					 .type = original->type,
					 .enable = kt_host_first_mask(original->name) };

	KT_EACH_GROUP(group) {
		if (!is_equal(group->name, original->name))
			continue;
		if (group->instance == wanted.instance && group->type == wanted.type)
			return group;
		wanted.enable = KT_LOAD(group->enable); /* A mask is set by the name alone. */
	}

	struct kt_trace_group *copy = wanted.instance ? take(sizeof(*copy)) : NULL;

	if (!copy || !(wanted.name = keep_text(original->name)))
		return NULL;
	wanted.applied = wanted.enable;
	*copy = wanted;
	return copy;
}

static bool is_copy_of(const struct kt_trace_site *site, const struct kt_trace_site *original)
{
	return site->line == original->line && site->flags == original->flags &&
	       site->arg_count == original->arg_count && is_equal(site->name, original->name) &&
	       is_equal(site->format, original->format) && is_equal(site->file, original->file) &&
	       (!(site->flags & KT_SITE_FIXED) ||
		(site->bit == original->bit && (uint16_t)site->debugid >> 2 == original->debugid));
}

static int keep_site(struct kt_trace_site *original)
{
	struct kt_trace_group *group = keep_group(original->group);
	struct kt_trace_site *copy = group ? group->sites : NULL;

	if (!group)
		return KT_ENODEV;
	while (copy && !is_copy_of(copy, original))
		copy = copy->next;
	if (!copy) {
		if (!(copy = take(sizeof(*copy))))
			return KT_EFULL;
		*copy = *original;
		copy->group = group;
		copy->next = NULL;
		if (!(copy->name = keep_text(original->name)) ||
		    !(copy->format = keep_text(original->format)) ||
		    !(copy->file = keep_text(original->file)))
			return KT_EFULL;
		if (kt_trace_register(&copy, 1))
			return KT_EINVAL;
	}
	__atomic_store_n(&original->next, copy, __ATOMIC_RELEASE);
	return 0;
}

/* Fixed codes and bits go first, so that no other event takes them. */
void kt_keep_sites(struct kt_trace_site *const *sites, size_t count)
{
	kt_lock(&lock);
	for (size_t i = 0; i < 2 * count; i++) {
		struct kt_trace_site *site = sites[i % count];

		if (!site || site->next != site || (i < count && !(site->flags & KT_SITE_FIXED)) ||
		    (i >= count && site->flags & KT_SITE_FIXED))
			continue;

		int error = keep_site(site);

		if (error)
			kt_warn("%s:%u: %s.%s is not registered: %s", site->file,
				(unsigned)site->line, site->group->name, site->name,
				error == KT_EINVAL ? "its code or its bit conflicts with another"
				: error == KT_ENODEV
					? "its instance did not start; see KT_TRACE_INSTANCE"
					: "there is no memory");
	}
	kt_unlock(&lock);
}

void kt_keep_unlock(void)
{
	lock = false;
	kt_tracing.lock = false;
}
