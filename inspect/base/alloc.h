/* Memory. No allocation fails: running out calls kti_out_of_memory, which does not return.
 * The library then closes its target, which must therefore be safe to free at every allocation. */
#ifndef KTI_ALLOC_H
#define KTI_ALLOC_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define KTI_PRINTF(format_index, first_arg) __attribute__((format(printf, format_index, first_arg)))
#define KTI_COUNT(array) (sizeof(array) / sizeof(__typeof__(*(array))))
#define KTI_MIN(a, b) ((a) < (b) ? (a) : (b))
#define KTI_MAX(a, b) ((a) > (b) ? (a) : (b))
#define KTI_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define KTI_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* The default is abort. The front end and the library each set their own. */
extern void (*kti_out_of_memory)(void);

/* libdwarf, libelf and stdio can take a failed allocation for an absence, and errno is the only
 * trace. While kti_watches_heap is set, kti_check_heap calls kti_out_of_memory on ENOMEM.
 * Each allocation here checks, and so does kti_check_interrupt. */
extern bool kti_watches_heap;
void kti_check_heap(void);

/* From the heap, for free(). kti_alloc zeroes. */
void *kti_alloc(size_t count, size_t size);
void *kti_realloc(void *old, size_t size);
char *kti_vformat(const char *format, va_list args) KTI_PRINTF(1, 0);
char *kti_format(const char *format, ...) KTI_PRINTF(1, 2);

/* Close a stream of open_memstream's, whose text fclose can lose and still succeed. */
void kti_close_memstream(FILE *file, char *const *text);

/* An arena's memory is zeroed, and is freed all at once. A zeroed arena is empty. */
struct kti_arena {
	struct kti_chunk *chunks;
};

void *kti_arena_alloc(struct kti_arena *arena, size_t count, size_t size);
/* Copy up to `len` bytes, or up to a NUL, as a string. */
char *kti_arena_text(struct kti_arena *arena, const char *text, size_t len);
char *kti_arena_format(struct kti_arena *arena, const char *format, ...) KTI_PRINTF(2, 3);
char *kti_arena_hex(struct kti_arena *arena, const void *bytes, size_t len);
/* A block that can grow, and is not zeroed. `block` is NULL, or the arena's latest allocation and
 * from this function. */
void *kti_arena_resize(struct kti_arena *arena, void *block, size_t size);
void kti_arena_free(struct kti_arena *arena);
/* Empty the arena, but keep some memory for next time. */
void kti_arena_reset(struct kti_arena *arena);

#define KTI_NEW(arena, type) ((type *)kti_arena_alloc(arena, 1, sizeof(type)))

/* A growing array in an arena. A zeroed one is empty. */
#define KTI_VECTOR(type)            \
	struct {                    \
		type *items;        \
		size_t count, room; \
	}

/* Append a zeroed item, and yield a pointer to it that lasts until the next push. */
#define KTI_PUSH(arena, vector)                                                                   \
	((vector)->items = kti_arena_grow(arena, (vector)->items, (vector)->count,                \
					  &(vector)->room, sizeof(__typeof__(*(vector)->items))), \
	 &(vector)->items[(vector)->count++])

#define KTI_LAST(vector) (&(vector)->items[(vector)->count - 1])

#define KTI_EACH(item, vector)                                       \
	for (__typeof__(*(vector)->items) *(item) = (vector)->items; \
	     (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define KTI_SORT(vector, compare)                                               \
	((vector)->count ? qsort((vector)->items, (vector)->count,              \
				 sizeof(__typeof__(*(vector)->items)), compare) \
			 : (void)0)

void *kti_arena_grow(struct kti_arena *arena, void *items, size_t count, size_t *room, size_t size);

/* For items sorted by a uint64_t that is their first member: how many have one of at most `key`. */
size_t kti_count_up_to(const void *items, size_t count, size_t size, uint64_t key);
int kti_compare_keys(const void *left, const void *right);

#define KTI_COUNT_UP_TO(vector, key) \
	kti_count_up_to((vector)->items, (vector)->count, sizeof(*(vector)->items), key)

#endif
