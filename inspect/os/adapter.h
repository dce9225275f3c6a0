/* How a target is handed to its kernel's adapter. */
#ifndef KTI_ADAPTER_H
#define KTI_ADAPTER_H

#include "inspect/live/proc.h"
#include "inspect/model/subject.h"

struct kti_input {
	const struct kti_open_options *options;
	struct kti_file file;
	kti_files parts;
	kti_paths members; /* of a pstore folder */
	struct kti_arena arena;
	const struct kti_core *core; /* NULL unless the file is a core */
	struct kti_cursor armour;    /* the lines of a text that may be of libkt's records */
	const char *damage;          /* what a text lacks, or NULL */
	struct kti_target *previous; /* the same machine at its last stop, or NULL */
};

/* An adapter leaves *target NULL if the input is not its kernel's. Otherwise it calls
 * kti_adapter_new, and sets *target even if it then fails. */
typedef struct kti_error *kti_adapter_fn(struct kti_input *input, struct kti_target **target);

kti_adapter_fn kti_kt_open, kti_linux_open, kti_xnu_open, kti_text_open, kti_process_open,
	kti_device_open;

/* Allocate an adapter's structure of `size` bytes, which takes over the input's file and arena. */
void *kti_adapter_new(struct kti_input *input, size_t size, const struct kti_target_ops *ops,
		      const struct kti_program_ops *program_ops);

/* The thread of a task, with the task as its `own`. */
struct kti_thread kti_thread_of_task(const struct kti_task *task, struct kti_arena *arena);

/* At a new stop of a live kernel, take over the symbols and types that the last stop loaded.
 * Returns false unless the target's `build_id` and the load offset show that the kernel is the
 * same. */
bool kti_adapter_inherit(struct kti_target *target, const struct kti_input *input,
			 uint64_t load_offset);

/* Complete `wanted` with the target's machine, build id, release and path. */
struct kti_wanted_image kti_adapter_wanted(const struct kti_target *target,
					   struct kti_wanted_image wanted);
/* Find the target's image. Finding none is no failure unless the user named one: *image is then
 * NULL, and the program's `no_dwarf_reason` says why. */
KTI_CHECKED struct kti_error *kti_adapter_search(struct kti_target *target,
						 const struct kti_search_options *options,
						 struct kti_wanted_image wanted,
						 struct kti_image **image);
/* The same, and give the image to the program. */
KTI_CHECKED struct kti_error *kti_adapter_find_image(struct kti_target *target,
						     const struct kti_input *input,
						     struct kti_wanted_image wanted,
						     uint64_t load_offset);

/* By tid. */
void kti_sort_threads(kti_threads *threads);

/* `crashed_cpu`, for a target that never knows one. */
static inline void kti_no_crashed_cpu(struct kti_query *q, int *cpu)
{
	(void)q;
	*cpu = KTI_UNKNOWN;
}

#endif
