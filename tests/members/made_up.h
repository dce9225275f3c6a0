/* Comes before each source file of the Linux adapter, in the build that members.c runs. It notes
 * how each look-up of a member, a type or an enumerator ends, and it makes up what a BTF file
 * lacks: the symbols, the lists and the trees. */
#ifndef MADE_UP_H
#define MADE_UP_H

#include <string.h>

#include "inspect/base/match.h"
#include "inspect/base/text.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/lib/wiped.h"

/* A look-up in the source. The linker gathers them, so those that never run are known too. */
struct look_up_site {
	const char *file, *function;
	const char *names; /* the source of its arguments that are tags, paths or enumerators */
	long line;
};

/* Note how a look-up ended. `was_well` is whether the query had no error before it. */
void note_look_up(const struct look_up_site *site, struct kti_query *q, bool was_well);
/* Note that the query's error, if it has one, is about to be dropped on purpose. */
void note_drop(const struct kti_query *q);

/* Whether a check for damage counts this time. */
bool now_and_then(void);
/* What VMCOREINFO says of a name. */
uint64_t made_up_info(const struct kti_query *q, const char *name);
/* The variable's name, once it has a symbol. */
const char *made_up_variable(struct kti_program *program, const char *name);
/* NULL in some passes. */
const struct kti_symbol *made_up_symbol(struct kti_program *program, const char *name);
struct kti_error *made_up_find(struct kti_program *program, const char *name,
			       struct kti_place *place);
struct kti_error *made_up_place(struct kti_place *place);
/* A few objects in place of those of `real`, which is tried first for the links that it reads. */
struct kti_iterator *made_up_entries(struct kti_query *q, struct kti_iterator *real,
				     struct kti_type *type);
/* Any string that is read is this one, which now and then equals whatever it is compared with. */
extern const char made_up_text[];
int compare_texts(const char *a, const char *b);
bool is_name_in(const char *name, const char *const *patterns);
const char *after_prefix(const char *text, const char *prefix);
struct kti_error *made_up_walk(uint64_t address, struct kti_page_walk *walk);

#ifndef WITHOUT_MACROS

#define LOOK_UP(q, names, call)                                                                \
	({                                                                                     \
		static const struct look_up_site site_                                         \
			__attribute__((section("sites"), used)) = { __FILE__, __func__, names, \
								    __LINE__ };                \
		bool was_well_ = !(q)->error;                                                  \
		__auto_type result_ = call;                                                    \
                                                                                               \
		note_look_up(&site_, q, was_well_);                                            \
		result_;                                                                       \
	})
#define WALK(q, names, call, type) LOOK_UP(q, names, made_up_entries(q, call, type))
#define WALK_BY_TAG(walk, q, head, tag, link) \
	WALK(q, #tag ", " #link, (walk)(q, head, tag, link), (kti_struct_at)(q, tag, 0).type)

#define kti_read(q, object, path) LOOK_UP(q, #path, kti_read(q, object, path))
#define kti_member(q, object, path) LOOK_UP(q, #path, kti_member(q, object, path))
#define kti_follow(q, object, path) LOOK_UP(q, #path, kti_follow(q, object, path))
#define kti_read_text(q, object, path) \
	LOOK_UP(q, #path, (kti_read_text(q, object, path), &*made_up_text))
#define kti_linux_read_intact kti_read
#define kti_linux_read_name kti_read_text
#define kti_element(q, ...) LOOK_UP(q, "", kti_element(q, __VA_ARGS__))
#define kti_sizeof(q, object) LOOK_UP(q, "", kti_sizeof(q, object))
#define kti_struct_at(q, tag, address) LOOK_UP(q, #tag, kti_struct_at(q, tag, address))
#define kti_constant(q, name) LOOK_UP(q, #name, kti_constant(q, name))
#define kti_shape_of(q, ...) LOOK_UP(q, #__VA_ARGS__, kti_shape_of(q, __VA_ARGS__))
#define kti_global(q, name, type) \
	LOOK_UP(q, #type, kti_global(q, made_up_variable((q)->program, name), type))
#define kti_variable(q, name) LOOK_UP(q, "", kti_variable(q, made_up_variable((q)->program, name)))

#define kti_list(q, ...) WALK_BY_TAG(kti_list, q, __VA_ARGS__)
#define kti_hlist(q, ...) WALK_BY_TAG(kti_hlist, q, __VA_ARGS__)
#define kti_chain(q, ...) WALK_BY_TAG(kti_chain, q, __VA_ARGS__)
#define kti_rbtree(q, ...) WALK_BY_TAG(kti_rbtree, q, __VA_ARGS__)
#define kti_radix(q, tree, entry) WALK(q, "", kti_radix(q, tree, entry), entry)
#define kti_circular(q, head, shape) WALK(q, "", kti_circular(q, head, shape), (shape).entry)
#define kti_nodes(q, first, shape) WALK(q, "", kti_nodes(q, first, shape), (shape).entry)

#define kti_elements(q, array, count) kti_elements(q, array, KTI_MIN((uint64_t)(count), 3))
#define kti_worked(q) (note_drop(q), kti_worked(q))
/* Made-up memory would pass few of the checks for damage. */
#define kti_raise(q, code, ...) \
	((code) == KTI_ECORRUPT && !now_and_then() ? (void)0 : kti_raise(q, code, __VA_ARGS__))
/* Nor would it have more than a few addresses. */
#define kti_visit_once(q, iterator, node) \
	((void)(node), (iterator)->count < 4 || kti_visit_once(q, iterator, 0))

#define kti_program_symbol(program, name) made_up_symbol(program, name)
#define kti_program_find(program, name, place) made_up_find(program, name, place)
#define kti_program_place(program, address, place) ((void)(address), made_up_place(place))
#define kti_vmcoreinfo_symbol(q, name) made_up_info(q, name)
#define kti_vmcoreinfo_layout(q, kind, name) made_up_info(q, name)
#define strcmp(a, b) compare_texts(a, b)
#define kti_name_in is_name_in
#define kti_unwind_pcs(program, task, regs, pcs, limit, count) (*(pcs) = *(count) = 1, NULL)
#define kti_after(text, prefix) after_prefix(text, prefix)
#define kti_paging_walk(paging, address, walk) made_up_walk(address, walk)
#define kti_paging_init_user(user, kernel, table) (*(user) = *(kernel), NULL)

#endif
#endif
