/* Types from BTF, the compact form that Linux keeps in its own memory. BTF has the types of
 * functions and of per-CPU variables, but not of other variables, and it flattens an array of
 * arrays. */
#ifndef KTI_BTF_H
#define KTI_BTF_H

#include "inspect/base/cursor.h"
#include "inspect/debug/types/type.h"

#define KTI_BTF_MAGIC 0xeb9f

struct kti_btf;

/* `base` is NULL, or the kernel's BTF if these bytes are a module's, which only add to it. Both
 * must outlive the result. Look-ups in a module's BTF find only what it adds. */
KTI_CHECKED struct kti_error *kti_btf_open(struct kti_cursor bytes, size_t word_size,
					   struct kti_btf *base, struct kti_btf **btf);
void kti_btf_close(struct kti_btf *btf);

/* The source finds the type of a symbol by name alone, and gives none where namesakes disagree. */
struct kti_type_source *kti_btf_types(struct kti_btf *btf);

/* The name of the next function that takes a pointer to one of this BTF's types, or NULL. *position
 * starts as 0. */
const char *kti_btf_next_user(struct kti_btf *btf, const struct kti_type *type, uint64_t *position);

/* The name of the next function after *position, which starts as a type's id; or NULL. */
const char *kti_btf_next_function(struct kti_btf *btf, uint64_t *position);

/* The offset of a per-CPU variable in their section, and the size of that. False if BTF has no
 * such variable, or several. */
bool kti_btf_percpu(struct kti_btf *btf, const char *name, uint64_t *offset,
		    uint64_t *section_size);

/* Call `visit` with the name of each type of that kind. */
void kti_btf_type_names(struct kti_btf *btf, enum kti_kind kind,
			void (*visit)(const char *name, void *arg), void *arg);

void kti_btf_enumerators(const struct kti_btf *btf,
			 void (*visit)(struct kti_enumerator enumerator, void *arg), void *arg);

#endif
