#include "inspect/os/linux/net/tables.h"

#include <string.h>

#include "inspect/base/text.h"
#include "inspect/os/linux/net/devices.h"

#define MAX_BUCKETS (1 << 28)
#define MAX_DAMAGE 256 /* in one table, whose size or address may then be what is wrong */
#define BLOCK 4096     /* the unit in which a dump loses data */
/* In every kernel, whether there is one table or one for each namespace. Only a macro says so. */
#define UNIX_BUCKETS 512

/* An array of buckets, each of which has the head of a list of sockets. */
struct table {
	struct kti_object head; /* of the first bucket */
	uint64_t stride, count;
	uint64_t next; /* the bucket to look at */
	size_t damage_before;
};

struct sockets {
	struct kti_iterator iterator;
	KTI_VECTOR(struct table) tables;
	size_t table;
	const char *protocol; /* how the name of their struct proto begins */
	/* A table can have millions of buckets, nearly all empty, so it is read by the block. */
	struct kti_span loaded;
	uint8_t block[BLOCK];
};

/* Tables that namespaces share are added once. */
static void add_table(struct kti_query *q, struct sockets *self, struct kti_object buckets,
		      uint64_t count, const char *head)
{
	struct kti_object first = kti_element(q, buckets, 0);
	struct table table = { .head = kti_member(q, first, head),
			       .stride = kti_sizeof(q, first),
			       .count = count };

	if (!count || count > MAX_BUCKETS || count & (count - 1) || !table.stride)
		kti_raise(q, KTI_ECORRUPT, "a table claims %" PRIu64 " buckets", count);
	if (!q->error && kti_map_add(&self->iterator.seen, NULL, first.address, self))
		*KTI_PUSH(&self->iterator.arena, &self->tables) = table;
	kti_iterator_survive(q, &self->iterator);
}

/* The link in a bucket's head, or 0 if it has been lost with its block. */
static uint64_t first_link(struct kti_query *q, struct sockets *self, uint64_t head)
{
	const struct kti_arch *arch = q->program->arch;

	if (!kti_span_has(self->loaded, head)) {
		self->loaded = (struct kti_span){ head, BLOCK - head % BLOCK };
		if (self->loaded.size < arch->word_size)
			kti_raise(q, KTI_ECORRUPT, "the bucket at 0x%" PRIx64 " is askew", head);
		else
			kti_check(q, kti_memory_read(q->program->memory, head, self->block,
						     self->loaded.size, NULL));
		if (q->error)
			self->loaded.size = 0;
	}
	return q->error ? 0
			: kti_decode(self->block + (head - self->loaded.start), arch->word_size,
				     arch->big_endian);
}

/* Set `inner` to the table's next bucket that is not empty. False at the table's end. */
static bool open_bucket(struct kti_query *q, struct sockets *self, struct table *table)
{
	struct kti_object head = table->head;
	/* Such a list ends in an odd marker, whose low bits are the number of its bucket. */
	bool has_markers = !strcmp(kti_type_strip(head.type)->name ?: "", "hlist_nulls_head");

	if (!table->next)
		table->damage_before = q->damage;
	while (table->next < table->count && !q->error) {
		if (q->damage - table->damage_before > MAX_DAMAGE) {
			kti_raise(q, KTI_ECORRUPT, "the rest of a table is taken for junk");
			break;
		}
		head.address = table->head.address + table->next++ * table->stride;

		uint64_t link = first_link(q, self, head.address);

		if (link && !(link & 1)) {
			self->iterator.inner =
				kti_named(kti_hlist(q, head, "sock", "__sk_common.skc_node"),
					  self->iterator.name);
			return true;
		}
		if (has_markers && (!link || (link >> 1) % MAX_BUCKETS != table->next - 1))
			kti_raise(q, KTI_ECORRUPT, "the bucket at 0x%" PRIx64 " is corrupt",
				  head.address);
		if (q->error) {
			table->next += (BLOCK - 1 - head.address % BLOCK) / table->stride;
			kti_iterator_survive(q, &self->iterator);
		}
	}
	return false;
}

