"""Pipelines, addresses, searches, and output to files and shell commands."""
import re
from collections import defaultdict

import pytest
from harness import gdb, ktinspect, must, parse, patched, printed, row, rows, value
from lab import CORES, lab, truth

# One of each layout of page tables, slabs and vmalloc's areas. BTF is enough for all of it.
LINUX = [name for name in CORES if name in ("amd64-6.12-qemu-overflow+bare+tracers+la57+nonote", "amd64-6.12-kdump-hang+bare",
                                            "arm64-6.12-qemu-irq+bare+pauth")] or CORES[:1]


def answers(name, *commands):
    """The rows of each command, which must all be whole."""
    by_line = defaultdict(list)
    for answer in rows("--no-debuginfo", lab(name) / "core.elf", "-c", ";".join(commands)):
        by_line[answer.pop("command_line")].append(answer)
    return [by_line[command] for command in commands]


def facts(found):
    return {fact["kind"]: fact for fact in found}


@pytest.mark.parametrize("name", LINUX)
def test_linuxs_collections_are_what_proc_showed(name):
    tasks, sizes, children, modules, pids, listed, devices, mounts = answers(
        name, "walk task | where pid | print pid parent=real_parent->tgid",
        "walk process | where comm ~ \"task-*\" | walk vma | print pid=vm_mm->owner->pid size=vm_end-vm_start",
        "walk process | where pid == 2 | walk list children task_struct sibling | print pid", "walk module",
        "walk xarray init_pid_ns.idr.idr_rt pid | walk list tasks[0] task_struct pid_links[0] | print pid",
        "walk process | walk thread | count", "walk netdev", "walk mount")
    stat = {int(tid): rest.split() for tid, rest in re.findall(r"stat:(\d+) \(.*\) (.*)", truth(lab(name), "task-stat"))}
    parents = {task["pid"]: task["parent"] for task in tasks}
    mapped = defaultdict(int)
    for area in sizes:
        mapped[area["pid"]] += area["size"]
    assert len(mapped) > 100 and mapped == {pid: int(stat[pid][20]) for pid in mapped}
    assert all(parents[pid] == int(stat[pid][1]) for pid in mapped)
    assert {child["pid"] for child in children} == {pid for pid, parent in parents.items() if parent == 2}
    assert [each["pid"] for each in pids] == sorted(parents) and listed[0]["count"] == len(parents)
    assert [module["name"] for module in modules] == re.findall(r"^\w+", truth(lab(name), "modules"), re.M)
    assert "lo" in [device["name"] for device in devices] and "proc" in [mount["type"] for mount in mounts]


@pytest.mark.parametrize("name", LINUX)
def test_linuxs_addresses_are_told_and_translated_as_the_kernel_has_them(name):
    init = "container_of(init_task.tasks.next, struct task_struct, tasks)"
    task, stack, inode, queue, module, (code,), (data,), (hole,), (first,) = answers(
        name, f"whatis &{init}->comm", f"whatis {init}->stack + 24", f"whatis {init}->fs->root.dentry",
        "whatis &per_cpu(runqueues, 1).curr", "whatis modules.next", "vtop _stext", "vtop init_task",
        f"vtop {init}->stack - 1", "sym _sdata")
    assert (facts(task)["slab"]["name"], facts(task)["slab"]["start"]) == ("task_struct", facts(task)["thread"]["start"])
    assert (facts(stack)["stack"]["name"], facts(stack)["stack"]["offset"], facts(stack)["vmalloc"]["offset"]) == ("init", 24, 24)
    assert (facts(inode)["slab"]["name"], facts(inode)["slab"]["offset"]) == ("dentry", 0)
    assert facts(queue)["percpu"]["text"] == "CPU 1's copy of runqueues"
    assert facts(module)["module"]["name"] == truth(lab(name), "modules").split()[0]
    start = re.search(r"(\w+)-\w+ : Kernel data", truth(lab(name), "iomem"))[1]
    assert int(data["physical"], 16) == int(start, 16) + int(data["address"], 16) - int(first["address"], 16)
    assert [(page["writable"], page["executable"], page["user"]) for page in (code, data)] == [(0, 1, 0), (1, 0, 0)]
    # Linux 6.12 gives arm64 five levels too, where the CPU has 52-bit addresses.
    upper = ["pgd", "p4d", "pud"] if "la57" in name or name.startswith("arm64") else ["pgd", "pud", "pmd"]
    assert [level["name"] for level in data["levels"]][:3] == upper
    assert (hole["mapped"], hole["physical"]) == (False, None)
    # Only five levels on x86-64 reach so low. With four it is not canonical, and on arm64 it is a tagged user address.
    lowest = ktinspect("--json", "--no-debuginfo", lab(name) / "core.elf", "vtop", "0xff00000000000000")
    (way,) = parse(lowest.stdout)
    assert not way["mapped"] and ("user addresses are those of" in lowest.stderr) == name.startswith("arm64")
    assert name.startswith("arm64") or len(way["levels"]) == int("la57" in name)

    aliases, near, (link,) = answers(name, f"vtop --physical {data['physical']}",
                                     f"search --physical --from {data['physical']} --length 16384 \"swapper/0\"",
                                     f"search -n 1 --from {facts(task)['slab']['start']} &init_task.tasks")
    (address,), (previous,) = answers(name, "print &init_task.comm", f"print &{init}->tasks.prev")
    assert [alias["physical"] for alias in aliases] == [data["physical"]] * 2 and aliases[0]["address"] == data["address"]
    assert address["value"] in [match["address"] for match in near] and link["address"] == previous["value"]


