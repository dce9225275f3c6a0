/* Rule 1 is "1:KIND:FUNCTION|FUNCTION|FUNCTION". docs/logs.md states it. */
#include <ctype.h>
#include <string.h>

#include "inspect/arch/words.h"
#include "inspect/base/demangle.h"
#include "inspect/base/match.h"
#include "inspect/base/text.h"
#include "inspect/logs/logbook.h"
#include "inspect/logs/meaning.h"

#define MAX_FUNCTIONS 3
#define MAX_KIND 120
#define LEAST_RECURSIONS 4

/* clang-format off */

/* Functions that report a bug, detect it, or merely trip over what their caller gave them. */
static const char *const machinery[] = {
	/* Panics, traces and traps, in any kernel */
	"kt_panic", "kt_panic_with", "kt_vpanic", "panic", "vpanic", "nmi_panic", "panic_*", "Assert",
	"assfail", "kern_assert", "__assert", "dump_stack*", "__dump_stack*", "dump_backtrace*",
	"show_stack*", "unwind_backtrace", "walk_stackframe", "kdb_*", "db_*", "Debugger*",
	"breakpoint", "handle_debugger_trap", "kdp_*", "trap", "trap_fatal", "trap_pfault",
	"trap_check", "kerntrap", "kernel_trap", "pageflttrap", "kpageflttrap", "calltrap",
	"alltraps*", "return_from_trap", "trap_from_kernel", "dblfault_handler", "Xdblfault",
	"oops_end", "die", "__die*", "die_*", "do_trap*", "do_error_trap", "exc_*", "asm_exc_*",
	"do_invalid_op", "invalid_op", "handle_bug", "report_bug", "fixup_bug", "bug_handler",
	"handle_bad_stack", "__bad_stack", "__warn*", "warn_slowpath_*", "check_panic_on_warn", "end_report", "__stack_chk_fail",
	"fortify_panic", "__fortify_*", "usercopy_abort", "add_taint", "rust_begin_unwind",
	"rust_helper_BUG", "__rustc::rust_begin_unwind", "core::panicking::*", "brk_handler",
	"call_break_hook", "do_debug_exception", "el1_dbg", KTI_ARCH_PANIC_FUNCTIONS, "do_serror",
	"el1_error*", "el1h_64_error*", "kernel_stack_overflow", "stack_overflow",
	"ftrace_trampoline",
	/* Rust's, ZFS's, Lustre's and vendors' */
	"core::option::unwrap_failed", "core::option::expect_failed", "core::result::unwrap_failed",
	"core::slice::index::slice_*", "core::str::slice_error_fail*", "core::cell::panic_*",
	"spl_panic", "spl_assert", "spl_dumpstack", "spl_debug_*", "zfs_panic_recover", "kassert_panic",
	"lbug_with_loc", "libcfs_call_trace", "libcfs_debug_dumpstack", "assertfail", "btrfs_assertfail",
	"mce_panic", "do_machine_check", "machine_check", "handle_interruption",
	"dump_header", "oom_kill_process", "sec_debug_*", "mrdump_*", "ipanic*",
	/* illumos's, Xen's, ESP-IDF's and Zephyr's */
	"cmntrap*", "_cmntrap", "panicsys", "assfail3", "cmn_err", "vcmn_err", "mutex_enter",
	"mutex_panic", "_spin_lock*", "esp_system_abort", "abort", "invoke_abort", "__assert_func",
	"_esp_error_check_failed", "vApplicationStackOverflowHook", "task_wdt_*", "esp_backtrace_print*",
	"esp_crosscore_isr", "_xt_*", "__cxxabiv1::__terminate", "std::terminate", "__cxa_throw",
	"assert_post_action",
	/* Apple's name for the image of a frame that has no symbol and is in no extension */
	"kernel",
	/* Watchdogs */
	"nmi", "do_nmi", "default_do_nmi", "nmi_handle", "end_repeat_nmi", "*_nmi_error",
	"nmi_cpu_backtrace*", "nmi_trigger_*", "watchdog_overflow_callback", "watchdog_hardlockup_*",
	"__perf_event_overflow", "perf_event_overflow", "perf_event_nmi_handler", "*_pmu_handle_irq",
	"handle_pmi_common",
	/* Sanitizers and other checkers */
	"kasan_*", "__kasan_*", "____kasan_*", "__asan_*", "__hwasan_*", "print_address_description",
	"print_report", "check_memory_region*", "kmsan_*", "__msan_*", "kcsan_*", "__kcsan_*",
	"__tsan_*", "kfence_*", "__kfence_*", "ubsan_*", "__ubsan_*", "handle_overflow",
	"HandleTypeMismatch", "__sanitizer_*", "check_kcov_mode", "write_comp_data",
	"__do_kernel_fault", "do_bad_area", "do_tag_check_fault", "do_mem_abort", "el1_abort",
	"el1_sync*", "el1h_64_sync*", "__might_*", "___might_sleep", "__schedule_bug",
	"check_preemption_disabled", "debug_smp_processor_id", "__this_cpu_preempt_check",
	"debug_print_object", "debug_object_*", "__debug_object_*", "debug_check_*", "__debug_check_*",
	"refcount_*", "__list_*", "__check_object_size", "__check_heap_object", "bad_page",
	"print_trailer", "object_err", "check_bytes_and_report", "check_object", "lockdep_*",
	"print_circular_bug*", "print_usage_bug", "print_unlock_imbalance_bug", "check_noncircular",
	"check_prev*", "validate_chain", "mark_lock*", "register_lock_class", "assign_lock_key",
	"__lock_*", "lock_acquire", "lock_release", "lock_is_held_type", "spin_bug", "spin_dump",
	"witness_*", "_witness_*", "lockdebug_*",
	/* Locks and sleeps */
	"_raw_spin_*", "_raw_read_*", "_raw_write_*", "do_raw_*", "*queued_spin_lock_slowpath",
	"arch_*_lock_wait",
	"mutex_lock*", "__mutex_*", "mutex_unlock", "mutex_vector_*", "rt_mutex_*", "__rt_mutex_*",
	"rt_spin_lock", "rwsem_*", "down_read*", "down_write*", "_mtx_*", "__mtx_*", "__switch_to",
	"context_switch", "__schedule", "schedule", "schedule_timeout*", "schedule_preempt_disabled",
	"schedule_rtlock", "io_schedule*", "wait_for_completion*", "wait_for_common",
	"__wait_for_common", "do_wait_for_common",
	/* Memory and strings */
	"memcpy*", "__memcpy*", "__pi_*", "memmove", "__memmove", "memset*", "__memset", "memcmp",
	"bcopy", "bzero", "strlen", "strnlen", "strcmp", "strncmp", "strcpy", "strncpy", "strlcpy",
	"strscpy", "kfree", "kvfree", "kmem_cache_free", "__kmem_cache_free", "slab_free_*",
	"__wrap_mem*",
	NULL,
};

