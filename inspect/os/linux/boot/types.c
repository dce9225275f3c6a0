/* The BTF that the kernel keeps in memory, for itself and for each module. */
#include <string.h>

#include "inspect/debug/object/list.h"
#include "inspect/os/linux/boot/boot.h"
#include "inspect/os/linux/boot/variables.h"
#include "inspect/os/linux/lib/wiped.h"

#define MIN_KERNEL_TYPES ((uint64_t)256 << 10) /* bytes */
#define MAX_GAP 4096
#define MAX_BTF_SIZE ((uint64_t)256 << 20)

/* BTF has no types for ordinary variables. Code declares those that it reads with kti_global; these
 * are for users to print. Only a variable that has had one type in every kernel belongs here. */
static const char *const declarations[][2] = {
	{ "char *", "saved_command_line" },
	{ "char []", "linux_banner" },
	{ "unsigned long", "jiffies" },
	{ "u64", "jiffies_64 tainted_mask" },
	{ "u64 [3]", "avenrun" },
	{ "u64 []", "__per_cpu_offset" },
	{ "atomic_t", "panic_cpu" },
	{ "atomic_long_t", "_totalram_pages" },
	{ "atomic_long_t []", "vm_node_stat vm_zone_stat" },
	{ "ktime_t", "last_jiffies_update" },
	{ "struct clocksource", "clocksource_jiffies" },
	{ "struct cpumask",
	  "__cpu_active_mask __cpu_online_mask __cpu_possible_mask __cpu_present_mask" },
	{ "struct ctl_table_root", "sysctl_table_root" },
	{ "struct ipc_namespace", "init_ipc_ns" },
	{ "struct list_head",
	  "modules net_namespace_list slab_caches super_blocks vmap_area_list" },
	{ "struct mm_struct", "init_mm" },
	{ "struct net", "init_net" },
	{ "struct pid_namespace", "init_pid_ns" },
	{ "struct rb_root", "vmap_area_root" },
	{ "struct task_struct", "init_task" },
	{ "struct user_namespace", "init_user_ns" },
	{ "struct uts_namespace", "init_uts_ns" },
	{ "struct vmap_node *", "vmap_nodes" },
	/* These are per-CPU, which some versions of pahole leave out of BTF. */
	{ "struct hrtimer_cpu_base", "hrtimer_bases" },
	{ "struct kernel_cpustat", "kernel_cpustat" },
	{ "struct kernel_stat", "kstat" },
	{ "struct rq", "runqueues" },
	{ "struct tick_sched", "tick_cpu_sched" },
};

const char *kti_linux_declaration_of(const char *variable)
{
	for (size_t i = 0; i < KTI_COUNT(declarations); i++) {
		const char *names = declarations[i][1];

		for (size_t len; *names; names += len + (names[len] == ' ')) {
			len = strcspn(names, " ");
			if (!strncmp(names, variable, len) && !variable[len])
				return declarations[i][0];
		}
	}
	return NULL;
}

static struct kti_cursor read_btf(struct kti_query *q, struct kti_span span)
{
	if (span.size > MAX_BTF_SIZE)
		kti_raise(q, KTI_ECORRUPT, "BTF claims %" PRIu64 " bytes", span.size);
	return kti_linux_read_table(q, span, "BTF");
}

/* With no symbol to mark it, BTF is known by its header, in which the types come first and the
 * strings soon after. The kernel's own is the one of megabytes; the BPF programs that are built
 * into it have small ones. */
static struct kti_span find_btf(struct kti_linux_rodata *rodata)
{
	enum {
		HEADER_SIZE = 4,
		TYPES_AT = 8,
		TYPES_SIZE = 12,
		STRINGS_AT = 16,
		STRINGS_SIZE = 20
	};
	uint8_t start[4] = { [2] = 1 };

