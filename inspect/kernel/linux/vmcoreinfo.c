/* VMCOREINFO: lines of KEY=VALUE that the kernel keeps for dump tools. */
#include <stdlib.h>
#include <string.h>

#include "inspect/kernel/linux/linux.h"

#define OWNER "VMCOREINFO"
#define PAGE_SIZE 4096

/* QEMU copies the note only if it has a vmcoreinfo device. The kernel's own starts a page. */
static struct kti_cursor search_memory(const struct kti_core *core)
{
	const size_t owner_at = 12;

	KTI_EACH(segment, &core->by_physical.list) {
		for (uint64_t offset = (0 - segment->start) % PAGE_SIZE;
		     offset + PAGE_SIZE <= segment->bytes.left && !kti_interrupted;
		     offset += PAGE_SIZE) {
			struct kti_cursor page =
				kti_cursor_slice(segment->bytes, offset, UINT16_MAX);
			struct kti_note note;

			if (!memcmp(page.at + owner_at, OWNER, sizeof(OWNER)) &&
			    kti_take_note(&page, &note) && note.payload.left)
				return note.payload;
		}
	}
	return (struct kti_cursor){ 0 };
}

struct kti_cursor kti_vmcoreinfo_find(const struct kti_core *core)
{
	const struct kti_note *note = kti_core_note(core, OWNER, 0, NULL);

	return note && note->payload.left ? note->payload : search_memory(core);
}

/* A line with no newline has been cut short, and does not count. */
const char *kti_vmcoreinfo_text(struct kti_cursor info, const char *key, struct kti_arena *arena)
{
	size_t key_len = strlen(key);

	for (const uint8_t *end; info.left && (end = memchr(info.at, '\n', info.left));
	     kti_take(&info, 1)) {
		struct kti_cursor line = kti_take_bytes(&info, (size_t)(end - info.at));

		if (line.left > key_len && !memcmp(line.at, key, key_len) &&
		    line.at[key_len] == '=')
			return kti_arena_text(arena, (const char *)line.at + key_len + 1,
					      line.left - key_len - 1);
	}
	return NULL;
}

bool kti_vmcoreinfo_number(struct kti_cursor info, const char *key, int base, uint64_t *value)
{
	struct kti_arena arena = { 0 };
	const char *text = kti_vmcoreinfo_text(info, key, &arena);
	char *end = NULL;
	uint64_t number = text ? strtoull(text, &end, base) : 0; /* which takes a minus sign too */
	bool found = text && end != text && !*end;

	if (found)
		*value = number;
	kti_arena_free(&arena);
	return found;
}
