/* Which of a process's mappings are ELF files, from its memory alone. */
#include <elf.h>
#include <string.h>

#include "inspect/kernel/process/process.h"

#define FIRST_PAGE 4096

/* Cores hold the first page of each such file, for the sake of its build id. */
static struct kti_cursor first_page(struct kti_user *user, uint64_t address)
{
	struct kti_program *program = &user->target.program;
	uint8_t *bytes = kti_arena_alloc(&program->arena, FIRST_PAGE, 1);
	size_t len = 0;

	kti_error_free(kti_memory_read(user->held, address, bytes, FIRST_PAGE, &len));
	return (struct kti_cursor){ bytes, len, program->arch->big_endian, false };
}

#define FIELD(bytes, type, member) \
	number_at(bytes, offsetof(type, member), sizeof(((type *)0)->member))

static uint64_t number_at(struct kti_cursor bytes, size_t offset, size_t size)
{
	struct kti_cursor field = kti_cursor_slice(bytes, offset, size);

	return kti_take(&field, size);
}

/* Returns how far its segments reach, which is past the mappings if it has zeroed data. */
static uint64_t read_headers(struct kti_user *user, struct kti_cursor page,
			     struct kti_loaded *object)
{
	struct kti_arena *arena = &user->target.program.arena;
	struct kti_cursor table =
		kti_cursor_slice(page, FIELD(page, Elf64_Ehdr, e_phoff), FIRST_PAGE);
	uint64_t first = UINT64_MAX, end = 0;

	for (uint64_t left = FIELD(page, Elf64_Ehdr, e_phnum); left && !table.bad; left--) {
		struct kti_cursor entry = kti_take_bytes(&table, sizeof(Elf64_Phdr));
		uint64_t type = FIELD(entry, Elf64_Phdr, p_type);
		uint64_t address = FIELD(entry, Elf64_Phdr, p_vaddr);

		if (type == PT_LOAD) {
			first = KTI_MIN(first, address);
			end = KTI_MAX(end, address + FIELD(entry, Elf64_Phdr, p_memsz));
		} else if (type == PT_NOTE && !object->build_id) {
			struct kti_cursor notes = kti_cursor_slice(
				page, FIELD(entry, Elf64_Phdr, p_offset), FIRST_PAGE);

			notes = kti_take_bytes(&notes, FIELD(entry, Elf64_Phdr, p_filesz));
			object->build_id = kti_build_id_in(notes, arena);
		}
	}
	return end > first ? end - first : 0;
}

/* Without its first page, a file is told by its name. */
static bool is_object(const struct kti_user *user, struct kti_cursor page,
		      const struct kti_loaded *object)
{
	return page.left >= SELFMAG ? !memcmp(page.at, ELFMAG, SELFMAG)
				    : kti_span_has(object->span, user->process.headers) ||
					      (object->path && strstr(object->path, ".so"));
}

static void add_object(struct kti_user *user, struct kti_loaded object)
{
	struct kti_cursor page = first_page(user, object.span.start);

	if (!is_object(user, page, &object))
		return;

	uint64_t size = read_headers(user, page, &object);

	object.span.size = KTI_MAX(object.span.size, size);
	*KTI_PUSH(&user->target.program.arena, &user->objects) = object;
}

/* lld can put several segments in the file's first page, so only a gap or another file ends a run.
 */
static bool goes_on(const struct kti_mapping *last, const struct kti_mapping *next)
{
	return !strcmp(last->path, next->path) &&
	       (next->offset || (!last->offset && last->span.size <= FIRST_PAGE &&
				 next->span.start == last->span.start + last->span.size));
}

void kti_user_find_objects(struct kti_user *user)
{
	const struct kti_mapping *all = user->process.mappings.items;

	for (size_t first = 0, last; first < user->process.mappings.count; first = last + 1) {
		for (last = first; last + 1 < user->process.mappings.count &&
				   goes_on(&all[last], &all[last + 1]);)
			last++;

		uint64_t size = all[last].span.start + all[last].span.size - all[first].span.start;

		/* One that is mapped in one piece is only being read. */
		if (!all[first].offset && last > first)
			add_object(user,
				   (struct kti_loaded){ .span = { all[first].span.start, size },
							.data = all[last].span,
							.path = all[first].path });
	}
	if (user->process.vdso)
		add_object(user, (struct kti_loaded){ .span.start = user->process.vdso });
	KTI_EACH(object, &user->objects)
		if (kti_span_has(object->span, user->process.headers))
			user->program = object;
}
