/* The table of disks and partitions, with the state of their queues. */
#include <string.h>

#include "inspect/base/text.h"
#include "inspect/model/view.h"
#include "inspect/os/linux/block/devices.h"
#include "inspect/os/linux/block/requests.h"
#include "inspect/os/linux/lib/cpus.h"
#include "inspect/os/linux/lib/devices.h"
#include "inspect/os/linux/lib/local.h"
#include "inspect/os/linux/lib/scoped.h"
#include "inspect/os/linux/lib/wiped.h"

#define SECTOR 512
#define MAX_FLAG_NAME 32
#define DM_BLOCKS_IO 1 /* bit DMF_BLOCK_IO_FOR_SUSPEND of a mapped device's flags */

/* ---- Requests */

struct load {
	uint64_t in_flight, waiting, oldest_ns;
	bool has_age;
	bool is_damaged; /* only for a tag set */
};

/* `loads` has one for each tag set that has been read, and for its queues and parts. */
static struct load *load_at(struct kti_query *q, struct kti_map *loads, uint64_t address)
{
	if (!kti_map_get(loads, NULL, address))
		kti_map_add(loads, NULL, address,
			    kti_arena_alloc(q->arena, 1, sizeof(struct load)));
	return kti_map_get(loads, NULL, address);
}

static void count_requests(struct kti_query *q, struct kti_map *loads,
			   const struct kti_linux_moment *now, struct kti_object tag_set)
{
	size_t damage = q->damage;

	KTI_FOR(q, request, kti_linux_requests_of(q, tag_set)) {
		struct load *both[] = { load_at(q, loads, kti_read(q, request, "q")),
					load_at(q, loads, kti_read(q, request, "part")) };
		struct kti_request_age age = kti_linux_request_age(q, now, request);
		bool is_in_flight = kti_linux_is_in_flight(q, request);

		for (size_t i = 0; i < KTI_COUNT(both); i++) {
			both[i]->in_flight += is_in_flight;
			both[i]->waiting += !is_in_flight;
			both[i]->oldest_ns = KTI_MAX(both[i]->oldest_ns, age.ns);
			both[i]->has_age |= age.since != NULL;
		}
	}
	kti_survive(q, "the tag set at 0x%" PRIx64, tag_set.address);
	load_at(q, loads, tag_set.address)->is_damaged = q->damage > damage;
}

/* An I/O can end on another CPU than it began on, so only the sum means anything. */
static uint64_t bios_in_flight(struct kti_query *q, struct kti_object part)
{
	int64_t sum = 0;

	KTI_FOR(q, stats, kti_linux_copies(q, kti_follow(q, part, "bd_stats|dkstats")))
		sum = (int64_t)((uint64_t)sum +
				kti_read(q, stats, KTI_LINUX_LOCAL("in_flight[0]")) +
				kti_read(q, stats, KTI_LINUX_LOCAL("in_flight[1]")));
	return (uint64_t)KTI_MAX(sum, 0);
}

static void put_load(struct kti_query *q, struct kti_rows *out, struct kti_map *loads,
		     const struct kti_linux_moment *now, struct kti_object part,
		     struct kti_object queue)
{
	static const char *const keys[] = { "in_flight", "waiting", "oldest_ns" };

	if (!kti_read(q, queue, "mq_ops")) {
		KTI_CELL(out, "in_flight", bios_in_flight(q, part));
		return;
	}

	struct kti_object tag_set = kti_follow(q, queue, "tag_set");

	if (!kti_map_get(loads, NULL, tag_set.address))
		count_requests(q, loads, now, tag_set);
	if (load_at(q, loads, tag_set.address)->is_damaged) {
		for (size_t i = 0; i < KTI_COUNT(keys); i++)
			kti_cell_unknown(out, keys[i], "some of the requests are damaged");
		return;
	}

	const struct load *load =
		load_at(q, loads, kti_linux_is_partition(q, part) ? part.address : queue.address);

