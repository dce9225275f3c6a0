"""`cgroups` and `bpf`, against the cgroup file system, /proc/PID/fdinfo and /proc/kallsyms."""
import struct

import pytest
from dumps import Copy
from harness import rows
from lab import INCIDENTS

MIB = 1 << 20
SLACK = MIB  # Each CPU charges up to 64 pages ahead, and the spinners run on until the crash.
EDITED = next(name for name in INCIDENTS if "amd64-6.1-" in name)


class Mounted:
    """The files of one cgroup. A file that is empty or missing has no lines."""

    def __init__(self, files, path):
        self.lines = {name.rpartition("/")[2]: lines for name, lines in files.items()
                      if name.rpartition("/")[0] == "/cgroup" + path.rstrip("/")}

    def words(self, *names):
        return next((" ".join(self.lines[name]).split() for name in names if name in self.lines), [])

    def number(self, *names):
        word = next(iter(self.words(*names)), "max")
        return None if word == "max" or int(word) > 1 << 62 else int(word)

    def keyed(self, key, *names):
        words = self.words(*names)
        return int(words[words.index(key) + 1]) if key in words else None


def is_near(found, expected):
    return found is expected is None or abs(found - expected) <= SLACK


def test_cgroups_are_as_their_files_describe_them(incident):
    files = incident.files("cgroups") | incident.files("cgroup-state")
    cgroups = incident.rows("cgroups")
    paths = {name.rpartition("/")[0].removeprefix("/cgroup") or "/" for name in files if name.startswith("/cgroup/")}
    assert sorted(cgroup["path"] for cgroup in cgroups) == sorted(paths) and cgroups[-1]["path"] == "/"
    sizes = [cgroup["memory"] for cgroup in cgroups[:-1]]
    assert sizes == sorted(sizes, reverse=True)
    for cgroup in cgroups[:-1]:
        own = Mounted(files, cgroup["path"])
        is_unified = "memory.current" in own.lines
        quota = own.number("cpu.max")
        expected = {"hierarchy": "unified" if is_unified else "memory",
                    "memory_max": own.number("memory.max", "memory.limit_in_bytes"),
                    "memory_high": own.number("memory.high"),
                    "oom_kills": own.keyed("oom_kill", "memory.events", "memory.oom_control"),
                    "processes": len(own.words("cgroup.procs")),
                    "pids_max": own.number("pids.max"),
                    "cpu_max": quota and quota / int(own.words("cpu.max")[1]),
                    "frozen": bool(own.keyed("frozen", "cgroup.events"))}
        assert {key: cgroup[key] for key in expected} == expected, cgroup["path"]
        assert is_near(cgroup["memory"], own.number("memory.current", "memory.usage_in_bytes"))
        if peak := own.number("memory.peak", "memory.max_usage_in_bytes"):
            assert is_near(cgroup["memory_peak"], peak)
        if is_unified:
            assert cgroup["swap"] == own.number("memory.swap.current")
            assert cgroup["dying"] == own.keyed("nr_dying_descendants", "cgroup.stat")
            assert (cgroup["throttled_ns"] or 0) // 1000 >= (own.keyed("throttled_usec", "cpu.stat") or 0)
        else:
            assert cgroup["swap"] == own.number("memory.memsw.usage_in_bytes") - own.number("memory.usage_in_bytes")


def test_a_removed_cgroup_is_dying_with_the_page_that_holds_it(incident):
    """The newest kernels let it go, and cgroup.stat says so. Version 1 has no such file."""
    is_held = Mounted(incident.files("cgroup-state"), "/").keyed("nr_dying_descendants", "cgroup.stat") != 0
    dying = [(cgroup["path"], cgroup["memory"] > 0) for cgroup in incident.rows("cgroups --dying")]
    counts = {cgroup["path"]: cgroup["dying"] for cgroup in incident.rows("cgroups") if cgroup["dying"]}
    assert (dying, counts) == (([("/tenants/gone", True)], {"/": 1, "/tenants": 1}) if is_held else ([], {}))


