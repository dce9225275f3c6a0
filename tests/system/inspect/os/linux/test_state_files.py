"""`files`, `maps`, `mounts`, `locks` and d_path, against /proc."""
import re
import struct
from collections import defaultdict
from contextlib import ExitStack, contextmanager

import pytest
from dumps import Copy
from harness import ktinspect, parse, row, rows
from lab import INCIDENTS

O_CLOEXEC, O_PATH = 0o2000000, 0o10000000
HOSTILE = "/scratch/new\nline \x1b[31m"
POISON = 0xdead000000000100


def settled(incident):
    """The processes that were there before the records began. Process 1 goes on to make those."""
    alive = {thread["pid"] for thread in incident.rows("threads")}
    return alive & {int(path.split("/")[2]) for path in incident.files("task-status")} - {1}


def links(incident):
    found = re.findall(r"^'/proc/(\d+)/(fd/\d+|cwd|root|exe)' -> '(.*?)'$", incident.truth("task-fds"), re.M | re.S)
    return {(int(pid), link): path for pid, link, path in found}


def link_of(use):
    return use["pid"], f"fd/{use['fd']}" if use["kind"] == "fd" else use["kind"]


def by_pid(incident, record):
    return {int(path.split("/")[2]): lines for path, lines in incident.files(record).items()}


def device(hexadecimal):
    return ":".join(str(int(half, 16)) for half in hexadecimal.split(":"))


def test_descriptors_and_directories_are_as_proc_links_them(incident):
    pids, uses = settled(incident), incident.rows("files --all")
    found = [(link_of(use), use["path"]) for use in uses if use["pid"] in pids and use["kind"] != "map"]
    assert sorted(found) == sorted((link, path) for link, path in links(incident).items() if link[0] in pids)
    assert {HOSTILE, "/unmounted", "/private/file", "/bound/kept", "/memfd:tenant (deleted)", "anon_inode:[pidfd]",
            "/scratch/jail/merged/layered", "/scratch/jail/net"} <= {path for _, path in found}
    assert incident.rows("files") == [use for use in uses if use["kind"] == "fd"]


def test_a_descriptor_has_the_position_flags_mount_and_inode_of_its_fdinfo(incident):
    pids, infos = settled(incident), incident.files("task-fdinfo")
    uses = [use for use in incident.rows("files") if use["pid"] in pids]
    assert len(uses) > 200
    for use in uses:
        info = dict(line.split(":\t") for line in infos[f"/proc/{use['pid']}/fdinfo/{use['fd']}"][:4] if line.count(":\t") == 1)
        flags = int(info["flags"], 8) & ~O_CLOEXEC
        assert (use["position"], use["flags"], use["mount"]) == (int(info["pos"]), flags, int(info["mnt_id"])), use
        assert use["mode"] == ("none" if flags & O_PATH else ["r", "w", "rw"][flags & 3]), use
        assert use["inode"] == int(info.get("ino", use["inode"])), use  # Older kernels do not say.
    types = {use["path"].split(":[")[0]: use["type"] for use in uses}
    expected = {"/dev/null": "char", "/dev/ktfaulty0": "block", "/scratch": "directory", "/bound/kept": "file",
                "pipe": "pipe", "socket": "socket", "anon_inode": "anon"}
    assert {path: types[path] for path in expected} == expected


def test_who_has_a_file_open_is_found_by_its_path_its_mount_or_its_deletion(incident):
    uses = incident.rows("files --all")
    deleted = incident.rows("files --deleted")
    assert deleted == [use for use in uses if use["path"].endswith(" (deleted)")]
    assert {(use["kind"], use["path"], use["size"]) for use in deleted} >= {
        ("fd", "/scratch/deleted.log (deleted)", 24 << 20), ("map", "/scratch/mapped (deleted)", 1 << 20)}
    assert [use["process"] for use in incident.rows("files --path /scratch/deleted.log")] == ["log-holder"]
    assert [use["kind"] for use in incident.rows("files --path /scratch/jail/merged/")] == ["cwd", "map", "fd"]
    assert incident.rows("files --path /scratch/jai") == []
    on_scratch = {use["path"] for use in incident.rows("files --mount /scratch")}
    assert {"/bound/kept", "/scratch/jail", HOSTILE} <= on_scratch and "/scratch/jail/merged" not in on_scratch
    assert incident.rows("files --mount /scratch/inner", status=1) == incident.rows("files --path scratch", status=2) == []


