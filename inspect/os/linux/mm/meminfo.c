/* /proc/meminfo, as the kernel would have printed it. */
#include <string.h>

#include "inspect/model/view.h"
#include "inspect/os/linux/boot/vmcoreinfo.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/enums.h"
#include "inspect/os/linux/lib/wiped.h"
#include "inspect/os/linux/mm/amounts.h"
#include "inspect/os/linux/mm/owners.h"
#include "inspect/os/linux/mm/vmalloc.h"
#include "inspect/os/linux/mm/zones.h"

#define KIB ((uint64_t)1024)

/* ---- Amounts, in bytes */

static uint64_t buffers(struct kti_query *q)
{
	uint64_t pages = 0;

	if (kti_program_symbol(q->program, "blockdev_superblock"))
		KTI_FOR(q, inode,
			kti_linux_cached_inodes(
				q, kti_global(q, "blockdev_superblock", "struct super_block *")))
			pages += kti_read(q, inode, "i_mapping.nrpages");
	return kti_linux_pages_to_bytes(q, pages);
}

static uint64_t cached(struct kti_query *q)
{
	uint64_t all = kti_linux_counted(q, "NR_FILE_PAGES"),
		 others = kti_linux_swap_cached(q) + buffers(q);

	return all - KTI_MIN(others, all);
}

/* swapoff takes an area out of the totals first, and then empties it. */
static uint64_t with_departing_swap(struct kti_query *q, const char *total)
{
	if (!kti_program_symbol(q->program, "swap_info"))
		return 0;

	uint64_t used = kti_constant(q, "SWP_USED"), writable = kti_constant(q, "SWP_WRITEOK");
	uint64_t bytes = kti_linux_pages_in(q, total);

	/* Newer kernels keep a flag above the count's 32 bits. */
	KTI_FOR(q, area, kti_linux_swap_areas(q))
		if ((kti_read(q, area, "flags") & (used | writable)) == used)
			bytes += kti_linux_pages_to_bytes(
				q, (uint32_t)kti_read(q, area, "inuse_pages.counter|inuse_pages"));
	return bytes;
}

static uint64_t swap_total(struct kti_query *q)
{
	return with_departing_swap(q, "total_swap_pages");
}

static uint64_t swap_free(struct kti_query *q)
{
	return with_departing_swap(q, "nr_swap_pages");
}

/* zswap's lines came with its events. */
static bool shows_zswap(struct kti_query *q)
{
	return kti_program_symbol(q->program, "zswap_stored_pages") &&
	       kti_linux_enumerator(kti_linux_enum(q, "vm_event_item"), "ZSWPIN");
}

/* The count grew from an int to a long when zswap began to take large folios. */
static uint64_t zswapped(struct kti_query *q)
{
	const char *name = "zswap_stored_pages";
	bool is_long =
		kti_linux_enumerator(kti_linux_enum(q, "mthp_stat_item"), "MTHP_STAT_ZSWPOUT");

	return kti_linux_pages_to_bytes(
		q, kti_read(q, kti_global(q, name, is_long ? "long" : "int"), ""));
}

static uint64_t zswap(struct kti_query *q)
{
	uint64_t pages = 0;

	if (kti_program_symbol(q->program, "zswap_pool_total_size"))
		return kti_read(q, kti_global(q, "zswap_pool_total_size", "unsigned long long"),
				"");
	KTI_FOR(q, pool,
		kti_list(q, kti_global(q, "zswap_pools", "struct list_head"), "zswap_pool",
			 "list")) {
		const char *type = kti_has(pool, "zs_pool")
					   ? "zsmalloc"
					   : kti_read_text(q, pool, "zpool.driver.type");
		const char *tag = kti_arena_format(q->arena, "%s_pool",
						   strcmp(type, "zsmalloc") != 0 ? type : "zs");

		pages += kti_read(q, kti_struct_at(q, tag, kti_read(q, pool, "zs_pool|zpool.pool")),
				  "pages_allocated.counter|pages_nr.counter|pages_nr");
	}
	return kti_linux_pages_to_bytes(q, pages);
}

