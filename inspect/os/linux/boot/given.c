/* A System.map or a file of BTF, given in place of a vmlinux. Neither has a build id, so each is
 * checked against all that the dump says of the same things. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "inspect/base/text.h"
#include "inspect/os/linux/boot/boot.h"
#include "inspect/os/linux/boot/kallsyms.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"

#define MAX_BANNER 256
#define MAX_DIGITS 16

static const struct kti_symbol *find(const struct kti_symtab *symtab, const char *name)
{
	return kti_symtab_find(symtab, name, &(size_t){ 0 });
}

static const char *take_line(struct kti_cursor *text, struct kti_arena *arena)
{
	const uint8_t *end = memchr(text->at, '\n', text->left);
	struct kti_cursor line =
		kti_take_bytes(text, end ? (size_t)(end - text->at) + 1 : text->left);

	return kti_arena_text(arena, (const char *)line.at, line.left - (end != NULL));
}

/* ---- System.map */

/* "ADDRESS LETTER NAME". Yields the letter, or NULL. */
static const char *letter_in(const char *line)
{
	size_t digits = strspn(line, "0123456789abcdef");

	return digits >= MAX_DIGITS / 2 && digits <= MAX_DIGITS && line[digits] == ' ' &&
			       isalpha((unsigned char)line[digits + 1]) && line[digits + 2] == ' '
		       ? line + digits + 1
		       : NULL;
}

/* A copy of /proc/kallsyms also has modules' symbols, each with a tab after it. */
static void read_map(struct kti_cursor text, struct kti_arena *arena, struct kti_symtab *map)
{
	while (text.left) {
		const char *line = take_line(&text, arena), *letter = letter_in(line);
		size_t len = letter ? strcspn(letter + 2, "\t\r") : 0;
		uint64_t address = strtoull(line, NULL, 16);

		if (!len || letter[2 + len] == '\t' || !kti_is_symbol_name(letter + 2) ||
		    kti_after(letter + 2, "__crc_"))
			continue;
		*KTI_PUSH(arena, &map->symbols) =
			kti_linux_symbol(*letter, kti_arena_text(arena, letter + 2, len), len);
		KTI_LAST(&map->symbols)->address = address;
	}
	kti_symtab_index(map, arena);
}

/* KASLR moves only the image, and not the numbers below it, such as per-CPU offsets. */
static struct kti_error *slide_map(struct kti_program *program, struct kti_symtab *map)
{
	const struct kti_symbol *code = find(map, "_stext"), *head = find(map, "_text");

	if (!code || !code->address)
		return kti_error(KTI_EFAILED, "it has no address for _stext%s",
				 map->symbols.count == 1
					 ? "; Debian's real one is in the -dbg package"
					 : "");

	uint64_t start = head ? KTI_MIN(head->address, code->address) : code->address,
		 slide = kti_linux_stated_address(program, "_stext") - code->address, last = 0;

	KTI_EACH(symbol, &map->symbols) {
		if (symbol->address < last)
			return kti_error(KTI_EFAILED, "its addresses are out of order");
		last = symbol->address;
		symbol->address += symbol->address >= start ? slide : 0;
		symbol->limit = symbol->address + 1;
	}
	if (!find(map, "_end"))
		return kti_error(KTI_EFAILED, "it is cut short, or has only functions");
	kti_linux_mark_code(map);
	return NULL;
}

/* The name of a symbol that is not where the map has it, or NULL. */
static const char *map_mismatch(struct kti_program *program, const struct kti_symtab *map)
{
	const struct kti_symbol *banner = find(map, "linux_banner");
	const char *name = kti_linux_misplaced_symbol(program, map);

	KTI_EACH(own, &kti_linux_symbols(program)->symbols) {
		size_t count = 0, own_count = 0;
		const struct kti_symbol *given =
			own->is_code ? kti_symtab_find(map, own->name, &count) : NULL;

		if (!name && count == 1 && given->address != own->address &&
		    kti_symtab_find(&program->kernel.symtab, own->name, &own_count) &&
		    own_count == 1)
			name = own->name;
	}

	struct kti_query q = kti_query_of(program, &program->arena);
	const char *text = banner ? kti_read_string(&q, banner->address, MAX_BANNER) : NULL;

	return kti_succeeded(q.error) && !name && text && !kti_after(text, "Linux version ")
		       ? banner->name
		       : name;
}

static struct kti_error *refuse(struct kti_linux *kernel, const char *path, const char *what)
{
	struct kti_error *err =
		kti_error(KTI_EFAILED, "%s is of another kernel than this %s: they differ on %s",
			  path, kernel->target.release ? kernel->target.release : "one", what);

	if (!kernel->images.force)
		return err;
	kti_report_note(kernel->target.program.report, "%s; names and values may be wrong",
			err->message);
	kti_error_free(err);
	return NULL;
}

static struct kti_error *use_map(struct kti_linux *kernel, const char *path, struct kti_cursor text)
{
	struct kti_program *program = &kernel->target.program;
	struct kti_symtab map = { 0 };

	read_map(text, &program->kernel.arena, &map);
	KTI_TRY(kti_error_wrap(slide_map(program, &map), "%s is no whole System.map", path));

	const char *mismatch = map_mismatch(program, &map);

	if (mismatch)
		KTI_TRY(refuse(kernel, path,
			       kti_arena_format(&program->arena, "where %s is", mismatch)));
	if (!find(&program->kernel.symtab, "init_task"))
		program->kernel.symtab = map;
	return NULL;
}

/* ---- BTF */

