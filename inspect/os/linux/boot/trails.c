/* Finds a variable in the machine code of functions that are known to use it. It counts as found
 * only if one address is left that they all use, and that is not exported under another name. */
#include <string.h>

#include "inspect/os/linux/boot/variables.h"

#define MAX_FUNCTION_SIZE 65536
#define MAX_IMAGE_SIZE ((uint64_t)1 << 29)

/* Either link will do, since a broken list may be why the kernel died. */
static bool is_list(struct kti_query *q, uint64_t address)
{
	struct kti_object head = kti_struct_at(q, "list_head", address);
	bool is_linked = kti_read(q, head, "next.prev") == address;

	return (kti_worked(q) && is_linked) || kti_read(q, head, "prev.next") == address;
}

static struct kti_object pointed_to(struct kti_query *q, const char *tag, uint64_t address)
{
	return kti_struct_at(q, tag, kti_read_at(q, address, q->program->arch->word_size));
}

static bool is_slab_kset(struct kti_query *q, uint64_t address)
{
	return !strcmp(kti_read_text(q, pointed_to(q, "kset", address), "kobj.name"), "slab");
}

static bool is_block_class(struct kti_query *q, uint64_t address)
{
	return !strcmp(kti_read_text(q, kti_struct_at(q, "class", address), "name"), "block");
}

/* The chunk for modules is immutable too, but is on no list. */
static bool is_first_chunk(struct kti_query *q, uint64_t address)
{
	struct kti_object chunk = pointed_to(q, "pcpu_chunk", address),
			  list = kti_member(q, chunk, "list");

	return kti_read(q, chunk, "immutable") == 1 && kti_read(q, list, "next") != list.address &&
	       is_list(q, list.address) && kti_read(q, chunk, "base_addr") &&
	       kti_read(q, chunk, "nr_pages");
}

static bool is_percpu_base(struct kti_query *q, uint64_t address)
{
	return kti_read_at(q, address, q->program->arch->word_size) ==
	       kti_per_cpu(q, kti_global(q, "__per_cpu_start", "void"), 0).address;
}

/* A trail's words are FUNCTION:USE, with a letter of enum kti_linux_use; FUNCTION>CALLEE, for the
 * first argument of that call; and either of those or a variable after a minus, to rule out. A bare
 * function shows only that the kernel has the variable. A variable may have several trails. */
