/* Each kind of owner takes its pages from a count of the kernel's that no other kind's overlaps.
 * Where the kernel has a total, as for slabs, what no single owner explains gets a row of its own.
 * So only pages that the kernel does not count at all are left as unaccounted. */
#include "inspect/os/linux/mm/owners.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/os/linux/block/devices.h"
#include "inspect/os/linux/block/tags.h"
#include "inspect/os/linux/fs/mounts.h"
#include "inspect/os/linux/fs/path.h"
#include "inspect/os/linux/fs/pipes.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/mm/amounts.h"
#include "inspect/os/linux/mm/anonymous.h"
#include "inspect/os/linux/mm/slabinfo.h"
#include "inspect/os/linux/mm/tables.h"
#include "inspect/os/linux/mm/vmalloc.h"
#include "inspect/os/linux/mm/zones.h"
#include "inspect/os/linux/sched/tasks.h"

#define KIB ((uint64_t)1024)
#define MIB (KIB * KIB)

/* Each of these is a share of MemTotal: one part in so many. */
#define LARGE_FILE 1024 /* a file that has this, and a MiB, is an owner of its own */
#define NEARLY_GONE 50
#define RUNNERS_UP 2
#define NOTABLE_EXCESS 200

struct ledger {
	kti_linux_owner_list *owners;
	uint64_t page_size, total;
	kti_linux_shares shares;
	uint64_t ramfs;   /* which the kernel counts as page cache */
	uint64_t skbuffs; /* the slabs of sk_buffs, which it charges to sockets too */
	/* An owner was lost whose pages are not in any total, so they would pass for a leak. */
	bool has_gap;
	size_t mark; /* the count of damage that has been allowed for */
};

static uint64_t less(uint64_t amount, uint64_t part)
{
	return amount - KTI_MIN(part, amount);
}

static uint64_t counted(struct kti_query *q, const char *name)
{
	return kti_linux_pages_to_bytes(q, kti_linux_exact_vmstat(q, name));
}

/* Add an owner that has any memory, and return how much that is. */
static uint64_t add_many(struct kti_query *q, struct ledger *ledger, const char *kind,
			 const char *name, uint64_t bytes, uint64_t count)
{
	if (bytes > ledger->total)
		kti_raise(q, KTI_ECORRUPT, "%s would have more memory than there is", name);
	if (q->error || !bytes)
		return 0;
	*KTI_PUSH(q->arena, ledger->owners) =
		(struct kti_linux_owner){ kind, name, bytes, count, KTI_UNKNOWN, NULL };
	return bytes;
}

static uint64_t add(struct kti_query *q, struct ledger *ledger, const char *kind, const char *name,
		    uint64_t bytes)
{
	return add_many(q, ledger, kind, name, bytes, 0);
}

/* Add the part of a total that its owners left, which covers any that damage has hidden. */
static void add_rest(struct kti_query *q, struct ledger *ledger, const char *kind, const char *name,
		     uint64_t bytes)
{
	add(q, ledger, kind, q->damage > ledger->mark ? "(with owners that cannot be read)" : name,
	    bytes);
	ledger->mark = q->damage;
}

/* ---- Users' memory */

static void add_free(struct kti_query *q, struct ledger *ledger)
{
	uint64_t on_cpus = 0;

	add(q, ledger, "free", "in the zones", counted(q, "NR_FREE_PAGES"));
	KTI_FOR(q, zone, kti_linux_zones(q))
		on_cpus += kti_linux_pcp_pages(q, zone);
	add(q, ledger, "free", "on the CPUs' lists", on_cpus * ledger->page_size);
}

static int compare_shares(const void *left, const void *right)
{
	const struct kti_linux_share *a = left, *b = right;

	return KTI_COMPARE(b->bytes, a->bytes);
}

/* Processes of one name are one owner, since a thousand workers are one suspect. If KSM has merged
 * pages, or an RSS has drifted, the shares exceed the total, and each gives up its part of that. */