def test_the_summary_says_that_a_cgroup_and_not_the_machine_ran_out(incident):
    """The guest's own reports can push the kills out of its log."""
    kills = [line for line in incident.rows("log") if "out of memory: Killed" in line["text"]]
    hints = [hint for hint in incident.rows("summary")[0]["hints"] if hint["kind"] == "out_of_memory"]
    assert sum(hint["count"] for hint in hints) == len(kills)
    assert all(hint["text"].startswith("Memory cgroup out of memory") for hint in hints)


def test_the_walkers_find_a_cgroups_tasks(incident):
    tasks = incident.rows('walk cgroup | where kn->name == "tenants" | walk cgroup_tree | walk cgroup_task | print tgid')
    assert {task["tgid"] for task in tasks} == set(map(int, incident.files("cgroups")["/cgroup/tenants/large/cgroup.procs"]))


def descriptors(incident, key):
    infos = [dict(line.split(":\t", 1) for line in lines if ":\t" in line) for lines in incident.files("task-fdinfo").values()]
    return {int(info[key]): info for info in infos if key in info}


def test_programs_are_those_that_processes_hold(incident):
    programs, held = incident.rows("bpf"), descriptors(incident, "prog_id")
    symbols = {f"0x{words[0]}": words[2] for words in map(str.split, incident.truth("kallsyms").splitlines())
               if words[-1] == "[bpf]"}
    [system] = incident.rows("system")
    assert [program["id"] for program in programs] == sorted(held) and len(programs) == 4
    assert {program["address"]: f"bpf_prog_{program['tag']}_{program['name']}" for program in programs
            if program["address"]} == symbols
    for program in programs:
        info = held[program["id"]]
        assert (program["tag"], program["type"]) == (info["prog_tag"], {"1": "socket_filter", "6": "xdp"}[info["prog_type"]])
        assert (program["uid"], program["instructions"], program["maps"]) == (0, 2, []) and 0 < program["size"] < 200
        assert system["booted_at"] < program["loaded_at"] <= int(incident.truth("date").split()[0])
    assert [found["id"] for found in incident.rows("walk bpf_prog")] == sorted(held)


def test_maps_are_those_that_processes_hold(incident):
    maps, held = incident.rows("bpf --maps"), descriptors(incident, "map_id")
    keys = ("key_size", "value_size", "max_entries")
    assert {found["id"]: [found[key] for key in keys] for found in maps} == {
        number: [int(info[key]) for key in keys] for number, info in held.items()}
    assert {(found["type"], found["name"]) for found in maps} == {("hash", "tenant_map")}


@pytest.fixture
def copy(tmp_path):
    return Copy(EDITED, tmp_path / "core")


def cgroups_of(path, status=0):
    return {cgroup["path"]: cgroup for cgroup in rows(path, "cgroups", status=status)}


def test_a_cgroup_that_is_its_own_ancestor_costs_only_its_subtree(copy):
    whole = cgroups_of(copy.path)
    tenants, large = (f"((struct cgroup *){whole[path]['address']})" for path in ("/tenants", "/tenants/large"))
    copy.point(f"{tenants}->self.parent", f"&{large}->self")
    assert set(cgroups_of(copy.path, status=3)) == {path for path in whole if not path.startswith("/tenants")}


def test_a_bad_controller_costs_only_its_cells(copy):
    whole = cgroups_of(copy.path)
    copy.point(f"((struct cgroup *){whole['/tenants/small']['address']})->subsys[memory_cgrp_id]", "(void *)0x1000")
    found = cgroups_of(copy.path, status=3)
    small = found.pop("/tenants/small")
    assert small["memory"] is small["oom_kills"] is None and "memory" in small["unknown"] and small["processes"] == 0
    assert found == {path: whole[path] for path in whole if path != "/tenants/small"}


def test_a_damaged_program_costs_only_its_own_row_or_cell(copy):
    first, second, *rest = rows(copy.path, "bpf")
    copy.point(f"((struct bpf_prog *){first['program']})->aux", "(void *)0x1000")
    copy.write(copy.address(f"&((struct bpf_prog *){second['program']})->aux->func_cnt"), struct.pack("<I", 2**32 - 1))
    found = rows(copy.path, "bpf", status=3)
    assert found[1:] == rest and (found[0]["name"], found[0]["size"]) == (second["name"], None)
