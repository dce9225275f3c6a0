/* What the tracer knows besides its events: sites, masks and owners. */
#include <kt/abi/service.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/kernel/kt/trace.h"

#define MAX_TEXT 4096

static const char *text_at(struct kti_object object, const char *path, struct kti_arena *arena,
			   struct kti_error **err)
{
	return kti_read_string(object.program, kti_read(object, path, err), MAX_TEXT, arena, err);
}

static struct kti_error *add_site(struct kti_sites *sites, struct kti_object object)
{
	struct kti_arena *arena = sites->arena;
	struct kti_error *err = NULL;
	const char *group = text_at(object, "group.name", arena, &err);
	struct kti_site site = {
		.name = kti_arena_format(arena, "%s.%s", group,
					 text_at(object, "name", arena, &err)),
		.format = text_at(object, "format", arena, &err),
		.file = text_at(object, "file", arena, &err),
		.flags = (unsigned)kti_read(object, "flags", &err),
		.arg_count = (unsigned)kti_read(object, "arg_count", &err),
		.line = (unsigned)kti_read(object, "line", &err),
		.debugid = (uint32_t)kti_read(object, "debugid", &err),
	};

	if (!err)
		*KTI_PUSH(arena, &sites->all) = (struct kti_listed_site){ object.address, site };
	return err;
}

struct kti_error *kti_sites_read(struct kti_object tracing, struct kti_arena *arena,
				 struct kti_sites *sites)
{
	struct kti_error *err = NULL, *first = NULL;
	struct kti_map seen = { 0 };

	*sites = (struct kti_sites){ .arena = arena };
	for (struct kti_object group = kti_kt_next(tracing, "groups", &seen, &err); group.address;
	     group = kti_kt_next(group, "next", &seen, &err)) {
		struct kti_error *broken = NULL;

		for (struct kti_object site = kti_kt_next(group, "sites", &seen, &broken);
		     site.address; site = kti_kt_next(site, "next", &seen, &broken))
			kti_fail(&first, add_site(sites, site));
		kti_fail(&first, broken);
	}
	kti_map_free(&seen);
	KTI_SORT(&sites->all, kti_compare_keys);
	kti_fail(&first, err);
	return kti_error_wrap(first, "the tracer's sites");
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

static const char *with_masks(const char *status, struct kti_object tracing, uint64_t instance,
			      struct kti_arena *arena, struct kti_error **err)
{
	struct kti_map seen = { 0 };

	for (struct kti_object group = kti_kt_next(tracing, "groups", &seen, err); group.address;
	     group = kti_kt_next(group, "next", &seen, err)) {
		uint64_t mask = kti_read(group, "enable", err);

		if (kti_read(group, "instance", err) == instance && mask != UINT32_MAX)
			status = kti_arena_format(arena, "%s, %s_enable=0x%" PRIx64, status,
						  text_at(group, "name", arena, err), mask);
	}
	kti_map_free(&seen);
	return status;
}

const char *kti_tracer_status(struct kti_object tracing, struct kti_object tracer,
			      struct kti_arena *arena, struct kti_error **err)
{
	bool foreground = kti_read(tracer, "foreground.exists", err);
	struct kti_object owner = kti_member(tracer, foreground ? "foreground" : "background", err);
	struct kti_object pids = kti_member(owner, "pids", err);
	const char *filter = kti_read_text(owner, "filter", arena, err), *status = "";
	uint64_t id = kti_read(owner, "id", err), strays = kti_read(tracer, "strays", err);

	if (!kti_read(owner, "exists", err))
		return *err ? NULL : "off";
	if (id == KT_OWNER_DEBUGGER)
		status = ", owned by ktinspect until `trace --release`";
	else if (foreground || id)
		status = kti_arena_format(arena, ", owned by %" PRIu64 " in the %sground", id,
					  foreground ? "fore" : "back");
	if (!kti_read(owner, "recording", err))
		status = kti_arena_format(arena, "%s, stopped", status);
	if (strcmp(filter, "ALL") != 0)
		status = kti_arena_format(arena, "%s, filter %s", status, filter);
	for (uint64_t i = 0;
	     i < KTI_MIN(kti_read(owner, "pid_count", err), kti_type_strip(pids.type)->length); i++)
		status = kti_arena_format(arena, "%s%s %" PRIu64, status, i ? " and" : ", only pid",
					  kti_read(kti_element(pids, i, err), "", err));
	if (strays)
		status = kti_arena_format(
			arena, "%s, %" PRIu64 " events lost on CPUs or threads that have no ring",
			status, strays);
	status = with_masks(status, tracing, kti_read(tracer, "instance", err), arena, err);
	return *status && !*err ? status + 2 : NULL;
}
