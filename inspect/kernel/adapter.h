/* How a target is handed to its kernel's adapter. */
#ifndef KTI_ADAPTER_H
#define KTI_ADAPTER_H

#include "inspect/kernel/target.h"
#include "inspect/source/process.h"

struct kti_input {
	const struct kti_open_options *options;
	struct kti_file file;
	kti_files parts;
	kti_paths members; /* of a pstore folder */
	struct kti_arena arena;
	const struct kti_core *core; /* NULL unless the file is a core */
	struct kti_cursor armour;    /* the lines of a text that may be of libkt's records */
	const char *damage;          /* what a text lacks, or NULL */
};

/* An adapter leaves *target NULL if the input is not its kernel's. Otherwise it calls
 * kti_adapter_new, and sets *target even if it then fails. */
typedef struct kti_error *kti_adapter_fn(struct kti_input *input, struct kti_target **target);

kti_adapter_fn kti_kt_open, kti_linux_open, kti_xnu_open, kti_text_open, kti_process_open,
	kti_device_open;

/* Allocate an adapter's structure of `size` bytes, which takes over the input's file and arena. */
void *kti_adapter_new(struct kti_input *input, size_t size, const struct kti_target_ops *ops,
		      const struct kti_program_ops *program_ops);

/* Its `own` is the task. */
struct kti_thread kti_thread_of_task(const struct kti_task *task, struct kti_arena *arena);

/* Add what the target says of itself. */
struct kti_wanted_image kti_adapter_wanted(const struct kti_target *target,
					   struct kti_wanted_image wanted);
/* Find the target's image. Finding none is no failure unless the user named one: *image is then
 * NULL, and the program's `no_dwarf_reason` says why. */
KTI_CHECKED struct kti_error *kti_adapter_search(struct kti_target *target,
						 const struct kti_search_options *options,
						 struct kti_wanted_image wanted,
						 struct kti_image **image);
/* The same, and use it. */
KTI_CHECKED struct kti_error *kti_adapter_find_image(struct kti_target *target,
						     const struct kti_input *input,
						     struct kti_wanted_image wanted,
						     uint64_t load_offset);

#endif
