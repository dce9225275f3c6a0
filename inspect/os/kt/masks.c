/* A process and the Linux module have no tree of sysctls. Their masks get the names that a kernel's
 * have. */
#include <kt/abi/anchor.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/live/local.h"
#include "inspect/os/kt/hosted.h"
#include "inspect/os/kt/trace.h"

struct group {
	struct kti_object object;
	const char *name, *sysctl;
	KTI_VECTOR(struct kti_object) sites;
};

typedef KTI_VECTOR(struct group) groups;

static void list_groups(struct kti_query *q, groups *all)
{
	struct kti_map seen = { 0 };
	struct kti_object tracing;

	if (!kti_kt_facility(q, "kt_tracing", &tracing))
		return;
	for (struct kti_object object = kti_kt_next(q, tracing, "groups", &seen); object.address;
	     object = kti_kt_next(q, object, "next", &seen)) {
		struct group *group = KTI_PUSH(q->arena, all);

		group->object = object;
		group->name = kti_read_text(q, object, "name");
		group->sysctl = kti_arena_format(q->arena, "debug.ktr.%s_enable", group->name);
		for (struct kti_object site = kti_kt_next(q, object, "sites", &seen); site.address;
		     site = kti_kt_next(q, site, "next", &seen))
			*KTI_PUSH(q->arena, &group->sites) = site;
	}
	kti_map_free(&seen);
}

void kti_hosted_sysctls(struct kti_query *q, const struct kti_sysctl_scope *scope,
			kti_sysctls *sysctls)
{
	struct kti_map seen = { 0 };
	groups all = { 0 };

	(void)scope;
	kti_hosted_enter(q);
	list_groups(q, &all);
	KTI_EACH(group, &all) {
		uint64_t mask = kti_read(q, group->object, "enable");

		if (!q->error && kti_map_add(&seen, group->sysctl, 0, group))
			*KTI_PUSH(q->arena, sysctls) = (struct kti_sysctl){
				.name = group->sysctl,
				.value = kti_arena_format(q->arena, "%" PRIu64, mask),
				.description = "a bit for each of the group's events that records",
				.writable = true,
			};
		KTI_EACH(site, &group->sites) {
			const char *name =
				kti_arena_format(q->arena, "debug.ktr.%s_%s_mask", group->name,
						 kti_read_text(q, *site, "name"));
			uint64_t bit = (uint64_t)1 << kti_read(q, *site, "bit") % 32;

			if (!q->error && kti_map_add(&seen, name, bit, site))
				*KTI_PUSH(q->arena, sysctls) = (struct kti_sysctl){
					.name = name,
					.value = kti_arena_format(q->arena, "%" PRIu64, bit),
					.description = "the event's bit in its group's mask",
				};
		}
	}
	kti_map_free(&seen);
	kti_hosted_leave(q);
}

static void store(struct kti_query *q, struct kti_live *live, struct kti_object object,
		  const char *member, uint64_t value)
{
	struct kti_object field = kti_member(q, object, member);
	uint8_t bytes[8];
	size_t size = KTI_MIN(kti_sizeof(q, field), sizeof(bytes));

	kti_encode(bytes, value, size, object.program->arch->big_endian);
	if (!q->error)
		kti_check(q, kti_local_write(live, field.address, bytes, size));
}

/* A process cannot be made to run code, so its sites are marked stale, and update themselves. */
static void set_mask(struct kti_query *q, struct kti_live *live, const struct group *group,
		     uint32_t mask)
{
	char *order =
		kti_arena_format(q->arena, "%c%s %" PRIu32, KT_DEVICE_ENABLE, group->name, mask);
	size_t len = strlen(order);

	if (live->pid) {
		store(q, live, group->object, "enable", mask);
		KTI_EACH(site, &group->sites)
			store(q, live, *site, "enabled", KT_SITE_STALE);
	} else {
		*strrchr(order, ' ') = '\0';
		kti_check(q, kti_local_write(live, 0, order, len));
	}
}

static void set_sysctl(struct kti_query *q, const char *name, const char *value)
{
	struct kti_live *live = kti_hosted_enter(q)->host->live;
	bool is_known = false;
	groups all = { 0 };
	char *end;
	uint64_t mask = strtoull(value, &end, strncmp(value, "0x", 2) ? 10 : 16);

	list_groups(q, &all);
	KTI_EACH(group, &all) {
		if (q->error || strcmp(group->sysctl, name) != 0)
			continue;
		is_known = true;
		if (*value < '0' || *value > '9' || *end || mask > UINT32_MAX)
			kti_raise(q, KTI_EFAILED, "a mask is a number from 0 to 0xffffffff");
		else
			set_mask(q, live, group, (uint32_t)mask);
	}
	if (!is_known)
		kti_raise(
			q, KTI_ENOTFOUND,
			"only a group's debug.ktr.GROUP_enable can be set, and `sysctl` lists those");
	kti_hosted_leave(q);
}

struct kti_error *kti_hosted_set_sysctl(struct kti_target *target, const char *name,
					const char *value, struct kti_arena *arena)
{
	return KTI_ASK(target, arena, set_sysctl, name, value);
}
