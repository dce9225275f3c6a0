#include "inspect/os/linux/ftrace/constants.h"

#include <string.h>

struct constant {
	uint64_t value;
	bool is_ambiguous;
};

struct scope {
	struct kti_constants *constants;
	const struct kti_module *module;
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

static bool has_btf(struct kti_constants *constants, struct kti_module *module)
{
	struct kti_module *owner = module ? module : &constants->program->kernel;

	kti_program_load_btf(constants->program, owner);
	if (owner->btf && kti_map_add(&constants->known, NULL, (uintptr_t)module, owner))
		kti_btf_enumerators(owner->btf, learn, &(struct scope){ constants, module });
	return owner->btf;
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
