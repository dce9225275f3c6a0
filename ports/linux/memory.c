/* The tracer's memory, which is freed only with the module. */
#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/numa.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "ports/linux/linux.h"

struct region {
	struct list_head link;
	unsigned long start;
	size_t size;
	bool is_ours;
};

static LIST_HEAD(regions);
static DEFINE_MUTEX(regions_lock);

static bool add(const void *start, size_t size, bool is_ours)
{
	struct region *region = kmalloc(sizeof(*region), GFP_KERNEL);

	if (!region)
		return false;
	*region =
		(struct region){ .start = (unsigned long)start, .size = size, .is_ours = is_ours };
	mutex_lock(&regions_lock);
	list_add_tail(&region->link, &regions);
	mutex_unlock(&regions_lock);
	return true;
}

bool kt_memory_allow(const void *start, size_t size)
{
	return add(start, size, false);
}

void *kt_memory_map(size_t size, int node)
{
	void *memory = vzalloc_node(size, node);

	if (!memory || add(memory, size, true))
		return memory;
	vfree(memory);
	return NULL;
}

void *kt_host_map(size_t size)
{
	return kt_memory_map(size, NUMA_NO_NODE);
}

size_t kt_memory_readable(unsigned long address)
{
	struct region *region;
	size_t len = 0;

	mutex_lock(&regions_lock);
	list_for_each_entry(region, &regions, link)
	{
		if (address - region->start < region->size) {
			len = region->size - (address - region->start);
			break;
		}
	}
	mutex_unlock(&regions_lock);
	return len;
}

void kt_memory_free(void)
{
	struct region *region, *next;

	list_for_each_entry_safe(region, next, &regions, link)
	{
		if (region->is_ours)
			vfree((void *)region->start);
		kfree(region);
	}
}