static void add_processes(struct kti_query *q, struct ledger *ledger)
{
	uint64_t total = counted(q, "NR_ANON_MAPPED"), claimed = 0, given = 0;
	size_t first = ledger->owners->count;
	struct kti_map places = { 0 }; /* each name's place in the list, from 1 */

	ledger->has_gap |= q->damage > ledger->mark;
	kti_linux_anonymous_shares(q, &ledger->shares);
	KTI_SORT(&ledger->shares, compare_shares);
	KTI_EACH(share, &ledger->shares) {
		const char *name = kti_linux_read_name(q, share->task, "comm");
		int64_t pid = (int64_t)kti_read(q, share->task, "tgid");
		size_t place = (uintptr_t)kti_map_get(&places, name, 0);

		if (place) {
			ledger->owners->items[place - 1].bytes += share->bytes;
			ledger->owners->items[place - 1].count++;
			claimed += share->bytes;
		} else if (add_many(q, ledger, "process", name, share->bytes, 1)) {
			KTI_LAST(ledger->owners)->pid = pid;
			kti_map_add(&places, name, 0, (void *)(uintptr_t)ledger->owners->count);
			claimed += share->bytes;
		}
		kti_survive(q, "the task at 0x%" PRIx64, share->task.address);
	}
	kti_map_free(&places);
	if (q->report && less(claimed, total) > ledger->total / NOTABLE_EXCESS)
		kti_report_note(
			q->report,
			"processes' sizes are estimates: they share %s in ways that were not traced",
			kti_bytes_text(q->arena, claimed - total));
	for (size_t i = first; i < ledger->owners->count; i++) {
		uint64_t *bytes = &ledger->owners->items[i].bytes;

		if (claimed > total)
			*bytes = (uint64_t)((double)*bytes * (double)total / (double)claimed) /
				 ledger->page_size * ledger->page_size;
		given += *bytes;
	}
	add_rest(q, ledger, "anonymous", "of no known process", less(total, given));
}

static bool has_operations(struct kti_query *q, struct kti_object superblock, const char *name)
{
	const struct kti_symbol *operations = kti_program_symbol(q->program, name);

	return operations && kti_read(q, superblock, "s_op") == operations->address;
}

static const char *place_of(struct kti_query *q, struct kti_linux_viewer *viewer,
			    struct kti_object superblock)
{
	struct kti_object own = kti_global(q, "shm_mnt", "struct vfsmount *");

	if (kti_read(q, own, "mnt_sb") == superblock.address)
		return "memfds and shared memory";
	return kti_linux_path(q, viewer, q->arena, kti_follow(q, superblock, "s_root"));
}

static uint64_t add_files_of(struct kti_query *q, struct ledger *ledger,
			     struct kti_linux_viewer *viewer, struct kti_object superblock)
{
	uint64_t large = 0, small = 0, count = 0;

	KTI_FOR(q, inode, kti_linux_cached_inodes(q, superblock)) {
		uint64_t bytes = ledger->page_size * kti_read(q, inode, "i_data.nrpages");

		if (bytes >= KTI_MAX(ledger->total / LARGE_FILE, MIB)) {
			large += add_many(q, ledger, "tmpfs",
					  kti_linux_path(q, viewer, q->arena, inode), bytes, 1);
		} else if (bytes) {
			small += bytes;
			count++;
		}
	}
	if (!small)
		return large;

	const char *name =
		kti_arena_format(q->arena, "smaller files in %s", place_of(q, viewer, superblock));

	return large + add_many(q, ledger, "tmpfs", name, small, count);
}

static void add_tmpfs(struct kti_query *q, struct ledger *ledger)
{
	uint64_t total = counted(q, "NR_SHMEM"), given = 0;
	struct kti_linux_viewer viewer = kti_linux_init_viewer(q);

	ledger->has_gap |= q->damage > ledger->mark;
	KTI_FOR(q, superblock, kti_linux_superblocks(q)) {
		if (has_operations(q, superblock, "shmem_ops"))
			given += add_files_of(q, ledger, &viewer, superblock);
		else if (has_operations(q, superblock, "ramfs_ops"))
			ledger->ramfs += add_files_of(q, ledger, &viewer, superblock);
	}
	kti_linux_viewer_free(&viewer);
	add_rest(q, ledger, "tmpfs", "of no known file", less(total, given));
}

