/* Linux's collections that have names. */
#include <string.h>

#include "inspect/debug/radix.h"
#include "inspect/kernel/linux/explorer.h"

#define MAX_VMAP_NODES 4096
#define MAX_FILES (1 << 30)

static struct kti_error *list_at(struct kti_object owner, const char *path, const char *tag,
				 const char *member, struct kti_arena *arena, kti_objects *found)
{
	struct kti_error *err = NULL;
	struct kti_object head = kti_member(owner, path, &err);

	return err ? err : kti_list_collect(head, tag, member, arena, found);
}

static struct kti_error *global_list(struct kti_program *program, const char *name, const char *tag,
				     const char *member, struct kti_arena *arena,
				     kti_objects *found)
{
	struct kti_error *err = kti_linux_prepare(program, "start_kernel");
	struct kti_object head = kti_variable(program, name, &err);

	return err ? err : kti_list_collect(head, tag, member, arena, found);
}

/* For a list that ends with NULL, and whose links lead to whole structures. */
static struct kti_error *chain_at(struct kti_object owner, const char *path, const char *tag,
				  const char *next, struct kti_arena *arena, kti_objects *found)
{
	struct kti_error *err = NULL;
	struct kti_object first = kti_member(owner, path, &err);
	struct kti_shape shape = kti_shape_of(owner.program, tag, "", &err);

	shape.next = next;
	return err ? err : kti_nodes_collect(first, shape, arena, found);
}

static struct kti_error *tasks(struct kti_object from, struct kti_arena *arena, kti_objects *found)
{
	kti_threads threads = { 0 };
	struct kti_error *err = NULL, *damage = kti_linux_threads(
					      &kti_linux_of(from.program)->target, arena, &threads);

	KTI_EACH(thread, &threads)
		*KTI_PUSH(arena, found) =
			kti_struct_at(from.program, "task_struct", thread->address, &err);
	kti_fail(&err, damage);
	return err;
}

static struct kti_error *processes(struct kti_object from, struct kti_arena *arena,
				   kti_objects *found)
{
	struct kti_error *err = kti_linux_prepare(from.program, "start_kernel");
	struct kti_object first = kti_variable(from.program, "init_task", &err);

	return err ? err : list_at(first, "tasks", "task_struct", "tasks", arena, found);
}

static struct kti_error *threads(struct kti_object task, struct kti_arena *arena,
				 kti_objects *found)
{
	return list_at(task, "signal.thread_head", "task_struct", "thread_node", arena, found);
}

static struct kti_error *files(struct kti_object task, struct kti_arena *arena, kti_objects *found)
{
	struct kti_error *err = NULL;

	if (!kti_read(task, "files", &err))
		return err;

	struct kti_object table = kti_member(task, "files.fdt.fd", &err);
	struct kti_object file = kti_struct_at(task.program, "file", 0, &err);
	uint64_t count = kti_read(task, "files.fdt.max_fds", &err);

	if (count > MAX_FILES)
		return kti_error(KTI_ECORRUPT, "it claims room for %" PRIu64 " files", count);
	for (uint64_t fd = 0; fd < count && !err; fd++)
		if ((file.address = kti_read(kti_element(table, fd, &err), "", &err)))
			*KTI_PUSH(arena, found) = file;
	return err;
}

static struct kti_error *vmas(struct kti_object task, struct kti_arena *arena, kti_objects *found)
{
	struct kti_error *err = NULL;
	struct kti_object mm = kti_follow(task, "mm", &err);
	struct kti_object vma = kti_struct_at(task.program, "vm_area_struct", 0, &err);
	size_t before = found->count;

	if (err || !mm.address)
		return err;
	KTI_TRY(kti_has(mm, "mm_mt")
			? kti_radix_collect(kti_member(mm, "mm_mt", &err), vma.type, arena, found)
			: chain_at(mm, "mmap", "vm_area_struct", "vm_next", arena, found));

	uint64_t count = kti_read(mm, "map_count", &err);

	if (!err && count != found->count - before)
		err = kti_error(KTI_ECORRUPT, "its mm counts %" PRIu64 " areas, and has %zu", count,
				found->count - before);
	return err;
}

static struct kti_error *run_queues(struct kti_object from, struct kti_arena *arena,
				    kti_objects *found)
{
	kti_cpus cpus = { 0 };
	struct kti_error *err = kti_linux_cpus(from.program, arena, &cpus);

	kti_program_prefer(from.program, "sched_init");
	KTI_EACH(cpu, &cpus) {
		struct kti_object queue =
			kti_per_cpu(kti_variable(from.program, "runqueues", &err), *cpu, &err);

		if (!err)
			*KTI_PUSH(arena, found) = queue;
	}
	return err;
}

