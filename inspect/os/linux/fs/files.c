#include "inspect/os/linux/fs/files.h"

#include <limits.h>

#include "inspect/os/linux/sched/tasks.h"

/* The bitmap of open descriptors leads the walk, since a table can have a million empty slots. */
struct descriptors {
	struct kti_iterator iterator;
	struct kti_object slots, bitmap;
	uint64_t room, next;
	uint64_t bits;              /* of the bitmap's word, from `next` up */
	uint64_t empty, most_empty; /* slots of open descriptors that have no file */
};

/* A word of zeros beside a slot in use was wiped, so each of its slots has to be tried. */
static uint64_t open_bits(struct kti_query *q, const struct descriptors *table, uint64_t width)
{
	uint64_t bits = kti_read(q, kti_element(q, table->bitmap, table->next / width), "");

	return !bits && kti_read(q, kti_element(q, table->slots, table->next), "")
		       ? UINT64_MAX >> (64 - width)
		       : bits;
}

static bool next_descriptor(struct kti_query *q, struct kti_iterator *self)
{
	struct descriptors *table = (struct descriptors *)self;
	uint64_t width = (uint64_t)q->program->arch->word_size * CHAR_BIT;

	while (table->next < table->room && !q->error) {
		uint64_t fd = table->next;

		if (fd % width == 0)
			table->bits = open_bits(q, table, width);

		bool is_open = table->bits & 1;

		table->bits >>= 1;
		table->next = table->bits ? fd + 1 : fd - fd % width + width;
		if (!is_open)
			continue;
		self->object = kti_follow(q, kti_element(q, table->slots, fd), "");
		self->key = fd;
		if (self->object.address)
			return true;
		table->empty++;
	}
	if (table->empty > table->most_empty)
		kti_raise(q, KTI_ECORRUPT, "%" PRIu64 " of its slots disagree with its bitmap",
			  table->empty);
	return false;
}

struct kti_iterator *kti_linux_files(struct kti_query *q, struct kti_object task)
{
	if (!kti_read(q, task, "files"))
		return NULL;

	struct kti_object table = kti_follow(q, task, "files.fdt");
	uint64_t room = kti_read(q, table, "max_fds"), open = kti_read(q, table, "open_fds"),
		 closing = kti_read(q, table, "close_on_exec");

	/* The two bitmaps lie side by side, which proves their size. */
	if (!room || room != (KTI_MAX(open, closing) - KTI_MIN(open, closing)) * CHAR_BIT)
		kti_raise(q, KTI_ECORRUPT, "it claims room for %" PRIu64 " files", room);

	struct descriptors *self = kti_iterator_new(q, sizeof(*self), next_descriptor, NULL);

	if (!self)
		return NULL;
	self->slots = kti_member(q, table, "fd");
	self->bitmap = kti_member(q, table, "open_fds");
	self->room = room;
	/* A call such as accept() or pipe() reserves one or two descriptors before it has files. */
	self->most_empty = 2 * kti_read(q, task, "files.count.counter");
	return kti_named(&self->iterator, "the table of files");
}

struct holders {
	struct kti_iterator iterator;
	struct kti_object first;
};

static bool has_new_table(struct kti_query *q, struct kti_iterator *self)
{
	uint64_t table = kti_read(q, self->object, "files");

	return table && kti_map_add(&self->seen, NULL, table, self);
}

static bool next_holder(struct kti_query *q, struct kti_iterator *self)
{
	if (!self->count) {
		self->object = ((struct holders *)self)->first;
		if (has_new_table(q, self))
			return true;
	}
	if (!self->source)
		self->source = kti_linux_thread_group(q, self->object);
	while (kti_next(q, self->source, &self->object))
		if (has_new_table(q, self))
			return true;
	return false;
}

struct kti_iterator *kti_linux_file_holders(struct kti_query *q, struct kti_object task)
{
	struct holders *self = kti_iterator_new(q, sizeof(*self), next_holder, NULL);

	if (self)
		self->first = task;
	return kti_named((struct kti_iterator *)self, "a process's threads");
}

const struct kti_subject kti_linux_files_subject = {
	.walkers = KTI_WALKERS({ .name = "file",
				 .summary = "a task's open files",
				 .takes = "task_struct",
				 .yields = "file",
				 .key = "fd",
				 .brief = "name=(char *)f_path.dentry->d_name.name",
				 .from = kti_linux_files }),
};