static uint64_t hugetlb(struct kti_query *q)
{
	uint64_t bytes = 0;

	KTI_FOR(q, hstate, kti_linux_hstates(q))
		bytes += kti_read(q, hstate, "nr_huge_pages") * kti_linux_huge_page_size(q, hstate);
	return bytes;
}

/* The counters of transparent huge pages changed their unit to base pages, in the release that
 * added NR_SWAPCACHE. A vendor may have taken one change without the other, so that sign decides
 * only if both units fit the count and the amount that it is part of. */
static uint64_t transparent(struct kti_query *q, const char *name, const char *whole)
{
	const struct kti_mmu *mmu = &kti_linux_of(q->program)->paging.mmu;
	uint64_t pages = (uint64_t)1 << (mmu->shifts[1] - mmu->shifts[0]);
	uint64_t count = kti_linux_vmstat(q, name);

	if (count && mmu->level_count < 2)
		kti_raise(q, KTI_ENOTFOUND, "the size of a huge page is not known");

	bool is_in_pages = count % pages == 0 && (kti_linux_has_vmstat(q, "NR_SWAPCACHE") ||
						  count * pages / 2 > kti_linux_vmstat(q, whole));

	return kti_linux_pages_to_bytes(q, is_in_pages ? count : count * pages);
}

static uint64_t commit_limit(struct kti_query *q)
{
	uint64_t page = kti_linux_pages_to_bytes(q, 1);
	uint64_t limit =
		kti_read(q, kti_global(q, "sysctl_overcommit_kbytes", "unsigned long"), "") * KIB;

	if (!limit)
		limit = (kti_linux_mem_total(q) - hugetlb(q)) / page *
			kti_read(q, kti_global(q, "sysctl_overcommit_ratio", "int"), "") / 100 *
			page;
	return limit / page * page + (kti_program_symbol(q->program, "total_swap_pages")
					      ? kti_linux_pages_in(q, "total_swap_pages")
					      : 0);
}

static uint64_t committed(struct kti_query *q)
{
	struct kti_object counter = kti_global(q, "vm_committed_as", "struct percpu_counter");
	uint64_t pages = kti_read(q, counter, "count");

	if (kti_has(counter, "counters"))
		KTI_FOR(q, delta, kti_linux_copies(q, kti_follow(q, counter, "counters")))
			pages += kti_read(q, delta, "");
	return (int64_t)pages < 0 ? 0 : kti_linux_pages_to_bytes(q, pages);
}

/* The range's bounds are macros, which /proc/kcore and some architectures' VMCOREINFO keep. */
static uint64_t vmalloc_total(struct kti_query *q)
{
	uint64_t size =
		kti_program_symbol(q->program, "kcore_vmalloc")
			? kti_linux_read_intact(
				  q, kti_global(q, "kcore_vmalloc", "struct kcore_list"), "size")
			: kti_vmcoreinfo_layout(q, "NUMBER", "VMALLOC_END") -
				  kti_vmcoreinfo_layout(q, "NUMBER", "VMALLOC_START");

	return size / KIB * KIB;
}

static uint64_t vmalloc_used(struct kti_query *q)
{
	uint64_t bytes = 0;

	if (kti_linux_has_vmstat(q, "NR_VMALLOC"))
		return kti_linux_counted(q, "NR_VMALLOC");
	if (kti_program_symbol(q->program, "nr_vmalloc_pages"))
		return kti_linux_some_pages_in(q, "nr_vmalloc_pages");
	KTI_FOR(q, area, kti_linux_vm_structs(q))
		bytes += kti_linux_vm_bytes(q, area);
	return bytes;
}

/* ---- The views */

static void end_line(struct kti_rows *out, const char *name)
{
	KTI_CELL(out, "name", name);
	kti_end_row(out);
}

