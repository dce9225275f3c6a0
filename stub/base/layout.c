#include "stub/base/layout.h"

struct kt_layouts *_Atomic kt_published_layouts;

#if !KT_IS_SMALL
void kt_layouts_publish(struct kt_layouts *layouts)
{
	if (atomic_exchange(&layouts->published, true))
		return;
	layouts->next = kt_published_layouts;
	while (!atomic_compare_exchange_weak(&kt_published_layouts, &layouts->next, layouts))
		continue;
}
#endif

static struct {
	uintptr_t start, end;
} buffers[KT_MAX_BUFFERS];
static atomic_uint buffer_count;

/* Any beyond the table's end are written with the rest of memory. */
void kt_buffer_publish(const void *buffer, size_t size)
{
	unsigned index = buffer_count++;

	if (index < KT_MAX_BUFFERS) {
		buffers[index].start = (uintptr_t)buffer;
		buffers[index].end = (uintptr_t)buffer + size;
	}
}

bool kt_buffer_overlaps(uint64_t address, size_t size)
{
	for (unsigned i = 0; i < buffer_count && i < KT_MAX_BUFFERS; i++)
		if (address < buffers[i].end && address + (size - 1) >= buffers[i].start)
			return true;
	return false;
}