	kti_encode(start, KTI_BTF_MAGIC, 2, rodata->program->arch->big_endian);
	for (uint64_t at = 0; kti_linux_rodata_find(rodata, start, sizeof(start), &at); at++) {
		uint64_t types = kti_linux_rodata_number(rodata, at + TYPES_SIZE, 4);
		uint64_t strings = kti_linux_rodata_number(rodata, at + STRINGS_AT, 4);
		uint64_t size = kti_linux_rodata_number(rodata, at + HEADER_SIZE, 4) + strings +
				kti_linux_rodata_number(rodata, at + STRINGS_SIZE, 4);

		if (types >= MIN_KERNEL_TYPES && at + size <= rodata->span.size &&
		    !kti_linux_rodata_number(rodata, at + TYPES_AT, 4) &&
		    strings - types <= MAX_GAP)
			return (struct kti_span){ rodata->span.start + at, size };
	}
	return (struct kti_span){ 0 };
}

/* The marks had other names before 5.7. */
static struct kti_span place_of_btf(struct kti_linux *kernel)
{
	struct kti_program *program = &kernel->target.program;
	struct kti_span span = kti_linux_span(program, "__start_BTF", "__stop_BTF");

	if (!span.size)
		span = kti_linux_span(program, "_binary__btf_vmlinux_bin_start",
				      "_binary__btf_vmlinux_bin_end");
	return span.size || !kernel->variables ? span : find_btf(&kernel->variables->rodata);
}

/* The image's copy costs nothing to read. */
static struct kti_error *open_own_btf(struct kti_program *program)
{
	struct kti_query q = kti_query_of(program, &program->kernel.arena);
	struct kti_image *image = program->kernel.image;
	struct kti_section section;

	if (!image || !kti_succeeded(kti_image_section(image, ".BTF", &section))) {
		struct kti_span span = program->kernel.dwarf ? (struct kti_span){ 0 }
							     : place_of_btf(kti_linux_of(program));

		if (!span.size || span.size > MAX_BTF_SIZE)
			return kti_error(KTI_ENOTFOUND,
					 "the kernel was built without BTF, so the dump has "
					 "its symbols but not its types");
		section.bytes = read_btf(&q, span);
		KTI_TRY(kti_error_wrap(q.error, "the kernel's own types"));
	}
	return kti_btf_open(section.bytes, program->arch->word_size, NULL, &program->kernel.btf);
}

struct kti_error *kti_linux_read_btf(struct kti_program *program)
{
	struct kti_linux *kernel = kti_linux_of(program);
	struct kti_error *err = open_own_btf(program);

	if (err && kernel->given_btf.left) {
		kti_error_free(err);
		err = kti_btf_open(kernel->given_btf, program->arch->word_size, NULL,
				   &program->kernel.btf);
	} else {
		kernel->given_btf = (struct kti_cursor){ 0 };
	}
	KTI_TRY(err);
	kti_program_use_types(program, &program->kernel);
	return NULL;
}

/* Since 5.11 the kernel lists a copy of each module's BTF. */
struct kti_error *kti_linux_load_btf(struct kti_program *program, struct kti_module *module)
{
	struct kti_error *damage = NULL;
	struct kti_query q = { program, &module->arena, .first_damage = &damage };
	struct kti_span span = { 0 };

	/* A module's types refer to the kernel's by number, and a file may number them otherwise.
	 */
	if (kti_linux_of(program)->given_btf.left || !kti_program_symbol(program, "btf_modules"))
		return NULL;
	KTI_FOR(&q, entry,
		kti_list(&q, kti_global(&q, "btf_modules", "struct list_head"), "btf_module",
			 "list")) {
		if (kti_read(&q, entry, "module") == module->address) {
			span = (struct kti_span){ kti_read(&q, entry, "btf.data"),
						  kti_read(&q, entry, "btf.data_size") };
			break;
		}
	}
	if (span.size)
		kti_error_free(damage);
	else
		kti_check(&q, damage);

	struct kti_cursor bytes = read_btf(&q, span);

	if (q.error || !span.size)
		return q.error;
	return kti_btf_open(bytes, program->arch->word_size, program->kernel.btf, &module->btf);
}
