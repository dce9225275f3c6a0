"""Linux's stacks where the tables alone do not do: hooked returns, generated code, frame pointers, old modules, damage."""
import bisect
import functools
import re
import shutil
import struct

import pytest
from dumps import KDUMP, PAGE, QEMU, Copy
from harness import functions, ktinspect, must, parse, row, rows, value
from lab import CORES, INCIDENTS, OLD_KRETPROBES, lab, truth

HISTORY = "amd64-6.1-qemu-oom+history"
STACK_SIZE, REGS_SIZE, SWITCH_FRAME_SIZE = 16384, 168, 56
ENDBR, MAKE_RECORD = b"\xf3\x0f\x1e\xfa", b"\x55\x48\x89\xe5"


class Core(Copy):
    """A copy that is read with no image, and edited at virtual addresses."""

    def __init__(self, name, path):
        super().__init__(name, path)
        self.page_offsets = functools.cache(self.offsets)

    def pieces(self, address, size):
        for page in range(address - address % PAGE, address + size, PAGE):
            start, end = max(page, address), min(page + PAGE, address + size)
            yield [offset + start - page for offset in self.page_offsets(page)], start - address, end - address

    def read(self, address, size):
        return b"".join(self.read_at(offsets[0], end - start) for offsets, start, end in self.pieces(address, size))

    def write(self, address, data):
        for offsets, start, end in self.pieces(address, len(data)):
            for offset in offsets:
                self.write_at(offset, data[start:end])

    def words(self, address, count=1):
        return struct.unpack(f"<{count}Q", self.read(address, 8 * count))

    def put(self, address, *words):
        self.write(address, struct.pack(f"<{len(words)}Q", *words))

    def symbol(self, name):
        return int(row("--no-debuginfo", self.original, "sym", name)["address"], 16)

    def stack(self, *thread, status=0):
        return row("--no-debuginfo", self.path, "bt", *thread, status=status)

    def slot(self, thread, address):
        """Where a sleeper's stack holds an address."""
        sp, base = (self.address(f"(void *){task(thread)}->{member}") for member in ("thread.sp", "stack"))
        return sp + 8 * self.words(sp, (base + STACK_SIZE - sp) // 8).index(address)


@pytest.fixture
def edit(tmp_path):
    yield lambda name: Core(name, tmp_path / "core")
    shutil.rmtree(tmp_path)


def task(thread):
    return f"((struct task_struct *){thread['address']})"


def pcs(stack):
    return [int(frame["pc"], 16) for frame in stack["frames"] if not frame["inlined"]]


def sleeper_in(core, function):
    return next(thread for thread in rows("--no-debuginfo", core.original, "bt", "--all") if function in functions(thread))


# ---- Return addresses that a tracer replaced

@pytest.mark.parametrize("name", [name for name in CORES if "+history" in name] + OLD_KRETPROBES)
def test_a_hooked_function_is_followed_by_its_true_caller(name):
    folder = lab(name)
    stacks = {thread["tid"]: [frame for frame in thread["frames"] if not frame["inlined"]]
              for thread in rows(folder / "core.elf", "bt", "--all") if thread["from_user"] and not thread["note"]}
    calls = {(inner["function"], outer["function"]) for frames in stacks.values() for inner, outer in zip(frames, frames[1:])}
    for hooked, callers in (("do_sys_poll", r"__\w+_sys_p?poll"), ("fifo_open", "do_dentry_open"),
                            ("hrtimer_nanosleep", r"common_nsleep\w*|__\w+_sys_nanosleep")):
        found = {outer for inner, outer in calls if inner == hooked}
        assert found and all(re.fullmatch(callers, caller) for caller in found), (hooked, found)
    assert len(stacks) > 200
    # A kernel from before 5.16 prints the kretprobe's trampoline itself.
    for tid, function, offset in re.findall(r"task/(\d+)/stack:\S+ (\w+_sys_p?poll|do_dentry_open|common_nsleep)\+(\w+)",
                                            truth(folder, "task-stack")):
        if any(frame["function"] == function for frame in stacks.get(int(tid), [])):
            assert (function, int(offset, 16)) in [(frame["function"], frame["offset"]) for frame in stacks[int(tid)]]


def test_either_tracer_may_have_saved_the_others_trampoline(edit):
    core = edit(HISTORY)
    thread = sleeper_in(core, "hrtimer_nanosleep")
    rethook, graph = core.symbol("arch_rethook_trampoline"), core.symbol("return_to_handler")
    in_list = core.address(f"&container_of({task(thread)}->rethooks.first, struct rethook_node, llist)->ret_addr")
    in_shadow, slot = core.address(f"&{task(thread)}->ret_stack->ret"), core.address(f"{task(thread)}->ret_stack->retp")
    true = pcs(thread)[functions(thread).index("hrtimer_nanosleep") + 1]
    assert {core.words(address)[0] for address in (slot, in_list, in_shadow)} == {rethook, graph, true}
    for values in ((rethook, graph, true), (graph, true, rethook)):
        for address, word in zip((slot, in_list, in_shadow), values):
            core.put(address, word)
        assert core.stack(str(thread["tid"])) == thread


@pytest.mark.parametrize("function, pointer, tracer", [("do_sys_poll", "rethooks.first", "kretprobe"),
                                                       ("fifo_open", "ret_stack->retp", "function_graph")])
def test_a_hooked_address_that_is_lost_ends_the_stack_and_names_no_false_caller(edit, function, pointer, tracer):
    core = edit(HISTORY)
    thread = sleeper_in(core, function)
    core.put(core.address(f"&{task(thread)}->{pointer}"), 0 if tracer == "kretprobe" else 8)
    stack = core.stack(str(thread["tid"]), status=3)
    assert stack["frames"] == thread["frames"][:functions(thread).index(function) + 1] and tracer in stack["note"]


# ---- Generated code

def resume_in(core, thread, pc, frame_size, has_record):
    """As if the sleeper had called code that has a frame of that size, return address included, and sleeps at `pc`."""
    frame = core.address(f"(void *){task(thread)}->thread.sp")
    record = frame + SWITCH_FRAME_SIZE - 16
    core.put(record - frame_size, record if has_record else core.words(record)[0], pc)
    core.put(core.address(f"&{task(thread)}->thread.sp"), frame - frame_size)


def test_a_stack_goes_through_a_bpf_program_and_names_it(edit):
    core = edit(HISTORY)
    thread = sleeper_in(core, "do_sys_poll")
    symbol, head = core.address(f"{task(thread)}->stack") + 64, core.symbol("bpf_kallsyms")
    node, code = symbol + value(core.original, "offsetof(struct bpf_ksym, lnode)"), symbol + 1024
    core.write(symbol, struct.pack("<2Q", code, code + 64) + b"bpf_prog_0123456789abcdef_filter\0")
    core.put(node, head, head)
    core.put(head, node, node)
    core.write(code, ENDBR + MAKE_RECORD)
    resume_in(core, thread, code + 32, 128, has_record=True)
    stack = core.stack(str(thread["tid"]))
    assert (functions(stack)[0], stack["frames"][0]["offset"]) == ("bpf_prog_0123456789abcdef_filter", 32)
    assert (stack["frames"][1:], stack["note"]) == (thread["frames"], None)


def test_a_stack_goes_through_an_ftrace_trampoline(edit):
    core = edit(HISTORY)
    thread = sleeper_in(core, "do_sys_poll")
    trampoline = value(core.original, "((struct ftrace_ops *)*(long *)&ftrace_ops_list)->trampoline")
    after_call = core.symbol("ftrace_regs_call") + 5 - core.symbol("ftrace_regs_caller")
    resume_in(core, thread, trampoline + after_call, REGS_SIZE + 16, has_record=False)
    stack = core.stack(str(thread["tid"]))
    assert functions(stack)[0] == "ftrace_trampoline" and (stack["frames"][1:], stack["note"]) == (thread["frames"], None)


# ---- x86-64 with frame pointers

def drop_orc(core):
    """No such kernel is to be had. This one loses the symbol for its tables, and gets the other unwinder's member."""
    info = dict(re.findall(rb"SYMBOL\(kallsyms_(\w+)\)=(\w+)", core.read_at(0, 2 * PAGE)))
    names = int(info[b"names"], 16)
    table, at = core.read_at(core.offsets(names)[0], 4 << 20), 0
    for _ in range([line.split()[2] for line in truth(core.folder, "kallsyms").splitlines()].index("__start_orc_unwind") + 1):
        at += 1 + table[at]
    core.write(names + at - 1, bytes([table[at - 1] ^ 1]))
    types = core.symbol("__start_BTF")
    core.write(types + core.read_at(core.offsets(types)[0], 8 << 20).index(b"\0full_regs\0"), b"\0got_irq\0")


def lay_out_with_records(core, thread, faults_have_records):
    """Write the thread's stack again as such a kernel has it, and return the innermost frame's rbp and rsp."""
    sp, bp = core.address(f"{task(thread)}->stack") + STACK_SIZE - REGS_SIZE, 0
    frames = thread["frames"]
    for index in reversed(range(1, len(frames))):
        outer, inner, pc = frames[index], frames[index - 1], int(frames[index]["pc"], 16)
        if outer["interrupted"]:
            regs = [0] * 21
            regs[4], regs[16:20] = bp, (pc, 0x10, 0x246, sp)
            sp -= REGS_SIZE + 8
            core.put(sp, *regs)
            bp = sp + 1
        elif ((inner["interrupted"] or (index == 1 and thread["on_cpu"]))
              and (not faults_have_records or inner["offset"] < len(ENDBR + MAKE_RECORD))):
            sp -= 8
            core.put(sp, pc)
        else:
            core.put(sp - 40, 1, 2, 3, bp, pc)
            sp, bp = sp - 40, sp - 16
            # NAME.cold runs in the frame of NAME, and has no prologue of its own.
            whole, is_cold, _ = inner["function"].partition(".cold")
            core.write(core.symbol(whole) if is_cold else int(inner["pc"], 16) - inner["offset"], ENDBR + MAKE_RECORD)
    return bp, sp


def stop_cpu_at(core, thread, pc, bp, sp):
    notes = core.read_at(0, core.segments[0][0])
    for rip in re.finditer(re.escape(struct.pack("<Q", pcs(thread)[0])), notes[:notes.index(b"QEMU\0")]):
        for index, word in ((0, pc), (-12, bp), (3, sp)):
            core.write_at(rip.start() + index * 8, struct.pack("<Q", word))


@pytest.mark.parametrize("faults_have_records", [True, False])
def test_with_frame_pointers_the_answers_are_those_of_orc(edit, faults_have_records):
    core = edit(QEMU)
    crashed, panic = core.stack(), rows("--no-debuginfo", core.path, "panic")[0]
    sleepers = [sleeper_in(core, function) for function in ("do_sys_poll", "kthreadd")]
    drop_orc(core)
    bp, sp = lay_out_with_records(core, crashed, faults_have_records)
    stop_cpu_at(core, crashed, pcs(crashed)[0], bp, sp)
    for thread in sleepers:
        bp, sp = lay_out_with_records(core, thread, True)
        core.put(sp - 16, bp, pcs(thread)[0])
        core.put(core.address(f"&{task(thread)}->thread.sp"), sp - SWITCH_FRAME_SIZE)
        assert core.stack(str(thread["tid"])) == thread
    assert [thread["from_user"] for thread in sleepers] == [True, False] and core.stack() == crashed
    found = parse(ktinspect("--json", "--no-debuginfo", core.path, "panic").stdout)[0]
    assert {**found, "registers": None} == {**panic, "registers": None} and found["note"] is None


def test_with_no_orc_dwarf_crosses_traps_and_system_calls(edit):
    """The crash is not in an interrupt: with no frame pointer, DWARF cannot describe the switch to its stack."""
    core = edit(KDUMP)
    image = core.path.with_name("vmlinux")
    with shutil.copyfile(core.folder / "vmlinux", image).open("r+b") as file:
        names = file.seek(int(re.search(r" \.strtab +\w+ +\w+ (\w+)", must("readelf", "-SW", image))[1], 16))
        file.seek(names + file.read(8 << 20).index(b"\0__start_orc_unwind\0"))
        file.write(b"\0update_stack_state")
    words = ["-k", core.folder / "ktlab.ko", core.original, "-c", "bt 1 2; bt; panic"]
    for found, whole in zip(rows("-k", image, *words), rows("-k", core.folder / "vmlinux", *words), strict=True):
        assert found == whole


def test_kdumps_entry_is_left_whatever_its_prologue(edit):
    """It has no ORC."""
    core = edit(INCIDENTS[0])
    whole = core.stack()
    start = core.symbol("__crash_kexec")
    core.write(start + core.read(start, 64).index(b"\x48\x81\xec"), b"\xfc")  # cld, where it makes its frame
    assert core.stack() == whole and functions(whole)[0] == "__crash_kexec" and whole["from_user"]


# ---- A CPU that was stopped in entry code

@pytest.mark.parametrize("bp_depth, sp_depth, call", [(0, 1024, "write"), (1024, 0, "write"), (REGS_SIZE, REGS_SIZE + 8, None)])
def test_entry_code_hides_a_system_call_only_next_to_user_mode(edit, bp_depth, sp_depth, call):
    core = edit(QEMU)
    crashed = core.stack()
    top = core.address(f"{task(crashed)}->stack") + STACK_SIZE
    stop_cpu_at(core, crashed, core.symbol("asm_sysvec_apic_timer_interrupt"), top - bp_depth, top - sp_depth)
    calls = parse(ktinspect("--json", "--no-debuginfo", core.path, "syscalls").stdout)
    assert [found["call"] for found in calls if found["tid"] == crashed["tid"]] == [call]


# ---- Modules

def module_symbols(core):
    tables = f"((struct module *){next(m for m in rows(core.original, 'modules') if m['name'] == 'ktlab')['address']})->kallsyms"
    return tables, core.address(f"{tables}->symtab"), value(core.original, f"{tables}->num_symtab")


@pytest.mark.parametrize("member, at, size", [("st_info", 4, 1), ("st_size", 16, 8)])
def test_a_modules_functions_have_names_where_nms_letter_replaced_a_member(edit, member, at, size):
    core = edit(KDUMP)
    whole, (tables, symbols, count) = core.stack(), module_symbols(core)
    for index, letter in enumerate(core.read(core.address(f"{tables}->typetab"), count)):
        core.write(symbols + 24 * index + at, letter.to_bytes(size, "little"))
    core.put(core.address(f"&{tables}->typetab"), 0)
    assert core.stack() == whole and any(frame["module"] and frame["function"] for frame in whole["frames"])
    found, real = (row("--no-debuginfo", path, "sym", "ktlab_complete*") for path in (core.path, core.original))
    assert found == {**real, "size": None if member == "st_size" else real["size"]}


def test_orc_goes_through_a_module_that_has_no_symbols_and_wiped_ones_are_damage(edit):
    core = edit(KDUMP)
    whole, (tables, symbols, count) = core.stack(), module_symbols(core)
    core.write(symbols, bytes(24 * count))
    assert pcs(core.stack(status=3)) == pcs(whole)
    core.write(core.address(f"&{tables}->num_symtab"), bytes(4))
    stack = core.stack()
    assert (pcs(stack), stack["note"]) == (pcs(whole), None) and None in functions(stack)


# ---- Damage

def complaints_of_wiping(core, pages):
    """Each page is wiped in turn, in several ways, and an answer that changes has to have status 3."""
    complaints = []
    whole = {command: ktinspect("--no-debuginfo", core.path, command).stdout for command in ("bt", "panic")}
    for page in pages:
        kept = core.read(page, PAGE)
        for fill, command in ((0, "bt"), (0, "panic"), (0xff, "bt")):
            core.write(page, bytes([fill]) * PAGE)
            done = ktinspect("--no-debuginfo", core.path, command)
            assert done.returncode == 3 or (done.returncode, done.stdout) == (0, whole[command]), (hex(page), fill, command)
            complaints += [done.stderr] * (done.returncode == 3 and not fill)
        core.write(page, kept)
    return complaints


@pytest.mark.parametrize("name", [name for name in (KDUMP, "arm64-6.12-qemu-irq+bare+pauth") if name in CORES])
def test_a_wiped_page_of_the_crashed_stack_is_damage(edit, name):
    core = edit(name)
    base = core.address(f"{task(core.stack())}->stack")
    complaints = complaints_of_wiping(core, range(base, base + STACK_SIZE, PAGE))
    assert complaints and all("the stack was overwritten" in text for text in complaints)


def test_a_wiped_page_of_orc_is_damage(edit):
    core = edit(KDUMP)
    index, end, entries = map(core.symbol, ("__start_orc_unwind_ip", "__stop_orc_unwind_ip", "__start_orc_unwind"))
    offsets = struct.iter_unpack("<i", core.read_at(core.offsets(index)[0], end - index))
    starts = [index + 4 * number + offset for number, (offset,) in enumerate(offsets)]
    frames = [frame for frame in core.stack()["frames"] if not frame["module"]]
    numbers = [bisect.bisect(starts, int(frame["pc"], 16) - 1) - 1 for frame in (frames[1], frames[-1])]
    numbers.append(bisect.bisect(starts, core.symbol("schedule")) - 1)
    places = [(index + end) // 2] + [table + size * number for number in numbers for table, size in ((index, 4), (entries, 6))]
    pages = {place - place % PAGE for place in places}
    complaints = complaints_of_wiping(core, pages)
    assert len(complaints) == 2 * len(pages) and all("ORC unwind tables are damaged" in text for text in complaints)


def test_a_return_address_in_no_code_is_damage(edit):
    core = edit(KDUMP)
    thread = sleeper_in(core, "do_sys_poll")
    core.put(core.slot(thread, pcs(thread)[2]), 0xffffffffc0f00000)
    stack = core.stack(str(thread["tid"]), status=3)
    assert pcs(stack) == pcs(thread)[:2] + [0xffffffffc0f00000] and "stops early" in stack["note"]
