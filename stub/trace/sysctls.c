/* The sysctls under debug.ktr. */
#include <kt/sysctl.h>

#include "stub/base/format.h"
#include "stub/trace/tracer.h"

#define SETTING (KT_SYSCTL_WRITABLE | KT_SYSCTL_SET_STORES | KT_SYSCTL_NEVER_WAITS)

struct node {
	struct kt_sysctl sysctl;
	uint32_t mask;
	char name[KT_SYSCTL_NAME_MAX + 1];
};

_Static_assert(sizeof(struct node) <= KT_TRACE_SYSCTL_SIZE, "KT_TRACE_SYSCTL_SIZE is enough");

static int set_verbose(struct kt_sysctl *node, const struct kt_sysctl_value *value)
{
	(void)node;
	kt_trace_set_verbose((unsigned)value->number);
	return 0;
}

static int set_enable(struct kt_sysctl *node, const struct kt_sysctl_value *value)
{
	return kt_trace_enable(((struct kt_trace_group *)node->context)->name,
			       (uint32_t)value->number);
}

static struct kt_sysctl branch = { .parent = &kt_sysctl_debug, .name = "ktr" };
static struct kt_sysctl settings[] = {
	{ .parent = &branch,
	  .name = "entries",
	  KT_SYSCTL_VARIABLE(kt_tracing.entries),
	  .description = "the size of each CPU's ring, in the default instance" },
	{ .parent = &branch,
	  .name = "verbose",
	  KT_SYSCTL_VARIABLE(kt_tracing.verbose),
	  .flags = SETTING | KT_SYSCTL_BOUNDED,
	  .max = 2,
	  .set = set_verbose,
	  .description = "1 prints each event on the console, and 2 adds its file and line" },
	{ .parent = &branch,
	  .name = "resynchronize",
	  KT_SYSCTL_VARIABLE(kt_tracing.resynchronize),
	  .flags = KT_SYSCTL_WRITABLE,
	  .description = "set each CPU's trace clock ten times a second" },
};

struct pool {
	struct node *next;
	size_t left;
	int error;
};

/* One that is there already is from another site of its event, or from an earlier call. */
static void add(struct pool *pool, struct kt_trace_group *group, const struct kt_trace_site *site)
{
	struct node spare, *node = pool->left ? pool->next : &spare;
	char whole[sizeof("debug.ktr.") + sizeof(node->name)];

	*node = (struct node){ .sysctl = { .parent = &branch, .name = node->name } };
	if (site) {
		kt_format(node->name, sizeof(node->name), "%s_%s_mask", group->name, site->name);
		node->mask = (uint32_t)1 << site->bit;
		node->sysctl.data = &node->mask;
		node->sysctl.description = "the event's bit in its group's mask";
	} else {
		kt_format(node->name, sizeof(node->name), "%s_enable", group->name);
		node->sysctl.data = &group->enable;
		node->sysctl.flags = SETTING | KT_SYSCTL_MASK;
		node->sysctl.set = set_enable;
		node->sysctl.context = group;
		node->sysctl.description = "a bit for each of the group's events that records";
	}
	node->sysctl.type = KT_SYSCTL_UNSIGNED;
	node->sysctl.size = sizeof(uint32_t);
	kt_format(whole, sizeof(whole), "debug.ktr.%s", node->name);

	struct kt_sysctl_value there;
	bool exists = !kt_sysctl_get(KT_CALLER_KERNEL, whole, &there);

	if (exists && (!site || there.number == node->mask))
		return;

	int error = exists ? KT_EEXIST : pool->left ? kt_sysctl_register(&node->sysctl) : KT_EFULL;

	pool->error = pool->error ? pool->error : error;
	pool->next += !error;
	pool->left -= !error;
}

int kt_trace_add_sysctls(void *buffer, size_t size)
{
	struct pool pool = { buffer, size / KT_TRACE_SYSCTL_SIZE, 0 };

	if ((uintptr_t)buffer % 8)
		return KT_EINVAL;
	kt_buffer_publish(buffer, size);
	kt_lock(&kt_tracing.lock);
	if (!branch.registered) {
		pool.error = kt_sysctl_register(&branch);
		for (size_t i = 0; i < KT_COUNT(settings) && !pool.error; i++)
			pool.error = kt_sysctl_register(&settings[i]);
	}
	/* The masks come first, since they matter more if room runs out. */
	KT_EACH_GROUP(group)
		add(&pool, group, NULL);
	KT_EACH_GROUP(group)
		KT_EACH_SITE(site, group)
			add(&pool, group, site);
	kt_unlock(&kt_tracing.lock);
	return pool.error;
}
