/* The parts of `triage`: finding inputs, examining each in a process of its own, and the rows. */
#ifndef KTI_TRIAGE_H
#define KTI_TRIAGE_H

#include "inspect/command/command.h"

enum kti_triage_role {
	KTI_ROLE_OTHER,
	KTI_ROLE_CORE,
	KTI_ROLE_HEADER,      /* which has only the string that was given to panic() */
	KTI_ROLE_CAPTURE_LOG, /* of the kernel that saved the core */
};

struct kti_triage_file {
	const char *path;
	size_t rank;               /* the lowest tells most */
	enum kti_triage_role role; /* by its name */
};

struct kti_triage_input {
	const char *path;
	const char *error; /* why it is not to be opened, or NULL */
	bool was_found;    /* in a folder */
	bool is_accessory; /* such as a lock file or a vmlinux: it has no row unless it holds a
			      crash */
	KTI_VECTOR(struct kti_triage_file) files; /* of its crash, by rank; the first is `path` */
};

typedef KTI_VECTOR(struct kti_triage_input) kti_triage_inputs;

/* Append the path or, for a folder that is not one of pstore's, what is under it in order. */
void kti_triage_find(const char *path, struct kti_arena *arena, kti_triage_inputs *inputs);

/* Open a file, and return whether it is an archive that stands for a folder. If so, append its
 * members, and a failure if it is damaged. The caller closes the file in either case. */
bool kti_triage_find_members(const char *path, struct kti_file *archive, struct kti_arena *arena,
			     kti_triage_inputs *inputs);

/* Make the files of each crash into one input, and give every input its `files`. */
void kti_triage_gather(kti_triage_inputs *inputs, struct kti_arena *arena);

bool kti_triage_is_crash(const struct kti_value *row);

/* Write a line of JSON for each crash among the input's files, or copy a file of such lines. */
void kti_triage_examine(const struct kti_triage_input *input,
			const struct kti_search_options *images, FILE *out);

/* NULL if the line is not one of ours. */
struct kti_value *kti_triage_parse(const char *line, struct kti_arena *arena);
struct kti_value *kti_triage_failure(const char *path, const char *error, struct kti_arena *arena);

#endif