/* Entry points of libkt's sanitizers. Frames inside them, such as the kernel's own action, are
 * skipped too. */
static const char *const checks[] = {
	"__asan_*", "__hwasan_*", "__ubsan_*", "__wrap_mem*", "kt_check*", "kt_shadow_check",
	"kt_heap_free",
	NULL,
};

/* Library functions act for their caller, so they count only where an oops faulted in them. */
static const char *const libraries[] = {
	"string", "string_nocheck", "hex_string", "pointer", "number", "format_decode", "*printf",
	"*printk", "vprintk_*", "console_unlock", "kmalloc", "kmalloc_slab", "kmalloc_order*", "kmalloc_trace*", "kmalloc_large*",
	"kmalloc_node*", "kmalloc_reserve", "__kmalloc*", "___kmalloc*", "kvmalloc*",
	"__kvmalloc*", "krealloc*", "kmemdup*", "kstrdup*", "kmem_cache_alloc*", "__kmem_cache_alloc*",
	"__slab_*", "___slab_alloc", "vmalloc*", "__vmalloc*", "alloc_page*", "__alloc_pages*",
	"__alloc_frozen_pages*", "warn_alloc*", "free_unref_*", "kobject_*", "__kobject_*", "kref_*",
	"device_add", "device_del", "device_unregister", "sysfs_remove_*", "__flush_work", "flush_work*",
	"__cancel_work*", "cancel_work_sync", "cancel_delayed_work_sync",
	"__queue_work", "queue_work_on", "try_to_grab_pending", "*_is_static_object", "init_timer_key",
	"lock_timer_base", "del_timer*", "__timer_delete*", "__try_to_del_timer_sync", "synchronize_*",
	"__synchronize_*", "__wait_rcu_gp", "__down*", "down", "bit_wait*", "__wait_on_bit*",
	"out_of_line_wait_on_bit*", "wait_on_page_bit*", "folio_wait_*", "preempt_schedule*",
	"*_cond_resched", "rcu_is_watching", "rcu_read_lock*", "debug_lockdep_rcu_enabled",
	"trace_hardirqs_*", "mark_held_locks", "check_usage*", "check_irq_usage", "print_bad_*",
	NULL,
};

