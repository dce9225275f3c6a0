#include "inspect/os/linux/lib/wiped.h"

#include <string.h>

/* The unit in which a file loses data, whatever the size of the kernel's pages. */
#define BLOCK 4096

static void check_block(struct kti_query *q, uint64_t address, const uint8_t *block,
			const char *what)
{
	if (!*block && !memcmp(block, block + 1, BLOCK - 1))
		kti_raise(q, KTI_ECORRUPT,
			  "the dump is damaged: the page at 0x%" PRIx64
			  ", which holds %s, is all zeros",
			  address, what);
}

void kti_linux_check_page(struct kti_query *q, uint64_t address, const char *what)
{
	uint64_t page = address - address % BLOCK;
	uint8_t bytes[BLOCK];

	if (!q->error &&
	    kti_succeeded(kti_memory_read(q->program->memory, page, bytes, BLOCK, NULL)))
		check_block(q, page, bytes, what);
}

struct kti_cursor kti_linux_read_table(struct kti_query *q, struct kti_span span, const char *what)
{
	uint8_t *buffer = q->error ? NULL : kti_arena_alloc(q->arena, span.size, 1);
	struct kti_cursor bytes = { buffer, span.size, q->program->arch->big_endian, false };

	if (q->error ||
	    !kti_check(q, kti_memory_read_table(q->program->memory, span.start, buffer, span.size)))
		return (struct kti_cursor){ 0 };
	for (uint64_t at = (0 - span.start) % BLOCK; at + BLOCK <= span.size && !q->error;
	     at += BLOCK)
		check_block(q, span.start + at, buffer + at, what);
	return bytes;
}

uint64_t kti_linux_read_intact(struct kti_query *q, struct kti_object object, const char *path)
{
	struct kti_object member = kti_member(q, object, path);
	uint64_t value = kti_read(q, member, "");

	if (!value)
		kti_linux_check_page(q, member.address, path);
	return value;
}

const char *kti_linux_read_name(struct kti_query *q, struct kti_object object, const char *path)
{
	struct kti_object member = kti_member(q, object, path);
	const char *name = kti_read_text(q, member, "");

	if (!*name && !q->error)
		kti_linux_check_page(q, kti_element(q, member, 0).address, "a name");
	return name;
}

const char *kti_linux_name_at(struct kti_query *q, uint64_t address, size_t limit)
{
	const char *name = kti_read_string(q, address, limit);

	if (!*name)
		kti_linux_check_page(q, address, "a name");
	return name;
}
