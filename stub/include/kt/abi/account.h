/* The meaning of the accounts that ktinspect reads from a core. */
#ifndef KT_ABI_ACCOUNT_H
#define KT_ABI_ACCOUNT_H

/* What is measured. Later versions add more at the end. */
enum kt_metric {
	KT_USER_NS,
	KT_SYSTEM_NS,
	KT_IDLE_NS,
	KT_INSTRUCTIONS, /* these three only where the port supplies them */
	KT_CYCLES,
	KT_ENERGY_NJ,
	KT_METRICS,
};

/* How finely a thread's or a task's usage is split into tracks. */
enum kt_granularity {
	KT_PER_SYSTEM,
	KT_PER_CPU_KIND,
	KT_PER_CPU,
};

#endif
