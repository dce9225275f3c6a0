/* The adapter for Linux. It asks types for members by name, and never tests a version.
 *
 * Each folder has the subjects of one part of the kernel, and subjects.c lists them. A subject's
 * header has the iterators that other subjects may use. */
#ifndef KTI_LINUX_H
#define KTI_LINUX_H

#include "inspect/base/map.h"
#include "inspect/debug/object/list.h"
#include "inspect/model/explorer.h"
#include "inspect/os/adapter.h"
#include "inspect/os/linux/arch/arch.h"

struct kti_linux_task_place {
	uint64_t task, stack;
};

typedef KTI_VECTOR(struct kti_linux_task_place) kti_linux_task_places;

struct kti_linux {
	struct kti_target target;
	const struct kti_core *core;
	const struct kti_linux_arch *arch;
	struct kti_cursor info; /* VMCOREINFO */
	uint64_t page_size;
	struct kti_paging paging;
	struct kti_map vmalloc_pages; /* the address of each page that vmalloc owns, by its PFN */
	bool knows_vmalloc_pages;
	uint64_t panicked_ns; /* moment.c's; 0 until the log has been read */
	/* Each task's structure and stack, once all have been read from a dump. */
	kti_linux_task_places task_places;

	struct kti_search_options images;
	struct kti_image *named_image; /* from when it is found until it is loaded */
	struct kti_cursor
		given_btf; /* from a file; empty if there is none, or the kernel's own serves */
	struct kti_type_source bare_types;
	struct kti_error *no_symbols; /* why kallsyms could not be read, or NULL */

	struct kti_linux_variables *variables;   /* NULL unless kallsyms lacks them */
	struct kti_linux_unwinding *unwinding;   /* NULL until it is needed */
	struct kti_linux_rss_layout *rss_layout; /* the same */
};

static inline struct kti_linux *kti_linux_of(struct kti_program *program)
{
	return KTI_CONTAINER(program, struct kti_linux, target.program);
}

/* From one symbol up to another. Empty if either is missing. */
struct kti_span kti_linux_span(struct kti_program *program, const char *first, const char *last);

#endif
