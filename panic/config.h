/* What the kernel told kt_panic_init. */
#ifndef KT_PANIC_CONFIG_H
#define KT_PANIC_CONFIG_H

#include <kt/panic.h>
#include <kt/stackshot.h>

#define KT_BUILD_ID_MAX 64

/* The strings are copied, so that a panic follows no pointer for them. */
struct kt_settings {
	struct kt_panic_config config;
	char release[128];
	char image_path[256];
	uint8_t build_id[KT_BUILD_ID_MAX];
	size_t build_id_len;
	const struct kt_stackshot *(*take_stackshot)(void); /* NULL unless the kernel wants one */
};

extern struct kt_settings kt_settings;

#endif
