"""Processes, as /proc reported them just before the crash."""
import re
import struct

import pytest
from dumps import PAGE, Copy
from harness import KTINSPECT, ktinspect, must, parse, row, rows, value
from lab import CORES, lab, manifest

KIB, MIB, SECOND = 1 << 10, 1 << 20, 10**9
SP_AND_PC = {"amd64": ("rsp", "rip"), "ppc64el": ("r1", "pc"), "s390x": ("r15", "pswa")}
EDITED = "amd64-6.1-kdump-sysrq+incidents"


def by_pid(incident, record):
    return {int(path.split("/")[2]): lines for path, lines in incident.files(record).items() if path.startswith("/proc/")}


def fields(lines):
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def vectors(incident, record):
    found = re.findall(r"^/proc/(\d+)/\w+:(.*?)\n(?=/proc/|\Z)", incident.truth(record), re.M | re.S)
    return {int(pid): text.split("\1")[:-1] for pid, text in found}


def settled(incident):
    """The status of each process that stood still from the records until the crash."""
    statuses = {pid: fields(lines) for pid, lines in by_pid(incident, "task-status").items()}
    return {pid: status for pid, status in statuses.items() if pid != 1 and status["PPid"] != ["2"]
            and re.match(r"tenant|task-|stopped|xz|zombie|frozen|log-holder|container|kthreadd", status["Name"][0])}


def mappings(incident, name):
    found = []
    for line in by_pid(incident, "task-maps")[incident.pids(name)[0]]:
        span, permissions, offset, _, _, *path = line.split()
        start, end = (int(word, 16) for word in span.split("-"))
        found.append({"start": start, "size": end - start, "permissions": permissions, "offset": int(offset, 16),
                      "path": " ".join(path)})
    return found


def attempt(incident, *words, whole=True):
    return ktinspect("--json", *incident.options, incident.whole if whole else incident.filtered, *words)


def names(stack):
    return [frame["function"] for frame in stack["frames"]]


def test_threads_have_their_parents_users_and_sizes(incident):
    threads, statuses = incident.rows("threads"), settled(incident)
    rollups = {pid: fields(lines) for pid, lines in by_pid(incident, "task-rollup").items()}
    assert {thread["pid"] for thread in threads} >= set(statuses) and len(statuses) > 30
    for thread in (thread for thread in threads if thread["pid"] in statuses):
        status = statuses[thread["pid"]]
        assert [thread[key] for key in ("ppid", "uid", "euid")] == [int(n) for n in status["PPid"] + status["Uid"][:2]]
        assert thread["vsz"] == int(status.get("VmSize", [0])[0]) * KIB
        # VmRSS lags. smaps counts the page tables' entries, and like the counters omits hugetlbfs.
        assert thread["rss"] == int(rollups.get(thread["pid"], {}).get("Rss", [0])[0]) * KIB, thread
    assert all(thread["rss"] == 0 and thread["args"] == [] for thread in threads if thread["ppid"] == 2)


def test_arguments_and_environment_are_those_in_proc(incident):
    arguments, statuses = vectors(incident, "task-cmdline"), settled(incident)
    for thread in incident.rows("threads", whole=True):
        assert thread["pid"] not in statuses or thread["args"] == arguments[thread["pid"]]
    for name in ("tenant-memory", "tenant-files", "xz"):
        assert [f"{row['name']}={row['value']}" for row in incident.rows("environ", name, whole=True)] == (
            vectors(incident, "task-environ")[incident.pids(name)[0]])


def test_a_dump_without_user_pages_says_so_and_is_not_damaged(incident):
    if incident.filtered == incident.whole:
        return
    (thread,) = incident.rows('threads | where name == "tenant-memory"')
    assert thread["args"] is None and "excluded" in thread["unknown"]["args"]
    (call,) = incident.rows("syscalls", "tenant-memory")
    for words in (["environ", "tenant-memory"], ["x", "--thread", "tenant-memory", call["sp"]]):
        done = attempt(incident, *words, whole=False)
        assert (done.returncode, done.stdout) == (1, "") and "excluded" in done.stderr
    (page,) = incident.rows("translate", "--thread", "tenant-memory", call["sp"])
    assert page["mapped"] and "excluded" in page["reason"]
    (stack,) = (row["user"] for row in incident.rows("bt", "--user", "tenant-memory"))
    assert [(frame["pc"], frame["module"]) for frame in stack["frames"]] == [(call["pc"], "/tools/tenant")]
    assert "excluded" in stack["note"]


