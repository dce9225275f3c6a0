#include "stub/sanitize/globals.h"

#include "stub/sanitize/object.h"
#include "stub/sanitize/shadow.h"

/* The globals of any further files are checked, but not named. */
#define MAX_FILES 1024

static struct file {
	const struct kt_global *_Atomic globals;
	atomic_size_t count;
} files[MAX_FILES];

void kt_globals_add(const struct kt_global *globals, size_t count)
{
	for (const struct kt_global *global = globals; global < globals + count; global++) {
		kt_shadow_fill(global->start, global->padded_size, KT_POISON_GLOBAL);
		kt_shadow_grant(global->start, global->size);
	}
	for (struct file *file = files; file < files + MAX_FILES; file++) {
		if (atomic_compare_exchange_strong(&file->globals,
						   &(const struct kt_global *){ NULL }, globals)) {
			file->count = count;
			return;
		}
	}
}

void kt_globals_remove(const struct kt_global *globals, size_t count)
{
	for (const struct kt_global *global = globals; global < globals + count; global++)
		kt_shadow_fill(global->start, global->padded_size, 0);
	for (struct file *file = files; file < files + MAX_FILES; file++) {
		if (file->globals == globals) {
			file->count = 0;
			file->globals = NULL;
		}
	}
}

/* The red zone after one global is also before the next, so the nearer of them is the answer. */
bool kt_find_global(uintptr_t address, struct kt_object *object)
{
	struct kt_global global, nearest = { 0 };
	size_t least = SIZE_MAX;
	bool is_among_them = false;

	for (const struct file *file = files; file < files + MAX_FILES; file++) {
		for (size_t i = 0; i < file->count; i++) {
			/* Its module may be on its way out. */
			if (kt_port_read(&global, (uintptr_t)file->globals + i * sizeof(global),
					 sizeof(global)) < sizeof(global))
				continue;

			size_t distance = kt_distance(address, global.start, global.size);

			is_among_them |= address - global.start < global.padded_size;
			if (distance < least) {
				least = distance;
				nearest = global;
			}
		}
	}
	if (!is_among_them)
		return false;
	object->kind = KT_OBJECT_GLOBAL;
	object->start = nearest.start;
	object->size = nearest.size;
	kt_copy_text(object->name, sizeof(object->name), nearest.name);
	return true;
}
