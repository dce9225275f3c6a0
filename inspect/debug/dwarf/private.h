/* Shared by the files of this folder, which are the only ones that see libdwarf. */
#ifndef KTI_DWARF_PRIVATE_H
#define KTI_DWARF_PRIVATE_H

#include <dwarf.h>
#include <libdwarf.h>

#include "inspect/base/map.h"
#include "inspect/debug/dwarf/dwarf.h"

#define KTI_MAX_SCOPE_DEPTH 256

/* Set in the offset of an entry that is in the file which dwz shares between images. */
#define KTI_IN_SUPPLEMENT ((uint64_t)1 << (8 * sizeof(void *) - 1))

/* Section 0 is ELF's empty one. */
enum kti_debug_section {
	KTI_DEBUG_INFO = 1,
	KTI_DEBUG_ABBREV,
	KTI_DEBUG_STR,
	KTI_DEBUG_LINE,
	KTI_DEBUG_LINE_STR,
	KTI_DEBUG_STR_OFFSETS,
	KTI_DEBUG_ADDR,
	KTI_DEBUG_ARANGES,
	KTI_DEBUG_RANGES,
	KTI_DEBUG_RNGLISTS,
	KTI_DEBUG_SECTIONS,
};

struct kti_range {
	uint64_t start, end;
	uint64_t die; /* the offset of the entry that covers it */
};

typedef KTI_VECTOR(struct kti_range) kti_ranges;

struct kti_dwarf {
	struct kti_type_source types;
	struct kti_image *image;
	struct kti_arena arena;
	Dwarf_Debug debug;
	/* libdwarf's first complaint. The helpers below then yield nothing, as they do when there
	 * is nothing, and each entry point ends with kti_dwarf_status. */
	struct kti_error *failure;

	struct kti_section sections[KTI_DEBUG_SECTIONS];

	/* dwarf.c */
	struct kti_map windows;
	bool is_window, refers_outside;
	struct kti_dwarf *supplement; /* dwz's shared file, or NULL */
	struct kti_dwarf *owner;      /* of a supplement */

	/* units.c */
	KTI_VECTOR(uint64_t) units; /* their entries' offsets, as far as they have been listed */
	kti_ranges aranges;         /* whose `die` is one more than the offset of a unit's header */
	kti_ranges unit_ranges;
	bool units_ended, aranges_read, unit_ranges_read;

	/* names.c */
	struct kti_map names;         /* entries' offsets, by name and tag */
	struct kti_map placed;        /* variables, by address */
	struct kti_map indexed_units; /* from a header's offset to that of the next */
	uint8_t *indexed_strings;     /* for each byte of .debug_str, a bit for each tag */
	KTI_VECTOR(struct kti_span) closed_units; /* those that refer to no other */
	KTI_VECTOR(uint64_t) headers;             /* of all of a supplement's units */
	uint64_t next_to_index; /* every unit before this header has been indexed */

	struct kti_map built_types;                   /* types.c */
	struct kti_map unit_tables, positions;        /* lines.c */
	struct kti_section locations, location_lists; /* variables.c */
	struct kti_map scopes, calls;                 /* variables.c and calls.c, by address */
};

/* ---- dwarf.c */

/* To reach a unit, libdwarf opens all those before it. A window is a reader that starts at the unit
 * with this address, and so has offsets of its own. Returns NULL if there are too many, or the unit
 * has been found to refer to another, as it does after link-time optimisation. */
struct kti_dwarf *kti_dwarf_window(struct kti_dwarf *dwarf, uint64_t address);
/* The same, by the offset of the unit's header. */
struct kti_dwarf *kti_dwarf_window_at(struct kti_dwarf *dwarf, uint64_t header);

/* ---- libdwarf.c: all that differs between libdwarf's versions */

KTI_CHECKED struct kti_error *kti_libdwarf_find_sections(struct kti_dwarf *dwarf);
KTI_CHECKED struct kti_error *kti_libdwarf_open(struct kti_dwarf *dwarf);
void kti_libdwarf_close(struct kti_dwarf *dwarf);
void kti_libdwarf_free_ranges(struct kti_dwarf *dwarf, Dwarf_Ranges *ranges, Dwarf_Signed count);

/* ---- die.c: entries. NULL stands for none, and every function takes it. */

/* Hand over the recorded failure, or an interruption. */
KTI_CHECKED struct kti_error *kti_dwarf_status(struct kti_dwarf *dwarf);
void kti_dwarf_fail(struct kti_dwarf *dwarf, struct kti_error *err);

/* The reader of the file that has an entry. *offset becomes that reader's own. */
struct kti_dwarf *kti_dwarf_holder(struct kti_dwarf *dwarf, uint64_t *offset);

Dwarf_Die kti_die_at(struct kti_dwarf *dwarf, uint64_t offset);
Dwarf_Die kti_die_child(Dwarf_Die die);
/* Free the entry, and return its next sibling. */
Dwarf_Die kti_die_next(struct kti_dwarf *dwarf, Dwarf_Die die);
void kti_die_free(Dwarf_Die die);

