/* Types from the kernel's BTF, with those of the variables that BTF leaves out. */
#include <string.h>

#include "inspect/kernel/linux/linux.h"

#define MAX_BTF_SIZE ((uint64_t)256 << 20)
#define ANY_LENGTH (-1)

/* Only variables that have had the same type in every kernel belong here. */
static const struct variable {
	const char *name;
	enum kti_kind kind;
	const char *type;
	bool is_pointer;
	int length; /* if it is an array */
} variables[] = {
	{ "__cpu_active_mask", KTI_STRUCT, "cpumask", false, 0 },
	{ "__cpu_online_mask", KTI_STRUCT, "cpumask", false, 0 },
	{ "__cpu_possible_mask", KTI_STRUCT, "cpumask", false, 0 },
	{ "__cpu_present_mask", KTI_STRUCT, "cpumask", false, 0 },
	{ "__per_cpu_offset", KTI_TYPEDEF, "u64", false, ANY_LENGTH },
	{ "_totalram_pages", KTI_TYPEDEF, "atomic_long_t", false, 0 },
	{ "avenrun", KTI_TYPEDEF, "u64", false, 3 },
	{ "clocksource_jiffies", KTI_STRUCT, "clocksource", false, 0 },
	{ "init_ipc_ns", KTI_STRUCT, "ipc_namespace", false, 0 },
	{ "init_mm", KTI_STRUCT, "mm_struct", false, 0 },
	{ "init_net", KTI_STRUCT, "net", false, 0 },
	{ "init_pid_ns", KTI_STRUCT, "pid_namespace", false, 0 },
	{ "init_task", KTI_STRUCT, "task_struct", false, 0 },
	{ "init_user_ns", KTI_STRUCT, "user_namespace", false, 0 },
	{ "init_uts_ns", KTI_STRUCT, "uts_namespace", false, 0 },
	{ "jiffies_64", KTI_TYPEDEF, "u64", false, 0 },
	{ "last_jiffies_update", KTI_TYPEDEF, "ktime_t", false, 0 },
	{ "linux_banner", KTI_INT, "char", false, ANY_LENGTH },
	{ "modules", KTI_STRUCT, "list_head", false, 0 },
	{ "net_namespace_list", KTI_STRUCT, "list_head", false, 0 },
	{ "panic_cpu", KTI_TYPEDEF, "atomic_t", false, 0 },
	{ "saved_command_line", KTI_INT, "char", true, 0 },
	{ "slab_caches", KTI_STRUCT, "list_head", false, 0 },
	{ "super_blocks", KTI_STRUCT, "list_head", false, 0 },
	{ "sysctl_table_root", KTI_STRUCT, "ctl_table_root", false, 0 },
	{ "tainted_mask", KTI_TYPEDEF, "u64", false, 0 },
	{ "vm_node_stat", KTI_TYPEDEF, "atomic_long_t", false, ANY_LENGTH },
	{ "vm_zone_stat", KTI_TYPEDEF, "atomic_long_t", false, ANY_LENGTH },
	{ "vmap_area_list", KTI_STRUCT, "list_head", false, 0 },
	{ "vmap_area_root", KTI_STRUCT, "rb_root", false, 0 },
	{ "vmap_nodes", KTI_STRUCT, "vmap_node", true, 0 },
};

static struct kti_program *program_of(struct kti_type_source *source)
{
	return &KTI_CONTAINER(source, struct kti_linux, types)->target.program;
}

static struct kti_error *find(struct kti_type_source *source, enum kti_kind kind, const char *name,
			      struct kti_type **type)
{
	source = kti_btf_types(program_of(source)->btf);
	return source->find(source, kind, name, type);
}

static struct kti_error *enum_of(struct kti_type_source *source, const char *enumerator,
				 struct kti_type **type)
{
	source = kti_btf_types(program_of(source)->btf);
	return source->enum_of(source, enumerator, type);
}

