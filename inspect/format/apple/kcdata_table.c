/* The names are those that Apple's tools print, some of them cut to 31 characters, so that scripts
 * written for those work on our JSON. Where those tools have no name, it is ours. */
#include "inspect/format/apple/kcdata_table.h"

#include "inspect/format/apple/kcdata.h"

#define IMAGE32 "x32 imageLoadAddress u8 imageUUID[16]"
#define IMAGE "x64 imageLoadAddress u8 imageUUID[16]"
#define AOT_CACHE "x64 x86SlidBaseAddress u8 x86UUID[16] x64 aotSlidBaseAddress u8 aotUUID[16]"
#define RUSAGE                                                                                 \
	"u8 ri_uuid[16] u64 ri_user_time ri_system_time ri_pkg_idle_wkups ri_interrupt_wkups " \
	"ri_pageins ri_wired_size ri_resident_size ri_phys_footprint ri_proc_start_abstime "   \
	"ri_proc_exit_abstime ri_child_user_time ri_child_system_time ri_child_pkg_idle_wkups" \
	" ri_child_interrupt_wkups ri_child_pageins ri_child_elapsed_abstime "                 \
	"ri_diskio_bytesread ri_diskio_byteswritten ri_cpu_time_qos_default "                  \
	"ri_cpu_time_qos_maintenance ri_cpu_time_qos_background ri_cpu_time_qos_utility "      \
	"ri_cpu_time_qos_legacy ri_cpu_time_qos_user_initiated "                               \
	"ri_cpu_time_qos_user_interactiv ri_billed_system_time ri_serviced_system_time"