/* A structure's size, or with a member its offset. KTI_NOWHERE if BTF has no such thing. */
static uint64_t layout_in(struct kti_btf *btf, const char *tag, const char *name)
{
	struct kti_type_source *source = kti_btf_types(btf);
	struct kti_type *type = NULL;
	struct kti_member member;

	if (!kti_succeeded(source->find(source, KTI_STRUCT, tag, &type)) || !type)
		return KTI_NOWHERE;
	if (!name)
		return type->size;
	return kti_succeeded(kti_type_member(type, name, strlen(name), &member))
		       ? member.bit_offset / 8
		       : KTI_NOWHERE;
}

static const char *layout_mismatch(struct kti_linux *kernel, struct kti_btf *btf)
{
	struct kti_arena *arena = &kernel->target.program.arena;

	if (layout_in(btf, "task_struct", NULL) == KTI_NOWHERE)
		return "struct task_struct";
	for (struct kti_cursor rest = kernel->info; rest.left;) {
		const char *line = take_line(&rest, arena), *end = strstr(line, ")=");

		if (!end || !KTI_STARTS(line, "SIZE(", "OFFSET("))
			continue;

		const char *start = strchr(line, '(') + 1;
		char *tag = kti_arena_text(arena, start, (size_t)(end - start)), *member = tag;

		strsep(&member, ".");

		uint64_t value = layout_in(btf, tag, member);

		if (value != KTI_NOWHERE && value != strtoull(end + 2, NULL, 10))
			return kti_arena_text(arena, line, (size_t)(end + 1 - line));
	}
	return NULL;
}

/* The first task's name lies late in its structure, so most options move it. */
static const char *variable_mismatch(struct kti_program *program, struct kti_btf *btf)
{
	const struct kti_symbol *task = kti_program_symbol(program, "init_task"),
				*queues = kti_program_symbol(program, "runqueues");
	struct kti_query q = kti_query_of(program, &program->arena);
	uint64_t offset, size;

	if (queues && program->kernel.percpu.size &&
	    kti_btf_percpu(btf, "runqueues", &offset, &size) &&
	    offset != queues->address - program->kernel.percpu.start)
		return "where runqueues is";

	const char *name =
		task ? kti_read_string(&q, task->address + layout_in(btf, "task_struct", "comm"),
				       MAX_DIGITS)
		     : NULL;

	return kti_succeeded(q.error) && name && !kti_after(name, "swapper") ? "struct task_struct"
									     : NULL;
}

static struct kti_error *check_btf(struct kti_linux *kernel, const char *path)
{
	struct kti_program *program = &kernel->target.program;
	struct kti_btf *btf;

	KTI_TRY(kti_error_wrap(
		kti_btf_open(kernel->given_btf, program->arch->word_size, NULL, &btf), "%s", path));

	const char *mismatch = layout_mismatch(kernel, btf);

	if (!mismatch)
		mismatch = variable_mismatch(program, btf);
	kti_btf_close(btf);
	return mismatch ? refuse(kernel, path, mismatch) : NULL;
}

static struct kti_cursor copy_of(struct kti_program *program, struct kti_cursor bytes)
{
	return (struct kti_cursor){ memcpy(kti_arena_alloc(&program->kernel.arena, bytes.left, 1),
					   bytes.at, bytes.left),
				    bytes.left, program->arch->big_endian, false };
}

/* Raw BTF, or an ELF file that has BTF and is neither a kernel nor a module. */
static bool take_btf(struct kti_linux *kernel, const struct kti_file *file)
{
	struct kti_program *program = &kernel->target.program;
	struct kti_image *image = NULL;
	struct kti_section section = { .bytes = file->bytes };
	bool is_btf = kti_file_starts_with(file, "\x9f\xeb", 2) ||
		      kti_file_starts_with(file, "\xeb\x9f", 2);

	if (kti_path_is_image(file->path) && kti_succeeded(kti_image_open(file->path, &image)))
		is_btf = !image->has_dwarf && !kti_image_section_address(image, ".text") &&
			 !kti_succeeded(kti_image_section(image, ".modinfo", &section)) &&
			 kti_succeeded(kti_image_section(image, ".BTF", &section));
	if (is_btf)
		kernel->given_btf = copy_of(program, section.bytes);
	kti_image_close(image);
	return is_btf;
}

/* ---- Telling them from images */

static bool is_map(const struct kti_file *file)
{
	char start[MAX_DIGITS + 4] = "";

	memcpy(start, file->bytes.at, KTI_MIN(file->bytes.left, sizeof(start) - 1));
	return letter_in(start);
}

struct kti_error *kti_linux_use_given(struct kti_linux *kernel)
{
	struct kti_program *program = &kernel->target.program;
	const char *btf_path = NULL;
	struct kti_error *err = NULL;
	kti_paths images = { 0 };

	for (size_t i = 0; i < kernel->images.path_count && !err; i++) {
		const char *path = kernel->images.paths[i];
		struct kti_file file = { 0 };
		struct stat status;
		bool is_open = !stat(path, &status) && S_ISREG(status.st_mode) &&
			       kti_succeeded(kti_file_open(&file, path));

		if (is_open && is_map(&file))
			err = program->types ? NULL : use_map(kernel, path, file.bytes);
		else if (is_open && take_btf(kernel, &file))
			btf_path = path;
		else
			*KTI_PUSH(&program->arena, &images) = path;
		if (is_open)
			kti_file_close(&file);
	}
	kernel->images.paths = images.items;
	kernel->images.path_count = images.count;
	KTI_TRY(err);
	/* The wrong image is refused at once, whatever the command. */
	if (images.count && !program->types)
		KTI_TRY(kti_linux_find_image(kernel));
	return btf_path && !program->types ? check_btf(kernel, btf_path) : NULL;
}