#define LINE(out, name, bytes) (KTI_CELL(out, "bytes", (uint64_t)(bytes)), end_line(out, name))

/* A line that is there only if the kernel has its counter. */
static void counter_line(struct kti_query *q, struct kti_rows *out, const char *name,
			 const char *counter)
{
	if (kti_linux_has_vmstat(q, counter))
		LINE(out, name, kti_linux_counted(q, counter));
}

static void list_user_memory(struct kti_query *q, struct kti_rows *out)
{
	LINE(out, "MemTotal", kti_linux_mem_total(q));
	LINE(out, "MemFree", kti_linux_counted(q, "NR_FREE_PAGES"));
	LINE(out, "MemAvailable", kti_linux_mem_available(q));
	LINE(out, "Buffers", buffers(q));
	LINE(out, "Cached", cached(q));
	LINE(out, "SwapCached", kti_linux_swap_cached(q));
	LINE(out, "Active",
	     kti_linux_counted(q, "NR_ACTIVE_ANON") + kti_linux_counted(q, "NR_ACTIVE_FILE"));
	LINE(out, "Inactive",
	     kti_linux_counted(q, "NR_INACTIVE_ANON") + kti_linux_counted(q, "NR_INACTIVE_FILE"));
	counter_line(q, out, "Active(anon)", "NR_ACTIVE_ANON");
	counter_line(q, out, "Inactive(anon)", "NR_INACTIVE_ANON");
	counter_line(q, out, "Active(file)", "NR_ACTIVE_FILE");
	counter_line(q, out, "Inactive(file)", "NR_INACTIVE_FILE");
	counter_line(q, out, "Unevictable", "NR_UNEVICTABLE");
	counter_line(q, out, "Mlocked", "NR_MLOCK");
	LINE(out, "SwapTotal", swap_total(q));
	LINE(out, "SwapFree", swap_free(q));
	if (shows_zswap(q)) {
		LINE(out, "Zswap", zswap(q));
		LINE(out, "Zswapped", zswapped(q));
	}
	counter_line(q, out, "Dirty", "NR_FILE_DIRTY");
	counter_line(q, out, "Writeback", "NR_WRITEBACK");
	counter_line(q, out, "AnonPages", "NR_ANON_MAPPED");
	counter_line(q, out, "Mapped", "NR_FILE_MAPPED");
	counter_line(q, out, "Shmem", "NR_SHMEM");
}