	KTI_CELL(out, "in_flight", load->in_flight);
	KTI_CELL(out, "waiting", load->waiting);
	if (load->has_age)
		KTI_CELL(out, "oldest_ns", load->oldest_ns);
	else if (load->in_flight || load->waiting)
		kti_cell_unknown(out, "oldest_ns", "the kernel keeps no time for these requests");
}

/* ---- The queue */

static const char *scheduler_of(struct kti_query *q, struct kti_object queue)
{
	return kti_read(q, queue, "elevator")
		       ? kti_linux_read_name(q, queue, "elevator.type.elevator_name")
		       : "none";
}

/* Older kernels have only a flag, whose number differs among them. debugfs has the flags' names. */
static int quiesced_flag(struct kti_query *q)
{
	const struct kti_symbol *names = kti_program_symbol(q->program, "blk_queue_flag_name");
	size_t word = q->program->arch->word_size;

	for (size_t bit = 0; names && bit < KTI_MIN(names->size / word, 8 * word); bit++) {
		uint64_t name = kti_read_at(q, names->address + bit * word, word);

		if (name && !strcmp(kti_read_string(q, name, MAX_FLAG_NAME), "QUIESCED"))
			return (int)bit;
	}
	return -1;
}

static bool has_stopped_hardware(struct kti_query *q, struct kti_object queue)
{
	KTI_FOR(q, hardware, kti_linux_hardware_queues(q, queue))
		if (kti_read(q, hardware, "state") >> kti_constant(q, "BLK_MQ_S_STOPPED") % 64 & 1)
			return true;
	return false;
}

static void put_queue(struct kti_query *q, struct kti_rows *out, struct kti_object queue, int flag)
{
	KTI_CELL(out, "scheduler", scheduler_of(q, queue));
	KTI_CELL(out, "frozen", kti_read(q, queue, "mq_freeze_depth.counter|mq_freeze_depth"));
	KTI_CELL(out, "stopped", has_stopped_hardware(q, queue));
	if (kti_has(queue, "quiesce_depth"))
		KTI_CELL(out, "quiesced", kti_read(q, queue, "quiesce_depth"));
	else if (flag >= 0)
		KTI_CELL(out, "quiesced", kti_read(q, queue, "queue_flags") >> flag & 1);
	else
		kti_cell_unknown(out, "quiesced", "the kernel does not name its queues' flags");
}

/* ---- Stacked disks */

/* The names in /sys/block/NAME/slaves. */
static struct kti_value *disks_below(struct kti_query *q, struct kti_arena *arena,
				     struct kti_object disk)
{
	struct kti_value *names = kti_value_list(arena);

	if (kti_read(q, disk, "slave_dir") && kti_read(q, disk, "slave_dir.sd"))
		KTI_FOR(q, link,
			kti_rbtree(q, kti_member(q, disk, "slave_dir.sd.dir.children.rb_node"),
				   "kernfs_node", "rb"))
			kti_put_text(names, NULL, kti_linux_read_name(q, link, "name"));
	return names;
}

static struct kti_object mapped_device(struct kti_query *q, struct kti_object disk)
{
	return kti_struct_at(q, kti_linux_scoped(q, "dm_mod::mapped_device"),
			     kti_read(q, disk, "private_data"));
}

/* The name in /dev/mapper, or NULL while the volume is being made or removed. */
static const char *volume_name(struct kti_query *q, struct kti_object disk)
{
	uint64_t cell = kti_read(q, mapped_device(q, disk), "interface_ptr");

	return cell ? kti_linux_read_name(
			      q, kti_struct_at(q, kti_linux_scoped(q, "dm_mod::hash_cell"), cell),
			      "name")
		    : NULL;
}

/* ---- The view */

static uint64_t size_of(struct kti_query *q, struct kti_object part)
{
	return kti_has(part, "bd_nr_sectors|nr_sects")
		       ? kti_read(q, part, "bd_nr_sectors|nr_sects") * SECTOR
		       : kti_read(q, part, "bd_inode.i_size");
}

/* NULL for a hidden disk, such as one path to an NVMe namespace. */
static const char *device_number(struct kti_query *q, struct kti_arena *arena,
				 struct kti_object device)
{
	uint64_t number = kti_read(q, device, "devt");

