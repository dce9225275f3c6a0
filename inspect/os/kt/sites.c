/* What the tracer knows besides its events: sites, masks and owners. */
#include <kt/abi/service.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/os/kt/trace.h"

static void add_site(struct kti_query *q, struct kti_sites *sites, struct kti_object object)
{
	const char *group = kti_read_text(q, object, "group.name");
	struct kti_site site = {
		.name = kti_arena_format(q->arena, "%s.%s", group,
					 kti_read_text(q, object, "name")),
		.format = kti_read_text(q, object, "format"),
		.file = kti_read_text(q, object, "file"),
		.flags = (unsigned)kti_read(q, object, "flags"),
		.arg_count = (unsigned)kti_read(q, object, "arg_count"),
		.line = (unsigned)kti_read(q, object, "line"),
		.debugid = (uint32_t)kti_read(q, object, "debugid"),
	};

	if (kti_survive(q, "the tracer's sites"))
		*KTI_PUSH(q->arena, &sites->all) = (struct kti_listed_site){ object.address, site };
}

void kti_sites_read(struct kti_query *q, struct kti_object tracing, struct kti_sites *sites)
{
	struct kti_map seen = { 0 };

	*sites = (struct kti_sites){ .arena = q->arena };
	for (struct kti_object group = kti_kt_next(q, tracing, "groups", &seen); group.address;
	     group = kti_kt_next(q, group, "next", &seen)) {
		for (struct kti_object site = kti_kt_next(q, group, "sites", &seen); site.address;
		     site = kti_kt_next(q, site, "next", &seen))
			add_site(q, sites, site);
		kti_survive(q, "the tracer's sites");
	}
	kti_map_free(&seen);
	KTI_SORT(&sites->all, kti_compare_keys);
	kti_survive(q, "the tracer's sites");
}

const struct kti_site *kti_site_at(const struct kti_sites *sites, uint64_t address)
{
	size_t count = KTI_COUNT_UP_TO(&sites->all, address);

	return count && sites->all.items[count - 1].address == address
		       ? &sites->all.items[count - 1].site
		       : NULL;
}

const char *kti_event_name(const struct kti_sites *sites, uint32_t debugid, bool is_raw)
{
	KTI_EACH(listed, &sites->all)
		if (KT_DEBUGID_EVENT(listed->site.debugid) == KT_DEBUGID_EVENT(debugid) &&
		    (!is_raw || listed->site.flags & KT_SITE_FIXED))
			return listed->site.name;
	return kti_arena_format(sites->arena, "0x%08" PRIx32, KT_DEBUGID_EVENT(debugid));
}

static const char *with_masks(struct kti_query *q, const char *status, struct kti_object tracing,
			      uint64_t instance)
{
	struct kti_map seen = { 0 };

	for (struct kti_object group = kti_kt_next(q, tracing, "groups", &seen); group.address;
	     group = kti_kt_next(q, group, "next", &seen)) {
		uint64_t mask = kti_read(q, group, "enable");

		if (kti_read(q, group, "instance") == instance && mask != UINT32_MAX)
			status = kti_arena_format(q->arena, "%s, %s_enable=0x%" PRIx64, status,
						  kti_read_text(q, group, "name"), mask);
	}
	kti_map_free(&seen);
	return status;
}

const char *kti_tracer_status(struct kti_query *q, struct kti_object tracing,
			      struct kti_object tracer)
{
	bool foreground = kti_read(q, tracer, "foreground.exists");
	struct kti_object owner = kti_member(q, tracer, foreground ? "foreground" : "background");
	struct kti_object pids = kti_member(q, owner, "pids");
	const char *filter = kti_read_text(q, owner, "filter"), *status = "";
	uint64_t id = kti_read(q, owner, "id"), strays = kti_read(q, tracer, "strays");

	if (!kti_read(q, owner, "exists"))
		return q->error ? NULL : "off";
	if (id == KT_OWNER_DEBUGGER)
		status = ", owned by ktinspect until `trace --release`";
	else if (foreground || id)
		status = kti_arena_format(q->arena, ", owned by %" PRIu64 " in the %sground", id,
					  foreground ? "fore" : "back");
	if (!kti_read(q, owner, "recording"))
		status = kti_arena_format(q->arena, "%s, stopped", status);
	if (strcmp(filter, "ALL") != 0)
		status = kti_arena_format(q->arena, "%s, filter %s", status, filter);
	for (uint64_t i = 0;
	     i < KTI_MIN(kti_read(q, owner, "pid_count"), kti_type_strip(pids.type)->length); i++)
		status = kti_arena_format(q->arena, "%s%s %" PRIu64, status,
					  i ? " and" : ", only pid",
					  kti_read(q, kti_element(q, pids, i), ""));
	if (strays)
		status = kti_arena_format(q->arena,
					  "%s, %" PRIu64
					  " events lost on CPUs or threads that have no ring",
					  status, strays);
	status = with_masks(q, status, tracing, kti_read(q, tracer, "instance"));
	return *status && !q->error ? status + 2 : NULL;
}
