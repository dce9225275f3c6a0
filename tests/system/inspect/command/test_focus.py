"""The current thread and frame, their registers and locals, and variables."""
import re

from harness import gdb, ktinspect, parse, printed, row, rows
from lab import lab

OOPS = "amd64-6.1-kdump-oops"


def values(target, script):
    return [each["value"] for each in rows(target, "-c", script) if each["command"] == "print"]


def variables(frame):
    return (frame["arguments"] or []) + (frame["locals"] or [])


def test_each_frames_registers_and_locals_are_gdbs(core, image):
    frames = row(core, "bt", "--locals")["frames"]
    asked = [(number, name) for number, frame in enumerate(frames)
             for name in ["$pc", "$sp", "$rbx", "$r12", *(each["name"] for each in variables(frame) if each["value"])]]
    ours = values(core, ";".join(f"frame {number}; p (unsigned long){name}" for number, name in asked))
    script = [line for number, name in asked for line in (f"frame {number}", f"p (unsigned long){name}")]
    theirs = printed(gdb(image, core, commands=script))
    assert ours == [int(each) for each in theirs] and {"request", "self"} <= {name for _, name in asked}


def test_the_faulting_frame_has_the_registers_that_linux_printed():
    core = lab(OOPS) / "core.elf"
    shown = {}
    for name, number in re.findall(r"\b(R[ABCD]X|R[SD]I|R1[0-5]): (\w{16})", ktinspect("--no-debuginfo", core, "log").stdout):
        shown.setdefault(name.lower(), int(number, 16))
    assert len(shown) == 12 and values(core, ";".join(f"p ${name}" for name in shown)) == list(shown.values())
    assert values(core, "frame vfs_write; p $thread->comm; p file->f_path.dentry->d_parent->d_iname[0]") == ["crasher", ord("p")]


def test_what_a_frame_did_not_save_is_an_error(core):
    assert ktinspect(core, "p $rax").returncode == 0
    done = ktinspect("--json", core, "-c", "frame 2; p $rax")
    assert len(parse(done.stdout)) == 1 and "$rax was not saved for frame 2, which has $rbx" in done.stderr

    linux = lab(OOPS) / "core.elf"
    number, name = next((number, each["name"]) for number, frame in enumerate(row(linux, "bt", "--locals")["frames"])
                        for each in variables(frame) if each["reason"])
    done = ktinspect("--json", linux, "-c", f"frame {number}; p {name}")
    assert len(parse(done.stdout)) == 1 and f"{name} has no value in frame {number}" in done.stderr
    # Without DWARF, Linux's own tables recover only what unwinding needs.
    assert "$rbx was not saved" in ktinspect("--no-debuginfo", linux, "-c", "up; p $rbx").stderr


def test_bt_and_expressions_follow_the_chosen_thread_and_frame(core):
    threads = rows(core, "threads")
    asleep = next(each["name"] for each in threads if each["state"] == "sleeping" and not each["on_cpu"])
    other = next(each["tid"] for each in threads if each["on_cpu"] and each["name"] != "scenario")
    found = rows(core, "-c", f"thread {asleep}; bt; p $thread->tid; up 2; down; up 999; thread {other}; frame;"
                 "p current_thread->tid")
    chosen, stack, tid, up, down, top, _, reset, on_its_cpu = found
    assert (chosen["name"], stack["name"], tid["value"]) == (asleep, asleep, chosen["tid"])
    assert [(each["number"], each["frame"]) for each in (up, down, top)] == [
        (number, stack["frames"][number]) for number in (2, 1, len(stack["frames"]) - 1)]
    assert (reset["tid"], reset["number"], on_its_cpu["value"]) == (other, 0, other)
    for script, complaint in (("down", "no frame further in"), ("frame 99", "no frame 99"), ("frame main", "no frame main"),
                              ("thread nobody", "no thread nobody")):
        done = ktinspect("--json", core, "-c", f"{script}; frame")
        assert complaint in done.stderr and parse(done.stdout)[0]["frame"]["function"] == "demo_null_deref"


def test_a_variable_keeps_its_value_and_type(core):
    script = "$t = all_threads->next; $b = &demo_bank.accounts[2]; $n = 2; $n = $n + 1; p $t->tid; $b->owner; $n"
    found = rows(core, "-c", script + "; threads | where tid == $n; walk thread | where this == $t | print tid")
    assert (found[4]["value"], found[6]["value"], found[7]["tid"], found[8]["tid"]) == (2, 3, 3, 2)
    assert "gamma" in (found[5]["value"], found[5]["string"])
    assert rows(core, "-c", "$t = *all_threads; type $t")[1]["type"] == "struct thread"
    for line, complaint in (("$never", "has not been assigned"), ("$rbx = 1", "cannot be assigned")):
        done = ktinspect(core, line)
        assert done.returncode == 1 and complaint in done.stderr