/* More library functions. Signatures are stored, so these still count there. */
static const char *const helpers[] = {
	"kmem_cache_*", "__kmem_cache_*", "slab_*", "set_freepointer", "free_debug_processing", "free_to_partial_list",
	"kfree_*", "__free_pages*", "free_pages*", "__folio_put", "rb_*", "__rb_*", "list_*", "xa_*", "__xa_*", "xas_*",
	"radix_tree_*", "__radix_tree_*", "idr_*", "ida_*", "_copy_*", "copy_user_*", "rep_movs_alternative", "__arch_copy_*",
	"__wake_up*", "try_to_wake_up", "wake_up_process", "complete", "complete_all", "up_read", "up_write",
	"mod_timer*", "__mod_timer", "add_timer*", "timer_delete*", "osq_lock", "sized_strscpy",
	"__pv_queued_spin_*", "queued_*_lock_slowpath", "kvm_wait", "*safe_halt", "native_halt",
	NULL,
};

/* Interrupt and system call entries. Frames beyond them are unrelated, or the same for every
 * bug. */
static const char *const entries[] = {
	"sysvec_*", "__sysvec_*", "asm_sysvec_*", "*common_interrupt", "*apic_timer_interrupt",
	"do_IRQ", "__do_softirq", "handle_softirqs", "gic_handle_irq", "el1_interrupt", "el1_irq",
	"el1h_64_irq*", "__irq_svc", "do_syscall_*", "x64_sys_call", "entry_SYS*", "system_call*",
	"invoke_syscall", "el0_*", "ret_fast_syscall", "ret_from_fork*", "kthread", "fork_exit",
	"fork_trampoline", "call_continuation", "hndl_allintrs", "Xsyscall", "Xsoftintr",
	"thread_start", "sys_syscall", "sys_syscall32", "_sys_sysenter*", "vPortTaskWrapper",
	"z_thread_entry", "__do_syscall", "do_ext_irq", "do_io_irq", "ext_int_handler", "io_int_handler",
	NULL,
};

/* Linux has many names for a system call's function. */
static const char *const syscall_prefixes[] = {
	KTI_ARCH_SYSCALL_PREFIXES, "__do_sys_", "__se_sys_", "SyS_", "SYSC_",
};

/* Messages that name a task or a place, or that versions and architectures word differently. The
 * kind is the name, then the pattern's first word if the name ends in a space. */