static struct kti_error *modules(struct kti_object from, struct kti_arena *arena,
				 kti_objects *found)
{
	return global_list(from.program, "modules", "module", "list", arena, found);
}

static struct kti_error *superblocks(struct kti_object from, struct kti_arena *arena,
				     kti_objects *found)
{
	return global_list(from.program, "super_blocks", "super_block", "s_list", arena, found);
}

static struct kti_error *mounts(struct kti_object from, struct kti_arena *arena, kti_objects *found)
{
	kti_objects blocks = { 0 };
	struct kti_error *err = superblocks(from, arena, &blocks);

	KTI_EACH(block, &blocks)
		kti_fail(&err, kti_has(*block, "s_mounts.prev")
				       ? list_at(*block, "s_mounts", "mount", "mnt_instance", arena,
						 found)
				       : chain_at(*block, "s_mounts", "mount", "mnt_next_for_sb",
						  arena, found));
	return err;
}

static struct kti_error *devices(struct kti_object from, struct kti_arena *arena,
				 kti_objects *found)
{
	kti_objects spaces = { 0 };
	struct kti_error *err =
		global_list(from.program, "net_namespace_list", "net", "list", arena, &spaces);

	KTI_EACH(space, &spaces)
		kti_fail(&err,
			 list_at(*space, "dev_base_head", "net_device", "dev_list", arena, found));
	return err;
}

static struct kti_error *caches(struct kti_object from, struct kti_arena *arena, kti_objects *found)
{
	return global_list(from.program, "slab_caches", "kmem_cache", "list", arena, found);
}

static struct kti_error *vmaps(struct kti_object from, struct kti_arena *arena, kti_objects *found)
{
	if (!kti_program_symbol(from.program, "vmap_nodes"))
		return global_list(from.program, "vmap_area_list", "vmap_area", "list", arena,
				   found);

	struct kti_error *err = kti_linux_prepare(from.program, "vmalloc_init"), *first = NULL;
	struct kti_object nodes = kti_variable(from.program, "vmap_nodes", &err);
	uint64_t count = kti_linux_read(from.program, "nr_vmap_nodes", 4, &err);

	if (count > MAX_VMAP_NODES)
		return kti_error(KTI_ECORRUPT, "nr_vmap_nodes is %" PRIu64, count);
	for (uint64_t i = 0; i < count && !err; i++)
		kti_fail(&first, list_at(kti_element(nodes, i, &err), "busy.head", "vmap_area",
					 "list", arena, found));
	kti_fail(&err, first);
	return err;
}

const struct kti_walker kti_linux_walkers[] = {
	{ "task", "every thread, as `threads` lists them", "task_struct", "pid comm", NULL, tasks },
	{ "process", "each process's first thread", "task_struct", NULL, NULL, processes },
	{ "thread", "the threads of a task's process", "task_struct", NULL, "task_struct",
	  threads },
	{ "file", "a task's open files", "file", "name=(char *)f_path.dentry->d_name.name",
	  "task_struct", files },
	{ "vma", "a task's mappings", "vm_area_struct", "start=(void *)vm_start end=(void *)vm_end",
	  "task_struct", vmas },
	{ "cpu", "each CPU's run queue", "rq", "cpu nr_running comm=curr->comm", NULL, run_queues },
	{ "runqueue", "the same as cpu", "rq", NULL, NULL, run_queues },
	{ "module", "loaded modules", "module", "name", NULL, modules },
	{ "superblock", "file systems", "super_block", "s_id type=s_type->name", NULL,
	  superblocks },
	{ "mount", "mounts, of every namespace and the kernel's own", "mount",
	  "mnt_devname type=mnt.mnt_sb->s_type->name", NULL, mounts },
	{ "netdev", "network devices, of every namespace", "net_device", "ifindex name", NULL,
	  devices },
	{ "slab_cache", "slab caches", "kmem_cache", "name object_size", NULL, caches },
	{ "vmap", "vmalloc's areas", "vmap_area", "start=(void *)va_start end=(void *)va_end", NULL,
	  vmaps },
	{ 0 },
};

struct kti_error *kti_linux_walk(struct kti_program *program, const char *name,
				 struct kti_arena *arena, kti_objects *found)
{
	const struct kti_walker *walker = kti_linux_walkers;

	while (strcmp(walker->name, name) != 0)
		walker++;
	return kti_error_wrap(walker->walk(kti_object_at(program, &kti_void, 0), arena, found),
			      "walk %s", name);
}
