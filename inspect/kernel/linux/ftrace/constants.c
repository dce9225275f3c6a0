#include "inspect/kernel/linux/ftrace/constants.h"

#include <string.h>

#define MAX_BTF_SIZE ((uint64_t)64 << 20)

struct constant {
	uint64_t value;
	bool is_ambiguous;
};

/* It is in the map under no name, once its enumerators have been sought. */
struct scope {
	struct kti_constants *constants;
	const struct kti_module *module;
	bool has_btf;
};

static void learn(struct kti_enumerator enumerator, void *arg)
{
	struct scope *scope = arg;
	struct kti_map *known = &scope->constants->known;
	struct constant *constant = kti_map_get(known, enumerator.name, (uintptr_t)scope->module);

	if (!constant) {
		constant = KTI_NEW(scope->constants->arena, struct constant);
		constant->value = enumerator.value;
		kti_map_add(known, enumerator.name, (uintptr_t)scope->module, constant);
	}
	constant->is_ambiguous |= constant->value != enumerator.value;
}

/* Empty if the kernel has none for it. */
static struct kti_cursor btf_of(struct kti_constants *constants, const struct kti_module *module)
{
	struct kti_program *program = constants->program;
	struct kti_error *err = NULL;
	struct kti_object head = kti_struct_at(
		program, "list_head", kti_linux_address(program, "btf_modules", &err), &err);
	struct kti_cursor bytes = { 0 };
	kti_objects all = { 0 };

	if (!err)
		err = kti_list_collect(head, "btf_module", "list", constants->arena, &all);
	KTI_EACH(entry, &all) {
		if (kti_read(*entry, "module", &err) != module->address)
			continue;

		uint64_t size = kti_read(*entry, "btf.data_size", &err);

		bytes = kti_read_bytes(program, kti_read(*entry, "btf.data", &err),
				       KTI_MIN(size, MAX_BTF_SIZE), constants->arena, &err);
		break;
	}
	kti_error_free(err);
	return bytes;
}

static bool has_btf(struct kti_constants *constants, const struct kti_module *module)
{
	struct kti_btf *btf = constants->program->btf;
	struct scope *scope = kti_map_get(&constants->known, NULL, (uintptr_t)module);

	if (scope || !btf)
		return scope && scope->has_btf;
	scope = KTI_NEW(constants->arena, struct scope);
	*scope = (struct scope){ constants, module, false };
	kti_map_add(&constants->known, NULL, (uintptr_t)module, scope);

	struct kti_cursor added = module ? btf_of(constants, module) : (struct kti_cursor){ 0 };

	return scope->has_btf = kti_succeeded(
		       kti_btf_enumerators(btf, module ? &added : NULL, learn, scope));
}

static bool find_in_dwarf(struct kti_dwarf *dwarf, const char *name, uint64_t *value)
{
	struct kti_type_source *types = dwarf ? kti_dwarf_types(dwarf) : NULL;
	struct kti_type *type = NULL;

	if (!types || !kti_succeeded(types->enum_of(types, name, &type)) || !type ||
	    !kti_succeeded(kti_type_resolve(&type)))
		return false;
	KTI_EACH(enumerator, &type->enumerators) {
		*value = enumerator->value;
		if (!strcmp(enumerator->name, name))
			return true;
	}
	return false;
}

bool kti_constants_find(struct kti_constants *constants, struct kti_module *module,
			const char *name, uint64_t *value)
{
	struct kti_program *program = constants->program;

	if (!has_btf(constants, module)) {
		if (module)
			kti_program_load_image(program, module);
		return find_in_dwarf(module ? module->dwarf : program->kernel.dwarf, name, value);
	}

	const struct constant *constant = kti_map_get(&constants->known, name, (uintptr_t)module);

	/* A module's BTF leaves out what the kernel's has. */
	if (!constant && has_btf(constants, NULL))
		constant = kti_map_get(&constants->known, name, 0);
	*value = constant ? constant->value : 0;
	return constant && !constant->is_ambiguous;
}