def test_time_asleep_lies_between_a_threads_start_and_the_records(incident):
    (summary,), statuses = incident.rows("summary"), settled(incident)
    since_records = summary["uptime_ns"] - float(incident.truth("date").split()[1]) * SECOND
    starts = {int(path.split("/")[4]): int(lines[0].rpartition(")")[2].split()[19]) * SECOND // 100
              for path, lines in incident.files("task-stat").items()}
    slack = SECOND // 10  # between the scheduler's clock and the monotonic one
    for thread in incident.rows("threads"):
        if thread["state"] == "R":
            assert thread["asleep_ns"] == 0
        elif thread["pid"] in statuses and thread["name"] != "kthreadd":
            age = summary["uptime_ns"] - starts[thread["tid"]]
            assert since_records - slack < thread["asleep_ns"] < age + slack, thread
            # These block at once.
            assert thread["name"] != "tenant-disk" or thread["asleep_ns"] > age - 2 * SECOND


def test_state_chooses_the_same_threads_for_each_command(incident):
    wanted = sorted(row["tid"] for row in incident.rows("threads", "--brief") if row["state"] in "DT")
    assert len(wanted) > 10
    for command in ("threads", "bt"):
        assert sorted(row["tid"] for row in incident.rows(command, "--state", "DT")) == wanted
    assert sorted(tid for row in incident.rows("stacks", "--state", "DT") for tid in row["tids"]) == wanted
    assert attempt(incident, "threads", "--state", "d").returncode == 2


def test_the_tree_has_each_thread_below_its_process_or_parent(incident):
    tree, above = incident.rows("threads", "--tree"), []
    assert sorted(row["thread"] for row in tree) == sorted(row["thread"] for row in incident.rows("threads", "--brief"))
    for thread in tree:
        above[thread["depth"]:] = [thread["tid"]]
        assert ([0] + above)[-2] == (thread["ppid"] if thread["tid"] == thread["pid"] else thread["pid"])


def test_system_calls_and_user_registers_are_those_in_proc(incident):
    statuses, calls = settled(incident), {row["tid"]: row for row in incident.rows("syscalls")}
    for path, (line,) in incident.files("task-syscall").items():
        pid, tid = (int(word) for word in path.split("/")[2:5:2])
        if pid not in statuses or pid == 2:
            continue
        number, *words = line.split()
        assert (tid in calls) == (number != "-1")
        if tid in calls:
            call = calls[tid]
            assert [call["number"], *call["arguments"], call["sp"], call["pc"]] == [int(number), *words]
        elif statuses[pid]["Name"] == ["xz"]:
            (registers,) = (row["registers"] for row in incident.rows("regs", str(tid)) if row["user"])
            assert [registers[name] for name in SP_AND_PC.get(manifest(incident.folder)["arch"], ("sp", "pc"))] == words
    named = {(call["name"], call["call"]) for call in calls.values()}
    assert named >= {("tenant-files", "read"), ("tenant-locks", "flock"), ("tenant-locks", "fcntl"),
                     ("tenant-disk", "pread64"), ("tenant-disk", "fsync"), ("crasher", "write")}
    assert 2 not in calls and any(re.fullmatch(r"read\(fd=\d+, buf=0x\w+, count=1\)", call["text"]) for call in calls.values())
    compat_name = "pause" if " ia32_sys_call_table" in incident.truth("kallsyms") else None
    for call in calls.values():
        assert call["compat"] == (call["name"] == "tenant-compat")
        assert call["call"] == compat_name if call["compat"] else call["call"]