def test_a_process_in_a_chroot_sees_its_own_paths(incident):
    paths = {use["path"] for use in incident.rows("files --all --own-root tenant-paths")}
    assert {"/", "/merged", "/merged/layered", "/net", "/tools/tenant"} <= paths
    assert "/merged/layered" in {area["path"] for area in incident.rows("maps --own-root tenant-paths")}


def test_a_path_cannot_act_on_the_terminal(incident):
    for command in "files tenant-files", "walk process | walk file | print d_path(this)":
        text = incident.text(command)
        assert "\x1b" not in text and r"/scratch/new\nline \x1b[31m" in text


def test_d_path_takes_each_thing_that_has_a_path(incident):
    printed = incident.rows('walk process | where comm == "tenant-files" | walk file | print file=d_path(this) '
                            "path=d_path(f_path) dentry=d_path(f_path.dentry) inode=d_path(f_inode) mount=d_path(f_path.mnt)")
    found = {each["file"]: each for each in printed}
    assert [each["file"] for each in printed] == [use["path"] for use in incident.rows("files tenant-files")]
    assert all(each["path"] == each["file"] for each in printed)
    for path in HOSTILE, "/scratch/mapped (deleted)", "/memfd:tenant (deleted)", "/proc/meminfo":
        assert found[path]["dentry"] == found[path]["inode"] == path
    assert (found["/bound/kept"]["inode"], found["/bound/kept"]["mount"]) == ("/scratch/inner/kept", "/bound")
    assert incident.rows("print d_path(&init_task)", status=2) == []


def mapping(line):
    span, permissions, offset, numbers, inode, *path = line.split(None, 5)
    start, end = (hex(int(address, 16)) for address in span.split("-"))
    return start, end, permissions, int(offset, 16), device(numbers), int(inode), "".join(path)


def test_mappings_are_as_proc_prints_them(incident):
    pids, found = settled(incident), defaultdict(list)
    for area in rows(*incident.options, incident.filtered, "-c", "; ".join(f"maps {pid}" for pid in pids)):
        found[area["pid"]].append(tuple(area[key] for key in "start end permissions offset device inode path".split()))
    assert found == {pid: list(map(mapping, lines)) for pid, lines in by_pid(incident, "task-maps").items() if pid in pids}
    assert {"", "[heap]", "[stack]", "[vdso]", "/SYSV00006b74 (deleted)", "/scratch/jail/merged/layered"} <= {
        area[-1] for areas in found.values() for area in areas}


def mountinfo(line):
    before, after = ([re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), word) for word in half.split()]
                     for half in line.split(" - "))
    generic = [option for option in after[2].split(",") if option in ("ro", "rw", "sync", "dirsync", "mand", "lazytime")]
    return {"id": int(before[0]), "parent": int(before[1]), "device": before[2], "root": before[3], "path": before[4],
            "options": before[5], "propagation": " ".join(before[6:]), "type": after[0], "source": after[1],
            "super_flags": ",".join(generic), "frozen": before[4] == "/frozen"}


def test_mounts_are_as_each_process_sees_them_in_mountinfo(incident):
    truth, pids = by_pid(incident, "task-mountinfo"), settled(incident)
    views = {tuple(lines): f"mounts {pid}" for pid, lines in truth.items() if pid in pids}
    assert len(views) >= 3  # The machine's, a container's and a chroot's.
    for lines, command in [*views.items(), (truth[1], "mounts")]:
        expected = list(map(mountinfo, lines))
        assert [{key: mount[key] for key in expected[0]} for mount in incident.rows(command)] == expected