static const struct trail {
	const char *name, *words;
	bool (*fits)(struct kti_query *q, uint64_t address);
	bool may_lack; /* a kernel can have the functions without the variable */
	const char *per_cpu,
		*member; /* for a per-CPU variable: its tag, and the part that is used */
} trails[] = {
	/* clang-format off */
	{ "__highest_present_section_nr", .words = "next_present_section_nr:r" },
	{ "block_class", .words = "devtmpfs_create_node:h", is_block_class },
	{ "bpf_kallsyms", .words = "bpf_get_kallsym:h bpf_ksym_add:h", is_list },
	{ "btf_modules", .words = "btf_try_get_module:r", is_list },
	{ "cad_pid", .words = "proc_do_cad_pid:w" },
	{ "cgroup_memory_noswap", .words = "mem_cgroup_swap_full:r -root_mem_cgroup -total_swap_pages", .may_lack = true },
	{ "cgroup_roots", .words = "cgroup_attach_task_all:r proc_cgroup_show:r", is_list },
	{ "cgroup_subsys", .words = "cgroup_cancel_fork:r proc_cgroupstats_show:r" },
	{ "cgrp_dfl_visible", .words = "cgroup_get_tree:w" },
	{ "cma_area_count", .words = "cma_for_each_area:r" },
	{ "compat_sys_call_table", .words = "do_el0_svc_compat:h" },
	{ "crash_notes", .words = "crash_save_cpu:r crash_notes_show:r" },
	{ "default_hstate_idx", .words = "ksys_mmap_pgoff:r hugetlbfs_init_fs_context:r" },
	{ "delayacct_on", .words = "sysctl_delayacct:w delayacct_init:r" },
	{ "direct_pages_count", .words = "update_page_count" },
	{ "dmi_ident", .words = "dmi_get_system_info:r dmi_match:r" },
	{ "file_lock_list", .words = "locks_start:p", .per_cpu = "file_lock_list_struct", "hlist" },
	{ "ftrace_common_fields", .words = "f_start:h f_next:h", is_list },
	{ "ftrace_events", .words = "perf_trace_init:r", is_list },
	{ "ftrace_events", .words = "event_trace_add_tracer:h", is_list },
	{ "ftrace_ops_list", .words = "is_ftrace_trampoline:r ftrace_ops_trampoline:r" },
	{ "ftrace_trace_arrays", .words = "instance_mkdir:r trace_array_get:r", is_list },
	{ "global_trace", .words = "tracing_is_on:h trace_total_entries:h" },
	{ "hstates", .words = "size_to_hstate:h hugetlb_register_node>hugetlb_sysfs_add_hstate" },
	{ "hugetlb_max_hstate", .words = "size_to_hstate:r hugetlb_register_node:r" },
	{ "init_mm", .words = "__mmdrop:h idle_task_exit:h" },
	{ "ipi_desc", .words = "smp_cross_call:h arch_show_interrupts:r" },
	{ "ipi_types", .words = "smp_cross_call:r ipi_handler:r" },
	{ "irq_desc_tree", .words = "irq_to_desc>radix_tree_lookup", .may_lack = true },
	{ "irq_err_count", .words = "handle_bad_irq:w arch_show_interrupts:r" },
	{ "kretprobe_inst_table", .words = "cleanup_rp_inst:r __kretprobe_trampoline_handler:r" },
	{ "last_jiffies_update", .words = "tick_do_update_jiffies64:w -tick_periodic:w" },
	{ "map_idr", .words = "bpf_map_free_id>idr_remove" },
	{ "max_pfn", .words = "dma_direct_get_required_mask:r dma_direct_supported:r" },
	{ "max_threads", .words = "sysctl_max_threads:w" },
	{ "modules", .words = "find_module_all:r module_get_kallsym:r", is_list },
	{ "nr_swapfiles", .words = "swapcache_free_entries:r si_swapinfo:r" },
	{ "nr_swapper_spaces", .words = "exit_swap_address_space:w -swapper_spaces" },
	{ "nr_vmalloc_pages", .words = "vmalloc_nr_pages:r" },
	{ "num_poisoned_pages", .words = "unpoison_memory:w meminfo_proc_show:r" },
	{ "panic_cpu", .words = "nmi_panic:w panic:w" },
	{ "pcpu_base_addr", .words = "per_cpu_ptr_to_phys:r", is_percpu_base },
	{ "pcpu_first_chunk", .words = "free_percpu:r", is_first_chunk },
	{ "pcpu_nr_populated", .words = "pcpu_nr_pages:r pcpu_chunk_populated:w" },
	{ "pcpu_nr_units", .words = "pcpu_nr_pages:r -pcpu_nr_populated" },
	{ "prog_idr", .words = "bpf_prog_free_id>idr_remove" },
	{ "rcu_data", .words = "rcutree_dying_cpu:r", .per_cpu = "rcu_data", "mynode" },
	{ "root_mem_cgroup", .words = "mem_cgroup_iter:r mem_cgroup_iter_break:r" },
	{ "runqueues", .words = "nr_running:r", .per_cpu = "rq", "nr_running" },
	{ "saved_command_line", .words = "cmdline_proc_show:r" },
	{ "savedcmd", .words = "saved_cmdlines_next:r saved_cmdlines_start:r" },
	{ "sched_schedstats", .words = "sysctl_schedstats>static_key_enable" },
	{ "shadow_timekeeper", .words = "timekeeping_advance>timekeeping_update", .may_lack = true },
	{ "shm_mnt", .words = "shmem_file_setup:r shmem_kernel_file_setup:r" },
	{ "slab_caches", .words = "slab_start>seq_list_start", is_list },
	{ "slab_kset", .words = "sysfs_slab_add:r", is_slab_kset },
	{ "softirq_to_name", .words = "show_softirqs:r" },
	{ "sparse_irqs", .words = "irq_to_desc>mtree_load", .may_lack = true },
	{ "stack_slabs", .words = "init_stack_slab:w stack_depot_fetch:r" },
	{ "super_blocks", .words = "iterate_supers:r", is_list },
	{ "swap_files", .words = "mem_cgroup_swap_full" },
	{ "swap_info", .words = "swp_swap_info:r -nr_swapfiles" },
	{ "swapper_spaces", .words = "delete_from_swap_cache:r exit_swap_address_space:r" },
	{ "sys_call_table", .words = "do_el0_svc:h" },
	{ "sysctl_hung_task_timeout_secs", .words = "blk_io_schedule:r", .may_lack = true },
	{ "sysctl_numa_balancing_mode", .words = "set_numabalancing_state:w sysctl_numa_balancing:w" },
	{ "sysctl_overcommit_kbytes", .words = "overcommit_ratio_handler:w vm_commit_limit:r" },
	{ "sysctl_overcommit_ratio", .words = "overcommit_kbytes_handler:w vm_commit_limit:r" },
	{ "sysctl_table_root", .words = "put_links>xlate_dir insert_header>xlate_dir" },
	{ "sysrq_always_enabled", .words = "sysrq_mask:r -sysrq_enabled" },
	{ "sysrq_enabled", .words = "sysrq_mask:r sysrq_toggle_support:w" },
	{ "tainted_mask", .words = "get_taint:r test_taint:r" },
	{ "tcp_cong_list", .words = "tcp_ca_find_key:r", is_list },
	{ "tcp_ulp_list", .words = "tcp_get_available_ulp:r", is_list },
	{ "tgid_map", .words = "saved_tgids_show:r saved_tgids_next:r" },
	{ "tgid_map_max", .words = "saved_tgids_next:r -tgid_map" },
	{ "tick_cpu_sched", .words = "tick_nohz_get_idle_calls_cpu:r", .per_cpu = "tick_sched", "idle_calls" },
	{ "tick_do_timer_cpu", .words = "tick_handover_do_timer:w" },
	{ "tick_nohz_active", .words = "get_cpu_idle_time_us:r get_cpu_iowait_time_us:r" },
	{ "timer_bases", .words = "timer_clear_idle:w", .per_cpu = "timer_base", "is_idle" },
	{ "total_swap_pages", .words = "si_swapinfo:r proc_oom_score:r" },
	{ "totalcma_pages", .words = "show_mem:r meminfo_proc_show:r -num_poisoned_pages" },
	{ "totalcma_pages", .words = "__show_mem:r meminfo_proc_show:r -num_poisoned_pages" },
	{ "totalreserve_pages", .words = "calculate_totalreserve_pages:w si_mem_available:r" },
	{ "transparent_hugepage_flags", .words = "single_hugepage_flag_show:r single_hugepage_flag_store:w" },
	{ "usermodehelper_bset", .words = "proc_cap_handler:w -proc_cap_handler:p -usermodehelper_inheritable" },
	{ "usermodehelper_inheritable", .words = "call_usermodehelper_exec_async:r proc_cap_handler:w -proc_cap_handler:p" },
	{ "vm_committed_as", .words = "vm_memory_committed:p sync_overcommit_as:p" },
	{ "vsyscall_mode", .words = "emulate_vsyscall" },
	{ "watchdog_enabled", .words = "lockup_detector_soft_poweroff:w proc_watchdog_common:r" },
	{ "watchdog_thresh", .words = "proc_watchdog_thresh:r watchdog_timer_fn:r" },
	{ "worker_pool_idr", .words = "put_unbound_pool>idr_remove" },
	{ "workqueues", .words = "freeze_workqueues_begin:r thaw_workqueues:r", is_list },
	{ "zswap_stored_pages", .words = "zswap_pool_create" },
	/* clang-format on */
};

