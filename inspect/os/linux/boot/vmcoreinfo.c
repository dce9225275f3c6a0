#include "inspect/os/linux/boot/vmcoreinfo.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/os/linux/boot/guest.h"

#define OWNER "VMCOREINFO"
#define MAX_SIZE 65536

struct kti_cursor kti_vmcoreinfo_at(struct kti_memory *physical, uint64_t address,
				    struct kti_arena *arena)
{
	const size_t owner_at = 12;
	char owner[sizeof(OWNER)];
	struct kti_note note;

	if (!kti_succeeded(
		    kti_memory_read(physical, address + owner_at, owner, sizeof(owner), NULL)) ||
	    memcmp(owner, OWNER, sizeof(OWNER)) != 0)
		return (struct kti_cursor){ 0 };

	uint8_t *bytes = kti_arena_alloc(arena, MAX_SIZE, 1);
	struct kti_cursor cursor = { .at = bytes };

	kti_error_free(kti_memory_read(physical, address, bytes, MAX_SIZE, &cursor.left));
	/* A note begins with its owner's length, whose high byte is 0. */
	cursor.big_endian = !*bytes;
	return kti_take_note(&cursor, &note) ? note.payload : (struct kti_cursor){ 0 };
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

static uint64_t require(struct kti_query *q, const char *kind, const char *name, int base)
{
	uint64_t value = 0;
	char key[128];

	snprintf(key, sizeof(key), "%s(%s)", kind, name);
	if (!kti_vmcoreinfo_number(kti_linux_of(q->program)->info, key, base, &value))
		kti_raise(q, KTI_ENOTFOUND, "VMCOREINFO lacks %s", key);
	return value;
}

uint64_t kti_vmcoreinfo_symbol(struct kti_query *q, const char *name)
{
	return require(q, "SYMBOL", name, 16);
}

uint64_t kti_vmcoreinfo_layout(struct kti_query *q, const char *kind, const char *name)
{
	return require(q, kind, name, 0);
}