/* Kernels that have dropped a counter go on printing its line, with 0. */
static void list_kernel_memory(struct kti_query *q, struct kti_rows *out)
{
	if (kti_linux_has_vmstat(q, "NR_KERNEL_MISC_RECLAIMABLE"))
		LINE(out, "KReclaimable",
		     kti_linux_counted(q, "NR_SLAB_RECLAIMABLE") +
			     kti_linux_counted(q, "NR_KERNEL_MISC_RECLAIMABLE"));
	LINE(out, "Slab",
	     kti_linux_counted(q, "NR_SLAB_RECLAIMABLE") +
		     kti_linux_counted(q, "NR_SLAB_UNRECLAIMABLE"));
	counter_line(q, out, "SReclaimable", "NR_SLAB_RECLAIMABLE");
	counter_line(q, out, "SUnreclaim", "NR_SLAB_UNRECLAIMABLE");
	LINE(out, "KernelStack", KIB * kti_linux_vmstat(q, "NR_KERNEL_STACK_KB"));
	if (kti_linux_has_vmstat(q, "NR_KERNEL_SCS_KB"))
		LINE(out, "ShadowCallStack", KIB * kti_linux_vmstat(q, "NR_KERNEL_SCS_KB"));
	counter_line(q, out, "PageTables", "NR_PAGETABLE");
	counter_line(q, out, "SecPageTables", "NR_SECONDARY_PAGETABLE");
	LINE(out, "NFS_Unstable", kti_linux_counted(q, "NR_UNSTABLE_NFS"));
	LINE(out, "Bounce", kti_linux_counted(q, "NR_BOUNCE"));
	LINE(out, "WritebackTmp", kti_linux_counted(q, "NR_WRITEBACK_TEMP"));
	LINE(out, "CommitLimit", commit_limit(q));
	LINE(out, "Committed_AS", committed(q));
	if (kti_program_symbol(q->program, "kcore_vmalloc") ||
	    kti_vmcoreinfo_text(kti_linux_of(q->program)->info, "NUMBER(VMALLOC_END)", q->arena))
		KTI_CELL(out, "bytes", vmalloc_total(q));
	else
		kti_cell_unknown(out, "bytes", "the kernel keeps no record of vmalloc's range");
	end_line(out, "VmallocTotal");
	LINE(out, "VmallocUsed", vmalloc_used(q));
	LINE(out, "VmallocChunk", 0);
	if (kti_program_symbol(q->program, "pcpu_nr_populated"))
		LINE(out, "Percpu", kti_linux_percpu_bytes(q));
	if (kti_program_symbol(q->program, "early_memtest_done") &&
	    kti_read(q, kti_global(q, "early_memtest_done", "unsigned char"), ""))
		LINE(out, "EarlyMemtestBad",
		     kti_read(q, kti_global(q, "early_memtest_bad_size", "phys_addr_t"), ""));
	if (kti_program_symbol(q->program, "num_poisoned_pages"))
		LINE(out, "HardwareCorrupted", kti_linux_pages_in(q, "num_poisoned_pages"));
}

static void list_transparent(struct kti_query *q, struct kti_rows *out)
{
	static const struct {
		const char *name, *counter, *whole;
	} lines[] = {
		{ "AnonHugePages", "NR_ANON_THPS", "NR_ANON_MAPPED" },
		{ "ShmemHugePages", "NR_SHMEM_THPS", "NR_SHMEM" },
		{ "ShmemPmdMapped", "NR_SHMEM_PMDMAPPED", "NR_SHMEM" },
		{ "FileHugePages", "NR_FILE_THPS", "NR_FILE_PAGES" },
		{ "FilePmdMapped", "NR_FILE_PMDMAPPED", "NR_FILE_PAGES" },
	};

	for (size_t i = 0; i < KTI_COUNT(lines); i++)
		if (kti_linux_has_vmstat(q, lines[i].counter))
			LINE(out, lines[i].name, transparent(q, lines[i].counter, lines[i].whole));
}

static struct kti_object default_hstate(struct kti_query *q)
{
	return kti_element(q, kti_global(q, "hstates", "struct hstate []"),
			   kti_read(q, kti_global(q, "default_hstate_idx", "unsigned int"), ""));
}

static void list_hugetlb(struct kti_query *q, struct kti_rows *out)
{
	static const char *const lines[][2] = {
		{ "HugePages_Total", "nr_huge_pages" },
		{ "HugePages_Free", "free_huge_pages" },
		{ "HugePages_Rsvd", "resv_huge_pages" },
		{ "HugePages_Surp", "surplus_huge_pages" },
	};

	for (size_t i = 0; i < KTI_COUNT(lines); i++) {
		KTI_CELL(out, "count", kti_read(q, default_hstate(q), lines[i][1]));
		LINE(out, lines[i][0],
		     kti_read(q, default_hstate(q), lines[i][1]) *
			     kti_linux_huge_page_size(q, default_hstate(q)));
	}
	LINE(out, "Hugepagesize", kti_linux_huge_page_size(q, default_hstate(q)));
	LINE(out, "Hugetlb", hugetlb(q));
}

