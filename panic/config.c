#include "panic/config.h"
#include "panic/services.h"
#include "stub/base/base.h"
#include "stub/base/dump_buffer.h"
#include "stub/base/format.h"
#include "stub/stop/stop.h"

#define NT_GNU_BUILD_ID 3

struct build_id_note {
	uint32_t owner_size;
	uint32_t size;
	uint32_t type;
	char owner[4];
	uint8_t id[];
};

int kt_panic_init(const struct kt_panic_config *config)
{
	const struct build_id_note *note = config->build_id_note;

	if (!config->record_buffer || config->record_size < KT_PANIC_MIN_RECORD_SIZE ||
	    (config->dump_buffer && config->dump_size / KT_DUMP_BLOCK < (KT_IS_SMALL ? 1 : 2)) ||
	    (KT_IS_SMALL && (!config->stack || config->stack_size < KT_PANIC_MIN_STACK_SIZE)))
		return KT_EINVAL;
	if (note && (note->type != NT_GNU_BUILD_ID || note->owner_size != sizeof(note->owner) ||
		     note->size > KT_BUILD_ID_MAX))
		return KT_EINVAL;

#if KT_IS_SMALL
	kt_settings.build_id = note ? note->id : NULL;
	kt_stop_stack_top =
		(void *)(((uintptr_t)config->stack + config->stack_size) & ~(uintptr_t)15);
#else
	kt_format(kt_settings.release, sizeof(kt_settings.release), "%s",
		  config->release ? config->release : "");
	kt_format(kt_settings.image_path, sizeof(kt_settings.image_path), "%s",
		  config->image_path ? config->image_path : "");
	if (note)
		__builtin_memcpy(kt_settings.build_id, note->id, note->size);
#endif
	kt_settings.build_id_len = note ? note->size : 0;
	kt_settings.config = *config;
	if (!KT_IS_SMALL) {
		kt_dump_buffer = config->dump_buffer;
		kt_publish_core_services();
	}
	return 0;
}