/* A page in the swap cache may be mapped too, and then belongs to its process. The LRU lists, which
 * have each of these pages once, tell how many are not. */
static void add_caches(struct kti_query *q, struct ledger *ledger)
{
	static const char *const lists[] = {
		"NR_INACTIVE_ANON", "NR_ACTIVE_ANON",   "NR_INACTIVE_FILE", "NR_ACTIVE_FILE",
		"NR_UNEVICTABLE",   "NR_ISOLATED_ANON", "NR_ISOLATED_FILE",
	};
	uint64_t swap = kti_linux_swap_cached(q), files = less(counted(q, "NR_FILE_PAGES"), swap);
	uint64_t listed = 0;

	add(q, ledger, "page_cache", "files and block devices",
	    less(files, counted(q, "NR_SHMEM") + ledger->ramfs));
	for (size_t i = 0; i < KTI_COUNT(lists); i++)
		listed += counted(q, lists[i]);

	uint64_t rest = less(listed, files + counted(q, "NR_ANON_MAPPED"));

	add(q, ledger, "swap_cache", "that no process maps", KTI_MIN(rest, swap));
	add(q, ledger, "anonymous", "unmapped, but not yet freed", less(rest, swap));
}

static void add_hugetlb(struct kti_query *q, struct ledger *ledger)
{
	KTI_FOR(q, hstate, kti_linux_hstates(q)) {
		uint64_t size = kti_linux_huge_page_size(q, hstate);
		uint64_t unused = kti_read(q, hstate, "free_huge_pages");
		uint64_t used = less(kti_read(q, hstate, "nr_huge_pages"), unused);
		const char *each = kti_bytes_text(q->arena, size);

		add_many(q, ledger, "hugetlb", kti_arena_format(q->arena, "used pages of %s", each),
			 used * size, used);
		add_many(q, ledger, "hugetlb",
			 kti_arena_format(q->arena, "unused pages of %s", each), unused * size,
			 unused);
	}
}

/* ---- The kernel's memory */

static void add_slabs(struct kti_query *q, struct ledger *ledger)
{
	uint64_t total = counted(q, "NR_SLAB_RECLAIMABLE") + counted(q, "NR_SLAB_UNRECLAIMABLE");
	uint64_t given = 0;

	if (!kti_linux_counts_slabs(q)) {
		add(q, ledger, "slab", "all caches", total);
		return;
	}
	ledger->has_gap |= q->damage > ledger->mark;
	KTI_FOR(q, cache, kti_linux_caches(q)) {
		const char *name = kti_linux_cache_name(q, cache);
		uint64_t bytes = add(q, ledger, "slab", name, kti_linux_cache_bytes(q, cache));

		given += bytes;
		ledger->skbuffs += kti_after(name, "skbuff_") ? bytes : 0;
	}
	add_rest(q, ledger, "slab", "large kmallocs", less(total, given));
}

/* Stacks are among vmalloc's areas, or in a slab cache, or else pages of their own. Each one that
 * is an area is added to `areas`. */
static void add_stacks(struct kti_query *q, struct ledger *ledger, struct kti_map *areas)
{
	uint64_t bytes = 0;

	if (kti_has(kti_struct_at(q, "task_struct", 0), "stack_vm_area")) {
		KTI_FOR(q, task, kti_linux_tasks(q)) {
			struct kti_object area = kti_follow(q, task, "stack_vm_area");

			if (area.address && kti_map_add(areas, NULL, area.address, areas))
				bytes += kti_linux_vm_bytes(q, area);
		}
	} else if (!kti_program_symbol(q->program, "thread_stack_cache")) {
		bytes = KIB * kti_linux_exact_vmstat(q, "NR_KERNEL_STACK_KB");
	}
	add_many(q, ledger, "kernel_stacks", "of threads", bytes, areas->count);
}

