"""The arguments of frames: from DWARF against gdb's, and from BTF against DWARF's."""
import json
import os
import re

import pytest
from harness import ktinspect, row, rows
from lab import CORES, has_btf, lab

# For each frame, its pc and its scalar arguments: as they are, and as they were at the entry.
SCRIPT = """
import json
def number(text):
    try:
        value = gdb.parse_and_eval(text)
        return int(value) % 256 ** value.type.sizeof, value.type.sizeof
    except gdb.error:
        return None
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame, frames = gdb.newest_frame(), []
    while frame and thread.ptid[1] in TIDS:
        frame.select()
        try:
            block = frame.block()
            while not block.function:
                block = block.superblock
            frames.append([frame.pc(), frame.name(), {each.name: [number(each.name), number(each.name + "@entry")]
                                                      for each in block if each.is_argument}])
        except RuntimeError:
            pass
        frame = frame.older()
    print("FRAMES", json.dumps([thread.ptid[1], frames]))
"""


def compare(tmp_path, *target):
    """Fail on a value that differs from gdb's. Return how many agree, and the names that only gdb has."""
    tids = {stack["tids"][0] for stack in rows(*target, "stacks")} - {0, None}
    (tmp_path / "frames.py").write_text(f"TIDS = {tids}\n{SCRIPT}")
    printed = ktinspect(*target, "gdb", "-nx", "-batch", "-x", tmp_path / "frames.py").stdout
    theirs = dict(map(json.loads, re.findall("^FRAMES (.*)", printed, re.M)))
    agreed, missed = 0, []
    for thread in rows(*target, "bt", "--locals", *map(str, tids)):
        known = {(pc, function): arguments for pc, function, arguments in theirs[thread["tid"]]}
        for frame in thread["frames"]:
            arguments = known.get((int(frame["pc"], 16), (frame["function"] or "").split(".")[0]), {})
            for ours in frame["arguments"] or []:
                now, at_entry = arguments.get(ours["name"], [None, None])
                expected, value = at_entry if ours["at_entry"] else now or at_entry, ours["value"]
                if isinstance(value, str) and value.startswith("0x"):
                    value = int(value, 16)
                if expected and value is None:
                    missed.append(f"{frame['function']}: {ours['name']}")
                elif expected and isinstance(value, int) and (now or ours["at_entry"]):
                    assert value % 256 ** expected[1] == expected[0], (thread["tid"], frame["function"], ours)
                    agreed += 1
    return agreed, missed


def test_a_libkt_cores_arguments_are_gdbs(core, tmp_path):
    agreed, missed = compare(tmp_path, core)
    assert agreed > 10 and not missed


@pytest.mark.skipif(not os.environ.get("KT_LINUX_MATRIX"), reason="gdb takes long to read a vmlinux")
def test_linuxs_arguments_are_gdbs(tmp_path):
    agreed, missed = compare(tmp_path, lab("amd64-6.1-kdump-oops") / "core.elf")
    assert agreed > 200 and not missed


def arguments_by_call(*target):
    tids = {stack["tids"][0] for stack in rows(*target, "stacks")} - {0}
    return {(thread["tid"], frame["pc"], frame["function"], argument["name"]): argument["value"]
            for thread in rows(*target, "bt", "--locals", *map(str, tids)) for frame in thread["frames"] if not frame["inlined"]
            for argument in frame["arguments"] or [] if argument["value"] is not None}


@pytest.mark.parametrize("name", [name for name in filter(has_btf, CORES) if "+bare" not in name and re.search("oops|irq", name)])
def test_arguments_that_the_code_proves_are_dwarfs(name):
    core = lab(name) / "core.elf"
    proved, declared = arguments_by_call("--no-debuginfo", core), arguments_by_call(core)
    both = proved.keys() & declared.keys()
    assert len(both) >= 10 and {key: proved[key] for key in both} == {key: declared[key] for key in both}


@pytest.mark.parametrize("name", [name for name in CORES if name.startswith("arm64-6.12") and "+bare" in name])
def test_a_proved_argument_on_arm64_is_the_threads_own_object(name):
    view = "--no-debuginfo", lab(name) / "core.elf"
    found = [(tid, value) for (tid, _, function, argument), value in arguments_by_call(*view).items()
             if (function, argument) == ("do_wait", "wo")]
    assert found
    for tid, value in found:
        assert row(*view, f"print ((struct task_struct *)((struct wait_opts *){value})->child_wait.private)->pid")["value"] == tid