static const char *const kinds[][2] = {
	{ "BUG: kernel NULL pointer", "NULL pointer dereference" },
	{ "BUG: Kernel NULL pointer", "NULL pointer dereference" },
	{ "BUG: unable to handle kernel NULL", "NULL pointer dereference" },
	{ "Unable to handle kernel NULL", "NULL pointer dereference" },
	{ "BUG: unable to handle", "page fault" },
	{ "BUG: Unable to handle", "page fault" },
	{ "Unable to handle kernel", "page fault" },
	{ "CPU %d Unable to handle kernel", "page fault" },
	{ "Fatal trap %d: %s while in", " " },
	{ "fatal %s in supervisor mode", " " },
	{ "kernel: %s trap, code", " " },
	{ "BAD TRAP: type=%x (%s)", " " },
	{ "Guru Meditation Error: Core %d panic'ed (%s)", " " },
	{ "Task watchdog got triggered", "task watchdog" },
	{ "uvm_fault(", "page fault" },
	{ "Kernel trap at %x, type %d=%s,", " " },
	{ "Oops: general protection fault", "general protection fault" },
	{ "general protection fault", "general protection fault" },
	{ "kernel BUG at", "kernel BUG" },
	{ "Kernel BUG at", "kernel BUG" },
	{ "rust_kernel: panicked", "kernel BUG" },
	{ "(%s()) LBUG", "LBUG" },
	{ "invoked oom-killer", "out of memory" },
	{ "unreferenced object", "memory leak" },
	{ "Kernel panic%s [CPU %d: Machine Check", "Kernel panic " },
	{ "WARNING: CPU:", "WARNING" },
	{ "WARNING: at", "WARNING" },
	{ "WARNING: kernel stack", "bad kernel stack" },
	{ "WARNING: %s:%d at", "WARNING" },
	{ "BUG: KASAN: slab-use-after-free", "KASAN: use-after-free" },
	{ "BUG: KASAN: %s in ", "KASAN: " },
	{ "BUG: KMSAN: %s in ", "KMSAN: " },
	{ "BUG: KCSAN: %s in ", "KCSAN: " },
	{ "BUG: KFENCE: %s in ", "KFENCE: " },
	{ "sanitizer: %s: ", "sanitizer: " },
	{ "UBSAN: %s in ", "UBSAN: " },
	{ "UBSan: %s in ", "UBSAN: " },
	{ "%sBUG: soft lockup", "soft lockup" },
	{ "Watchdog detected hard LOCKUP", "hard lockup" },
	{ "CPU %d %sdetected hard LOCKUP", "hard lockup" },
	{ "INFO: rcu_", "RCU stall" },
	{ "INFO: task", "hung task" },
	{ "BUG: scheduling while atomic", "scheduling while atomic" },
	{ "page allocation failure", "page allocation failure" },
	{ "BUG: sleeping function", "sleeping while atomic" },
	{ "BUG: using %s in preemptible", "preemptible " },
	{ "BUG: Bad page %n", "bad page " },
	{ "BUG: spinlock %s on CPU", "spinlock " },
	{ "BUG: workqueue %n", "workqueue " },
	{ "BUG %s): %s", "slab corruption" },
	{ "%s still has locks held", "locks still held" },
	{ "[ %n: %s ]", "" },
	{ "Kernel panic - not syncing: stack-protector", "stack protector" },
	{ "Kernel panic - not syncing: VFS: Unable to mount root", "VFS: Unable to mount root fs" },
};

/* clang-format on */

/* The length of a word before its number, as in 12, ffff8000, cpu3 or Linux's hashed pointers. */
static size_t len_before_number(const char *word, size_t len)
{
	if (isdigit((unsigned char)*word) ||
	    (len >= 8 && strspn(word, "0123456789abcdef") >= len) ||
	    kti_word_in((struct kti_word){ word, len },
			(const char *[]){ "*ptrval____", "ptrval", NULL }))
		return 0;
	while (isdigit((unsigned char)word[len - 1]))
		len--;
	return len;
}

/* The length of a source position such as "@/src/file.c:12", which depends on the build. */
static size_t source_position_len(const char *text)
{
	static const char *const suffixes[] = { ".c", ".h", ".cpp", ".cc", ".rs", ".S", NULL };
	size_t len = strcspn(text, " \":,)");
	struct kti_match match;
	const char *dot = memrchr(text, '.', len);

	if (!dot || !kti_word_in((struct kti_word){ dot, (size_t)(text + len - dot) }, suffixes))
		return 0;
	while (kti_match(text + len, ":%d", &match))
		len = (size_t)(match.rest - text);
	return len;
}

