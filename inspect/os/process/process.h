/* The adapter for a Linux process: its core, or itself. The program stands where a kernel would,
 * and its shared objects are the modules. */
#ifndef KTI_PROCESS_H
#define KTI_PROCESS_H

#include "inspect/live/proc.h"
#include "inspect/os/adapter.h"

/* An ELF file that is mapped. */
struct kti_loaded {
	struct kti_span span;
	struct kti_span data; /* its last mapping */
	const char *path;     /* NULL for the vDSO */
	const char *build_id; /* NULL if it has none, or the core lacks its first page */

	bool was_sought;
	struct kti_image *debug; /* with its symbols, until a module takes that over */
	struct kti_image *file;  /* the file with the code and constants, or NULL */
	const char *why_missing;
	uint64_t bias;
};

struct kti_user {
	struct kti_target target;
	struct kti_process process;
	struct kti_memory memory, *held; /* `held` lacks what only the files have */
	struct kti_search_options images;
	KTI_VECTOR(struct kti_loaded) objects;
	struct kti_loaded *program; /* may be NULL */
	const char *other_tracer;   /* an object with a copy of the tracer that is not read */
};

static inline struct kti_user *kti_user_of(struct kti_program *program)
{
	return KTI_CONTAINER(program, struct kti_user, target.program);
}

/* objects.c */

void kti_user_find_objects(struct kti_user *user);
/* NULL if the address is in none. */
struct kti_loaded *kti_user_object_at(struct kti_user *user, uint64_t address);
/* The first image among the user's paths, preferring one that is no shared object, or NULL. */
const char *kti_user_named_program(const struct kti_user *user);

/* files.c */
extern const struct kti_program_ops kti_user_program_ops;
struct kti_error *kti_user_read(struct kti_memory *memory, uint64_t address, void *buffer,
				size_t *len);

#endif
