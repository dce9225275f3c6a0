/* The handlers that, when read, do no more than a stock one does. Each was checked against the
 * kernel's source, because a wrong guess here would print a plausible number. */
#include <string.h>

#include "inspect/os/linux/sysctl/sysctl.h"

/* clang-format off */
static const char *const handlers[] = {
	[KTI_AS_INTS] =
		"addrconf_sysctl_disable addrconf_sysctl_disable_policy addrconf_sysctl_forward "
		"addrconf_sysctl_ignore_routes_with_linkdown addrconf_sysctl_mtu "
		"addrconf_sysctl_proxy_ndp apparmor_dointvec armv8pmu_proc_user_access_handler "
		"bpf_unpriv_handler brnf_sysctl_call_tables "
		"compaction_proactiveness_sysctl_handler devinet_conf_proc devinet_sysctl_forward "
		"dirty_background_ratio_handler dirty_ratio_handler "
		"dirty_writeback_centisecs_handler dirtytime_interval_handler "
		"drop_caches_sysctl_handler flow_limit_table_len_sysctl "
		"ftrace_enable_sysctl ipv4_doint_and_flush ipv4_privileged_ports "
		"ipvs_proc_est_nice ipvs_proc_run_estimation lowmem_reserve_ratio_sysctl_handler "
		"min_free_kbytes_sysctl_handler mpls_conf_proc neigh_proc_dointvec "
		"neigh_proc_dointvec_zero_intmax overcommit_policy_handler "
		"overcommit_ratio_handler percpu_pagelist_high_fraction_sysctl_handler "
		"perf_cpu_time_max_percent_handler perf_event_max_sample_rate_handler "
		"perf_event_max_stack_handler perf_proc_update_handler "
		"proc_blackhole_detect_timeout proc_do_defense_mode proc_do_dev_weight "
		"proc_do_rointvec proc_do_sync_ports proc_do_sync_threshold proc_dointvec "
		"proc_dointvec_minmax proc_dointvec_minmax_bpf_enable "
		"proc_dointvec_minmax_bpf_restricted proc_dointvec_minmax_coredump "
		"proc_dointvec_minmax_sysadmin proc_dointvec_minmax_warn_RT_change "
		"proc_ipc_dointvec proc_ipc_dointvec_minmax proc_ipc_dointvec_minmax_orphans "
		"proc_ipc_sem_dointvec proc_mq_dointvec proc_mq_dointvec_minmax "
		"proc_sctp_do_alpha_beta proc_sctp_do_auth proc_sctp_do_probe_interval "
		"proc_sctp_do_rto_max proc_sctp_do_rto_min proc_sctp_do_udp_port "
		"proc_tfo_blackhole_detect_timeout sched_itmt_update_handler sched_rr_handler "
		"sched_rt_handler stack_trace_sysctl sysctl_latencytop "
		"sysctl_min_slab_ratio_sysctl_handler sysctl_min_unmapped_ratio_sysctl_handler "
		"sysctl_sched_uclamp_handler sysctl_vm_numa_stat_handler timer_migration_handler "
		"tracepoint_printk_sysctl watermark_scale_factor_sysctl_handler "
		"yama_dointvec_minmax",
	[KTI_AS_UINTS] =
		"addrconf_sysctl_addr_gen_mode proc_dopipe_max_size proc_douintvec "
		"proc_douintvec_minmax proc_fib_multipath_hash_fields "
		"proc_rt6_multipath_hash_fields set_max_user_events_sysctl",
	[KTI_AS_ULONGS] =
		"dirty_background_bytes_handler dirty_bytes_handler mmap_min_addr_handler "
		"overcommit_kbytes_handler proc_dohung_task_timeout_secs "
		"proc_dolongvec_minmax_bpf_restricted proc_doulongvec_minmax proc_ioam6_id_wide "
		"proc_ipc_doulongvec_minmax",
	[KTI_AS_BYTE] =
		"proc_dobool proc_dou8vec_minmax",
	[KTI_AS_STRING] =
		"devkmsg_sysctl_set_loglvl numa_zonelist_order_handler proc_do_uts_string "
		"proc_dostring proc_dostring_coredump proc_scheduler",
	[KTI_AS_SECONDS] =
		"neigh_proc_dointvec_jiffies proc_dointvec_jiffies",
	[KTI_AS_MS] =
		"neigh_proc_dointvec_ms_jiffies neigh_proc_dointvec_ms_jiffies_positive "
		"proc_dointvec_ms_jiffies proc_dointvec_ms_jiffies_minmax",
	[KTI_AS_LONG_MS] =
		"proc_doulongvec_ms_jiffies_minmax",
	[KTI_AS_USER_TICKS] =
		"neigh_proc_dointvec_userhz_jiffies proc_dointvec_userhz_jiffies",
};
/* clang-format on */

static bool has_word(const char *words, const char *word)
{
	size_t len = strlen(word);

	for (const char *at = words; len && (at = strstr(at, word)); at += len)
		if ((at == words || at[-1] == ' ') && (!at[len] || at[len] == ' '))
			return true;
	return false;
}

enum kti_decoding kti_sysctl_decoding(const char *handler)
{
	enum kti_decoding decoding = 0;

	while (decoding < KTI_AS_OTHER && !has_word(handlers[decoding], handler))
		decoding++;
	return decoding;
}
