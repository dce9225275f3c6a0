/* Finds the kernel image and the modules that belong to a target. */
#ifndef KTI_SEARCH_H
#define KTI_SEARCH_H

#include "inspect/base/report.h"
#include "inspect/debug/image/image.h"

/* What the user asked for. */
struct kti_search_options {
	const char *const *paths; /* images, or folders of them */
	size_t path_count;
	bool disabled; /* use no image */
	bool force;    /* use the first file in `paths` even if it does not match */
};

/* What the target says of its kernel. Each string may be NULL. */
struct kti_wanted_image {
	unsigned machine; /* 0 for any */
	const char *build_id;
	bool is_id_padded; /* the id was cut or zero-padded to a fixed size */
	const char *release;
	const char *recorded_path;
	const char *target_path; /* look beside this */
	/* The release that an image says it is, or NULL. */
	const char *(*release_of)(struct kti_image *image);
	/* For a target that states no build id: the one that its memory has where this image has
	 * its own. "" if something else is there, and NULL if that cannot be told. It may be NULL.
	 */
	const char *(*loaded_id)(void *arg, struct kti_image *image);
	void *arg;
	/* If not NULL, this is set to the build id in place of asking debuginfod for it. */
	const char **put_off;
	const char *package; /* the package that has the image */
	bool has_modules;    /* so the user's paths may be for those alone */
	bool has_user_code;  /* or for its processes' programs */

	/* The name, if a module is wanted. The build id is then the module's. */
	const char *module;
	const char *kernel_path; /* look around this */
};

/* Look in the user's paths or, if there are none, in the usual places and then with debuginfod.
 * A stripped image and its debug file make one image, even if the user named only one of them.
 * Fails with KTI_ENOTFOUND, and says what to do, if those have no match; with another code if the
 * user's paths have none. */
KTI_CHECKED struct kti_error *kti_search_image(const struct kti_search_options *options,
					       const struct kti_wanted_image *wanted,
					       struct kti_report *report, struct kti_image **image);

/* Look in the user's paths and then in the usual places, by name and then by build id. *image may
 * be one with no DWARF even after a failure. */
KTI_CHECKED struct kti_error *kti_search_module(const struct kti_search_options *options,
						const struct kti_wanted_image *wanted,
						struct kti_report *report,
						struct kti_image **image);

#endif