	return number ? kti_linux_device_text(arena, number) : NULL;
}

static void list_disks(struct kti_query *q, struct kti_rows *out)
{
	struct kti_linux_moment now = kti_linux_moment(q);
	struct kti_map loads = { 0 };

	kti_survive(q, "the time of the crash");

	int flag = quiesced_flag(q);

	kti_worked(q);
	KTI_FOR(q, part, kti_linux_parts(q)) {
		struct kti_object device = kti_linux_part_device(q, part);
		const char *name = "";

		KTI_CELL(out, "name", name = kti_linux_read_name(q, device, "kobj.name"));
		KTI_CELL(out, "device", device_number(q, &out->arena, device));
		KTI_CELL(out, "size", size_of(q, part));

		struct kti_object disk = kti_linux_part_disk(q, part);

		KTI_CELL(out, "address", disk.address);
		if (kti_linux_is_partition(q, part)) {
			KTI_CELL(out, "partition_of", kti_linux_read_name(q, disk, "disk_name"));
			KTI_CELL(out, "start", kti_read(q, part, "bd_start_sect|start_sect"));
		} else {
			KTI_CELL(out, "below", disks_below(q, &out->arena, disk));
		}
		if (kti_after(name, "dm-")) {
			KTI_CELL(out, "volume", volume_name(q, disk));
			KTI_CELL(out, "suspended",
				 kti_read(q, mapped_device(q, disk), "flags") & DM_BLOCKS_IO);
		}

		struct kti_object queue = kti_follow(q, disk, "queue");

		put_queue(q, out, queue, flag);
		put_load(q, out, &loads, &now, part, queue);
		kti_end_row(out);
	}
	kti_map_free(&loads);
}

static const struct kti_view disks = {
	.name = "disks",
	.group = KTI_GROUP_IO,
	.summary = "disks and partitions, those with the oldest requests first",
	.details =
		"A disk that takes bios and has no requests, as most of dm and md do, has only the\n"
		"kernel's own count of what is IN-FLIGHT.\n",
	.columns = KTI_COLUMNS(
		{ "name", KTI_AS_TEXT }, { "device", KTI_AS_TEXT, .help = "major:minor" },
		{ "size", KTI_AS_BYTES },
		{ "in_flight", KTI_AS_NUMBER, .help = "requests that the driver has" },
		{ "waiting", KTI_AS_NUMBER, .help = "its other requests" },
		{ "oldest_ns", KTI_AS_DURATION, .help = "the age of its oldest request" },
		{ "scheduler", KTI_AS_TEXT },
		{ "frozen", KTI_AS_BOOLEAN, .help = "its queue admits no new I/O" },
		{ "quiesced", KTI_AS_BOOLEAN, .help = "its queue passes nothing to the driver" },
		{ "stopped", KTI_AS_BOOLEAN, .help = "the driver has stopped a hardware queue" },
		{ "suspended", KTI_AS_BOOLEAN, .help = "the device mapper holds its I/O back",
		  .best_effort = true },
		{ "volume", KTI_AS_TEXT, .help = "its name in /dev/mapper", .best_effort = true },
		{ "below", KTI_AS_LIST, .title = "ON", .help = "the disks that it is built on" },
		{ "partition_of", KTI_AS_TEXT, .json_only = true },
		{ "start", KTI_AS_NUMBER, .help = "a partition's first sector", .json_only = true },
		{ "address", KTI_AS_ADDRESS, .help = "of its struct gendisk", .json_only = true }),
	.order = "-oldest_ns",
	.if_empty = "there are no disks",
	.rows = list_disks,
};

const struct kti_subject kti_linux_disks_subject = {
	.views = KTI_VIEWS(&disks),
	.walkers = KTI_WALKERS({ .name = "disk",
				 .summary = "disks, without their partitions",
				 .yields = "gendisk",
				 .brief = "disk_name major first_minor",
				 .all = kti_linux_disks }),
};