/* Only some architectures count the direct map's pages, each in an array with its own indexes. */
static void list_direct_map(struct kti_query *q, struct kti_rows *out)
{
	const struct kti_linux_arch *arch = kti_linux_of(q->program)->arch;
	struct kti_object counts = kti_global(q, "direct_pages_count", "unsigned long []");

	for (const struct kti_linux_direct_size *size = arch->direct_sizes ? arch->direct_sizes(q)
									   : NULL;
	     size && size->name; size++)
		LINE(out, size->name,
		     kti_read(q, kti_element(q, counts, size->index), "counter|")
			     << size->page_bits);
}

static void list_lines(struct kti_query *q, struct kti_rows *out)
{
	/* With no types or no variables, each line would fail, or pass for one that is configured
	 * out. */
	kti_global(q, "vm_zone_stat", "long []");
	kti_struct_at(q, "zone", 0);
	if (q->error)
		return;
	list_user_memory(q, out);
	list_kernel_memory(q, out);
	if (kti_program_symbol(q->program, "transparent_hugepage_flags"))
		list_transparent(q, out);
	if (kti_program_symbol(q->program, "cma_area_count")) {
		LINE(out, "CmaTotal", kti_linux_pages_in(q, "totalcma_pages"));
		counter_line(q, out, "CmaFree", "NR_FREE_CMA_PAGES");
	}
	counter_line(q, out, "Unaccepted", "NR_UNACCEPTED");
	counter_line(q, out, "Balloon", "NR_BALLOON_PAGES");
	counter_line(q, out, "GPUActive", "NR_GPU_ACTIVE");
	counter_line(q, out, "GPUReclaim", "NR_GPU_RECLAIM");
	/* A CPU may have no huge pages. */
	if (kti_program_symbol(q->program, "hstates") &&
	    kti_linux_read_intact(q, kti_global(q, "hugetlb_max_hstate", "int"), ""))
		list_hugetlb(q, out);
	if (kti_program_symbol(q->program, "direct_pages_count"))
		list_direct_map(q, out);
}

static void list_owners(struct kti_query *q, struct kti_rows *out)
{
	kti_linux_owner_list owners = { 0 };

	kti_linux_owners(q, &owners);
	KTI_EACH(owner, &owners) {
		KTI_CELL(out, "kind", owner->kind);
		KTI_CELL(out, "name", owner->name);
		if (owner->reason)
			kti_cell_unknown(out, "bytes", owner->reason);
		else
			KTI_CELL(out, "bytes", owner->bytes);
		KTI_CELL(out, "count", owner->count ? (int64_t)owner->count : KTI_UNKNOWN);
		KTI_CELL(out, "pid", owner->pid);
		if (!kti_end_row(out))
			break;
	}
}

static const struct kti_view owners = {
	.name = "meminfo",
	.columns = KTI_COLUMNS(
		{ "bytes", KTI_AS_BYTES, .title = "SIZE" }, { "kind", KTI_AS_TEXT },
		{ "count", KTI_AS_NUMBER, .help = "of its processes, files, areas or huge pages" },
		{ "pid", KTI_AS_NUMBER, .help = "of the largest process of that name" },
		{ "name", KTI_AS_TEXT }),
	.screen_rows = KTI_SCREEN_ROWS,
	.rows = list_owners,
};

static const struct kti_view meminfo = {
	.name = "meminfo",
	.group = KTI_GROUP_MEMORY,
	.summary = "the lines of /proc/meminfo, or who holds the memory",
	.options =
		KTI_OPTIONS({ "owners", KTI_FLAG, .view = &owners,
			      .help = "who holds it, the largest first; they add up to MemTotal" }),
	.columns = KTI_COLUMNS({ "name", KTI_AS_TEXT }, { "bytes", KTI_AS_BYTES, .title = "SIZE" },
			       { "count", KTI_AS_NUMBER, .json_only = true,
				 .help = "of huge pages, on the lines where /proc gives that" }),
	.rows = list_lines,
};

const struct kti_subject kti_linux_meminfo_subject = { .views = KTI_VIEWS(&meminfo) };