def test_all_namespaces_and_detached_mounts_can_be_listed(incident):
    mounts, spaces = incident.rows("mounts --all"), incident.rows("mounts --namespaces")
    assert {mountinfo(line)["id"] for lines in incident.files("task-mountinfo").values() for line in lines} <= {
        mount["id"] for mount in mounts}
    assert [(mount["source"], mount["path"]) for mount in mounts if mount["namespace"] is None] == [("gone", None)]
    for space in spaces:
        assert space["mounts"] == sum(mount["namespace"] == space["namespace"] for mount in mounts)
    (private,) = (mount["namespace"] for mount in mounts if mount["path"] == "/private")
    assert [(space["process"], space["processes"]) for space in spaces if space["namespace"] == private] == [("container", 1)]
    assert len(incident.rows("walk mount_ns | walk ns_mount")) == len(mounts) - 1


def test_the_summary_names_a_frozen_file_system(incident):
    (hint,) = (hint for hint in incident.rows("summary")[0]["hints"] if hint["kind"] == "frozen")
    assert (hint["text"], hint["count"]) == ("the ext4 file system of loop0, on /frozen, is frozen", 1)


def test_locks_and_their_waiters_are_those_of_proc_locks(incident):
    expected, locks = [], incident.rows("locks")
    for line in incident.truth("locks").splitlines():
        kind, state, access, pid, file, start, end = line.split()[-7:]
        state = "waiting" if "->" in line else "breaking" if state == "BREAKING" else "held"
        if state != "waiting":
            numbers, inode = file.rsplit(":", 1)
        # Of a lease that is being broken, /proc gives the access that it will have.
        expected.append((kind.lower().replace("lck", ""), state, "write" if access == "UNLCK" else access.lower(), int(pid),
                         device(numbers), int(inode), int(start), None if end == "EOF" else int(end)))
    found = [(lock["kind"], lock["state"], lock["access"], -1 if lock["kind"] == "ofd" else lock["pid"], lock["device"],
              lock["inode"], lock["start"], lock["end"]) for lock in locks]
    parent, *children = incident.pids("tenant-locks")
    # Some kernels' /proc/locks leaves out a request that waits behind another.
    behind = [lock for lock in found if lock not in expected]
    assert sorted(lock for lock in found if lock in expected) == sorted(expected)
    assert [lock[:2] for lock in behind] in ([], [("flock", "waiting")])
    assert sorted(lock["pid"] for lock in locks if lock["state"] == "waiting") == children
    granted = {lock["address"]: lock for lock in locks if lock["state"] != "waiting"}
    assert {lock["kind"]: (lock["path"], lock["pid"], lock["holders"]) for lock in granted.values()} == {
        "flock": ("/scratch/flocked", parent, [parent, *children]), "posix": ("/scratch/ranged", parent, [parent]),
        "ofd": ("/scratch/shared", parent, [parent, *children]), "lease": ("/scratch/leased", parent, [parent, children[-1]])}
    assert all(granted[lock["waits_for"]]["path"] == lock["path"] for lock in locks if lock["state"] == "waiting")
    assert locks[-1]["kind"] == "ofd" and {lock["process"] for lock in locks} == {"tenant-locks"}
    assert len(incident.rows("walk file_lock")) == len(granted)


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    made = Copy(INCIDENTS[0], tmp_path_factory.mktemp("files") / "core")
    yield made
    made.path.unlink()


def answer(path, command):
    done = ktinspect("--json", "--no-debuginfo", path, command)
    return done.returncode, parse(done.stdout)


@contextmanager
def edited(copy, stages, member, value, layout="<Q"):
    """Give a member of the one object that the stages yield the value of an expression."""
    found = row("--no-debuginfo", copy.original, f"{stages} | print at=(void *)&{member} to=(unsigned long)({value})")
    address = int(found["at"], 16)
    old = copy.read_at(copy.offsets(address)[0], struct.calcsize(layout))
    copy.write(address, struct.pack(layout, found["to"]))
    yield
    copy.write(address, old)