/* The message with each number as N, and with no source positions, quotes or runs of spaces. */
static const char *generalise(const char *text, struct kti_arena *arena)
{
	char *kind = kti_arena_alloc(arena, 1, MAX_KIND + 2), *out = kind;

	for (size_t len; *text && *text != '\n' && out < kind + MAX_KIND; text += KTI_MAX(len, 1)) {
		if ((len = source_position_len(text)) || *text == '"' || *text == '@')
			continue;
		len = *text == '-' && isdigit((unsigned char)text[1]) &&
		      (out == kind || strchr(" (=", out[-1]));
		if (len)
			continue;
		while (kti_is_name_char(text[len]))
			len++;

		size_t kept = len ? len_before_number(text, len) : 0;

		out = mempcpy(out, text, KTI_MIN(kept, (size_t)(kind + MAX_KIND - out)));
		if (kept < len)
			*out++ = 'N';
		else if (!len && (*text != ' ' || (out > kind && out[-1] != ' ')))
			*out++ = *text;
	}
	while (out > kind && out[-1] == ' ')
		*--out = '\0';
	return kind;
}

static const char *kind_of(const struct kti_panic *panic, struct kti_arena *arena)
{
	const char *message = panic->message;
	struct kti_match match;

	if (panic->stack.overflowed)
		return "stack overflow";
	for (size_t i = 0; i < KTI_COUNT(kinds); i++) {
		const char *name = kinds[i][1];

		if (!kti_match(message, kinds[i][0], &match))
			continue;
		if (!*name) /* as lockdep now words it */
			message = kti_arena_format(arena, "WARNING: %s",
						   kti_word_copy(arena, match.word[1]));
		else if (name[strlen(name) - 1] == ' ')
			message = kti_arena_format(arena, "%s%s", name,
						   kti_word_copy(arena, match.word[0]));
		else
			return name;
		break;
	}
	return generalise(kti_after(message, "Oops: ") ? message + strlen("Oops: ") : message,
			  arena);
}

/* A function's name without compiler suffixes such as .cold and .isra.0, or C++ parameters. */
static struct kti_word stem_of(const char *function)
{
	return (struct kti_word){ function, *function ? 1 + strcspn(function + 1, ".($") : 0 };
}

static const char *name_of(const struct kti_frame *frame, struct kti_arena *arena)
{
	if (!frame->function)
		return frame->module;

	/* A Rust symbol holds a hash that changes with each build. */
	const char *name = kti_demangle(kti_word_copy(arena, stem_of(frame->function)), arena);

	name = kti_word_copy(arena, stem_of(name));

	for (size_t i = 0; i < KTI_COUNT(syscall_prefixes); i++)
		if (kti_after(name, syscall_prefixes[i]))
			return kti_arena_format(arena, "sys_%s",
						name + strlen(syscall_prefixes[i]));
	return name;
}

/* Which function runs out of stack is chance; the bug is in those that recur. */
static size_t start_of_recursion(const struct kti_stack *stack)
{
	const struct kti_frame *frames = stack->frames.items;
	size_t count = KTI_MIN(stack->frames.count, 256), best = 0;
	bool found = false;

	for (size_t i = 0; i < count; i++) {
		size_t times = 0;

		if (frames[i].inlined || !frames[i].function)
			continue;
		for (size_t j = i; j < count; j++)
			times += frames[j].function && !frames[j].inlined &&
				 !strcmp(frames[i].function, frames[j].function);
		if (times >= LEAST_RECURSIONS &&
		    (!found || strcmp(frames[i].function, frames[best].function) < 0))
			best = i, found = true;
	}
	return best;
}

/* A return address at a function's very start is of a call that ends the function before. */
static bool is_misnamed(const struct kti_frame *frame, const struct kti_stack *stack)
{
	return frame->function && frame->has_offset && !frame->offset && !frame->interrupted &&
	       frame != stack->frames.items;
}

