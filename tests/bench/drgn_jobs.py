"""Do a command's job with drgn, for tests/bench/linux. Each prints the command's rows with their main columns, on Linux 6.1.

usage: python3 tests/bench/drgn_jobs.py CORE VMLINUX JOB
"""
import ipaddress
import sys
from collections import Counter
from collections.abc import Iterator

import drgn
from drgn import Object, cast, container_of
from drgn.helpers import linux

prog = drgn.Program()
Rows = Iterator[tuple[object, ...]]


def text(chars: Object) -> str:
    return chars.string_().decode()


def function(pointer: Object) -> str:
    """A module's function has no name, since its debug information is not loaded."""
    try:
        return prog.symbol(pointer.value_()).name
    except LookupError:
        return hex(pointer.value_())


def entries(tag: str, head: Object, member: str) -> Iterator[Object]:
    return linux.list_for_each_entry(f"struct {tag}", head.address_of_(), member)


def chain(tag: str, head: Object, member: str) -> Iterator[Object]:
    return linux.hlist_for_each_entry(f"struct {tag}", head.address_of_(), member)


def copies(name: str) -> Iterator[tuple[int, Object]]:
    return ((cpu, linux.per_cpu(prog[name], cpu)) for cpu in linux.for_each_present_cpu(prog))


def processes() -> Iterator[Object]:
    return entries("task_struct", prog["init_task"].tasks, "tasks")


def descriptors() -> Iterator[tuple[Object, int, Object]]:
    """A descriptor has no file while it is being opened."""
    return ((task, fd, file) for task in processes() if task.files for fd, file in linux.for_each_file(task) if file)


def bt() -> Rows:
    yield (prog.crashed_thread().stack_trace(),)


def lookup() -> Rows:
    yield (prog.type("struct tcp_sock"),)


def stacks() -> Rows:
    """A zombie's stack has been freed."""
    for thread in prog.threads():
        if thread.object.stack:
            yield text(thread.object.comm), thread.stack_trace()


def system() -> Rows:
    name = prog["init_uts_ns"].name
    yield text(name.nodename), text(name.release), text(name.version), text(prog["saved_command_line"])
    yield *(text(word) for word in prog["dmi_ident"] if word), prog["shadow_timekeeper"].xtime_sec.value_()


def threads() -> Rows:
    for task in linux.for_each_task(prog):
        state = linux.task_state_to_char(task)
        yield task.pid.value_(), task.tgid.value_(), state, task.thread_info.cpu.value_(), text(task.comm)


def meminfo() -> Rows:
    yield "MemTotal", prog["_totalram_pages"].counter.value_()
    for counters, names in (("vm_zone_stat", "zone_stat_item"), ("vm_node_stat", "node_stat_item")):
        for counter, (name, _) in zip(prog[counters], prog.type(f"enum {names}").enumerators):
            yield name, counter.counter.value_()


def slabs() -> Rows:
    for cache in linux.for_each_slab_cache(prog):
        node = cache.node[0]
        free = sum(slab.objects.value_() - slab.inuse.value_() for slab in entries("slab", node.partial, "slab_list"))
        yield text(cache.name), cache.object_size.value_(), node.total_objects.counter.value_(), free


def zones() -> Rows:
    for node in linux.for_each_online_node(prog):
        for zone in prog["node_data"][node].node_zones:
            if zone.present_pages:
                yield node, text(zone.name), zone._watermark.value_(), [area.nr_free.value_() for area in zone.free_area]


def vmalloc() -> Rows:
    pages: Counter[str] = Counter()
    for area in entries("vmap_area", prog["vmap_area_list"], "list"):
        if area.vm:
            pages[function(area.vm.caller)] += area.vm.nr_pages.value_()
    yield from pages.most_common()


def files() -> Rows:
    for task, fd, file in descriptors():
        yield task.pid.value_(), text(task.comm), fd, file.f_pos.value_(), linux.d_path(file.f_path).decode()


def maps() -> Rows:
    """This drgn has no helper for a maple tree. A node's last slot is left out, since it may hold the node's length."""
    def slots(tagged: int) -> Iterator[int]:
        node = Object(prog, "struct maple_node", address=tagged & ~0xff)
        is_leaf = tagged >> 3 & 0xf == prog["maple_leaf_64"]
        node = node.mr64 if is_leaf else node.ma64
        for slot in list(node.slot)[:-1]:
            if slot:
                yield from (slot.value_(),) if is_leaf else slots(slot.value_())

    for address in slots(linux.find_task(prog, 1).mm.mm_mt.ma_root.value_()):
        vma = Object(prog, "struct vm_area_struct", address=address)
        yield hex(vma.vm_start), hex(vma.vm_end), hex(vma.vm_flags), linux.d_path(vma.vm_file.f_path) if vma.vm_file else ""


def mounts() -> Rows:
    for mount in linux.for_each_mount(prog):
        yield linux.mount_src(mount).decode(), linux.mount_fstype(mount).decode(), linux.mount_dst(mount).decode()


def locks() -> Rows:
    for _, locks in copies("file_lock_list"):
        for lock in chain("file_lock", locks.hlist, "fl_link"):
            yield lock.fl_pid.value_(), lock.fl_start.value_(), lock.fl_end.value_(), linux.d_path(lock.fl_file.f_path).decode()


