"""The small profile: its sizes, and the very archives that were measured, in the example kernel and in firmware."""
import re
from pathlib import Path

import pytest
from harness import BUILD, LIMIT, ROOT, Client, crash, functions, gdb, ktinspect, must, printed, row, rows, thread_of, value
from test_cortex_m import TO_HANDLER, TO_THREAD, backtrace, debug, firmware  # noqa: F401
from test_cortex_m import crash as crash_firmware
from test_selftest import relink

ABSENT = """kt_monitor_enable kt_monitor_add kt_command_log kt_command_trace kt_command_sysctl kt_command_stackshot
    kt_command_dump kt_gdb_console_write kt_gdb_console_read kt_probe_init_ kt_probe_timer kt_selftest
    kt_stackshot_at_panic kt_corpse kt_corpses_init""".split()
both = pytest.mark.parametrize("arch", ["x86_64", "cortex-m"], indirect=True)


@pytest.fixture(scope="module")
def sizes():
    table = must("flock", BUILD, ROOT / "tools/sizes", "small", timeout=5 * LIMIT)
    return {name: (int(code), int(ram)) for name, code, ram in re.findall(r"\| (.*) \| (\d+) \| (\d+) \|", table)}


@pytest.fixture(scope="module")
def kernels(sizes, tmp_path_factory):
    return tmp_path_factory.mktemp("small")


@pytest.fixture
def small(arch, kernels, monkeypatch):
    """From here on the example kernel has the small libkt."""
    if not (kernels / arch.name).exists():
        absent = "".join(f",--defsym={name}=absent" for name in ABSENT) + ",--defsym=kt_stackshot=refused"
        relink(kernels, arch.name, f"{Path(__file__).with_name('small_example.c')} $(KERNEL_OBJECTS)\n\t$(LINK_KERNEL) "
               f"$(KT_CFLAGS) $(KERNEL_INCLUDES) -Wl,--wrap=kt_panic_init{absent} {BUILD}/sizes/small/{arch.name}/libkt.a")
    monkeypatch.setenv("KT_BUILD", str(kernels))


def test_the_sizes_are_within_the_manuals_limits(sizes):
    assert sizes["Minimal gdb stub, x86-64"][0] <= 8000
    for name, most_code, most_ram in [("Panic record and core, Cortex-M", 8000, 1000),
                                      ("Those, gdb, the log and the tracer, Cortex-M", 28000, 6000)]:
        assert sizes[name][0] <= most_code and sizes[name][1] <= most_ram


@both
def test_gdb_breaks_steps_writes_calls_and_lists_threads(small, boot, arch):
    kernel = boot("idle", "--cpus", "1")
    output = kernel.gdb(
        "break *demo_tick", "continue", "set $first = n", "continue", "print n - $first", "delete",
        "print demo_sum(1, 2, 3, 4, 5, 6, 7, 8, 9)", f"set {arch.argument} = 123456789", "finish", "print demo_counter",
        "break mutex_lock", "continue", "delete", "next", "next", "finish", "info all-registers", "thread apply all backtrace")
    assert printed(output)[:3] == ["1", "45", "123456789"], output
    stacks = re.split(r"\nThread \d+ \(", output)[1:]
    assert len(stacks) == 10 and all(re.search(rf"({arch.outermost}|user_entry) \(\)", stack) for stack in stacks), output
    assert not re.search("rejected|while parsing|too long|Truncated|Could not fetch|SIGINT", output), output

    client, tick = Client(kernel), kernel.address("demo_tick")
    for request in ("m0,8", "M0,1:00", f"m{tick:x}", f"M{tick:x},2:0", f"Z0,{tick:x},9", "P0=0", "P999=00", "Hg999", "T999",
                    f"Z0,{kernel.address('kt_trap'):x},{arch.breakpoint_kind}", "vCont;s:999", "m" + 600 * "0"):
        assert client.ask(request) == "E01", request
    assert client.ask("qNothing") == ""
    client.socket.sendall(b"$qAttached#00")
    client.expect(b"-")
    assert client.ask("qAttached") == "1"
    client.socket.sendall(b"-")
    assert client.receive() == "1"
    for _ in range(10):
        client.send("vCont;c")
        assert client.interrupt().startswith("T02thread:")
    call = kernel.address("user_syscall") + arch.syscall_at
    thread = client.run_to(call)
    assert thread_of(client.ask(f"vCont;s:{thread}")) == thread and 0 < client.pc() - call <= 4
    client.send("k")
    assert kernel.process.wait(LIMIT) == 0


def assert_has_room_left(core, stack):
    """Nothing has written to the lowest words of that stack."""
    assert [value(core, f"((unsigned *){stack})[{index}]") for index in range(8)] == 8 * [0]


