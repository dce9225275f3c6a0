/* The options that say how a target is opened, for the command line and the library alike. */
#ifndef KTI_SETTINGS_H
#define KTI_SETTINGS_H

#include "inspect/model/target.h"

/* Zeroed ones are the usual. */
struct kti_settings {
	struct kti_open_options options;
	KTI_VECTOR(const char *) image_paths;
	struct kti_arena arena;
};

enum kti_setting_kind {
	KTI_NO_SETTING,
	KTI_SETTING_FLAG,
	KTI_SETTING_VALUE,
};

/* A name has no dashes before it. */
enum kti_setting_kind kti_setting_kind(const char *name);
/* The value is copied. Fails with KTI_EUSAGE. */
KTI_CHECKED struct kti_error *kti_settings_set(struct kti_settings *settings, const char *name,
					       const char *value);

#endif