static struct kti_error *declare(struct kti_type_source *source, const struct variable *variable,
				 struct kti_type **type)
{
	struct kti_program *program = program_of(source);

	if (variable->kind == KTI_INT)
		*type = kti_type_integer(&program->arena, variable->type, 1, false);
	else
		KTI_TRY(find(source, variable->kind, variable->type, type));
	if (*type && variable->is_pointer)
		*type = kti_type_pointer(&program->arena, *type, program->arch->word_size);
	if (*type && variable->length) {
		*type = kti_type_array(&program->arena, *type,
				       (uint64_t)KTI_MAX(variable->length, 0));
		(*type)->is_incomplete = variable->length == ANY_LENGTH;
	}
	return NULL;
}

static struct kti_error *look_up(struct kti_type_source *source, const struct kti_symbol *symbol,
				 struct kti_type **type)
{
	struct kti_program *program = program_of(source);
	struct kti_type_source *btf = kti_btf_types(program->btf);
	size_t namesakes = 0;

	*type = NULL;
	/* Both go by the name alone, so they cannot tell static variables or functions apart. */
	kti_symtab_find(&program->kernel.symtab, symbol->name, &namesakes);
	if (namesakes > 1 && !symbol->is_global)
		return NULL;
	if (symbol->is_code || kti_span_has(program->kernel.percpu, symbol->address))
		return btf->type_of(btf, symbol, type);
	for (size_t i = 0; i < KTI_COUNT(variables); i++)
		if (!strcmp(variables[i].name, symbol->name))
			return declare(source, &variables[i], type);
	return NULL;
}

static struct kti_error *type_of(struct kti_type_source *source, const struct kti_symbol *symbol,
				 struct kti_type **type)
{
	struct kti_program *program = program_of(source);
	struct kti_map *known = &kti_linux_of(program)->symbol_types;

	if ((*type = kti_map_get(known, NULL, (uintptr_t)symbol)))
		return NULL;
	KTI_TRY(look_up(source, symbol, type));
	if (!*type && program->download_id)
		KTI_TRY(kti_program_download_type(program, symbol, type));
	if (*type)
		kti_map_add(known, NULL, (uintptr_t)symbol, *type);
	return NULL;
}

/* The image's copy costs nothing to read. */
static struct kti_error *find_btf(struct kti_program *program, struct kti_cursor *bytes)
{
	struct kti_span span = kti_linux_span(program, "__start_BTF", "__stop_BTF");
	struct kti_image *image = program->kernel.image;
	struct kti_error *err = NULL;
	struct kti_section section;

	if (image && kti_succeeded(kti_image_section(image, ".BTF", &section))) {
		*bytes = section.bytes;
		return NULL;
	}
	if (!kti_program_symbol(program, "init_task"))
		return kti_error(
			KTI_ENOTFOUND,
			"the kernel was built without CONFIG_KALLSYMS_ALL, so the dump has "
			"the names of its functions but not of its variables");
	if (!span.size || span.size > MAX_BTF_SIZE || program->kernel.dwarf)
		return kti_error(KTI_ENOTFOUND, "the kernel was built without BTF, so the dump has "
						"its symbols but not its types");
	*bytes = kti_read_bytes(program, span.start, span.size, &program->arena, &err);
	kti_linux_check_table(span.start, *bytes, "BTF", &err);
	return kti_error_wrap(err, "the kernel's own types");
}

struct kti_error *kti_linux_read_btf(struct kti_program *program)
{
	struct kti_linux *kernel = kti_linux_of(program);
	struct kti_cursor bytes = { 0 };

	KTI_TRY(find_btf(program, &bytes));
	KTI_TRY(kti_btf_open(bytes, program->arch->word_size, &program->btf));
	kernel->types = (struct kti_type_source){ find, type_of, enum_of, NULL };
	program->quick_types = &kernel->types;
	if (!program->types)
		program->types = &kernel->types;
	return NULL;
}
