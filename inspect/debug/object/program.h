/* A kernel as a debugger sees it: memory, symbols and types. The kernel's adapter fills this in. */
#ifndef KTI_PROGRAM_H
#define KTI_PROGRAM_H

#include "inspect/base/report.h"
#include "inspect/debug/dwarf/dwarf.h"
#include "inspect/debug/types/btf.h"
#include "inspect/debug/types/path.h"
#include "inspect/debug/unwind/cfi_table.h"
#include "inspect/memory/memory.h"

/* The kernel itself, or something that it loaded. */
struct kti_module {
	const char *name; /* NULL for the kernel */
	uint64_t address; /* of the kernel's structure for it */
	KTI_VECTOR(struct kti_span) spans;
	struct kti_span percpu; /* where the symbols of its per-CPU variables lie */
	const char *taint;      /* the kernel's letters for it; NULL if it keeps none */
	bool is_out_of_tree;

	/* The rest is the module's build, which does not change while the kernel runs. */
	struct kti_arena arena;
	struct kti_symtab symtab;
	bool symbols_loaded, image_sought, btf_sought;
	struct kti_image *image; /* these four may be NULL */
	struct kti_dwarf *dwarf;
	struct kti_btf *btf;
	struct kti_cfi_table *cfi;
	const char *why_no_lines; /* from the search for its image, until the user has been told */
	const char *btf_damage;   /* why its BTF cannot be read, or NULL */
	uint64_t bias;            /* run-time address less the image's */
};

#define KTI_NOWHERE UINT64_MAX

struct kti_program;
struct kti_unwinder;

/* What only the adapter knows. Any operation may be NULL. */
struct kti_program_ops {
	/* Fill in the kernel's symbols and types, if that was put off. Called once. */
	void (*load)(struct kti_program *program);
	void (*close)(struct kti_program *program);
	/* Push onto program->modules as many as can be found. */
	struct kti_error *(*list_modules)(struct kti_program *program);
	struct kti_error *(*load_symbols)(struct kti_program *program, struct kti_module *module);
	/* The module's file, with its sections placed, or NULL. May set `why_no_lines`. */
	struct kti_image *(*find_image)(struct kti_program *program, struct kti_module *module);
	/* Set the module's `btf`, if it has any. The kernel's is there already. */
	struct kti_error *(*load_btf)(struct kti_program *program, struct kti_module *module);
	/* For users with no DWARF: a well-known variable's type, as kti_global takes it, or NULL.
	 */
	const char *(*declaration_of)(const char *variable);
	/* A variable that the kernel's table of symbols leaves out, or NULL if it has no such
	 * variable. The address is KTI_NOWHERE if it has, and the target does not tell where. */
	const struct kti_symbol *(*infer_symbol)(struct kti_program *program, const char *name);
	/* What to add to a per-CPU address to reach that CPU's copy. */
	struct kti_error *(*percpu_offset)(struct kti_program *program, unsigned cpu,
					   uint64_t *offset);
	/* Unwind one frame by the kernel's own tables, or leave it to the generic ways. */
	struct kti_error *(*unwind)(struct kti_unwinder *unwinder);
	/* Check where a step has led, and restore a return address that a tracer replaced. */
	struct kti_error *(*recover)(struct kti_unwinder *unwinder);
	/* The function at an address outside the kernel and its modules, or NULL. */
	const struct kti_symbol *(*generated_code)(struct kti_program *program, uint64_t address);
	/* Whether a function is certain to take its arguments as its prototype in BTF says. */
	bool (*keeps_prototype)(struct kti_program *program, const struct kti_symbol *function);
};

struct kti_program {
	const struct kti_program_ops *ops;
	const struct kti_arch *arch;
	struct kti_memory *memory;
	struct kti_report *report;
	struct kti_arena arena; /* lasts as long as the program */

