/* Which of a process's mappings are ELF files, from its memory alone. */
#include <elf.h>
#include <limits.h>
#include <string.h>

#include "inspect/io/file.h"
#include "inspect/os/process/process.h"

#define FIRST_PAGE 4096
#define MAX_LINKS 16384

/* A core holds the first page of each mapped ELF file, for the sake of its build id. */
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

/* What an object's segment table says, in link-time addresses. */
struct layout {
	uint64_t first, end;
	struct kti_span data, dynamic;
	const char *build_id;
};

static struct layout read_layout(struct kti_cursor page, struct kti_arena *arena)
{
	struct kti_cursor table =
		kti_cursor_slice(page, FIELD(page, Elf64_Ehdr, e_phoff), FIRST_PAGE);
	struct layout layout = { .first = UINT64_MAX };

	for (uint64_t left = FIELD(page, Elf64_Ehdr, e_phnum); left && !table.bad; left--) {
		struct kti_cursor entry = kti_take_bytes(&table, sizeof(Elf64_Phdr));
		uint64_t type = FIELD(entry, Elf64_Phdr, p_type);
		struct kti_span span = { FIELD(entry, Elf64_Phdr, p_vaddr),
					 FIELD(entry, Elf64_Phdr, p_memsz) };

		if (type == PT_LOAD) {
			layout.first = KTI_MIN(layout.first, span.start);
			layout.end = KTI_MAX(layout.end, span.start + span.size);
			if (FIELD(entry, Elf64_Phdr, p_flags) & PF_W)
				layout.data =
					(struct kti_span){ span.start,
							   FIELD(entry, Elf64_Phdr, p_filesz) };
		} else if (type == PT_DYNAMIC) {
			layout.dynamic = span;
		} else if (type == PT_NOTE && !layout.build_id) {
			struct kti_cursor notes = kti_cursor_slice(
				page, FIELD(entry, Elf64_Phdr, p_offset), FIRST_PAGE);

			notes = kti_take_bytes(&notes, FIELD(entry, Elf64_Phdr, p_filesz));
			layout.build_id = kti_build_id_in(notes, arena);
		}
	}
	layout.first = KTI_MIN(layout.first, layout.end);
	return layout;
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

	struct layout layout = read_layout(page, &user->target.program.arena);

	/* .bss reaches past the file's mappings. */
	object.span.size = KTI_MAX(object.span.size, layout.end - layout.first);
	object.build_id = layout.build_id;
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

struct kti_loaded *kti_user_object_at(struct kti_user *user, uint64_t address)
{
	KTI_EACH(object, &user->objects)
		if (kti_span_has(object->span, address))
			return object;
	return NULL;
}

static void add_mapped(struct kti_user *user)
{
	const struct kti_mapping *all = user->process.mappings.items;

	for (size_t first = 0, last; first < user->process.mappings.count; first = last + 1) {
		for (last = first; last + 1 < user->process.mappings.count &&
				   goes_on(&all[last], &all[last + 1]);)
			last++;

		uint64_t size = all[last].span.start + all[last].span.size - all[first].span.start;

		/* A file that is mapped in one piece is only being read, and was not loaded. */
		if (!all[first].offset && last > first)
			add_object(user,
				   (struct kti_loaded){ .span = { all[first].span.start, size },
							.data = all[last].span,
							.path = all[first].path });
	}
}

/* ---- For a core that does not list its files, the dynamic linker does. */

static struct kti_cursor first_page_of_file(const char *path, struct kti_arena *arena)
{
	struct kti_file file;

	if (!kti_path_is_image(path) || !kti_succeeded(kti_file_open(&file, path)))
		return (struct kti_cursor){ 0 };

	struct kti_cursor page = kti_cursor_slice(file.bytes, 0, FIRST_PAGE);

