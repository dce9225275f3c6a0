/* Types from BTF, the compact form that Linux keeps in its own memory. It has the types of
 * functions and of per-CPU variables, but not of other variables, and it flattens an array of
 * arrays. */
#ifndef KTI_BTF_H
#define KTI_BTF_H

#include "inspect/base/cursor.h"
#include "inspect/debug/type.h"

struct kti_btf;

/* The bytes must outlive it. */
KTI_CHECKED struct kti_error *kti_btf_open(struct kti_cursor bytes, size_t word_size,
					   struct kti_btf **btf);
void kti_btf_close(struct kti_btf *btf);

/* It finds the type of a symbol by name alone, and gives none where namesakes disagree. */
struct kti_type_source *kti_btf_types(struct kti_btf *btf);

/* Call `visit` with the name of each type of that kind. */
void kti_btf_type_names(struct kti_btf *btf, enum kti_kind kind,
			void (*visit)(const char *name, void *arg), void *arg);

/* Call `visit` with each enumerator: of the BTF itself or, given the bytes of a module's, of that.
 */
KTI_CHECKED struct kti_error *
kti_btf_enumerators(const struct kti_btf *btf, const struct kti_cursor *module,
		    void (*visit)(struct kti_enumerator enumerator, void *arg), void *arg);

#endif