/* Many lists link as a bucket's does. One that leads to something else is left at that point. */
static bool next_in_bucket(struct kti_query *q, struct sockets *self)
{
	struct kti_iterator *iterator = &self->iterator;

	if (!kti_next(q, iterator->inner, &iterator->object))
		return false;
	if (!kti_after(kti_read_text(q, iterator->object, "__sk_common.skc_prot.name"),
		       self->protocol))
		kti_raise(q, KTI_ECORRUPT, "0x%" PRIx64 " is no such socket",
			  iterator->object.address);
	return !q->error;
}

static bool next_socket(struct kti_query *q, struct kti_iterator *iterator)
{
	struct sockets *self = (struct sockets *)iterator;

	while (!next_in_bucket(q, self)) {
		kti_iterator_free(&iterator->inner);
		if (self->table == self->tables.count || !kti_iterator_survive(q, iterator))
			return false;
		if (!open_bucket(q, self, &self->tables.items[self->table])) {
			kti_iterator_survive(q, iterator);
			self->table++;
		}
	}
	return true;
}

typedef void add_tables_fn(struct kti_query *q, struct sockets *self, struct kti_object net);

static struct kti_iterator *sockets_in(struct kti_query *q, add_tables_fn *add,
				       const char *protocol, const char *name)
{
	struct sockets *self = kti_iterator_new(q, sizeof(*self), next_socket, NULL);

	if (!self)
		return NULL;
	self->iterator.name = name;
	self->protocol = protocol;
	KTI_FOR(q, net, kti_linux_net_namespaces(q))
		add(q, self, net);
	return &self->iterator;
}

static void add_tcp_tables(struct kti_query *q, struct sockets *self, struct kti_object net)
{
	if (!kti_has(net, "ipv4"))
		return;

	struct kti_object info = kti_follow(q, net, "ipv4.tcp_death_row.hashinfo");

	/* While both tables of listeners exist, the second links them by another member. */
	if (kti_has(info, "listening_hash")) {
		struct kti_object buckets = kti_member(q, info, "listening_hash");

		add_table(q, self, buckets, kti_type_strip(buckets.type)->length,
			  "nulls_head|head");
	} else {
		add_table(q, self, kti_member(q, info, "lhash2"),
			  kti_read(q, info, "lhash2_mask") + 1, "nulls_head");
	}
	add_table(q, self, kti_member(q, info, "ehash"), kti_read(q, info, "ehash_mask") + 1,
		  "chain");
}

struct kti_iterator *kti_linux_tcp_sockets(struct kti_query *q)
{
	return sockets_in(q, add_tcp_tables, "TCP", "the table of TCP sockets");
}

static void add_udp_table(struct kti_query *q, struct sockets *self, struct kti_object net)
{
	if (!kti_has(net, "ipv4"))
		return;

	struct kti_object table = kti_has(net, "ipv4.udp_table")
					  ? kti_follow(q, net, "ipv4.udp_table")
					  : kti_global(q, "udp_table", "struct udp_table");

	uint64_t count = kti_read(q, table, "mask") + 1;

	/* Past its end may lie another table, whose sockets would pass for UDP's. */
	if (count != (uint64_t)1 << kti_read(q, table, "log") % 64)
		kti_raise(q, KTI_ECORRUPT, "the size of the table at 0x%" PRIx64 " is corrupt",
			  table.address);
	add_table(q, self, kti_member(q, table, "hash"), count, "head");
}

struct kti_iterator *kti_linux_udp_sockets(struct kti_query *q)
{
	return sockets_in(q, add_udp_table, "UDP", "the table of UDP sockets");
}

/* There is no table until the protocol's module, if it is one, has been loaded. */
static void add_unix_table(struct kti_query *q, struct sockets *self, struct kti_object net)
{
	struct kti_place place;

	if (kti_has(net, "unx.table")) {
		if (kti_read(q, net, "unx.table.buckets"))
			add_table(q, self, kti_member(q, net, "unx.table.buckets"), UNIX_BUCKETS,
				  "");
	} else if (kti_succeeded(kti_program_find(q->program, "unix_socket_table", &place))) {
		add_table(q, self, kti_global(q, "unix_socket_table", "struct hlist_head [512]"),
			  UNIX_BUCKETS, "");
	}
}

struct kti_iterator *kti_linux_unix_sockets(struct kti_query *q)
{
	return sockets_in(q, add_unix_table, "UNIX", "the table of Unix sockets");
}