static void add_vmalloc(struct kti_query *q, struct ledger *ledger)
{
	struct kti_map stacks = { 0 };
	kti_linux_vm_callers callers = { 0 };

	/* The stack of a task that is lost still counts, under its caller. */
	add_stacks(q, ledger, &stacks);
	ledger->mark = q->damage;
	kti_linux_vmalloc_callers(q, &stacks, &callers);
	kti_map_free(&stacks);
	KTI_EACH(caller, &callers)
		add_many(q, ledger, "vmalloc", caller->name, caller->bytes, caller->areas);
}

static void add_percpu(struct kti_query *q, struct ledger *ledger)
{
	if (!kti_program_symbol(q->program, "pcpu_nr_populated"))
		return;

	/* The first chunk is from before the page allocator. Its part of a unit ends with the area
	 * for dynamic variables. */
	struct kti_object first = kti_global(q, "pcpu_first_chunk", "struct pcpu_chunk *");
	uint64_t unit = kti_read(q, first, "base_addr") +
			ledger->page_size * kti_read(q, first, "nr_pages") -
			kti_read(q, kti_global(q, "pcpu_base_addr", "void *"), "");
	uint64_t units = kti_read(q, kti_global(q, "pcpu_nr_units", "int"), "");

	add(q, ledger, "percpu", "allocated since boot",
	    less(kti_linux_percpu_bytes(q), unit * units));
}

static void add_page_tables(struct kti_query *q, struct ledger *ledger)
{
	add(q, ledger, "page_tables", "of processes",
	    counted(q, "NR_PAGETABLE") + kti_linux_uncounted_tables(q, &ledger->shares));
}

static void add_counted(struct kti_query *q, struct ledger *ledger)
{
	static const struct {
		const char *kind, *name, *counter;
	} owners[] = {
		{ "page_tables", "of guests and IOMMUs", "NR_SECONDARY_PAGETABLE" },
		{ "compressed", "zram and zswap", "NR_ZSPAGES" },
		{ "driver", "reclaimable pools", "NR_KERNEL_MISC_RECLAIMABLE" },
		{ "driver", "in use by GPUs", "NR_GPU_ACTIVE" },
		{ "driver", "GPUs' pools", "NR_GPU_RECLAIM" },
	};

	for (size_t i = 0; i < KTI_COUNT(owners); i++)
		add(q, ledger, owners[i].kind, owners[i].name, counted(q, owners[i].counter));
}

/* Each CPU's ring has one more page, for its reader. A buffer that outlasts a boot has a range of
 * its own, which is not in MemTotal. */
static uint64_t ring_pages(struct kti_query *q, struct kti_object buffer)
{
	uint64_t pages = 0;
	kti_cpus cpus = { 0 };

	if (!buffer.address ||
	    (kti_has(buffer, "range_addr_start") && kti_read(q, buffer, "range_addr_start")))
		return 0;
	kti_linux_cpus(q, &cpus);
	KTI_EACH(cpu, &cpus) {
		struct kti_object ring = kti_element(q, kti_member(q, buffer, "buffers"), *cpu);

		if (kti_read(q, ring, ""))
			pages += kti_read(q, ring, "nr_pages") + 1;
	}
	return pages << (kti_has(buffer, "subbuf_order") ? kti_read(q, buffer, "subbuf_order") % 64
							 : 0);
}

static void add_tracing(struct kti_query *q, struct ledger *ledger)
{
	static const char *const buffers[] = { "array_buffer.buffer|trace_buffer.buffer",
					       "max_buffer.buffer|snapshot_buffer.buffer" };
	uint64_t pages = 0;

	if (!kti_program_symbol(q->program, "ftrace_trace_arrays"))
		return;
	KTI_FOR(q, array,
		kti_list(q, kti_global(q, "ftrace_trace_arrays", "struct list_head"), "trace_array",
			 "list"))
		for (size_t i = 0; i < KTI_COUNT(buffers); i++)
			if (kti_has(array, buffers[i]))
				pages += ring_pages(q, kti_follow(q, array, buffers[i]));
	add(q, ledger, "tracing", "ftrace's buffers", pages * ledger->page_size);
}