typedef KTI_VECTOR(uint64_t) addresses;

static const struct kti_symbol *function_named(struct kti_query *q, const char *name, size_t len)
{
	size_t count = 0;
	const struct kti_symbol *function = kti_symtab_find(
		&q->program->kernel.symtab, kti_arena_text(q->arena, name, len), &count);

	return count == 1 && function->is_code ? function : NULL;
}

/* kallsyms is in order of address. */
static kti_linux_references references_of(struct kti_query *q, const struct kti_symbol *function)
{
	const struct kti_linux_arch *arch = kti_linux_of(q->program)->arch;
	const struct kti_symtab *symtab = &q->program->kernel.symtab;
	kti_linux_references found = { 0 };
	size_t next = function ? KTI_COUNT_UP_TO(&symtab->symbols, function->address) : 0;

	if (!function || !arch->references || next == symtab->symbols.count ||
	    symtab->symbols.items[next].address - function->address > MAX_FUNCTION_SIZE ||
	    !arch->references(
		    kti_read_bytes(q, function->address,
				   symtab->symbols.items[next].address - function->address),
		    function->address, q->arena, &found))
		kti_raise(q, KTI_ENOTFOUND, "the code that uses it cannot be read");
	return found;
}

static bool has(const addresses *set, uint64_t address)
{
	KTI_EACH(member, set)
		if (*member == address)
			return true;
	return false;
}

