/* The ELF file of a kernel or a module: mapped, or unpacked if it is compressed. */
#ifndef KTI_IMAGE_H
#define KTI_IMAGE_H

#include "inspect/arch/arch.h"
#include "inspect/debug/symbols/symtab.h"
#include "inspect/io/file.h"
#include "inspect/memory/memory.h"

/* $d begins data, and another letter code. */
struct kti_mapping_symbol {
	uint64_t address;
	bool is_data;
};

struct kti_image {
	const char *path;
	const char *build_id; /* in hex, or NULL */
	unsigned machine;
	const struct kti_arch *arch; /* NULL if the machine is unknown */
	bool big_endian;
	size_t word_size;
	bool is_relocatable; /* as a Linux module is */
	bool has_dwarf;
	struct kti_span build_id_notes; /* the link-time place of the section that has the id */
	/* For a file of only debug information: the one that it was split from, or NULL. That then
	 * supplies the sections that this lacks, and is closed with it. */
	struct kti_image *stripped;

	struct kti_arena arena;
	struct Elf *elf;
	struct kti_file file;        /* empty for a copy */
	KTI_VECTOR(uint64_t) placed; /* where each of a module's sections was loaded, or 0 */
	KTI_VECTOR(struct kti_mapping_symbol) mappings; /* sorted, once has_mappings is set */
	bool has_mappings;
};

struct kti_section {
	uint64_t address;
	struct kti_cursor bytes;
};

/* Opens only a regular file, or one in an archive. Errors do not name the path. */
KTI_CHECKED struct kti_error *kti_image_open(const char *path, struct kti_image **image);
/* As kti_image_open, for a file that is in memory. */
KTI_CHECKED struct kti_error *kti_image_copy(const char *name, const void *bytes, size_t len,
					     struct kti_image **image);
void kti_image_close(struct kti_image *image);

/* False for a file of only debug information, until it has its `stripped`. */
bool kti_image_has_code(const struct kti_image *image);
/* Whether the text is hex, and so safe in a path or a URL. It may be NULL. */
bool kti_is_build_id(const char *text);

/* Say where one of a module's sections was loaded, so that its debug sections have run-time
 * addresses. Sections of one name are placed in order. */
void kti_image_place(struct kti_image *image, const char *name, uint64_t address);

/* Place only the section that holds this symbol, which must be the only one of its name. */
void kti_image_place_around(struct kti_image *image, const struct kti_symbol *symbol);

/* A section's name, by its index in `placed`. NULL unless the section is loaded. */
const char *kti_image_section_name(struct kti_image *image, size_t index);

/* The link-time address of the first segment, or 0. */
uint64_t kti_image_start(struct kti_image *image);

/* A section's link-time address, even if the file lacks its contents; 0 if there is none. */
uint64_t kti_image_section_address(struct kti_image *image, const char *name);

/* A section's contents, uncompressed. Fails with KTI_ENOTFOUND if it has none. */
KTI_CHECKED struct kti_error *kti_image_section(struct kti_image *image, const char *name,
						struct kti_section *section);

/* The file's bytes from a link-time address to the end of its section; none if it has none. */
struct kti_cursor kti_image_bytes_at(struct kti_image *image, uint64_t address);
/* As kti_image_bytes_at, in read-only sections. */
struct kti_cursor kti_image_constants_at(struct kti_image *image, uint64_t address);

/* How many bytes from a link-time address on are data that lies among code, such as a literal pool.
 * Only an image with mapping symbols tells. */
uint64_t kti_image_data_in_code(struct kti_image *image, uint64_t address);

/* The address itself or, if a probe's nop is there, the address after it. On some architectures
 * gcc's debug information begins a function only after that nop. */
uint64_t kti_image_past_sled(struct kti_image *image, uint64_t address);

/* The initial value of `size` bytes at a link-time address, or a bad cursor if the file does not
 * say. */
struct kti_cursor kti_image_data(struct kti_image *image, uint64_t address, size_t size,
				 struct kti_arena *arena);

/* Fill an empty table with the symbols, moved by `bias`. They last as long as the image and the
 * arena. */
void kti_image_symbols(struct kti_image *image, uint64_t bias, struct kti_arena *arena,
		       struct kti_symtab *symtab);

#endif