	struct kti_module kernel;
	/* The types of the kernel and its modules, as finder.h finds them; NULL if there are none.
	 */
	struct kti_type_source *types;
	struct kti_type_source *quick_types; /* only the kernel's BTF, or NULL */
	struct kti_type_source *own_types;   /* the adapter's, for want of DWARF; or NULL */
	struct kti_type_source *bare_types;  /* a few, while `types` is NULL; or NULL */
	struct kti_type_source finder;
	struct kti_map declared; /* types, by the text of a declaration */
	struct kti_map usages;   /* for debug/code/usage.c, by a function's address */
	struct kti_routes routes;
	struct kti_error *no_types;  /* why there are none, and what to do; may be NULL */
	const char *no_dwarf_reason; /* why there is none, and what to do; NULL if there is DWARF */
	const char *no_variable_reason; /* why its symbols may leave out a variable, or NULL */
	/* The build id to ask debuginfod for when DWARF is needed, or NULL. */
	const char *download_id;
	bool is_loaded;
	bool names_suffice; /* set while stacks need no lines, so that no image is sought for them
			     */
	bool has_own_names; /* the target holds its symbols */
	bool is_live;       /* so its memory may be slow, and will change */
	bool has_frame_pointers;
	uint64_t code_bits;     /* to set in a return address, in place of any signature */
	uint64_t low_code_bits; /* if not 0, to clear instead in one of the lower half */

	KTI_VECTOR(struct kti_module) modules;
	bool modules_listed, is_listing_modules;
	struct kti_error *modules_error;
};

static inline uint64_t kti_strip_signature(const struct kti_program *program, uint64_t address)
{
	return program->low_code_bits && !kti_is_upper_half(program->arch, address)
		       ? address & ~program->low_code_bits
		       : address | program->code_bits;
}

/* The bits that a signature takes in the half where that code is, as debuggers want them. */
static inline uint64_t kti_signature_mask(const struct kti_program *program, uint64_t code)
{
	return kti_is_upper_half(program->arch, code) ? program->code_bits : program->low_code_bits;
}

/* Take over the kernel's image, with its symbols and types. */
void kti_program_use_image(struct kti_program *program, struct kti_image *image, uint64_t bias);
/* Load the kernel's symbols and types. The functions below do so themselves; call this before
 * looking at `kernel` or `types` directly. */
void kti_program_load(struct kti_program *program);
/* Download the kernel's DWARF if that was put off, for an answer that needs it. The
 * kernel then has new symbols, but the old ones stay valid. */
void kti_program_need_dwarf(struct kti_program *program);
/* Make a module's `btf` and `dwarf` known to the finder. For the kernel, that sets `types`. */
void kti_program_use_types(struct kti_program *program, struct kti_module *module);
/* Move the kernel's build (its symbols, types and unwind tables) to a program that has none, and is
 * a later snapshot of the same kernel's memory. */
void kti_program_move_build(struct kti_program *to, struct kti_program *from);
/* Look for a module's `image` and `dwarf`, unless that has been done. */
void kti_program_seek_image(struct kti_program *program, struct kti_module *module);
/* The same, and tell the user once if the module has no lines. */
void kti_program_load_image(struct kti_program *program, struct kti_module *module);
/* Look for a module's `btf`, unless that has been done. */
void kti_program_load_btf(struct kti_program *program, struct kti_module *module);
/* Whether the kernel's functions have names, from its image or from the target itself. */
bool kti_program_has_names(const struct kti_program *program);
void kti_program_close(struct kti_program *program);

KTI_CHECKED struct kti_error *kti_program_read_number(struct kti_program *program, uint64_t address,
						      size_t size, uint64_t *value);

/* Fill program->modules. After a failure it has the modules that could be found. */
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
/* A symbol of the kernel itself, or NULL. It may be at KTI_NOWHERE, which no read survives. */
const struct kti_symbol *kti_program_symbol(struct kti_program *program, const char *name);

/* Fails with KTI_ENOTFOUND if there is no such type. */
KTI_CHECKED struct kti_error *kti_program_type(struct kti_program *program, enum kti_kind kind,
					       const char *name, struct kti_type **type);

/* Fails, saying what to do, if the kernel has no types. Every look-up through a query does this. */
KTI_CHECKED struct kti_error *kti_program_need_types(struct kti_program *program);

/* KTI_ENOTFOUND for a name, with the reason if debug information is missing. */
KTI_CHECKED struct kti_error *kti_program_not_found(const struct kti_program *program,
						    const char *what, const char *name);

#endif
