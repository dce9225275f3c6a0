#include "inspect/debug/image/unpacked.h"

#include <stdlib.h>

#include "inspect/io/stream.h"

#define MAX_SIZE ((size_t)2 << 30)

static struct kti_unpacked *in_use;

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

struct kti_error *kti_unpacked_get(const struct stat *file, struct kti_cursor packed,
				   struct kti_unpacked **unpacked)
{
	struct kti_unpacked new = { .file = *file, .users = 1, .next = in_use };

	for (*unpacked = in_use; *unpacked; *unpacked = (*unpacked)->next) {
		if (is_same_file(&(*unpacked)->file, file)) {
			(*unpacked)->users++;
			return NULL;
		}
	}
	if (!kti_is_packed(packed))
		return NULL;
	if (!kti_succeeded(kti_unpack(&packed, MAX_SIZE, &new.arena, &new.bytes))) {
		kti_arena_free(&new.arena);
		return kti_error(KTI_ECORRUPT, "it is compressed, and %s",
				 new.bytes.left < MAX_SIZE ? "corrupt or cut short"
							   : "too large to unpack");
	}
	*unpacked = in_use = kti_alloc(1, sizeof(new));
	*in_use = new;
	return NULL;
}

void kti_unpacked_put(struct kti_unpacked *unpacked)
{
	struct kti_unpacked **link = &in_use;

	if (!unpacked || --unpacked->users)
		return;
	while (*link != unpacked)
		link = &(*link)->next;
	*link = unpacked->next;
	kti_arena_free(&unpacked->arena);
	free(unpacked);
}
