/* What the kernel told kt_panic_init. */
#ifndef KT_PANIC_CONFIG_H
#define KT_PANIC_CONFIG_H

#include <kt/panic.h>
#include <kt/stackshot.h>

#define KT_BUILD_ID_MAX 64

#define KT_RELEASE_SIZE 128
#define KT_IMAGE_PATH_SIZE 256

/* The full profile copies the strings, so that a panic follows no pointer for them. */
struct kt_settings {
	struct kt_panic_config config;
#if KT_IS_SMALL
	const uint8_t *build_id;
	void (*encode_log_tail)(void *encoder); /* may be NULL */
#else
	char release[KT_RELEASE_SIZE];
	char image_path[KT_IMAGE_PATH_SIZE];
	uint8_t build_id[KT_BUILD_ID_MAX];
#endif
	size_t build_id_len;
	const struct kt_stackshot *(*take_stackshot)(void); /* NULL unless the kernel wants one */
};

extern struct kt_settings kt_settings;

/* The release or the image's path, or perhaps NULL. */
#if KT_IS_SMALL
#define KT_SETTING(text) kt_settings.config.text
#else
#define KT_SETTING(text) kt_settings.text
#endif

#endif