/* A log that has lost its record has only the panic's own stack, which starts far from the bug. */
static size_t start_of_bug(const struct kti_panic *panic)
{
	size_t start = 0;

	if (panic->finding || !kti_after(panic->message, "sanitizer: "))
		return 0;
	for (size_t i = 0; i < panic->stack.frames.count; i++)
		if (kti_name_in(panic->stack.frames.items[i].function, checks))
			start = i + 1;
	return start;
}

/* Returns how many names there are. *site is set to the frame of the first. */
static size_t choose(const struct kti_panic *panic, bool skips_libraries, const char **names,
		     const struct kti_frame **site, struct kti_arena *arena)
{
	const struct kti_stack *stack = &panic->stack;
	bool is_at_fault = panic->kind == KTI_OOPS && !skips_libraries;
	size_t count = 0;

	for (size_t i = stack->overflowed ? start_of_recursion(stack) : start_of_bug(panic);
	     i < stack->frames.count && count < MAX_FUNCTIONS; i++) {
		const struct kti_frame *frame = &stack->frames.items[i];
		const char *name = name_of(frame, arena);
		bool is_entry = kti_name_in(name, entries), is_repeat = false;

		if (count && (frame->interrupted || (is_entry && !frame->inlined)))
			break;
		for (size_t j = 0; name && j < count; j++)
			is_repeat |= !strcmp(name, names[j]);
		if (name && !frame->inlined && !is_entry && !is_repeat &&
		    !is_misnamed(frame, stack) && !kti_name_in(name, machinery) &&
		    (is_at_fault || !kti_name_in(name, libraries)) &&
		    !(skips_libraries && kti_name_in(name, helpers))) {
			*site = count ? *site : frame;
			names[count++] = name;
		}
		is_at_fault &= frame->inlined;
		/* Guessed frames differ from one crash to the next, so only the faulting frame
		 * counts. */
		if (count && frame->interrupted && stack->note == kti_frames_are_guesses)
			break;
	}
	return count;
}

static bool has_only_addresses(const struct kti_stack *stack)
{
	KTI_EACH(frame, &stack->frames)
		if (frame->function || frame->module)
			return false;
	return stack->frames.count;
}

/* The name of the first source file in a message, or NULL. */
static const char *source_file_in(const char *text, struct kti_arena *arena)
{
	for (; *text; text += KTI_MAX(strcspn(text, " \":,)"), 1)) {
		if (!source_position_len(text))
			continue;

		const char *end = text + strcspn(text, " \":,)"), *start = end;

		while (start > text && !strchr("/@(", start[-1]))
			start--;
		return kti_arena_text(arena, start, (size_t)(end - start));
	}
	return NULL;
}

const char *kti_panic_signature(const struct kti_panic *panic, struct kti_arena *arena)
{
	const char *names[MAX_FUNCTIONS];
	const struct kti_frame *site = NULL;

	panic -= panic->follows;
	if (!panic->message || has_only_addresses(&panic->stack))
		return NULL;

	size_t count = choose(panic, false, names, &site, arena);
	const char *signature = kti_arena_format(arena, "1:%s:", kind_of(panic, arena));

	if (!count && (names[0] = source_file_in(panic->message, arena)))
		count++;
	for (size_t i = 0; i < count; i++)
		signature = kti_arena_format(arena, "%s%s%s", signature, i ? "|" : "", names[i]);
	return signature;
}

const struct kti_frame *kti_panic_site(const struct kti_panic *panic, struct kti_arena *arena)
{
	const char *names[MAX_FUNCTIONS];
	const struct kti_frame *site = NULL;

	if (panic->message && !choose(panic, true, names, &site, arena))
		choose(panic, false, names, &site, arena);
	return site;
}

const struct kti_panic *kti_panic_cause(const kti_panics *panics)
{
	const struct kti_panic *gravest = NULL;

	KTI_EACH(panic, panics) {
		if (panic->from_earlier_boot || panic->was_survived)
			continue;
		if (kti_panic_is_fatal(panic))
			return panic - panic->follows;
		if (!gravest || panic->kind < gravest->kind)
			gravest = panic;
	}
	return gravest;
}