/* Each set of tags has its requests in blocks of pages, which keep their order in `private`. */
static uint64_t request_pages(struct kti_query *q, struct kti_map *seen, struct kti_object tags)
{
	uint64_t pages = 0;

	if (tags.address && kti_map_add(seen, NULL, tags.address, seen))
		KTI_FOR(q, block, kti_list(q, kti_member(q, tags, "page_list"), "page", "lru"))
			pages += (uint64_t)1 << kti_read(q, block, "private") % 32;
	return pages;
}

static void add_requests(struct kti_query *q, struct ledger *ledger)
{
	struct kti_map seen = { 0 };
	uint64_t pages = 0;

	if (!kti_program_symbol(q->program, "blockdev_superblock"))
		return;
	KTI_FOR(q, disk, kti_linux_disks(q))
		KTI_FOR(q, queue, kti_linux_hardware_queues(q, kti_follow(q, disk, "queue")))
			pages += request_pages(q, &seen, kti_follow(q, queue, "tags")) +
				 request_pages(q, &seen, kti_follow(q, queue, "sched_tags"));
	kti_map_free(&seen);
	add(q, ledger, "driver", "disks' pools of requests", pages * ledger->page_size);
}

static void add_pipes(struct kti_query *q, struct ledger *ledger)
{
	struct kti_linux_piped piped = kti_linux_piped(q);

	if (add_many(q, ledger, "pipes", "written and not yet read",
		     piped.pages * ledger->page_size, piped.pipes))
		KTI_LAST(ledger->owners)->pid = piped.pid;
}

static uint64_t sum_of(const kti_linux_owner_list *owners)
{
	uint64_t sum = 0;

	KTI_EACH(owner, owners)
		sum += owner->bytes;
	return sum;
}

/* What sockets are charged includes slab objects, and pages that are only promised to them. This
 * comes last, so that it can take no more than the other owners left. */
static void add_sockets(struct kti_query *q, struct ledger *ledger)
{
	static const char *const protocols[] = { "tcp_prot", "udp_prot" };
	uint64_t charged = 0;

	for (size_t i = 0; i < KTI_COUNT(protocols); i++) {
		if (!kti_program_symbol(q->program, protocols[i]))
			continue;

		int64_t pages = (int64_t)kti_read(q, kti_global(q, protocols[i], "struct proto"),
						  "memory_allocated.counter");

		charged += (uint64_t)KTI_MAX(pages, 0) * ledger->page_size;
	}
	add(q, ledger, "sockets", "TCP and UDP buffers (estimated)",
	    KTI_MIN(less(charged, ledger->skbuffs), less(ledger->total, sum_of(ledger->owners))));
}

/* ---- The whole */

static const struct {
	void (*add)(struct kti_query *q, struct ledger *ledger);
	const char *what;
} parts[] = {
	{ add_free, "free memory" },
	{ add_processes, "processes' memory" },
	{ add_tmpfs, "tmpfs" },
	{ add_caches, "the page cache" },
	{ add_hugetlb, "huge pages" },
	{ add_slabs, "slabs" },
	{ add_vmalloc, "vmalloc" },
	{ add_percpu, "per-CPU memory" },
	{ add_page_tables, "page tables" },
	{ add_counted, "drivers' memory" },
	{ add_tracing, "ftrace's buffers" },
	{ add_requests, "disks' requests" },
	{ add_pipes, "pipes" },
	{ add_sockets, "sockets' memory" },
};

static int compare_owners(const void *left, const void *right)
{
	const struct kti_linux_owner *a = left, *b = right;

	return a->bytes != b->bytes ? KTI_COMPARE(b->bytes, a->bytes) : strcmp(a->name, b->name);
}

