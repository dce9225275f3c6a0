#include "panic/items.h"
#include "panic/config.h"

static void encode_text(struct kt_encoder *encoder, enum kt_item_type type, const char *text,
			size_t size)
{
	if (text && *text)
		kt_encode_item(encoder, type, text, kt_text_len(text, size));
}

void kt_encode_system(struct kt_encoder *encoder)
{
	const bool has_masks = !KT_IS_SMALL || kt_signature_mask(false);
	unsigned cpus = 0;

	for (unsigned cpu = 0; cpu < KT_MAX_CPUS; cpu++)
		cpus += kt_stop_is_online(cpu);
	kt_encode_open(encoder, KT_ITEM_SYSTEM, has_masks ? 32 : 16);
	kt_encode_number(encoder, KT_ARCH_ELF_MACHINE, 2);
	kt_encode_number(encoder, sizeof(uintptr_t), 1);
	kt_encode_number(encoder, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__, 1);
	kt_encode_number(encoder, cpus, 4);
	kt_encode_number(encoder, kt_settings.config.load_offset, 8);
	if (has_masks) {
		kt_encode_number(encoder, kt_signature_mask(false), 8);
		kt_encode_number(encoder, kt_signature_mask(true), 8);
	}
	kt_encode_close(encoder);

	if (kt_settings.build_id_len && kt_settings.build_id_len <= KT_BUILD_ID_MAX)
		kt_encode_item(encoder, KT_ITEM_BUILD_ID, kt_settings.build_id,
			       kt_settings.build_id_len);
	encode_text(encoder, KT_ITEM_RELEASE, KT_SETTING(release), KT_RELEASE_SIZE);
	encode_text(encoder, KT_ITEM_IMAGE_PATH, KT_SETTING(image_path), KT_IMAGE_PATH_SIZE);
}

void kt_encode_thread(struct kt_encoder *encoder, struct kt_thread_walk *walk)
{
	struct kt_thread *thread = &walk->thread;
	uint64_t known = thread->known_regs & KT_REGS_ALL;
	size_t count = 0;

	kt_encode_open(encoder, KT_ITEM_THREAD, 48 + KT_THREAD_NAME_SIZE);
	kt_encode_number(encoder, thread->tid, 8);
	kt_encode_number(encoder, thread->pid, 8);
	kt_encode_number(encoder, walk->handle, 8);
	kt_encode_number(encoder, walk->cpu, 4);
	kt_encode_number(encoder, thread->state, 2);
	kt_encode_number(encoder, walk->flags, 2);
	kt_encode_bytes(encoder, thread->name, KT_THREAD_NAME_SIZE);
	kt_encode_number(encoder, thread->waits_for, 8);
	kt_encode_number(encoder, thread->owner, 8);
	kt_encode_close(encoder);

	for (uint64_t rest = known; rest; rest >>= 1)
		count += rest & 1;
	kt_encode_open(encoder, KT_ITEM_REGS, 16 + 8 * count);
	kt_encode_number(encoder, thread->tid, 8);
	kt_encode_number(encoder, known, 8);
	for (size_t slot = 0; known; slot++, known >>= 1)
		if (known & 1)
			kt_encode_number(encoder, *kt_reg(&thread->regs, slot), 8);
	kt_encode_close(encoder);
}