@pytest.mark.parametrize("name", LINUX)
def test_an_addresss_top_byte_is_a_tag_only_on_arm64(name):
    tagged = "(long)&init_task^0x1200000000000000"
    plain, found = answers(name, "whatis &init_task", f"whatis {tagged}")
    assert "symbol" in facts(plain)
    if not name.startswith("arm64"):
        assert facts(found).keys() == {"unmapped"}
        return
    ((match,),) = answers(name, f'search -n 1 --from {tagged} "swapper/0"')
    assert found == plain and match["address"].startswith("0xff")
    done = ktinspect("--json", lab(name) / "core.elf", "search", "-n", "1", "--from", "0", "1")
    assert parse(done.stdout)[0]["address"].startswith("0xff")


def test_libkts_threads_have_the_kernels_own_type(core):
    walked = rows(core, "walk", "thread", "|", "print", "tid", "name", "address=this")
    assert row(core, "walk thread | count") == {"count": len(walked)}
    assert ktinspect(core, "walk thread | cuont").returncode == 2
    assert walked == [{key: thread[key] for key in ("tid", "name", "address")} for thread in rows(core, "threads")]
    assert [each["tid"] for each in rows(core, "walk", "list all_threads next | print tid")] == [each["tid"] for each in walked]
    on_cpus = sorted((thread["cpu"], thread["tid"]) for thread in rows(core, "threads") if thread["on_cpu"])
    assert [each["tid"] for each in rows(core, "walk percpu current_thread | print tid")] == [tid for _, tid in on_cpus]
    assert [each["tid"] for each in rows(core, "walk running | print tid")] == sorted(tid for _, tid in on_cpus)
    assert row("--no-debuginfo", core, "walk", "thread | count") == {"count": len(walked)}


def test_a_cycle_ends_a_walk_with_the_good_part(core, tmp_path):
    first, second = (value(core, expression) for expression in ("all_threads", "all_threads->next"))
    looped = patched(core, tmp_path, {"all_threads->next->next": int(first, 16)})
    done = ktinspect("--json", "-k", core.parent, looped, "walk", "list all_threads next")
    assert (done.returncode, [each["address"] for each in parse(done.stdout)]) == (3, [first, second])
    assert f"node at {second}: it leads back to {first}" in done.stderr


def test_whatis_and_search_agree_with_gdb(core, image):
    output = gdb(image, core, commands=["frame function null_deref", "p/x $sp", "p/x &demo_bank.accounts[2].owner",
                                        "echo ---\\n",
                                        "frame function thread_main", "find /g $sp - 256, +256, $pc"])
    pointer, owner = printed(output)
    stack = facts(rows(core, "whatis", pointer))["stack"]
    assert (stack["name"], stack["start"]) == ("scenario", pointer) and "null_deref" in stack["text"]
    assert facts(rows(core, "whatis", owner))["symbol"]["name"] == "demo_bank"
    assert facts(rows(core, "whatis", "8")).keys() == {"unmapped"}

    outer = next(frame["pc"] for frame in row(core, "bt")["frames"] if frame["function"] == "thread_main")
    found = [match["address"] for match in rows(core, "search", outer, status=3)]
    expected = re.findall(r"^0x\w+$", output.split("---")[1], re.M)
    assert expected and set(expected) <= set(found)
    assert "could not be searched" in ktinspect(core, "search", "--bytes", "de ad be ef 77").stderr


def test_output_goes_to_a_shell_command_or_a_file(core, tmp_path):
    def script(text):
        return ktinspect(core, "-c", text, cwd=tmp_path)

    log = ktinspect(core, "log").stdout
    assert script("ps | grep -c 'teller-[;0-8]'; p 6 | 1; p 6 > 1 ! tr 1 y").stdout == "2\n(int) 7\n(int) y\n"
    assert script("walk thread | print name | sort | head -1").stdout == "clock\n"
    assert script("log > a; log >> a; walk thread | count > 'b c'; p 5 > ./d").stdout == ""
    assert [(tmp_path / name).read_text() for name in ("a", "b c", "d")] == [2 * log, "13\n", "(int) 5\n"]
    assert script("bt nobody > a").returncode == 1 and (tmp_path / "a").read_text() == 2 * log
    assert script("ps | exit 9").returncode == 1
    assert "`> ./FILE`" in script("p 5 > e").stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b c", "d"]


def test_output_never_reaches_an_input(core, image, tmp_path):
    must("cp", core, image, tmp_path)
    for name in (core.name, image.name):
        for sign in (">", ">>"):
            done = ktinspect(core.name, "-c", f"log {sign} {name}", cwd=tmp_path)
            assert done.returncode == 1 and "is an input" in done.stderr
        assert (tmp_path / name).read_bytes() == (core.parent / name).read_bytes()
