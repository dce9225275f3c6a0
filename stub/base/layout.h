/* Each facility publishes the layout of its buffers, and a core's index includes it. So ktinspect
 * needs no kernel image to read them, and an old core stays readable when they change. */
#ifndef KT_STUB_LAYOUT_H
#define KT_STUB_LAYOUT_H

#include <stdatomic.h>

#include "stub/base/base.h"

/* A type is "unsigned", "signed", "char" or a structure's tag, perhaps after a "*". */
struct kt_layout {
	const char *structure, *member, *type;
	uint32_t offset, size, elements;
};

/* clang-format off */
#define KT_FIELD(tag, name) (((struct tag *)0)->name)
#define KT_LAYOUT_STRUCTURE(tag) { #tag, "", "", 0, sizeof(struct tag), 0 }
#define KT_LAYOUT_MEMBER(tag, name, type) \
	{ #tag, #name, type, offsetof(struct tag, name), sizeof(__typeof__(KT_FIELD(tag, name))), 0 }
#define KT_LAYOUT_ARRAY(tag, name, type) \
	{ #tag, #name, type, offsetof(struct tag, name), sizeof(*KT_FIELD(tag, name)), \
	  KT_COUNT(KT_FIELD(tag, name)) }

/* For a variable that has the same name as its structure. */
#define KT_LAYOUTS(variable, table) \
	{ .name = #variable, .address = &(variable), .rows = (table), .count = KT_COUNT(table) }
/* clang-format on */

struct kt_layouts {
	const char *name; /* of the variable from which it all hangs; may be NULL */
	const void *address;
	const struct kt_layout *rows;
	size_t count;

	struct kt_layouts *next;
	atomic_uint published;
};

extern struct kt_layouts *_Atomic kt_published_layouts;

/* Context: any. Publishing again does nothing. */
#if KT_IS_SMALL /* ktinspect takes them from the image. */
#define kt_layouts_publish(layouts) ((void)(layouts))
#else
void kt_layouts_publish(struct kt_layouts *layouts);
#endif

/* The memory that a core should hold before the rest. Context: any. */
#define KT_MAX_BUFFERS (KT_IS_SMALL ? 4 : 32)
void kt_buffer_publish(const void *buffer, size_t size);
bool kt_buffer_overlaps(uint64_t address, size_t size);

#endif
