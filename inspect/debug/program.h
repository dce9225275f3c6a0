/* A kernel as a debugger sees it: memory, symbols and types. Its adapter fills this in. */
#ifndef KTI_PROGRAM_H
#define KTI_PROGRAM_H

#include "inspect/base/report.h"
#include "inspect/debug/btf.h"
#include "inspect/debug/cfi_table.h"
#include "inspect/debug/dwarf/dwarf.h"
#include "inspect/source/memory.h"

/* The kernel itself, or something that it loaded. */
struct kti_module {
	const char *name; /* NULL for the kernel */
	uint64_t address; /* of the kernel's structure for it */
	KTI_VECTOR(struct kti_span) spans;
	struct kti_span percpu; /* where the symbols of its per-CPU variables lie */
	const char *taint;      /* the kernel's letters for it; NULL if it keeps none */
	bool is_out_of_tree;

	struct kti_symtab symtab;
	bool symbols_loaded, image_sought;
	struct kti_image *image; /* these three may be NULL */
	struct kti_dwarf *dwarf;
	struct kti_cfi_table *cfi;
	uint64_t bias; /* run-time address less the image's */
};

struct kti_program;
struct kti_unwinder;

/* What only the adapter knows. Any may be NULL. */
struct kti_program_ops {
	/* Fill in the kernel's symbols and types, if that was put off. It is called once. */
	void (*load)(struct kti_program *program);
	void (*close)(struct kti_program *program);
	/* Push onto program->modules as many as can be found. */
	struct kti_error *(*list_modules)(struct kti_program *program);
	struct kti_error *(*load_symbols)(struct kti_program *program, struct kti_module *module);
	/* The module's file, with its sections placed, or NULL. */
	struct kti_image *(*find_image)(struct kti_program *program, struct kti_module *module);
	/* What to add to a per-CPU address to reach that CPU's copy. */
	struct kti_error *(*percpu_offset)(struct kti_program *program, unsigned cpu,
					   uint64_t *offset);
	/* Unwind one frame by the kernel's own tables, or leave it to the generic ways. */
	struct kti_error *(*unwind)(struct kti_unwinder *unwinder);
	/* Check where a step has led, and restore a return address that a tracer replaced. */
	struct kti_error *(*recover)(struct kti_unwinder *unwinder);
	/* The function at an address outside the kernel and its modules, or NULL. */
	const struct kti_symbol *(*generated_code)(struct kti_program *program, uint64_t address);
};

struct kti_program {
	const struct kti_program_ops *ops;
	const struct kti_arch *arch;
	struct kti_memory *memory;
	struct kti_report *report;
	struct kti_arena arena; /* lasts as long as the program */

	struct kti_module kernel;
	struct kti_type_source *types; /* may be NULL */
	const char *no_dwarf_reason;   /* says what to do about it; NULL if there is DWARF */
	/* The same types from a source that is faster but less exact, for adapters. May be NULL. */
	struct kti_type_source *quick_types;
	struct kti_btf *btf; /* may be NULL */
	const char
		*download_id; /* the build id to ask debuginfod for when DWARF is needed, or NULL */
	bool is_loaded;
	bool names_suffice; /* set while stacks need no lines, so that no image is sought for them
			     */
	bool has_own_names; /* the target holds its symbols */
	bool is_live;       /* so its memory may be slow, and will change */
	bool has_frame_pointers;
	uint64_t code_bits;     /* to set in a return address, in place of any signature */
	uint64_t low_code_bits; /* if not 0, to clear instead in one of the lower half */

	KTI_VECTOR(struct kti_module) modules;
	bool modules_listed;
	struct kti_error *modules_error;
};

static inline uint64_t kti_strip_signature(const struct kti_program *program, uint64_t address)
{
	return program->low_code_bits && !(address >> 55 & 1) ? address & ~program->low_code_bits
							      : address | program->code_bits;
}

/* The bits that a signature takes in the half where that code is, as debuggers want them. */
static inline uint64_t kti_signature_mask(const struct kti_program *program, uint64_t code)
{
	return code >> 55 & 1 ? program->code_bits : program->low_code_bits;
}

/* Take over the kernel's image, with its symbols and types. */
void kti_program_use_image(struct kti_program *program, struct kti_image *image, uint64_t bias);
/* The functions below call this. Call it before looking at `kernel` or `types` directly. */
void kti_program_load(struct kti_program *program);
/* Call this for what only the kernel's DWARF can tell: it downloads that if it was put off. The
 * kernel then has new symbols, but the old ones stay valid. */
void kti_program_need_dwarf(struct kti_program *program);
/* The same, for the type of one of the old symbols. *type is left alone if there is none. */
KTI_CHECKED struct kti_error *kti_program_download_type(struct kti_program *program,
							const struct kti_symbol *symbol,
							struct kti_type **type);
/* Look for a module's `image` and `dwarf`, unless that has been done. */
void kti_program_load_image(struct kti_program *program, struct kti_module *module);
/* Whether the kernel's functions have names, from its image or from the target itself. */
bool kti_program_has_names(const struct kti_program *program);
void kti_program_close(struct kti_program *program);

KTI_CHECKED struct kti_error *kti_program_read_number(struct kti_program *program, uint64_t address,
						      size_t size, uint64_t *value);

/* Fill program->modules. After a failure it holds those that could be found. */
KTI_CHECKED struct kti_error *kti_program_list_modules(struct kti_program *program);

/* Call `visit` for every symbol of the kernel and its modules. */
KTI_CHECKED struct kti_error *kti_program_each_symbol(struct kti_program *program,
						      void (*visit)(struct kti_module *module,
								    const struct kti_symbol *symbol,
								    void *arg),
						      void *arg);

struct kti_place {
	struct kti_module *module;       /* NULL if the address is in none */
	const struct kti_symbol *symbol; /* NULL if none covers it */
	size_t namesakes;                /* from kti_program_find: other symbols of that name */
};

/* A failure means that the answer may be in a module that could not be read. */
KTI_CHECKED struct kti_error *kti_program_place(struct kti_program *program, uint64_t address,
						struct kti_place *place);
/* Fails with KTI_ENOTFOUND if there is no such symbol. */
KTI_CHECKED struct kti_error *kti_program_find(struct kti_program *program, const char *name,
					       struct kti_place *place);
/* A symbol of the kernel itself, or NULL. */
const struct kti_symbol *kti_program_symbol(struct kti_program *program, const char *name);

/* Fails with KTI_ENOTFOUND if there is no such type. */
KTI_CHECKED struct kti_error *kti_program_type(struct kti_program *program, enum kti_kind kind,
					       const char *name, struct kti_type **type);

/* Say that the names about to be looked up are used by that function's source file. This only
 * saves time: a search of all of a large kernel's DWARF takes seconds. */
void kti_program_prefer(struct kti_program *program, const char *function);

/* KTI_ENOTFOUND for a name, with the reason if debug information is missing. */
KTI_CHECKED struct kti_error *kti_program_not_found(const struct kti_program *program,
						    const char *what, const char *name);

#endif