	page.at = memcpy(kti_arena_alloc(arena, page.left, 1), page.at, page.left);
	kti_file_close(&file);
	return page;
}

const char *kti_user_named_program(const struct kti_user *user)
{
	const char *named = NULL;

	for (size_t i = 0; i < user->images.path_count; i++) {
		const char *path = user->images.paths[i];

		if (kti_path_is_image(path) &&
		    (!named || (strstr(named, ".so") && !strstr(path, ".so"))))
			named = path;
	}
	return named;
}

/* A word of the process's memory, or 0 if the core lacks it. */
static uint64_t word_at(struct kti_user *user, uint64_t address)
{
	uint8_t bytes[8];

	return kti_succeeded(kti_memory_read(user->held, address, bytes, sizeof(bytes), NULL))
		       ? kti_decode(bytes, sizeof(bytes), user->target.program.arch->big_endian)
		       : 0;
}

static const char *path_at(struct kti_user *user, uint64_t address)
{
	char text[PATH_MAX];
	size_t len = 0;

	kti_error_free(kti_memory_read(user->held, address, text, sizeof(text), &len));
	return kti_arena_text(&user->target.program.arena, text, len);
}

/* Where the core lacks the first page too, `file` is believed. Returns that page. */
static struct kti_cursor add_linked(struct kti_user *user, uint64_t start, const char *path,
				    const char *file)
{
	struct kti_arena *arena = &user->target.program.arena;
	struct kti_cursor page = first_page(user, start);
	bool is_held = page.left >= SELFMAG && !memcmp(page.at, ELFMAG, SELFMAG);

	if (!is_held)
		page = first_page_of_file(file, arena);

	struct layout layout = read_layout(page, arena);

	if (!start)
		start = layout.first;
	if (start && layout.end && !kti_user_object_at(user, start))
		*KTI_PUSH(arena, &user->objects) = (struct kti_loaded){
			.span = { start, layout.end - layout.first },
			.data = { start + (layout.data.start - layout.first), layout.data.size },
			.path = path,
			.build_id = is_held ? layout.build_id : NULL,
		};
	return page;
}

/* The first struct link_map, which DT_DEBUG's struct r_debug leads to, or 0. */
static uint64_t first_link(struct kti_user *user, struct kti_span dynamic)
{
	for (uint64_t at = 0; at < KTI_MIN(dynamic.size, FIRST_PAGE); at += sizeof(Elf64_Dyn))
		if (word_at(user, dynamic.start + at) == DT_DEBUG)
			return word_at(user, word_at(user, dynamic.start + at + 8) + 8);
	return 0;
}

static void add_all_linked(struct kti_user *user)
{
	enum {
		BIAS_AT = 0,
		NAME_AT = 8,
		NEXT_AT = 24,
		PREVIOUS_AT = 32
	};
	const char *named = kti_user_named_program(user),
		   *path = path_at(user, user->process.path_at);
	size_t index = user->objects.count;
	struct kti_cursor page =
		add_linked(user, user->process.headers - user->process.headers % FIRST_PAGE,
			   *path   ? path
			   : named ? named
				   : "the program",
			   named ? named : path);

	if (user->objects.count == index)
		return;

	struct layout layout = read_layout(page, &user->target.program.arena);
	uint64_t start = user->process.headers = user->objects.items[index].span.start;

	layout.dynamic.start += start - layout.first;

	uint64_t previous = 0, link = first_link(user, layout.dynamic);

	for (int i = 0; link && word_at(user, link + PREVIOUS_AT) == previous && i < MAX_LINKS;
	     i++) {
		uint64_t name = word_at(user, link + NAME_AT);
		/* The linker's own name is the program's .interp. */
		struct kti_cursor interpreter = kti_cursor_slice(page, name - start, FIRST_PAGE);

		path = interpreter.left ? kti_take_string(&interpreter) : path_at(user, name);
		if (strchr(path, '/'))
			add_linked(user, word_at(user, link + BIAS_AT), path, path);
		previous = link;
		link = word_at(user, link + NEXT_AT);
	}
}

void kti_user_find_objects(struct kti_user *user)
{
	add_mapped(user);
	if (user->process.vdso)
		add_object(user, (struct kti_loaded){ .span.start = user->process.vdso });
	if (!user->target.live && !kti_user_object_at(user, user->process.headers))
		add_all_linked(user);
	user->program = kti_user_object_at(user, user->process.headers);
}