TENANT = 'walk process | where comm == "tenant-files"'
KEPT = f'{TENANT} | walk file | where d_path(this) == "/bound/kept"'
BOUND = 'walk mount | where d_path(this) == "/bound" && mnt_ns == init_task.nsproxy->mnt_ns'
FLOCK = "walk file_lock | where fl_flags & 2"


@pytest.mark.parametrize("stages, member, value, command, key, lost", [
    (KEPT, "f_path.dentry", POISON, "files", "path", "/bound/kept"),
    (KEPT, "f_path.mnt", 0, "files", "path", "/bound/kept"),
    (KEPT, "f_path.dentry->d_parent", 0, "files", "path", "/bound/kept"),
    (KEPT, "f_path.dentry->d_name.name", "&f_path.dentry->d_name.name[1]", "files", "path", "/bound/kept"),
    (BOUND, "mnt_parent", POISON, "mounts", "path", "/bound"),
    (BOUND, "mnt.mnt_sb", POISON, "mounts", "path", "/bound"),
    (f"{TENANT} | walk vma | where vm_start <= vm_mm->start_stack && vm_end > vm_mm->start_stack", "vm_mm", 0,
     "maps tenant-files", "path", "[stack]"),
    (FLOCK, "fl_file", POISON, "locks", "kind", "flock"),
])
def test_a_damaged_structure_costs_only_its_own_rows(copy, stages, member, value, command, key, lost):
    _, whole = answer(copy.original, command)
    with edited(copy, stages, member, value):
        status, found = answer(copy.path, command)
    others = [each for each in whole if each[key] != lost]
    assert status == 3 and len(others) < len(whole) and [each for each in found if each in whole] == others


def test_a_corrupt_count_of_descriptors_costs_only_that_process(copy):
    _, whole = answer(copy.original, "files")
    with edited(copy, TENANT, "files->fdt->max_fds", 1 << 29, "<I"):
        assert answer(copy.path, "files") == (3, [use for use in whole if use["process"] != "tenant-files"])


def test_descriptors_whose_slots_were_wiped_are_missed(copy):
    _, whole = answer(copy.original, "files")
    with ExitStack() as edits:
        for fd in range(4):
            edits.enter_context(edited(copy, TENANT, f"files->fdt->fd[{fd}]", 0))
        assert answer(copy.path, "files")[0] == 0  # As if both its threads were in pipe().
        edits.enter_context(edited(copy, TENANT, "files->fdt->fd[4]", 0))
        assert answer(copy.path, "files") == (3, [use for use in whole if use["process"] != "tenant-files" or use["fd"] > 4])


def test_descriptors_whose_bitmap_was_wiped_are_found(copy):
    with edited(copy, TENANT, "files->fdt->open_fds[0]", 0):
        assert answer(copy.path, "files") == (3, answer(copy.original, "files")[1])


def test_a_cycle_of_directories_or_of_mounts_leaves_a_path_unknown(copy):
    layered = 'walk process | where comm == "tenant-paths"'
    with edited(copy, layered, "fs->root.dentry->d_parent", "fs->pwd.mnt->mnt_root"), \
         edited(copy, layered, "fs->pwd.mnt->mnt_root->d_parent", "fs->root.dentry"):
        status, found = answer(copy.path, "files --all tenant-paths")
    assert status == 3 and all("does not lead to a root" in use["unknown"]["path"] for use in found[:2])
    with edited(copy, BOUND, "mnt_parent->mnt_parent", "this"):
        status, found = answer(copy.path, "mounts")
    assert status == 3 and found and all(mount["path"] in (None, "/") for mount in found)


def test_a_leader_that_has_exited_has_the_files_and_mappings_of_its_threads(copy):
    (_, files), (_, areas) = (answer(copy.original, command) for command in ("files --path /bound", "maps tenant-files"))
    with edited(copy, TENANT, "files", 0), edited(copy, TENANT, "mm", 0):
        (status, (use,)), after = (answer(copy.path, command) for command in ("files --path /bound", "maps tenant-files"))
    assert status == 0 and use["tid"] != use["pid"] and [{**use, "tid": use["pid"]}] == files
    assert after == (0, areas)