uint64_t kti_die_offset(Dwarf_Die die);
unsigned kti_die_tag(Dwarf_Die die);
bool kti_die_has(Dwarf_Die die, Dwarf_Half name);
bool kti_die_number(Dwarf_Die die, Dwarf_Half name, uint64_t *value);
const char *kti_die_string(Dwarf_Die die, Dwarf_Half name);
/* The offset of the entry that an attribute refers to, or 0. It is for kti_dwarf_holder. */
uint64_t kti_die_reference(struct kti_dwarf *dwarf, Dwarf_Die die, Dwarf_Half name);
/* The entry that this one is an instance or the definition of, or 0. */
uint64_t kti_die_origin(struct kti_dwarf *dwarf, Dwarf_Die die);
/* An entry's name, or its origin's. */
const char *kti_die_name(struct kti_dwarf *dwarf, Dwarf_Die die);
/* The same, but with the scopes and parameters of a C++ or Rust function. */
const char *kti_die_full_name(struct kti_dwarf *dwarf, Dwarf_Die die);
/* An attribute that is a DWARF expression; empty if it is not. */
struct kti_cursor kti_die_expression(struct kti_dwarf *dwarf, Dwarf_Die die, Dwarf_Half name);
/* An attribute that is the offset or the index of a list. */
bool kti_die_list(Dwarf_Die die, Dwarf_Half name, uint64_t *where, bool *is_index);
/* The address of a variable that has a fixed one. */
bool kti_die_address(struct kti_dwarf *dwarf, Dwarf_Die die, uint64_t *address);
/* From a list of the entry's, take an index into .debug_addr, and return the address there. */
uint64_t kti_take_indexed_address(Dwarf_Die die, struct kti_cursor *list);
/* Append the code that an entry covers. `base` is its unit's low pc. */
void kti_die_ranges(struct kti_dwarf *dwarf, Dwarf_Die die, uint64_t base, struct kti_arena *arena,
		    kti_ranges *ranges);
bool kti_die_covers(struct kti_dwarf *dwarf, Dwarf_Die die, uint64_t base, uint64_t address);
uint64_t kti_die_low_pc(Dwarf_Die die);

/* ---- units.c. A unit is known by the offset of its entry, and 0 stands for none. */

/* What follows the length that begins a unit of any section, which also sets its offsets' size. */
struct kti_cursor kti_take_unit(struct kti_cursor *section, size_t *offset_size);
/* By .debug_aranges, where the header of the unit with this address is. */
bool kti_unit_header_by_address(struct kti_dwarf *dwarf, uint64_t address, uint64_t *header);
/* After that, the header of the last unit with code before this header; or 0, the first's. */
uint64_t kti_unit_with_code_before(const struct kti_dwarf *dwarf, uint64_t header);
uint64_t kti_unit_by_index(struct kti_dwarf *dwarf, size_t index);
uint64_t kti_unit_by_address(struct kti_dwarf *dwarf, uint64_t address);
/* In sorted ranges, the entry that covers an address, or 0. */
uint64_t kti_ranges_find(const kti_ranges *ranges, uint64_t address);

/* ---- names.c: entries by name. A look-up returns an offset, or 0. */

/* For an enumerator, the entry is that of its enum. */
uint64_t kti_names_find(struct kti_dwarf *dwarf, unsigned tag, const char *name);
uint64_t kti_names_find_variable(struct kti_dwarf *dwarf, const struct kti_symbol *symbol);
void kti_names_index_all(struct kti_dwarf *dwarf);
/* The cheapest reader of an entry that the index found. *offset becomes that reader's own. */
struct kti_dwarf *kti_names_reader(struct kti_dwarf *dwarf, uint64_t *offset);
/* The cheapest reader of all the entries of the unit that has this address. */
struct kti_dwarf *kti_names_reader_at(struct kti_dwarf *dwarf, uint64_t address);

/* ---- line_program.c */

struct kti_line_row {
	uint64_t address;
	unsigned file;
	unsigned line; /* 0 where the code belongs to no line */
};

struct kti_line_table {
	unsigned version;
	KTI_VECTOR(struct kti_line_row) rows;
	KTI_VECTOR(struct kti_sequence) sequences;
};

void kti_line_table_read(struct kti_dwarf *dwarf, uint64_t offset, struct kti_line_table *table);
/* The row for an address. Its line is 0 if no row covers the address. */
struct kti_line_row kti_line_table_find(const struct kti_line_table *table, uint64_t address);

/* ---- lines.c */

/* The subprogram whose code covers an address, or 0. */
uint64_t kti_function_by_address(struct kti_dwarf *dwarf, uint64_t address);

/* ---- types.c */

extern const struct kti_type_source kti_dwarf_type_source;
struct kti_type *kti_type_at(struct kti_dwarf *dwarf, uint64_t offset);
unsigned kti_tag_of_kind(enum kti_kind kind);

#endif
