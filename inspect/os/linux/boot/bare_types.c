/* The few types that unwinding a running CPU needs, for a kernel that has symbols and no types.
 * Their layouts are fixed by the hardware, or have not changed since they were made. */
#include <stdlib.h>
#include <string.h>

#include "inspect/os/linux/boot/boot.h"

#define MAX_CPUS 65536

/* As kti_linux_arch's `bare_layout` says. */
static struct kti_type *build(struct kti_program *program, const char *tag, const char *members)
{
	struct kti_arena *arena = &program->arena;
	struct kti_type *type = KTI_NEW(arena, struct kti_type);
	uint64_t offset = 0;

	*type = (struct kti_type){ .kind = KTI_STRUCT, .name = tag, .has_members_loaded = true };
	for (const char *at = members; *at; at += strcspn(at, " "), at += *at == ' ') {
		size_t len = strcspn(at, ":[ ");
		long width = at[len] == ':' ? strtol(at + len + 1, NULL, 10)
					    : 8 * (long)program->arch->word_size;
		uint64_t bits = (uint64_t)labs(width),
			 count = at[len] == '[' ? strtoull(at + len + 1, NULL, 10) : 0;
		struct kti_type *number =
			kti_type_integer(arena, "long", (bits + 7) / 8, width < 0);

		*KTI_PUSH(arena, &type->members) =
			(struct kti_member){ kti_arena_text(arena, at, len),
					     count ? kti_type_array(arena, number, count) : number,
					     offset, bits % 8 ? (unsigned)bits : 0 };
		offset += bits * KTI_MAX(count, 1);
	}
	type->size = (offset + 7) / 8;
	return type;
}

static const char *members_of(struct kti_program *program, const char *tag)
{
	const struct kti_linux_arch *arch = kti_linux_of(program)->arch;

	if (!strcmp(tag, "atomic_t"))
		return "counter:-32";
	if (strcmp(tag, "cpumask") != 0)
		return arch->bare_layout ? arch->bare_layout(program, tag) : NULL;

	struct kti_query q = kti_query_of(program, NULL);
	uint64_t count = kti_read(&q, kti_global(&q, "nr_cpu_ids", "unsigned int"), "");

	return kti_succeeded(q.error) && count && count <= MAX_CPUS
		       ? kti_arena_format(&program->arena, "bits[%" PRIu64 "]",
					  (count - 1) / (8 * (uint64_t)program->arch->word_size) +
						  1)
		       : NULL;
}

static struct kti_error *find(struct kti_type_source *source, enum kti_kind kind, const char *name,
			      struct kti_type **type)
{
	struct kti_program *program =
		&KTI_CONTAINER(source, struct kti_linux, bare_types)->target.program;
	const char *members = NULL;

	*type = kti_map_get(&program->declared, name, kind);
	if (*type || kind != (strcmp(name, "atomic_t") ? KTI_STRUCT : KTI_TYPEDEF) ||
	    !(members = members_of(program, name)))
		return NULL;
	*type = build(program, kti_arena_format(&program->arena, "%s", name), members);
	kti_map_add(&program->declared, (*type)->name, kind, *type);
	return NULL;
}

void kti_linux_use_bare_types(struct kti_linux *kernel)
{
	kernel->bare_types = (struct kti_type_source){ .find = find };
	kernel->target.program.bare_types = &kernel->bare_types;
}
