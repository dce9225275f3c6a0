/* Groups and their sites: their codes, their masks, and whether each records. */
#include "stub/base/format.h"
#include "stub/base/probed.h"
#include "stub/trace/tracer.h"

#define FIRST_AUTOMATIC_CODE 0x2000
#define LAST_CODE 0x3fff
#define INTERVAL (KT_DEBUGID_BEGIN | KT_DEBUGID_END)

/* What follows `prefix` in the text, or NULL. */
static const char *after(const char *text, const char *prefix)
{
	while (*prefix)
		if (*text++ != *prefix++)
			return NULL;
	return text;
}

static bool is_equal(const char *left, const char *right)
{
	const char *rest = after(left, right);

	return rest && !*rest;
}

static bool fits_as_it_is(const struct kt_trace_site *site)
{
	struct kt_spec spec;

	for (const char *at = site->format; *at; at++)
		if (*at == '%' &&
		    (*(at = kt_scan_spec(at + 1, sizeof(long), &spec)) == 's' || !*at))
			return false;
	return site->arg_count <= KT_SLOT_WORDS - KT_EVENT_HEADER_WORDS &&
	       !(site->flags & KT_SITE_HEX);
}

static unsigned char mode_of(const struct kt_trace_site *site, uint32_t mask)
{
	const struct kt_trace *instance = site->group->instance;
	const struct kt_tracer *tracer = instance->tracer;

	if (!instance->recording || !(mask >> site->bit & 1) ||
	    !kt_type_passes(tracer, site->debugid))
		return KT_SITE_OFF;
	return tracer->pid_count || tracer->callers || tracer->has_event_triggers ||
			       kt_tracing.verbose || !fits_as_it_is(site)
		       ? KT_SITE_THOROUGH
		       : KT_SITE_QUICK;
}

/* Whoever writes the mask from outside takes no lock. */
static void refresh(struct kt_trace_site *site)
{
	uint32_t mask;

	if (!site->tracer)
		site->tracer = site->group->instance->tracer;
	do {
		mask = KT_LOAD(site->group->enable);
		__atomic_store_n(&site->enabled,
				 site->flags & KT_SITE_PROBED ? KT_SITE_FOR_PROBE
							      : mode_of(site, mask),
				 __ATOMIC_SEQ_CST);
	} while (mask != __atomic_load_n(&site->group->enable, __ATOMIC_SEQ_CST));
}

static void apply_mask(struct kt_trace_group *group)
{
	uint32_t mask = KT_LOAD(group->enable);

	KT_EACH_SITE(site, group)
		refresh(site);
	if (mask != group->applied && group->instance->recording)
		kt_trace_mark(group->instance->tracer, KT_CHANGE_ENABLE, group->name, mask);
	group->applied = mask;
}

/* The event that asked has read the clock already, and so is written after the mark that it caused,
 * with a time that is a little earlier. */
bool kt_site_attend(struct kt_trace_site *site, const uint64_t *args, uintptr_t frame)
{
	if (site->flags & KT_SITE_PROBED)
		kt_event_probe(site, args, frame);
	if (!site->tracer)
		return false;
	if (KT_LOAD(site->enabled) == KT_SITE_STALE && kt_try_lock(&kt_tracing.lock)) {
		apply_mask(site->group);
		kt_unlock(&kt_tracing.lock);
	}
	return mode_of(site, KT_LOAD(site->group->enable)) != KT_SITE_OFF;
}

void kt_sites_refresh(void)
{
	KT_EACH_GROUP(group)
		KT_EACH_SITE(site, group)
			refresh(site);
}

static const struct kt_trace_site *find(const struct kt_trace_group *group, const char *name)
{
	KT_EACH_SITE(site, group)
		if (is_equal(site->name, name))
			return site;
	return NULL;
}

const struct kt_trace_site *kt_site_named(const char *name)
{
	KT_EACH_GROUP(group) {
		const char *rest = after(name, group->name);

		if (rest && *rest == '.')
			return find(group, rest + 1);
	}
	return NULL;
}

/* Groups can share a class and a subclass, and then they share its codes. */
static bool is_taken(uint32_t debugid)
{
	KT_EACH_GROUP(group)
		if (group->type == debugid >> 16)
			KT_EACH_SITE(site, group)
				if (KT_DEBUGID_EVENT(site->debugid) == debugid)
					return true;
	return false;
}

static uint32_t free_code(const struct kt_trace_group *of)
{
	uint32_t code = FIRST_AUTOMATIC_CODE;

	KT_EACH_GROUP(group)
		if (group->type == of->type)
			KT_EACH_SITE(site, group)
				if ((site->debugid >> 2 & LAST_CODE) >= code)
					code = (site->debugid >> 2 & LAST_CODE) + 1;
	if (code > LAST_CODE)
		for (code = LAST_CODE; code && is_taken(of->type << 16 | code << 2);)
			code--;
	return code;
}

static unsigned char free_bit(const struct kt_trace_group *group, uint32_t code)
{
	uint32_t used = 0;
	unsigned char bit = 0;

	KT_EACH_SITE(site, group)
		used |= (uint32_t)1 << site->bit;
	while (bit < 32 && used >> bit & 1)
		bit++;
	return bit < 32 ? bit : code % 32;
}

static int add(struct kt_trace_site *site)
{
	struct kt_trace_group *group = site->group, **group_link = &kt_tracing.groups;
	struct kt_trace_site **link = &group->sites;
	const struct kt_trace_site *twin = find(group, site->name);
	bool is_fixed = site->flags & KT_SITE_FIXED;

	for (; *link; link = &(*link)->next)
		if (*link == site)
			return 0;

	uint32_t code = is_fixed || twin ? site->debugid : free_code(group);
	uint32_t debugid = group->type << 16 | code << 2;

	if (is_fixed && (twin ? KT_DEBUGID_EVENT(twin->debugid) != debugid || twin->bit != site->bit
			      : is_taken(debugid)))
		return KT_EINVAL;
	site->debugid =
		(twin ? KT_DEBUGID_EVENT(twin->debugid) : debugid) | (site->flags & INTERVAL);
	site->bit = twin ? twin->bit : is_fixed ? site->bit : free_bit(group, code);
	/* A core can be taken at any instruction, so each is whole before it is reachable. */
	__atomic_store_n(link, site, __ATOMIC_RELEASE);
	while (*group_link && *group_link != group)
		group_link = &(*group_link)->next;
	__atomic_store_n(group_link, group, __ATOMIC_RELEASE);
	refresh(site);
	return 0;
}

int kt_trace_register(struct kt_trace_site *const *sites, size_t count)
{
	int first_error = 0;

	kt_lock(&kt_tracing.lock);
	for (int fixed = 1; fixed >= 0; fixed--) {
		for (size_t i = 0; i < count; i++) {
			/* One that was compiled out has left a null pointer. */
			if (!sites[i] || (bool)(sites[i]->flags & KT_SITE_FIXED) != fixed)
				continue;

			int error = add(sites[i]);

			first_error = first_error ? first_error : error;
		}
	}
	kt_unlock(&kt_tracing.lock);
	return first_error;
}

int kt_trace_enable(const char *name, uint32_t mask)
{
	int error = KT_ENOENT;

	kt_lock(&kt_tracing.lock);
	KT_EACH_GROUP(group) {
		if (!is_equal(group->name, name))
			continue;
		KT_STORE(group->enable, mask);
		apply_mask(group);
		error = 0;
	}
	kt_unlock(&kt_tracing.lock);
	return error;
}
