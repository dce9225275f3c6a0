/* A process and the Linux module have no tree of sysctls. Their masks get the names that a kernel's
 * have. */
#include <kt/abi/anchor.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/kernel/kt/hosted.h"
#include "inspect/kernel/kt/trace.h"
#include "inspect/source/live/local.h"

#define MAX_NAME 4096

struct group {
	struct kti_object object;
	const char *name, *sysctl;
	KTI_VECTOR(struct kti_object) sites;
};

typedef KTI_VECTOR(struct group) groups;

static const char *name_of(struct kti_object object, struct kti_arena *arena,
			   struct kti_error **err)
{
	return kti_read_string(object.program, kti_read(object, "name", err), MAX_NAME, arena, err);
}

static void list_groups(struct kti_kt *kt, struct kti_arena *arena, groups *all,
			struct kti_error **err)
{
	struct kti_map seen = { 0 };
	struct kti_object tracing;

	if (*err || !kti_kt_facility(kt, "kt_tracing", &tracing, err))
		return;
	for (struct kti_object object = kti_kt_next(tracing, "groups", &seen, err); object.address;
	     object = kti_kt_next(object, "next", &seen, err)) {
		struct group *group = KTI_PUSH(arena, all);

		group->object = object;
		group->name = name_of(object, arena, err);
		group->sysctl = kti_arena_format(arena, "debug.ktr.%s_enable", group->name);
		for (struct kti_object site = kti_kt_next(object, "sites", &seen, err);
		     site.address; site = kti_kt_next(site, "next", &seen, err))
			*KTI_PUSH(arena, &group->sites) = site;
	}
	kti_map_free(&seen);
}

struct kti_error *kti_hosted_sysctls(struct kti_target *target, struct kti_arena *arena,
				     kti_sysctls *sysctls)
{
	struct kti_error *err = NULL;
	struct kti_kt *kt = kti_hosted_open(target, &err);
	struct kti_map seen = { 0 };
	groups all = { 0 };

	list_groups(kt, arena, &all, &err);
	KTI_EACH(group, &all) {
		uint64_t mask = kti_read(group->object, "enable", &err);

		if (!err && kti_map_add(&seen, group->sysctl, 0, group))
			*KTI_PUSH(arena, sysctls) = (struct kti_sysctl){
				.name = group->sysctl,
				.value = kti_arena_format(arena, "%" PRIu64, mask),
				.description = "a bit for each of the group's events that records",
				.writable = true,
			};
		KTI_EACH(site, &group->sites) {
			const char *name =
				kti_arena_format(arena, "debug.ktr.%s_%s_mask", group->name,
						 name_of(*site, arena, &err));
			uint64_t bit = (uint64_t)1 << kti_read(*site, "bit", &err) % 32;

			if (!err && kti_map_add(&seen, name, bit, site))
				*KTI_PUSH(arena, sysctls) = (struct kti_sysctl){
					.name = name,
					.value = kti_arena_format(arena, "%" PRIu64, bit),
					.description = "the event's bit in its group's mask",
				};
		}
	}
	kti_map_free(&seen);
	kti_hosted_close(kt);
	return err;
}

static void store(struct kti_live *live, struct kti_object object, const char *member,
		  uint64_t value, struct kti_error **err)
{
	struct kti_object field = kti_member(object, member, err);
	uint8_t bytes[8];
	size_t size = KTI_MIN(kti_sizeof(field, err), sizeof(bytes));

	kti_encode(bytes, value, size, object.program->arch->big_endian);
	if (!*err)
		*err = kti_local_write(live, field.address, bytes, size);
}

/* No code of a process's can be made to run, so the next of these sites to be reached does the
 * rest.
 */
static void set_mask(struct kti_live *live, const struct group *group, uint32_t mask,
		     struct kti_arena *arena, struct kti_error **err)
{
	char *order = kti_arena_format(arena, "%c%s %" PRIu32, KT_DEVICE_ENABLE, group->name, mask);
	size_t len = strlen(order);

	if (live->pid) {
		store(live, group->object, "enable", mask, err);
		KTI_EACH(site, &group->sites)
			store(live, *site, "enabled", KT_SITE_STALE, err);
	} else {
		*strrchr(order, ' ') = '\0';
		kti_fail(err, kti_local_write(live, 0, order, len));
	}
}

struct kti_error *kti_hosted_set_sysctl(struct kti_target *target, const char *name,
					const char *value, struct kti_arena *arena)
{
	struct kti_error *err = NULL;
	struct kti_kt *kt = kti_hosted_open(target, &err);
	bool is_known = false;
	groups all = { 0 };
	char *end;
	uint64_t mask = strtoull(value, &end, strncmp(value, "0x", 2) ? 10 : 16);

	list_groups(kt, arena, &all, &err);
	KTI_EACH(group, &all) {
		if (err || strcmp(group->sysctl, name) != 0)
			continue;
		is_known = true;
		if (*value < '0' || *value > '9' || *end || mask > UINT32_MAX)
			err = kti_error(KTI_EFAILED, "a mask is a number from 0 to 0xffffffff");
		else
			set_mask(target->live, group, (uint32_t)mask, arena, &err);
	}
	kti_hosted_close(kt);
	return err || is_known
		       ? err
		       : kti_error(
				 KTI_ENOTFOUND,
				 "only a group's debug.ktr.GROUP_enable can be set, and `sysctl` lists those");
}