const struct kti_kcdata_row kti_kcdata_table[] = {
	/* Buffers */
	{ KT_KCDATA_STACKSHOT, KTI_KC_STRUCTURE, "kcdata_stackshot", "" },
	{ KT_KCDATA_DELTA, KTI_KC_STRUCTURE, "kcdata_delta_stackshot", "" },
	{ KT_KCDATA_CORPSE, KTI_KC_STRUCTURE, "kcdata_crashinfo", "" },
	{ KTI_KCDATA_REASON, KTI_KC_STRUCTURE, "kcdata_reason", "" },
	{ KTI_KCDATA_BACKTRACE, KTI_KC_STRUCTURE, "kcdata_btinfo", "" },
	{ KTI_KCDATA_SELF_TESTS, KTI_KC_STRUCTURE, "xnupost_testconfig", "" },

	/* In any buffer */
	{ 0x1, KTI_KC_LABELLED, "labelled_string", "char label[32] char value[]" },
	{ 0x2, KTI_KC_LABELLED, "labelled_u32", "char label[32] u32 value" },
	{ 0x3, KTI_KC_LABELLED, "labelled_u64", "char label[32] u64 value" },
	{ 0x4, KTI_KC_LABELLED, "labelled_i32", "char label[32] i32 value" },
	{ 0x5, KTI_KC_LABELLED, "labelled_i64", "char label[32] i64 value" },
	{ 0x6, KTI_KC_LABELLED, "labelled_bytes", "char label[32] u8 value[]" },
	{ 0x30, KTI_KC_STRUCTURE, "dyld_load_info", IMAGE32 },
	{ 0x31, KTI_KC_STRUCTURE, "dyld_load_info", IMAGE },
	{ 0x32, KTI_KC_STRUCTURE, "mach_timebase_info", "u32 numer denom" },
	{ 0x33, KTI_KC_BARE, "mach_absolute_time", "u64 value" },
	{ 0x34, KTI_KC_STRUCTURE, "timeval", "i64 tv_sec tv_usec" },
	{ 0x35, KTI_KC_BARE, "usecs_since_epoch", "u64 value" },
	{ 0x36, KTI_KC_BARE, "pid", "i32 value" },
	{ 0x37, KTI_KC_BARE, "proc_name", "char value[]" },
	{ 0x38, KTI_KC_BARE, "nested_kcdata", "u8 value[]" },
	{ 0x39, KTI_KC_STRUCTURE, "dyld_aot_info",
	  "x64 x86LoadAddress aotLoadAddress u64 aotImageSize u8 aotImageKey[32]" },

	/* Corpses */
	{ 0x801, KTI_KC_STRUCTURE, "extmod_info",
	  "i64 task_for_pid_count task_for_pid_caller_count thread_creation_count "
	  "thread_creation_caller_count thread_set_state_count thread_set_state_caller_count" },
	{ 0x802, KTI_KC_STRUCTURE, "proc_uniqidentifierinfo",
	  "u8 p_uuid[16] u64 p_uniqueid p_puniqueid" },
	{ 0x803, KTI_KC_STRUCTURE, "task_dyld_info",
	  "x64 all_image_info_addr u64 all_image_info_size i32 all_image_info_format" },
	{ 0x804, KTI_KC_BARE, "uuid", "u8 value[16]" },
	{ 0x805, KTI_KC_BARE, "pid", "i32 value" },
	{ 0x806, KTI_KC_BARE, "ppid", "i32 value" },
	{ 0x807, KTI_KC_BARE, "Type_0x807", "u8 value[]" },
	{ 0x808, KTI_KC_STRUCTURE, "rusage_info", RUSAGE },
	{ 0x809, KTI_KC_BARE, "p_comm", "char value[]" },
	{ 0x80b, KTI_KC_STRUCTURE, "proc_starttime", "u64 tv_sec tv_usec" },
	{ 0x80c, KTI_KC_BARE, "userstack_ptr", "x64 value" },
	{ 0x80d, KTI_KC_BARE, "p_argslen", "i32 value" },
	{ 0x80e, KTI_KC_STRUCTURE, "mach_exception_data_t", "x64 code_0 code_1" },
	{ 0x80f, KTI_KC_BARE, "p_path", "char value[]" },
	{ 0x810, KTI_KC_BARE, "p_csflags", "i32 value" },
	{ 0x811, KTI_KC_BARE, "p_status", "u8 value" },
	{ 0x812, KTI_KC_BARE, "uid", "i32 value" },
	{ 0x813, KTI_KC_BARE, "gid", "i32 value" },
	{ 0x814, KTI_KC_BARE, "argc", "i32 value" },
	{ 0x815, KTI_KC_BARE, "p_flags", "i32 value" },
	{ 0x816, KTI_KC_BARE, "cputype", "i32 value" },
	{ 0x817, KTI_KC_STRUCTURE, "workqueue_info",
	  "u32 pwq_nthreads pwq_runthreads pwq_blockedthreads pwq_state" },
	{ 0x818, KTI_KC_BARE, "responsible_pid", "i32 value" },
	{ 0x819, KTI_KC_BARE, "dirty_flags", "i32 value" },
	{ 0x81a, KTI_KC_BARE, "crashed_threadid", "u64 value" },
	{ 0x81b, KTI_KC_BARE, "coalition_id", "u64 value" },
	{ 0x81c, KTI_KC_BARE, "udata_ptrs", "x64 value" },
	{ 0x81d, KTI_KC_BARE, "memory_limit", "u64 value" },
	{ 0x81e, KTI_KC_BARE, "ledger_internal", "u64 value" },
	{ 0x81f, KTI_KC_BARE, "ledger_internal_compressed", "u64 value" },
	{ 0x820, KTI_KC_BARE, "ledger_iokit_mapped", "u64 value" },
	{ 0x821, KTI_KC_BARE, "ledger_alternate_accounting", "u64 value" },
	{ 0x822, KTI_KC_BARE, "ledger_alternate_accounting_compressed", "u64 value" },
	{ 0x823, KTI_KC_BARE, "ledger_purgeable_nonvolatile", "u64 value" },
	{ 0x824, KTI_KC_BARE, "ledger_purgeable_nonvolatile_compressed", "u64 value" },
	{ 0x825, KTI_KC_BARE, "ledger_page_table", "u64 value" },
	{ 0x826, KTI_KC_BARE, "ledger_phys_footprint", "u64 value" },
	{ 0x827, KTI_KC_BARE, "ledger_phys_footprint_lifetime_max", "u64 value" },
	{ 0x828, KTI_KC_BARE, "ledger_network_nonvolatile", "u64 value" },
	{ 0x829, KTI_KC_BARE, "ledger_network_nonvolatile_compressed", "u64 value" },
	{ 0x82a, KTI_KC_BARE, "ledger_wired_mem", "u64 value" },
	{ 0x82b, KTI_KC_BARE, "persona_id", "u32 value" },
	{ 0x82c, KTI_KC_BARE, "memory_limit_increase", "u32 value" },
	{ 0x82d, KTI_KC_BARE, "ledger_tagged_footprint", "u64 value" },
	{ 0x82e, KTI_KC_BARE, "ledger_tagged_footprint_compressed", "u64 value" },
	{ 0x82f, KTI_KC_BARE, "ledger_media_footprint", "u64 value" },
	{ 0x830, KTI_KC_BARE, "ledger_media_footprint_compressed", "u64 value" },
	{ 0x831, KTI_KC_BARE, "ledger_graphics_footprint", "u64 value" },
	{ 0x832, KTI_KC_BARE, "ledger_graphics_footprint_compressed", "u64 value" },
	{ 0x833, KTI_KC_BARE, "ledger_neural_footprint", "u64 value" },
	{ 0x834, KTI_KC_BARE, "ledger_neural_footprint_compressed", "u64 value" },
	{ 0x835, KTI_KC_BARE, "memorystatus_effective_priority", "i32 value" },
	{ 0x836, KTI_KC_STRUCTURE, "kernel_triage_info",
	  "char triage_string1[128] triage_string2[128] triage_string3[128] triage_string4[128]"
	  " triage_string5[128]" },
	{ 0x837, KTI_KC_BARE, "is_corpse_fork", "i32 value" },
	{ 0x838, KTI_KC_BARE, "exception_type", "i32 value" },
	{ 0x839, KTI_KC_BARE, "crash_count", "i32 value" },
	{ 0x83a, KTI_KC_BARE, "throttle_timeout", "i32 value" },
	{ 0x83b, KTI_KC_BARE, "cs_signing_id", "char value[]" },
	{ 0x83c, KTI_KC_BARE, "cs_team_id", "char value[]" },
	{ 0x83d, KTI_KC_BARE, "cs_validation_category", "u32 value" },
	{ 0x83e, KTI_KC_BARE, "cs_trust_level", "u32 value" },
	{ 0x83f, KTI_KC_BARE, "proc_cputype", "i32 value" },
	{ 0x840, KTI_KC_STRUCTURE, "jit_address_range", "x64 start_address end_address" },
	{ 0x841, KTI_KC_STRUCTURE, "crashinfo_mb", "x64 start_address data[64]" },
	{ 0x842, KTI_KC_BARE, "cs_auxiliary_info", "x64 value" },

	/* Stackshots */
	{ 0x901, KTI_KC_STRUCTURE, "io_statistics",
	  "u64 ss_disk_reads_count ss_disk_reads_size ss_disk_writes_count ss_disk_writes_size "
	  "ss_io_priority_count[4] ss_io_priority_size[4] ss_paging_count ss_paging_size "
	  "ss_non_paging_count ss_non_paging_size ss_data_count ss_data_size ss_metadata_count "
	  "ss_metadata_size" },
	{ 0x902, KTI_KC_STRUCTURE, "mem_and_io_snapshot",
	  "u32 snapshot_magic free_pages active_pages inactive_pages purgeable_pages "
	  "wired_pages speculative_pages throttled_pages filebacked_pages compressions "
	  "decompressions compressor_size i32 busy_buffer_count u32 pages_wanted "
	  "pages_reclaimed u8 pages_wanted_reclaimed_valid" },
	{ 0x903, KTI_KC_STRUCTURE, "task_snapshots", "" },
	{ 0x904, KTI_KC_STRUCTURE, "thread_snapshots", "" },
	{ 0x905, KTI_KC_STRUCTURE, "task_snapshot",
	  "u64 ts_unique_pid x64 ts_ss_flags u64 ts_user_time_in_terminated_thre "
	  "ts_system_time_in_terminated_th ts_p_start_sec ts_task_size ts_max_resident_size u32"
	  " ts_suspend_count ts_faults ts_pageins ts_cow_faults ts_was_throttled "
	  "ts_did_throttle ts_latency_qos i32 ts_pid char ts_p_comm[32]" },
	{ 0x906, KTI_KC_STRUCTURE, "thread_snapshot",
	  "u64 ths_thread_id x64 ths_wait_event ths_continuation u64 ths_total_syscalls x64 "
	  "ths_voucher_identifier u64 ths_dqserialnum ths_user_time ths_sys_time x64 "
	  "ths_ss_flags u64 ths_last_run_time ths_last_made_runnable_time x32 ths_state "
	  "ths_sched_flags i16 ths_base_priority ths_sched_priority u8 ths_eqos ths_rqos "
	  "ths_rqos_override ths_io_tier x64 ths_thread_t ths_requested_policy "
	  "ths_effective_policy" },
	{ 0x907, KTI_KC_BARE, "donating_pids", "i32 value" },
	{ 0x908, KTI_KC_STRUCTURE, "shared_cache_dyld_load_info",
	  IMAGE " x64 imageSlidBaseAddress sharedCacheSlidFirstMapping" },
	{ 0x909, KTI_KC_BARE, "pth_name", "char value[]" },
	{ 0x90a, KTI_KC_STRUCTURE, "kernel_stack_frames", "x32 lr sp" },
	{ 0x90b, KTI_KC_STRUCTURE, "kernel_stack_frames", "x64 lr sp" },
	{ 0x90c, KTI_KC_STRUCTURE, "user_stack_frames", "x32 lr sp" },
	{ 0x90d, KTI_KC_STRUCTURE, "user_stack_frames", "x64 lr sp" },
	{ 0x90e, KTI_KC_BARE, "boot_args", "char value[]" },
	{ 0x90f, KTI_KC_BARE, "osversion", "char value[]" },
	{ 0x910, KTI_KC_BARE, "kernel_page_size", "u32 value" },
	{ 0x911, KTI_KC_BARE, "jetsam_level", "u32 value" },
	{ 0x912, KTI_KC_BARE, "stackshot_delta_since_timestamp", "u64 value" },
	{ 0x913, KTI_KC_STRUCTURE, "kernel_stack_frames", "x32 lr" },
	{ 0x914, KTI_KC_STRUCTURE, "kernel_stack_frames", "x64 lr" },
	{ 0x915, KTI_KC_STRUCTURE, "user_stack_frames", "x32 lr" },
	{ 0x916, KTI_KC_STRUCTURE, "user_stack_frames", "x64 lr" },
	{ 0x917, KTI_KC_BARE, "nonrunnable_threads", "i64 value" },
	{ 0x918, KTI_KC_BARE, "nonrunnable_tasks", "i64 value" },
	{ 0x919, KTI_KC_STRUCTURE, "cpu_times", "u64 user_usec system_usec runnable_usec" },
	{ 0x91a, KTI_KC_MERGED, "stackshot_duration",
	  "u64 stackshot_duration stackshot_duration_outer stackshot_duration_prior" },
	{ 0x91b, KTI_KC_STRUCTURE, "stackshot_fault_stats",
	  "u32 sfs_pages_faulted_in u64 sfs_time_spent_faulting sfs_system_max_fault_time u8 "
	  "sfs_stopped_faulting" },
	{ 0x91c, KTI_KC_STRUCTURE, "kernelcache_load_info", IMAGE },
	{ 0x91d, KTI_KC_STRUCTURE, "thread_waitinfo",
	  "u64 owner waiter x64 context u8 wait_type i16 portlabel_id x32 wait_flags" },
	{ 0x91e, KTI_KC_STRUCTURE, "thread_group_snapshot",
	  "u64 tgs_id char tgs_name[16] x64 tgs_flags char tgs_name_cont[16]" },
	{ 0x91f, KTI_KC_BARE, "thread_group", "u64 value" },
	{ 0x920, KTI_KC_STRUCTURE, "jetsam_coalition_snapshot",
	  "u64 jcs_id x64 jcs_flags u64 jcs_thread_group jcs_leader_task_uniqueid" },
	{ 0x921, KTI_KC_BARE, "jetsam_coalition", "u64 value" },
	{ 0x922, KTI_KC_BARE, "thread_policy_version", "u32 value" },
	{ 0x923, KTI_KC_STRUCTURE, "instrs_cycles_snapshot",
	  "u64 ics_instructions ics_cycles ics_p_instructions ics_p_cycles" },
	{ 0x924, KTI_KC_STRUCTURE, "user_stacktop", "x64 sp u8 stack_contents[8]" },
	{ 0x925, KTI_KC_BARE, "ts_asid", "u32 value" },
	{ 0x926, KTI_KC_BARE, "ts_pagetable", "x64 value" },
	{ 0x927, KTI_KC_STRUCTURE, "system_shared_cache_layout", IMAGE },
	{ 0x928, KTI_KC_BARE, "dispatch_queue_label", "char value[]" },
	{ 0x929, KTI_KC_STRUCTURE, "thread_turnstileinfo",
	  "u64 waiter turnstile_context u8 turnstile_priority number_of_hops x64 "
	  "turnstile_flags i16 portlabel_id" },
	{ 0x92a, KTI_KC_STRUCTURE, "task_cpu_architecture", "i32 cputype cpusubtype" },
	{ 0x92b, KTI_KC_STRUCTURE, "stackshot_latency_collection",
	  "u64 latency_version setup_latency total_task_iteration_latency "
	  "total_terminated_task_iteration task_queue_building_latency_mt "
	  "terminated_task_queue_building_latency_mt cpu_wait_latency_mt i32 main_cpu_number "
	  "calling_cpu_number u64 buffer_size buffer_used buffer_overhead buffer_count" },
	{ 0x92c, KTI_KC_STRUCTURE, "stackshot_latency_task",
	  "u64 task_uniqueid setup_latency task_thread_count_loop_latency "
	  "task_thread_data_loop_latency cur_tsnap_latency pmap_latency bsd_proc_ids_latency "
	  "misc_latency misc2_latency end_latency" },
	{ 0x92d, KTI_KC_STRUCTURE, "stackshot_latency_thread",
	  "u64 thread_id cur_thsnap1_latency dispatch_serial_latency dispatch_label_latency "
	  "cur_thsnap2_latency thread_name_latency sur_times_latency user_stack_latency "
	  "kernel_stack_latency misc_latency" },
	{ 0x92e, KTI_KC_STRUCTURE, "dyld_load_info_text_exec", IMAGE },
	{ 0x92f, KTI_KC_STRUCTURE, "dyld_aot_cache_uuid_info", AOT_CACHE },
	{ 0x930, KTI_KC_STRUCTURE, "transitioning_task_snapshot",
	  "u64 tts_unique_pid x64 tts_ss_flags u64 tts_transition_type i32 tts_pid char "
	  "tts_p_comm[32]" },
	{ 0x931, KTI_KC_STRUCTURE, "transitioning_task_snapshots", "" },
	{ 0x932, KTI_KC_BARE, "user_async_start_index", "u32 value" },
	{ 0x933, KTI_KC_STRUCTURE, "user_async_stack_frames", "x64 lr" },
	{ 0x934, KTI_KC_STRUCTURE, "portlabels", "" },
	{ 0x935, KTI_KC_MERGED, "portlabel_info",
	  "i16 portlabel_id u16 portlabel_flags u8 portlabel_domain" },
	{ 0x936, KTI_KC_BARE, "portlabel_name", "char value[]" },
	{ 0x937, KTI_KC_BARE, "dyld_compactinfo", "u8 value[]" },
	{ 0x938, KTI_KC_STRUCTURE, "suspension_info",
	  "u64 tss_last_start tss_last_end tss_count tss_duration" },
	{ 0x939, KTI_KC_STRUCTURE, "suspension_source",
	  "u64 tss_time tss_tid i32 tss_pid char tss_procname[65]" },
	{ 0x940, KTI_KC_STRUCTURE, "task_delta_snapshot",
	  "u64 tds_unique_pid x64 tds_ss_flags u64 tds_user_time_in_terminated_thr "
	  "tds_system_time_in_terminated_t tds_task_size tds_max_resident_size u32 "
	  "tds_suspend_count tds_faults tds_pageins tds_cow_faults tds_was_throttled "
	  "tds_did_throttle tds_latency_qos" },
	{ 0x941, KTI_KC_STRUCTURE, "thread_delta_snapshot",
	  "u64 tds_thread_id x64 tds_voucher_identifier tds_ss_flags u64 "
	  "tds_last_made_runnable_time x32 tds_state tds_sched_flags i16 tds_base_priority "
	  "tds_sched_priority u8 tds_eqos tds_rqos tds_rqos_override tds_io_tier x64 "
	  "tds_requested_policy tds_effective_policy" },
	{ 0x942, KTI_KC_STRUCTURE, "shared_caches", "" },
	{ 0x943, KTI_KC_STRUCTURE, "shared_cache_dyld_load_info",
	  "x64 sharedCacheSlide u8 sharedCacheUUID[16] x64 sharedCacheUnreliableSlidBaseAd "
	  "sharedCacheSlidFirstMapping u32 sharedCacheID x32 sharedCacheFlags" },
	{ 0x944, KTI_KC_STRUCTURE, "dyld_aot_cache_uuid_info", AOT_CACHE },
	{ 0x945, KTI_KC_BARE, "sharedCacheID", "u32 value" },
	{ 0x946, KTI_KC_STRUCTURE, "stackshot_task_codesigning_info",
	  "x64 csflags u32 cs_trust_level" },
	{ 0x947, KTI_KC_BARE, "os_build_version", "char value[]" },
	{ 0x948, KTI_KC_STRUCTURE, "exclaves_thread_info",
	  "u64 tei_scid u32 tei_thread_offset x32 tei_flags" },
	{ 0x949, KTI_KC_STRUCTURE, "threads_exclave", "" },
	{ 0x94a, KTI_KC_STRUCTURE, "thread_exclave", "" },
	{ 0x94b, KTI_KC_STRUCTURE, "exclave_scresult_info", "u64 esc_id x64 esc_flags" },
	{ 0x94c, KTI_KC_STRUCTURE, "exclave_ipcstackentry", "" },
	{ 0x94d, KTI_KC_STRUCTURE, "exclave_ipcstackentry_info",
	  "u64 eise_asid eise_tnid eise_invocationid x64 eise_flags" },
	{ 0x94e, KTI_KC_STRUCTURE, "secure_ecstack_entry", "x64 lr" },
	{ 0x94f, KTI_KC_STRUCTURE, "exclave_addressspace", "" },
	{ 0x950, KTI_KC_STRUCTURE, "exclave_addressspace_info",
	  "u64 eas_id x64 eas_flags u64 eas_layoutid x64 eas_slide eas_asroot" },
	{ 0x951, KTI_KC_BARE, "exclave_addressspace_name", "char value[]" },
	{ 0x952, KTI_KC_STRUCTURE, "exclave_textlayout", "" },
	{ 0x953, KTI_KC_STRUCTURE, "exclave_textlayout_info",
	  "u64 layout_id x64 etl_flags u32 sharedcache_index" },
	{ 0x954, KTI_KC_STRUCTURE, "exclave_textlayout_segments",
	  "u8 layoutSegment_uuid[16] x64 layoutSegment_loadAddress layoutSegment_rawLoadAddress" },
	{ 0x955, KTI_KC_STRUCTURE, "exclaves_crash_thread_info",
	  "u64 tcei_scid tcei_thread_id x32 tcei_flags" },
	{ 0x956, KTI_KC_STRUCTURE, "stackshot_latency_cpu",
	  "i32 cpu_number cluster_type u64 init_latency_mt workqueue_latency_mt "
	  "total_latency_mt total_cycles total_instrs tasks_processed threads_processed "
	  "faulting_time_mt total_buf intercluster_buf_used" },

	/* Backtraces, which are light corpses */
	{ 0xa01, KTI_KC_BARE, "pid", "i32 value" },
	{ 0xa02, KTI_KC_BARE, "ppid", "i32 value" },
	{ 0xa03, KTI_KC_BARE, "p_comm", "char value[]" },
	{ 0xa04, KTI_KC_BARE, "p_path", "char value[]" },
	{ 0xa05, KTI_KC_BARE, "uid", "i32 value" },
	{ 0xa06, KTI_KC_BARE, "gid", "i32 value" },
	{ 0xa07, KTI_KC_BARE, "p_flags", "i32 value" },
	{ 0xa08, KTI_KC_BARE, "cputype", "i32 value" },
	{ 0xa09, KTI_KC_STRUCTURE, "mach_exception_data_t", "x64 code_0 code_1" },
	{ 0xa0a, KTI_KC_BARE, "exception_type", "i32 value" },
	{ 0xa0b, KTI_KC_STRUCTURE, "rusage_info", RUSAGE },
	{ 0xa0c, KTI_KC_BARE, "coalition_id", "u64 value" },
	{ 0xa0d, KTI_KC_BARE, "crash_count", "i32 value" },
	{ 0xa0e, KTI_KC_BARE, "throttle_timeout", "i32 value" },
	{ 0xa20, KTI_KC_BARE, "crashed_threadid", "u64 value" },
	{ 0xa21, KTI_KC_BARE, "pth_name", "char value[]" },
	{ 0xa22, KTI_KC_STRUCTURE, "thread_state", "u32 flavor count x32 state[]" },
	{ 0xa23, KTI_KC_STRUCTURE, "thread_exception_state", "u32 flavor count x32 state[]" },
	{ 0xa24, KTI_KC_STRUCTURE, "user_stack_frames", "x32 lr" },
	{ 0xa25, KTI_KC_STRUCTURE, "user_stack_frames", "x64 lr" },
	{ 0xa26, KTI_KC_STRUCTURE, "user_async_stack_frames", "x64 lr" },
	{ 0xa27, KTI_KC_BARE, "user_async_start_index", "u32 value" },
	{ 0xa28, KTI_KC_BARE, "platform", "u32 value" },
	{ 0xa29, KTI_KC_STRUCTURE, "shared_cache_load_info",
	  "x32 sharedCacheSlide u8 sharedCacheUUID[16] x32 sharedCacheBaseAddress" },
	{ 0xa2a, KTI_KC_STRUCTURE, "shared_cache_load_info",
	  "x64 sharedCacheSlide u8 sharedCacheUUID[16] x64 sharedCacheBaseAddress" },
	{ 0xaff, KTI_KC_BARE, "btinfo_flags", "x32 value" },

	/* Exit reasons */
	{ 0x1001, KTI_KC_STRUCTURE, "exit_reason_basic_info",
	  "u32 ers_namespace x64 ers_code ers_flags" },
	{ 0x1002, KTI_KC_BARE, "exit_reason_user_description", "char value[]" },
	{ 0x1003, KTI_KC_BARE, "exit_reason_user_payload", "u8 value[]" },
	{ 0x1004, KTI_KC_STRUCTURE, "exit_reason_codesigning_info",
	  "x64 ceri_virt_addr ceri_file_offset char ceri_pathname[1024] ceri_filename[1024] u64"
	  " ceri_codesig_modtime_secs ceri_codesig_modtime_nsecs ceri_page_modtime_secs "
	  "ceri_page_modtime_nsecs u8 ceri_path_truncated ceri_object_codesigned "
	  "ceri_page_codesig_validated ceri_page_codesig_tainted ceri_page_codesig_nx "
	  "ceri_page_wpmapped ceri_page_slid ceri_page_dirty u32 ceri_page_shadow_depth" },
	{ 0x1005, KTI_KC_BARE, "exit_reason_workloop_id", "x64 value" },
	{ 0x1006, KTI_KC_BARE, "exit_reason_dispatch_queue_no", "u64 value" },
	{ 0 },
};