def test_user_memory_is_the_programs_whether_or_not_it_was_touched(incident):
    program = (incident.folder / "tenant").read_bytes()
    (code,) = (area for area in mappings(incident, "tenant-memory") if "x" in area["permissions"] and "tenant" in area["path"])
    size = min(code["size"], 256 * KIB)
    got = incident.rows("x", "--thread", "tenant-memory", hex(code["start"] + code["size"] - size), str(size), whole=True)
    end = code["offset"] + code["size"]
    assert bytes.fromhex("".join(row["bytes"] for row in got)) == program[end - size:end]

    task = incident.rows('threads | where name == "tenant-memory"')[0]["address"]
    (start,) = incident.rows("p", f"((struct task_struct *){task})->mm->start_stack", whole=True)
    argument = f"((char **){start['value']})[3]"
    assert incident.rows("p", "--thread", "tenant-memory", argument, whole=True)[0]["string"] == "an argument"
    if manifest(incident.folder)["arch"] == "s390x":  # An address does not tell whose it is.
        return
    (thread,) = incident.pids("tenant-memory")
    done = ktinspect("--json", *incident.options, incident.whole, input=f"thread {thread}\np {argument}\n")
    assert parse(done.stdout)[-1]["string"] == "an argument" and f"those of thread {thread}" in done.stderr