@both
def test_gdb_steps_into_a_fault_and_sees_the_panic_whose_core_has_everything(small, boot, arch, tmp_path):
    kernel = boot("null-deref", "--wait", "--cpus", "1")
    output = kernel.gdb("break *demo_null_deref", "continue", "delete", "next", "next", "bt", "kill")
    assert "SIGSEGV" in output and backtrace(output)[0] == "demo_null_deref", output
    assert kernel.process.wait(LIMIT) == 0
    core = kernel.folder / "core.vmcore"
    for target in (core, kernel.folder / "console.log"):
        assert functions(row(target, "panic"))[:3] == ["demo_null_deref", "complete_request", "null_deref"]
        assert rows(target, "log")[-1]["text"] == "scenario: null-deref"
    assert all(re.fullmatch(f"{arch.outermost}|user_entry", functions(stack)[-1]) for stack in rows(core, "bt", "--all"))
    assert len(rows(core, "threads")) == 10 and "request is NULL" in ktinspect(core, "why").stdout
    assert rows(core, "trace", "--event", "sched.switch")
    assert_has_room_left(core, "small_stack")
    assert b"2" * 16 not in core.read_bytes() and b"3" * 16 not in core.read_bytes()  # the free page and the secret one
    assert rows(core, "save", "-o", tmp_path / "saved")
    assert backtrace(gdb(kernel.image, tmp_path / "saved", commands=["bt"]))[1:3] == ["demo_null_deref", "complete_request"]


@pytest.mark.parametrize("arch", ["cortex-m"], indirect=True)
def test_a_minimal_core_has_the_kernels_stacks_and_the_log_and_a_full_device_is_reported(small, arch, tmp_path):
    least = crash(tmp_path, "panic", "--no-build", "--arch", arch.name, "--append", "dump=minimal") / "core.vmcore"
    assert "a minimal one" in ktinspect(least, "print", "*(char *)demo_tick").stderr
    for thread in ("logger", "ticker", "scenario"):
        assert re.fullmatch(arch.outermost, functions(row(least, "bt", thread))[-1])
    assert row(least, "panic")["message"] == "the demo gave up after 300 ms" and rows(least, "log")
    assert row(least, "panic")["data"]
    cut = crash(tmp_path / "cut", "panic", "--no-build", "--arch", arch.name, "--disk-kb", "16")
    assert "Core cut short: 16384 bytes" in (cut / "console.log").read_text()
    done = ktinspect(cut / "core.vmcore", "panic")
    assert "the demo gave up" in done.stdout, done.stderr


@pytest.mark.parametrize("command, words, top", [
    ("wild_read-nested", "bus fault: access to address 0x70000008 (exception 5, CFSR 0x8200, HFSR 0x0)", ["wild_read"]),
    ("divide", "usage fault (exception 3, CFSR 0x2000000, HFSR 0x40000000)", ["divide"]),
    ("wild_stack-nested", "stack overflow (exception ", None),
    ("formats", "-5 4000000000 -9000000000 0x1f 00ab    7 17 c% abc (null) %f %d", ["kt_panic", "formats"]),
])
def test_firmware_prints_a_record_and_a_core_with_no_dump_buffer(sizes, firmware, command, words, top, tmp_path):  # noqa: F811
    image = firmware("m4", "small")
    for log in crash_firmware(image, command, tmp_path):
        panic = row("-k", image, log, "panic")
        assert panic["message"].startswith(words)
        assert functions(panic) == (top + (TO_HANDLER if "nested" in command else TO_THREAD) if top else [])
        assert row("-k", image, log, "log")["text"] == f"about to do {command}"
    assert rows("-k", image, log, "save", "-o", tmp_path / "core")
    (tmp_path / "kernel.elf").symlink_to(image)
    for stack in ("panic_stack", "&kt_arm_stack"):
        assert_has_room_left(tmp_path / "core", stack)


def test_gdb_steps_firmware_and_unwinds_it(sizes, firmware):  # noqa: F811
    output = debug(firmware("m4", "small"), "stepped-by-libkt", "tbreak *&torture_end", "continue", *8 * ["stepi"],
                   "print $pc == &torture_stored", "print $r5", "print *(int *)$r2", "tbreak *torture_irq", "continue", "bt")
    assert printed(output) == ["1", "1", "7"] and "<signal handler called>" in output, output


@pytest.mark.parametrize("arch, link", [("x86_64", "all_threads"), ("cortex-m", "0x10")], indirect=["arch"])
def test_a_corrupt_list_of_threads_costs_only_the_rest_of_it(small, boot, arch, link):
    kernel = boot("null-deref", "--wait", "--cpus", "1")
    kernel.gdb("break *demo_null_deref", "continue", "delete", f"set var all_threads->next->next->next = {link}",
               "continue", "kill")
    assert kernel.process.wait(LIMIT) == 0
    tids = [thread["tid"] for thread in rows(kernel.folder / "core.vmcore", "threads", status=3)]
    assert 3 <= len(tids) == len(set(tids)) <= 4
