/* Turning a script's probes on and off in the kernel's code. */
#include "stub/probe/probe.h"
#include "stub/stop/stop.h"
#include "stub/trace/tracer.h"

KT_STUB_CODE;

bool kt_target_is_sound(enum kt_probe_kind kind, size_t target, struct kt_sled *sled)
{
	const struct kt_probing *all = &kt_probing;

	if (target >= all->target_counts[kind])
		return false;
	if (kind == KT_PROBE_FUNCTION)
		return kt_arch_find_sled(all->sleds[target], sled) && kt_can_break(sled->entry);
	if (kind == KT_PROBE_SYSCALL)
		return all->config.syscalls[target];
	if (kind == KT_PROBE_EVENT)
		return all->events[target] && !(all->events[target]->flags & KT_SITE_FIXED);
	/* A site is known by the first of its copies. */
	for (size_t i = 0; i < target; i++)
		if (all->jumps[i].site == all->jumps[target].site)
			return false;
	return !all->jumps[target].site->role && kt_can_break(all->jumps[target].from);
}

static void add_point(const struct kt_script_probe *probe, const struct kt_script_family *family)
{
	struct kt_sled sled = { 0 };
	uintptr_t key = KT_SYSCALL_KEY(probe->target);

	if (family->kind == KT_PROBE_FUNCTION) {
		kt_arch_find_sled(kt_probing.sleds[probe->target], &sled);
		key = sled.nop;
	} else if (family->kind == KT_PROBE_STATIC) {
		key = (uintptr_t)kt_probing.jumps[probe->target].site;
	} else if (family->kind == KT_PROBE_EVENT) {
		key = (uintptr_t)kt_probing.events[probe->target];
	}

	struct kt_point_of_probes *point = kt_point_for(key);

	point->key = key;
	point->sled = sled;
	point->probes[family->kind >= KT_PROBE_SYSCALL && family->is_return] = probe;
}

static bool patch_sled(struct kt_point_of_probes *point, bool on)
{
	if (!point->sled.start || point->is_patched == on)
		return true;
	point->is_patched = on;
	return kt_arch_patch_sled(&point->sled, on);
}

/* A stale site works its mode out at its next event. One with no tracer is not registered. */
static void mark_event(struct kt_trace_site *site, bool on)
{
	site->flags =
		(unsigned char)(on ? site->flags | KT_SITE_PROBED : site->flags & ~KT_SITE_PROBED);
	site->enabled = site->tracer ? KT_SITE_STALE : on ? KT_SITE_FOR_PROBE : KT_SITE_OFF;
}

struct patching {
	bool on, is_done;
	unsigned roles; /* a bit for each end of system calls that has a probe */
};

static void patch_points(void *arg)
{
	struct kt_probing *all = &kt_probing;
	struct patching *job = arg;
	bool on = job->on, is_done = true;

	for (size_t i = 0; i <= all->point_mask; i++)
		is_done &= patch_sled(&all->points[i], on && !all->points[i].is_refused);
	for (size_t i = 0; i < all->target_counts[KT_PROBE_STATIC]; i++) {
		const struct kt_probe_jump *jump = &all->jumps[i];
		const struct kt_point_of_probes *point = kt_point_for((uintptr_t)jump->site);
		bool is_wanted = on && kt_can_break(jump->from) && !point->is_refused &&
				 (point->key || job->roles >> jump->site->role & 1);

		if (point->key || jump->site->role)
			is_done &= kt_arch_patch_jump(jump->from, is_wanted ? jump->to : 0);
	}
	for (size_t i = 0; i < all->target_counts[KT_PROBE_EVENT]; i++) {
		struct kt_trace_site *site = all->events[i];
		const struct kt_point_of_probes *point = kt_point_for((uintptr_t)site);

		if (point->key)
			mark_event(site, on && !point->is_refused);
	}
	job->is_done = is_done;
}

static bool patch_on(unsigned roles)
{
	struct patching job = { .on = true, .roles = roles };

	return kt_stop_patch(patch_points, &job) && job.is_done;
}

/* A probe that fired on the way to knowing its CPU would fire again without end, and a port need
 * not have said which code that is. So it is tried, while such a probe only marks itself. */
static __attribute__((noinline)) void refuse_own_path(void)
{
	kt_probing.trial_frame = (uintptr_t)__builtin_frame_address(0);
	kt_port_cpu();
	KT_STORE(kt_probing.trial_frame, 0);
}

bool kt_points_arm(void)
{
	unsigned roles = 0;

	for (uint32_t i = 0; i < kt_probing.probe_count; i++) {
		const struct kt_script_probe *probe = &kt_probing.probes[i];
		const struct kt_script_family *family = &kt_probing.families[probe->family];

		if (family->kind >= KT_PROBE_STATIC)
			add_point(probe, family);
		if (family->kind == KT_PROBE_SYSCALL)
			roles |= 2U << family->is_return;
	}
	kt_probing.is_armed = true;
	kt_event_probe = kt_event_fired;
	if (!patch_on(roles))
		return false;
	refuse_own_path();
	return patch_on(roles);
}

void kt_points_disarm(void)
{
	if (kt_probing.is_armed && kt_stop_patch(patch_points, &(struct patching){ .on = false }))
		kt_probing.is_armed = false;
}