def ip(address: Object) -> str:
    return str(ipaddress.ip_address(prog.read(address.address_, drgn.sizeof(address))))


def interfaces() -> Rows:
    for net in linux.for_each_net(prog):
        for device in entries("net_device", net.dev_base_head, "dev_list"):
            addresses, each = [], device.ip_ptr and device.ip_ptr.ifa_list
            while each:
                addresses.append(ip(each.ifa_local))
                each = each.ifa_next
            yield device.ifindex.value_(), text(device.name), device.mtu.value_(), *addresses


def sockets() -> Rows:
    owners = {file.value_(): task.pid.value_() for task, _, file in descriptors()}

    def owner(sock: Object) -> int | None:
        return owners.get(sock.sk_socket.file.value_()) if linux.sk_fullsock(sock) and sock.sk_socket else None

    table = prog["tcp_hashinfo"]
    for head in [table.ehash[i].chain for i in range(table.ehash_mask + 1)] + [
            table.lhash2[i].nulls_head for i in range(table.lhash2_mask + 1)]:
        for sock in linux.sk_nulls_for_each(head.address_of_()):
            common = sock.member_("__sk_common")
            yield common.skc_state.value_(), f"{ip(common.skc_rcv_saddr)}:{common.skc_num.value_()}", owner(sock)
    for net in linux.for_each_net(prog):
        for i in range(512):
            for sock in chain("sock", net.unx.table.buckets[i], "__sk_common.skc_node"):
                yield "unix", sock.sk_receive_queue.qlen.value_(), owner(sock)


def disks() -> Rows:
    for disk in linux.for_each_disk(prog):
        yield text(disk.disk_name), disk.major.value_(), disk.part0.bd_nr_sectors.value_(), sum(1 for _ in in_flight(disk))


def in_flight(disk: Object) -> Iterator[Object]:
    for _, entry in linux.xa_for_each(disk.queue.hctx_table.address_of_()) if disk.queue.mq_ops else ():
        queue = cast("struct blk_mq_hw_ctx *", entry)
        tags = queue.sched_tags or queue.tags
        for request in (tags.static_rqs[i] for i in range(tags.nr_tags)):
            if request.ref.counter and request.q == disk.queue:
                yield request


def requests() -> Rows:
    for disk in linux.for_each_disk(prog):
        for request in in_flight(disk):
            yield text(disk.disk_name), request.member_("__sector").value_(), request.start_time_ns.value_()


def runqueues() -> Rows:
    for cpu, queue in copies("runqueues"):
        for task in (queue.curr, *entries("task_struct", queue.cfs_tasks, "se.group_node")):
            yield cpu, queue.clock.value_(), task.prio.value_(), task.pid.value_(), text(task.comm)


def workqueues() -> Rows:
    for queue in entries("workqueue_struct", prog["workqueues"], "list"):
        for link in entries("pool_workqueue", queue.pwqs, "pwqs_node"):
            for work in entries("work_struct", link.inactive_works, "entry"):
                yield text(queue.name), "inactive", function(work.func)
    for number, entry in linux.idr_for_each(prog["worker_pool_idr"].address_of_()):
        pool = cast("struct worker_pool *", entry)
        for worker in entries("worker", pool.workers, "node"):
            if worker.current_work:
                yield text(worker.current_pwq.wq.name), "running", number, function(worker.current_func)
        for work in entries("work_struct", pool.worklist, "entry"):
            yield "pending", number, function(work.func)


def timers() -> Rows:
    for cpu, bases in copies("timer_bases"):
        for timer in (timer for base in bases for head in base.vectors for timer in chain("timer_list", head, "entry")):
            yield cpu, timer.expires.value_(), function(timer.function)
    for cpu, bases in copies("hrtimer_bases"):
        for base in bases.clock_base:
            for node in linux.rbtree_inorder_for_each(base.active.rb_root.rb_root.address_of_()):
                timer = container_of(node, "struct hrtimer", "node.node")
                yield cpu, timer.node.expires.value_(), function(timer.function)


def irqs() -> Rows:
    for number, entry in linux.radix_tree_for_each(prog["irq_desc_tree"].address_of_()):
        line = cast("struct irq_desc *", entry)
        if line.action:
            counts = [linux.per_cpu_ptr(line.kstat_irqs, cpu)[0].value_() for cpu in linux.for_each_present_cpu(prog)]
            yield number, counts, text(line.irq_data.chip.name), text(line.action.name)


def cgroups() -> Rows:
    for state in linux.css_for_each_descendant_pre(prog["root_mem_cgroup"].css.address_of_()):
        memory = container_of(state, "struct mem_cgroup", "css").memory
        yield memory.usage.counter.value_(), memory.max.value_(), linux.cgroup_path(state.cgroup).decode()


def bpf() -> Rows:
    for program in linux.bpf_prog_for_each(prog):
        yield program.aux.id.value_(), program.type.format_(type_name=False), text(program.aux.name), program.jited_len.value_()


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    prog.set_core_dump(sys.argv[1])
    prog.load_debug_info([sys.argv[2]])
    for row in globals()[sys.argv[3]]():
        print(*row)
