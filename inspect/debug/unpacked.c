#include "inspect/debug/unpacked.h"

#include <stdlib.h>

#include "inspect/source/codec.h"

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
	KTI_TRY(kti_unpack_file(packed, &new.bytes, &new.size));
	if (!new.bytes)
		return NULL;
	/* The decoder's spare room counts against a limit on the address space. */
	new.bytes = kti_realloc(new.bytes, new.size + 1);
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
	free(unpacked->bytes);
	free(unpacked);
}
