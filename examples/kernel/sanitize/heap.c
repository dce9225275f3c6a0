/* A free list for each power of two. A list that is empty gets new pages. */
#include "heap.h"

#include <kt/shadow.h>

#include "cpu.h"
#include "memory.h"

#define SMALLEST 128UL
#define CLASSES 10

struct block {
	_Alignas(KT_SHADOW_ALIGN) struct block *next;
};

static struct block *free_blocks[CLASSES];
static struct spinlock lock;

static unsigned class_of(size_t block_size)
{
	unsigned class = 0;

	while (class < CLASSES && SMALLEST << class < block_size)
		class += 1;
	return class;
}

/* All but its link stays out of bounds until it is used again. */
static void put(struct block *block, unsigned class)
{
	kt_shadow_forbid(block + 1, (SMALLEST << class) - sizeof(*block));

	bool interrupts = spin_lock(&lock);

	block->next = free_blocks[class];
	free_blocks[class] = block;
	spin_unlock(&lock, interrupts);
}

static struct block *take(unsigned class)
{
	bool interrupts = spin_lock(&lock);
	struct block *block = free_blocks[class];

	if (block)
		free_blocks[class] = block->next;
	spin_unlock(&lock, interrupts);
	return block;
}

static void refill(unsigned class)
{
	size_t block_size = SMALLEST << class,
	       size = block_size > PAGE_SIZE ? block_size : PAGE_SIZE;
	char *pages = memory_alloc(size, 0);

	for (; size; size -= block_size)
		put((struct block *)(pages + size - block_size), class);
}

static void release(struct kt_heap *from, void *block, size_t block_size)
{
	(void)from;
	put(block, class_of(block_size));
}

static struct kt_heap heap = { .name = "kmalloc",
			       .quarantine_size = 64 * 1024UL,
			       .release = release };

void *kmalloc(size_t size)
{
	size_t block_size = kt_heap_block_size(size, 0);
	unsigned class = class_of(block_size);
	struct block *block;

	if (!block_size || class == CLASSES)
		return NULL;
	while (!(block = take(class)))
		refill(class);
	return kt_heap_alloc(&heap, block, size, 0);
}

void kfree(void *object)
{
	kt_heap_free(&heap, object);
}