static addresses meant_by(struct kti_query *q, const char *word, size_t len)
{
	size_t name_len = strcspn(word, ":> ");
	addresses set = { 0 };

	if (name_len == len) {
		*KTI_PUSH(q->arena, &set) =
			kti_global(q, kti_arena_text(q->arena, word, len), "void").address;
		return set;
	}

	kti_linux_references found = references_of(q, function_named(q, word, name_len));
	const char *rest = word + name_len + 1;
	const struct kti_symbol *callee =
		rest[-1] == '>' ? function_named(q, rest, len - name_len - 1) : NULL;

	KTI_EACH(reference, &found)
		if ((rest[-1] == '>' ? callee && reference->callee == callee->address
				     : (char)reference->use == *rest) &&
		    !has(&set, reference->address))
			*KTI_PUSH(q->arena, &set) = reference->address;
	return set;
}

/* The per-CPU variables are among the init sections, which the first task's stack follows. */
static bool can_be(struct kti_query *q, const struct trail *trail, uint64_t address)
{
	const struct kti_linux_variables *variables = kti_linux_of(q->program)->variables;
	struct kti_span init = kti_linux_span(q->program, "_sinittext", "__start_init_task");
	uint64_t code_end = kti_global(q, "_etext", "void").address;
	struct kti_query quiet = { .program = q->program, .arena = q->arena };
	bool fits = address - code_end < MAX_IMAGE_SIZE &&
		    kti_span_has(init, address) == (trail->per_cpu != NULL) &&
		    !kti_map_get(&variables->exported, NULL, address) &&
		    (!trail->fits || trail->fits(&quiet, address));

	return kti_succeeded(quiet.error) && fits;
}

static uint64_t follow(struct kti_query *q, const struct trail *trail)
{
	addresses left = { 0 };

	if (!strpbrk(trail->words, ":>"))
		return KTI_NOWHERE;
	for (const char *word = trail->words; *word; word += *word == ' ') {
		size_t len = strcspn(word, " "), kept = 0;
		bool is_first = word == trail->words, rules_out = *word == '-';
		addresses set = meant_by(q, word + rules_out, len - rules_out);

		left = is_first ? set : left;
		KTI_EACH(address, &left)
			if (is_first ? can_be(q, trail, *address)
				     : has(&set, *address) != rules_out)
				left.items[kept++] = *address;
		left.count = kept;
		word += len;
	}

	uint64_t offset =
		trail->per_cpu
			? kti_member(q, kti_struct_at(q, trail->per_cpu, 0), trail->member).address
			: 0;

	if (!kti_worked(q))
		return KTI_NOWHERE;
	return left.count == 1                  ? *left.items - offset
	       : !left.count && trail->may_lack ? 0
						: KTI_NOWHERE;
}

uint64_t kti_linux_follow_trail(struct kti_query *q, const char *name)
{
	uint64_t address = 0;

	for (const struct trail *trail = trails;
	     trail < trails + KTI_COUNT(trails) && (!address || address == KTI_NOWHERE); trail++)
		if (!strcmp(trail->name, name) &&
		    function_named(q, trail->words, strcspn(trail->words, ":> ")))
			address = follow(q, trail);
	return address;
}