def test_a_page_that_cannot_be_read_says_why(incident):
    def read(thread, address):
        done = attempt(incident, "x", "--thread", thread, hex(address), "1")
        return parse(done.stdout)[0]["text"] if done.stdout else done.stderr

    areas = mappings(incident, "tenant-memory")
    ends = [read("tenant-memory", area["start"] + at) for area in areas if not area["path"] and area["size"] >= MIB
            for at in (area["size"] - MIB // 2, 32 * MIB + MIB // 2) if at < area["size"]]
    assert "k" in ends and any("is swapped out" in said for said in ends)
    (stack,) = (area for area in areas if area["path"] == "[stack]")
    assert "has not touched" in read("tenant-memory", stack["start"])
    assert "is not mapped" in read("tenant-memory", stack["start"] - MIB)
    assert "kernel thread" in read("2", stack["start"])
    (hidden,) = (area for area in mappings(incident, "tenant-handler") if area["permissions"] == "---p" and area["size"] == MIB)
    assert read("tenant-handler", hidden["start"] + MIB // 2) == "k"


def test_user_stacks_are_whole_and_named_from_the_dump_alone(incident):
    main, reader = (row["user"] for row in incident.rows("bt", "--user", "tenant-files", whole=True))
    first = "__libc_start_main" if manifest(incident.folder)["arch"] == "ppc64el" else "_start"  # which jumps there
    assert names(main)[:2] == ["pause", "main"] and names(main)[-1] == first
    assert not main["note"] if first == "_start" else "ends at a return address of 0" in main["note"]
    assert names(reader)[:3] == ["read", "sleep_in_read", "start_thread"] and not reader["note"]
    for stack in (row["user"] for row in incident.rows("bt", "--user", "xz", whole=True)):
        assert not stack["note"] and {"/lib/libc.so.6"} < {frame["module"] for frame in stack["frames"]}
    (handler,) = (row["user"] for row in incident.rows("bt", "--user", "tenant-handler", whole=True))
    assert names(handler)[:2] == ["pause", "sleep_in_handler"]
    assert names(handler)[-1] == first or "[vdso]" in handler["note"]


def test_a_report_has_no_arguments(tmp_path):
    must(KTINSPECT, "--no-debuginfo", lab(EDITED) / "core.elf", "report", "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "tenant-memory" in page and "an argument" not in page and "TENANT_NOTE" not in page


def test_a_libkt_kernel_has_registers_and_states(core):
    assert rows(core, "regs")[0]["registers"] == row(core, "panic")["registers"]
    assert {thread["state"] for thread in rows(core, "threads", "--state", "R")} <= {"running", "runnable"}
    assert rows(core, "threads", "--state", "S") == rows(core, "threads", "--state", "sleeping") != []


@pytest.fixture
def copy(tmp_path):
    yield Copy(EDITED, tmp_path / "core")
    (tmp_path / "core").unlink()


def task_called(copy, name):
    return f"((struct task_struct *){rows(copy.original, 'bt', name)[0]['address']})"


def test_damage_costs_only_its_own_cells(copy):
    whole = rows("--no-debuginfo", copy.original, "threads")
    memory, holder, container = (task_called(copy, name) for name in ("tenant-memory", "log-holder", "container"))
    copy.point(f"{memory}->mm", "(void *)0xffff800000001000")
    copy.write(copy.address(f"&{holder}->mm->arg_end"), struct.pack("<Q", 1 << 62))
    lost = {"tenant-memory": {"rss", "vsz", "args"}, "log-holder": {"args"}}
    for before, after in zip(whole, rows("--no-debuginfo", copy.path, "threads", status=3), strict=True):
        assert set(after.pop("unknown", ())) == lost.get(after["name"], set())
        assert after == {**before, **dict.fromkeys(lost.get(after["name"], ()))}
    copy.point(f"{holder}->real_parent", container)
    copy.point(f"{container}->real_parent", holder)
    done = ktinspect("--no-debuginfo", copy.path, "threads", "--tree")
    assert done.returncode == 3 and "loop" in done.stderr and len(done.stdout.splitlines()) == 1 + len(whole)


def test_a_title_that_runs_on_into_the_environment_is_one_argument(copy):
    start, end = (value(copy.original, f"{task_called(copy, 'tenant-memory')}->mm->arg_{edge}") for edge in ("start", "end"))
    title = "worker: ".ljust(end - start + 5, "x")
    first = int(row(copy.original, "translate", "--thread", "tenant-memory", hex(start))["physical"], 16)
    last = int(row(copy.original, "translate", "--thread", "tenant-memory", hex(start + len(title)))["physical"], 16)
    for at, byte in enumerate(title.encode() + b"\0"):
        physical = first + at if (start + at) // PAGE == start // PAGE else last - len(title) + at
        for offset, _, base, size in copy.segments:
            if 0 <= physical - base < size:
                copy.write_at(offset + physical - base, bytes([byte]))
    assert row("--no-debuginfo", copy.path, 'threads | where name == "tenant-memory"')["args"] == [title]


def test_a_file_that_is_only_partly_cached_is_unwound_by_its_own_tables_or_not_at_all(copy):
    def stacks(core, name, *options):
        return [row["user"] for row in rows(*options, core, "bt", "--user", name)]

    for name in ("xz", "tenant-files"):
        sizes = f"walk vma {task_called(copy, name)} | where vm_file && vm_flags & 4 | print at=&vm_file->f_inode->i_size"
        for size in rows(copy.original, sizes):
            copy.write(int(size["at"], 16), struct.pack("<Q", 64 * MIB))
    for before, after in zip(stacks(copy.original, "xz"), stacks(copy.path, "xz"), strict=True):
        assert [frame["pc"] for frame in after["frames"]] == [frame["pc"] for frame in before["frames"]]
        assert not any(names(after))
    # A static program has no index of its tables.
    for options in ([], ["-k", KTINSPECT]):
        for stack in stacks(copy.path, "tenant-files", *options):
            assert names(stack) == [None] and "build id" in stack["note"]
    assert stacks(copy.path, "tenant-files", "-k", copy.folder / "tenant") == stacks(copy.original, "tenant-files")


@pytest.mark.parametrize("name", [name for name in CORES if name == "arm64-6.12-qemu-irq+bare+pauth"])
def test_a_thread_in_the_entry_code_of_a_nested_interrupt_keeps_its_system_call(name, tmp_path):
    copy = Copy(name, tmp_path / "core")
    pc = int(row(copy.path, "bt")["frames"][0]["pc"], 16)
    entry = int(row(copy.path, "sym", "el1h_64_irq")["address"], 16)
    copy.edit_notes(re.escape(struct.pack("<Q", pc)), struct.pack("<Q", entry))
    assert row(copy.path, "bt", "crasher")["frames"][0]["function"] == "el1h_64_irq"
    assert row(copy.path, "syscalls", "crasher")["call"] == "write"