void kti_linux_owners(struct kti_query *q, kti_linux_owner_list *owners)
{
	struct ledger ledger = { .owners = owners,
				 .page_size = kti_linux_of(q->program)->page_size,
				 .total = kti_linux_mem_total(q) };

	kti_struct_at(q, "zone", 0);
	for (size_t i = 0; i < KTI_COUNT(parts) && !q->error; i++) {
		ledger.mark = q->damage;
		parts[i].add(q, &ledger);
		kti_survive(q, "%s", parts[i].what);
		ledger.has_gap |= q->damage > ledger.mark;
	}

	uint64_t sum = sum_of(owners);
	struct kti_linux_owner rest = { "unaccounted", "pages that no counter has",
					.pid = KTI_UNKNOWN };

	if (q->error)
		return;
	if (sum > ledger.total) {
		kti_raise(q, KTI_ECORRUPT, "they have %s more than MemTotal",
			  kti_bytes_text(q->arena, sum - ledger.total));
		ledger.has_gap |= !kti_survive(q, "the owners of memory");
	}
	if (ledger.has_gap)
		rest.reason = "some owner's memory is not known";
	else
		rest.bytes = ledger.total - sum;
	*KTI_PUSH(q->arena, owners) = rest;
	KTI_SORT(owners, compare_owners);
}

/* ---- The hint */

/* MemAvailable is no guide: it counts on reclaimable slabs, which their users may have pinned. */
static bool is_nearly_gone(struct kti_query *q)
{
	uint64_t left = kti_linux_counted(q, "NR_FREE_PAGES") +
			kti_linux_counted(q, "NR_ACTIVE_FILE") +
			kti_linux_counted(q, "NR_INACTIVE_FILE");

	return less(left, kti_linux_some_pages_in(q, "totalreserve_pages")) <
		       kti_linux_mem_total(q) / NEARLY_GONE &&
	       !q->error;
}

static uint64_t sum_of_kind(const kti_linux_owner_list *owners, const char *kind)
{
	uint64_t sum = 0;

	KTI_EACH(owner, owners)
		sum += strcmp(owner->kind, kind) != 0 ? 0 : owner->bytes;
	return sum;
}

static const char *list_runners_up(struct kti_query *q, const kti_linux_owner_list *owners,
				   const struct kti_linux_owner *first)
{
	const char *text = NULL;
	size_t count = 0;

	KTI_EACH(owner, owners)
		if (owner > first && strcmp(owner->kind, "free") != 0 && count++ < RUNNERS_UP)
			text = kti_arena_format(q->arena, "%s%s %s \"%s\" (%s)",
						text ? text : "next came", text ? "," : "",
						owner->kind, owner->name,
						kti_bytes_text(q->arena, owner->bytes));
	return text;
}

/* Many small owners of one kind may hold more than the largest owner's kind does. */
static void describe_shortage(struct kti_query *q, struct kti_hint *hint)
{
	const struct kti_linux_owner *first = NULL;
	kti_linux_owner_list owners = { 0 };
	struct kti_map kinds = { 0 };
	uint64_t most = 0;

	if (is_nearly_gone(q))
		kti_linux_owners(q, &owners);
	KTI_EACH(owner, &owners) {
		if (!strcmp(owner->kind, "free") || !kti_map_add(&kinds, owner->kind, 0, owner) ||
		    sum_of_kind(&owners, owner->kind) <= most)
			continue;
		most = sum_of_kind(&owners, owner->kind);
		first = first ? first : owner;
		hint->text = kti_arena_format(q->arena, "memory was nearly gone; %s \"%s\" had %s",
					      first->kind, first->name,
					      kti_bytes_text(q->arena, first->bytes));
		if (owner != first)
			hint->text =
				kti_arena_format(q->arena, "%s, and the kind %s had %s", hint->text,
						 owner->kind, kti_bytes_text(q->arena, most));
	}
	hint->detail = first ? list_runners_up(q, &owners, first) : NULL;
	kti_map_free(&kinds);
}

/* A hint is an extra, so damage only costs the hint. */
static void check(struct kti_query *q, const struct kti_evidence *evidence, kti_hints *hints)
{
	struct kti_hint hint = { "low_memory", NULL, KTI_UNKNOWN, 1, .next = "meminfo --owners" };

	(void)evidence;
	if (kti_succeeded(KTI_ASK_QUIETLY(kti_target_of(q), q->arena, describe_shortage, &hint)) &&
	    hint.text)
		*KTI_PUSH(q->arena, hints) = hint;
}

const struct kti_subject kti_linux_owners_subject = { .check = check };
