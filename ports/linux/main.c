/* Starting the tracer, and taking in the sites of the modules that are loaded after it. */
#include <linux/cpumask.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/sched/clock.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>
#include <linux/topology.h>
#include <linux/workqueue.h>

#include "ports/linux/linux.h"
#include "stub/base/clock.h"

static unsigned long entries = KT_USUAL_ENTRIES;
module_param(entries, ulong, 0400);
MODULE_PARM_DESC(entries, "the size of each CPU's ring, in events of up to four numbers");

static unsigned verbose;
module_param(verbose, uint, 0400);
MODULE_PARM_DESC(verbose, "1 also prints each event in the log, and 2 adds its file and line");

/* ktinspect reads this by name. */
static struct kt_linux {
	int64_t local_lead_ns; /* of ftrace's usual clock, which is sched_clock(), over ours */
} kt_linux;

static const struct kt_layout rows[] = {
	KT_LAYOUT_STRUCTURE(kt_linux),
	KT_LAYOUT_MEMBER(kt_linux, local_lead_ns, "signed"),
};

static struct kt_layouts layouts = KT_LAYOUTS(kt_linux, rows);

static void compare_clocks(struct work_struct *work);
static DECLARE_DEFERRABLE_WORK(comparing, compare_clocks);

static void compare_clocks(struct work_struct *work)
{
	uint64_t least = U64_MAX;
	int64_t lead = 0;

	for (int i = 0; i < 4; i++) {
		uint64_t before = kt_port_time_ns(), local = sched_clock();
		uint64_t took = kt_port_time_ns() - before;

		if (took < least) {
			least = took;
			lead = local - (before + took / 2);
		}
	}
	WRITE_ONCE(kt_linux.local_lead_ns, lead);
	WRITE_ONCE(kt_clock.boot_wall_ns, ktime_to_ns(ktime_mono_to_real(0)));
	schedule_delayed_work(&comparing, HZ);
}

/* An event cannot wait for memory, so a CPU whose ring is missing stays without. */
static bool has_ring(struct kt_tracer *tracer, unsigned cpu)
{
	return KT_FOLLOW(tracer->cpus[cpu].ring.count);
}

void kt_host_started(struct kt_tracer *tracer)
{
	uint32_t count = tracer->instance->entries;
	unsigned cpu;

	for_each_possible_cpu(cpu)
	{
		struct kt_slot *slots = kt_memory_map(count * sizeof(*slots), cpu_to_node(cpu));

		if (slots)
			kt_ring_furnish(&tracer->cpus[cpu].ring, slots, count);
		else
			kt_warn("there is no memory for CPU %u's ring of %s", cpu, tracer->name);
	}
}

uint32_t kt_host_first_mask(const char *group)
{
	return UINT32_MAX;
}

static int refuse(const char *value, const struct kernel_param *parameter)
{
	return -EPERM;
}

const struct kernel_param_ops kt_site_ops_ = { .set = refuse };

/* This comes before the module's own code has run. */
static int on_module(struct notifier_block *block, unsigned long state, void *data)
{
	const struct module *module = data;
	size_t count = 0;

	if (state != MODULE_STATE_COMING || !module->num_kp)
		return NOTIFY_DONE;

	struct kt_trace_site **sites = kvcalloc(module->num_kp, sizeof(*sites), GFP_KERNEL);

	if (!sites)
		return notifier_from_errno(-ENOMEM);
	for (unsigned i = 0; i < module->num_kp; i++)
		if (module->kp[i].ops == &kt_site_ops_)
			sites[count++] = module->kp[i].arg;
	kt_keep_sites(sites, count);
	kvfree(sites);
	return NOTIFY_OK;
}

static struct notifier_block notifier = { .notifier_call = on_module };

static int start_tracer(void)
{
	if (entries < KT_TRACE_MIN_ENTRIES || entries > KT_TRACE_MAX_ENTRIES)
		return -EINVAL;
	kt_tracing.attend = has_ring;
	if (!kt_memory_allow(&kt_anchor, sizeof(kt_anchor)) ||
	    !kt_memory_allow(&kt_tracing, sizeof(kt_tracing)) ||
	    !kt_memory_allow(&kt_clock, sizeof(kt_clock)) ||
	    !kt_memory_allow(&kt_linux, sizeof(kt_linux)) || kt_keep_start(nr_cpu_ids, entries))
		return -ENOMEM;
	kt_trace_set_verbose(verbose);
	kt_clock_set(ktime_get_real_ns());
	kt_layouts_publish(&layouts);
	kt_anchor_drop();
	return 0;
}

static int __init load(void)
{
	int error = start_tracer();

	if (!error && !(error = register_module_notifier(&notifier)) &&
	    (error = misc_register(&kt_device)))
		unregister_module_notifier(&notifier);
	if (error)
		kt_memory_free();
	else
		compare_clocks(NULL);
	return error;
}

/* No module that has events is left, since each depends on this one. */
static void __exit unload(void)
{
	misc_deregister(&kt_device);
	unregister_module_notifier(&notifier);
	cancel_delayed_work_sync(&comparing);
	kt_memory_free();
}

module_init(load);
module_exit(unload);

EXPORT_SYMBOL(kt_hosted_emit_);
EXPORT_SYMBOL(kt_site_ops_);
EXPORT_SYMBOL(kt_trace_default);
EXPORT_SYMBOL(kt_trace_emit_raw_);
EXPORT_SYMBOL(kt_trace_enable);
EXPORT_SYMBOL(kt_trace_print_last);
EXPORT_SYMBOL(kt_trace_release);
EXPORT_SYMBOL(kt_trace_set_verbose);
EXPORT_SYMBOL(kt_trace_start);
EXPORT_SYMBOL(kt_trace_state);
EXPORT_SYMBOL(kt_trace_stop);

MODULE_DESCRIPTION("libkt's tracer");
MODULE_LICENSE("Dual MIT/GPL");
