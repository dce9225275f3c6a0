/* BTF, with every named type loaded, sized and spelled. */
#include "inspect/debug/types/btf.h"
#include "tests/fuzz/host/harness.h"

struct visit {
	struct kti_type_source *types;
	enum kti_kind kind;
	struct kti_arena arena;
};

static void use(struct visit *visit, struct kti_type *type)
{
	struct kti_member member;

	kti_type_declare(&visit->arena, type, "name");
	kti_error_free(kti_type_size(type, &(uint64_t){ 0 }));
	kti_error_free(kti_type_member(type, "next", 4, &member));
}

static void look_up(const char *name, void *arg)
{
	struct visit *visit = arg;
	struct kti_type *type = NULL;

	if (kti_succeeded(visit->types->type_of(visit->types, &(struct kti_symbol){ .name = name },
						&type)) &&
	    type)
		use(visit, type);
	if (!kti_succeeded(visit->types->find(visit->types, visit->kind, name, &type)) || !type)
		return;
	use(visit, type);
	if (kti_succeeded(kti_type_resolve(&type)))
		KTI_EACH(member, &type->members)
			use(visit, member->type);
}

static void ignore(struct kti_enumerator enumerator, void *arg)
{
	(void)enumerator, (void)arg;
}

static void use_all(struct kti_btf *btf)
{
	static const enum kti_kind kinds[] = { KTI_STRUCT, KTI_UNION, KTI_ENUM, KTI_TYPEDEF };

	for (size_t i = 0; i < KTI_COUNT(kinds); i++) {
		struct visit visit = { .types = kti_btf_types(btf), .kind = kinds[i] };

		kti_btf_type_names(btf, kinds[i], look_up, &visit);
		kti_arena_free(&visit.arena);
	}
	kti_btf_enumerators(btf, ignore, NULL);
}

/* The bytes are read as a kernel's BTF, and again as that of a module which adds to it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct kti_cursor bytes = { .at = data, .left = size };
	struct kti_btf *btf, *added;

	if (!kti_succeeded(kti_btf_open(bytes, 8, NULL, &btf)))
		return 0;
	use_all(btf);
	if (kti_succeeded(kti_btf_open(bytes, 8, btf, &added)))
		use_all(added);
	kti_btf_close(added);
	kti_btf_close(btf);
	return 0;
}
