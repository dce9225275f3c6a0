"""The stub on each architecture, with real gdb and lldb."""
import re
import time

import pytest
from harness import LIMIT, Client, functions, must, printed, row, rows, thread_of
from test_stops import with_cpus

# The request that reads the interrupt mask, its bit, and that bit's value when they are enabled.
MASK = {"x86_64": ("p11", 9, 1), "aarch64": ("p21", 7, 0), "riscv64": ("p42", 5, 1), "i386": ("p9", 9, 1),
        "cortex-m": ("p13", 0, 0), "riscv32": ("p42", 7, 1)}
# Each line is one instruction, and says whether interrupts are enabled after it.
MASKING = {
    "x86_64": "pushf 1; pop %rax 1; cli 0; nop 0; sti 1; hlt 1; cli 0; push %rax 0; popf 1; jmp start 1",
    "aarch64": "mrs x0, daif 1; msr daifset, 2 0; nop 0; msr daifclr, 2 1; wfi 1; msr daifset, 2 0; msr daif, x0 1; b start 1",
    "riscv64": "csrr a0, sstatus 1; csrci sstatus, 2 0; nop 0; csrsi sstatus, 2 1; wfi 1; csrrci a1, sstatus, 2 0; "
               "csrw sstatus, a1 1; j start 1",
    "cortex-m": "mrs r0, primask 1; cpsid i 0; nop 0; cpsie i 1; wfi 1; cpsid i 0; msr primask, r0 1; b start 1",
}
MASKING["i386"] = MASKING["x86_64"].replace("%rax", "%eax")
MASKING["riscv32"] = MASKING["riscv64"].replace("sstatus, 2", "sstatus, 8").replace("sstatus", "mstatus")
SPIN = {"x86_64": "jmp start", "i386": "jmp start", "aarch64": "b start", "riscv64": "nop; j start", "cortex-m": "nop; b start"}
SPIN["riscv32"] = SPIN["riscv64"]


def assembled(arch, folder, text):
    (folder / "code.s").write_text(f"{'.syntax unified; ' * arch.is_small}start: {text}\n")
    must(arch.tool("gcc"), *arch.flags, "-nostdlib", "-static", "-Wl,-e0,--build-id=none",
         "-o", folder / "code", folder / "code.s")
    must(arch.tool("objcopy"), "-O", "binary", "-j", ".text", folder / "code", folder / "code.bin")
    return (folder / "code.bin").read_bytes()


def load(client, code):
    """Have the ticker's thread run this, in place of a function that nothing else does."""
    thread, scratch = client.run_to(client.kernel.address("demo_tick")), client.kernel.address("recorder_tour")
    assert client.ask(f"M{scratch:x},{len(code):x}:{code.hex()}") == "OK"
    client.set_pc(scratch)
    return thread, range(scratch, scratch + len(code))


def test_gdb_breaks_steps_reads_writes_and_unwinds(boot, arch):
    output = boot().gdb(
        "break *demo_tick", "continue", "set $first = n", "continue", "print n - $first", "delete",
        f"set {arch.argument} = 123456789", "finish", "print demo_counter", "break mutex_lock", "continue",
        "delete", "next", "next", "finish", "info threads", "thread apply all backtrace")
    assert printed(output) == ["1", "123456789"], output
    names = re.findall(r'^[* ] +\d+ +Thread \d+ "(.+?)" \((?:running on CPU|runnable|sleeping|blocked)', output, re.M)
    assert len(set(names)) == arch.threads
    for stack in re.split(r"\nThread \d+ \(", output)[1:]:
        assert re.search(rf"({arch.outermost}|user_entry) \(\)", stack), stack
    assert re.search(r'"init".*?<signal handler called>.*?user_init', output, re.S)


def test_gdb_calls_functions_and_the_kernel_runs_on(boot, arch):
    output = boot().gdb("break *demo_tick", "continue", "set $first = n", "print demo_sum(1, 2, 3, 4, 5, 6, 7, 8, 9)",
                        "print thread_self()->name[0]", "continue", "print n - $first")
    assert printed(output) == ["45", "116 't'", "1"], output


def test_steps_never_land_in_an_interrupt_and_leave_the_mask_as_the_code_set_it(boot, arch, tmp_path):
    client, (request, bit, on) = Client(boot("idle", "--cpus", "1")), MASK[arch.name]
    lines = [line.rsplit(" ", 1) for line in MASKING[arch.name].split("; ")]
    thread, code = load(client, assembled(arch, tmp_path, "; ".join(text for text, _ in lines)))
    for step in range(1000):
        assert client.ask(f"vCont;s:{thread}") == f"T05thread:{thread};"
        assert client.pc() in code and (client.pc() == code.start) == ((step + 1) % len(lines) == 0)
        assert (client.word(request) >> bit & 1 == on) == int(lines[step % len(lines)][1])


# The example's exceptions on Cortex-M all return through libkt, so test_cortex_m.py has this.
@with_cpus
def test_a_step_over_an_exception_return_stops_where_that_leads(boot, arch):
    kernel = boot("idle", "--cpus", "1")
    client, entry = Client(kernel), f"{'x86' if arch.is_x86 else 'riscv' if arch.is_riscv else 'arm'}_trap_entry"
    assert client.ask("vCont?").startswith("vCont;c;C;s;S")
    listing = must(arch.tool("objdump"), f"--disassemble={entry}", kernel.image)
    thread = client.run_to(int(re.search(r"(\w+):.*(iret|elr_el1|[sm]epc)", listing)[1], 16))
    target = {"x86_64": lambda: client.word_at(client.word("p7")), "i386": lambda: client.word_at(client.word("p4")),
              "aarch64": lambda: client.word("p0"), "riscv64": lambda: client.word("p5"),
              "riscv32": lambda: client.word("p5")}[arch.name]()
    assert client.ask(f"vCont;s:{thread}") == f"T05thread:{thread};" and client.pc() == target


@with_cpus
def test_one_thread_steps_or_runs_alone_unless_the_others_are_resumed_too(boot, arch, tmp_path):
    kernel = boot()
    client, ticks = Client(kernel), f"m{kernel.address('demo_bank') + arch.word:x},{arch.word}"
    thread, _ = load(client, assembled(arch, tmp_path, SPIN[arch.name]))
    others = [other for other in client.ask("qfThreadInfo")[1:].split(",") if int(other, 16) != int(thread, 16)]

    def the_rest():
        return [(client.ask(f"Hg{other}"), client.ask("g")) for other in others], client.word(ticks)

    frozen = the_rest()
    for _ in range(20):
        assert thread_of(client.ask(f"vCont;s:{thread}")) == thread
    assert len(others) == 12 and the_rest() == frozen
    # A step is so short that the other CPUs often sleep through it.
    deadline = time.monotonic() + LIMIT
    while the_rest() == frozen:
        for _ in range(20):
            assert thread_of(client.ask(f"vCont;s:{thread};c")) == thread and time.monotonic() < deadline


def test_gdb_stays_on_the_thread_that_it_steps(boot, arch):
    idle = "1" if arch.is_small else "2"  # Only an idle thread is sure to get a tick soon.
    output = boot().gdb(f"break thread_tick if $_thread == {idle}", "continue", "delete", *5 * ["stepi"], "print $_thread")
    assert printed(output) == [idle] and "cannot run" not in output


def test_a_range_is_stepped_with_no_round_trip_until_it_is_left_or_interrupted(boot, arch, tmp_path):
    client = Client(boot("idle", "--cpus", "1"))
    text = f".rept 40; nop; .endr; end: {SPIN[arch.name].replace('start', 'end')}"
    thread, code = load(client, assembled(arch, tmp_path, text))
    end = code.start + 40 * arch.breakpoint_kind
    assert client.ask(f"vCont;r{code.start:x},{end:x}:{thread};c") == f"T05thread:{thread};" and client.pc() == end
    client.send(f"vCont;r{end:x},{code.stop:x}:{thread}")
    time.sleep(0.1)
    assert client.interrupt() == f"T02thread:{thread};" and client.pc() in range(end, code.stop)


def test_a_step_over_a_system_call_ends_just_after_it(boot, arch):
    kernel = boot("idle", "--cpus", "2")
    client, call = Client(kernel), kernel.address("user_syscall") + arch.syscall_at
    for _ in range(6):
        thread = client.run_to(call)
        assert client.ask(f"vCont;s:{thread}") == f"T05thread:{thread};"
        assert client.pc() == call + (2 if arch.is_x86 or arch.is_small else 4)


def test_ctrl_c_stops_a_spinning_kernel_a_hundred_times_running(boot, arch, tmp_path):
    client = Client(boot("idle", "--cpus", "2"))
    load(client, assembled(arch, tmp_path, SPIN[arch.name]))
    for _ in range(100):
        client.send("vCont;c")
        assert client.interrupt().startswith("T02thread:")


def test_the_registers_match_their_description_with_or_without_an_image(boot, arch):
    kernel = boot("idle", "--cpus", "2")
    client = Client(kernel)
    description, reply = "", "m"
    while reply[0] == "m":
        description += (reply := client.ask(f"qXfer:features:read:target.xml:{len(description):x},200"))[1:]
    assert len(client.ask("g")) * 4 == sum(map(int, re.findall(r"bitsize='(\d+)'", description)))
    pc = client.pc()
    client.close()
    for kernel.image in (kernel.image, "-q"):
        output = kernel.gdb("print/x $pc", "info all-registers", "disconnect")
        assert printed(output) == [hex(pc)] and not re.search("rejected|while parsing|too long|Truncated", output), output


def test_bad_addresses_give_errors_and_change_nothing(boot, arch):
    kernel = boot("idle", "--cpus", "2")
    client, guard, text = Client(kernel), kernel.address("boot_stack") - 4096, kernel.address("demo_tick")
    for request in ("m0,8", f"m{guard:x},8", "mffffffffffffffff,10", "x0,8", "M0,1:00", "X8,1:a", f"Z0,{guard:x},4", "qCRC:0,8",
                    f"m{text ^ 1 << 52:x},1", f"M{text ^ 1 << 52:x},1:00", f"Z0,{text ^ 1 << 52:x},{arch.breakpoint_kind}",
                    "qSearch:memory:0;100;a", f"Z0,{text:x},9"):
        assert client.ask(request) == "E01", request
    assert len(client.ask(f"m{guard - 4:x},8")) == 8
    before = client.ask(f"m{text:x},8")
    client.run_to(text)
    assert client.ask(f"m{text:x},8") == before


def test_every_byte_and_every_run_survives_real_debuggers(boot, arch, tmp_path):
    data = b"bE01" + bytes(range(256)) + b"".join(bytes([b"}*#$0]"[length % 6]]) * length for length in range(1, 201))
    (tmp_path / "in").write_bytes(data)
    kernel = boot("idle", "--cpus", "1")
    at = int(printed(kernel.gdb("print (long)kt_settings.config.dump_buffer"))[0]) % 256**arch.word
    output = kernel.gdb(f"restore {tmp_path}/in binary {at}", f"dump binary memory {tmp_path}/gdb {at} {at + len(data)}",
                        f"x/s {at + 1}", f"find /b {at}, +{len(data)}, 0xfe, 0xff, 42", "compare-sections .rodata")
    assert (tmp_path / "gdb").read_bytes() == data and '"E01"' in output
    assert f"{at + 258:#x}\n1 pattern found" in output
    assert "matched." in output or arch.is_x86  # where gdb asks for the load address, which is not mapped
    output = kernel.lldb(f"memory read --force --binary -o {tmp_path}/lldb -c {len(data)} {at}", "detach")
    assert (tmp_path / "lldb").exists() and (tmp_path / "lldb").read_bytes() == data, output
    assert Client(kernel).ask(f"x{at:x},4") == "bbE01"


def test_lldb_shows_known_registers_threads_and_stops(boot, arch):
    if arch.is_riscv and "version 14" in must("sh", "-c", "${KT_LLDB:-lldb} --version"):
        pytest.skip("lldb 14 cannot debug RISC-V")
    kernel = boot("idle", "--wait", "--cpus", "2")
    argument = "memory read -fx -s4 -c1 $esp+4" if arch.name == "i386" else f"register read {arch.argument[1:]}"
    output = kernel.lldb(f"breakpoint set -a {kernel.address('demo_tick')} -i 5", "continue", argument, "register read pc",
                         "thread list", "bt", "breakpoint delete 1", "thread step-out", "target variable demo_counter", "detach")
    assert re.search(rf"[=:] 0x0+5\n.*\n +(pc|[re]ip) = 0x{kernel.address('demo_tick'):0{2 * arch.word}x}", output), output
    assert "name = 'logger'" in output and "`thread_main" in output and "demo_counter = 5" in output


def test_after_a_client_that_skips_acks_is_killed_the_next_attaches(boot, arch):
    kernel = boot("idle", "--cpus", "2")
    for attach in (lambda: kernel.gdb("break mutex_unlock", "continue"),
                   lambda: kernel.lldb("b mutex_unlock", "continue", "detach")):
        client = Client(kernel)
        assert client.ask("QStartNoAckMode") == "OK"
        client.acknowledgement = b""
        client.breakpoint(kernel.address("demo_tick"))
        assert "swbreak" in client.ask("vCont;c")
        client.close()
        output = attach()
        assert re.search("hit Breakpoint 1, mutex_unlock|breakpoint 1.1", output)
        assert "SIGTRAP" not in output.split("continue")[-1]
        if arch.is_riscv:
            break  # Debian 12's lldb cannot.


def test_a_false_condition_sends_no_packet(boot, arch):
    hits = 100000 if arch.name == "x86_64" else 5000
    output = boot("idle", "--cpus", "1", "--wait").gdb(
        f"break *demo_tick if n == {hits} && demo_bank.accounts[1].balance > -1000000", "set debug remote 1", "continue",
        "set debug remote 0", "print demo_counter")
    assert printed(output) == [str(hits - 1)] and output.count("Packet received: T05") == 1


def test_no_cpu_slips_past_a_breakpoint_that_another_is_passing(boot, arch):
    """Each transfer unlocks once, on whichever CPU it is."""
    output = boot().gdb("break *thread_tick if demo_bank.transfers == 0", "break *mutex_unlock if demo_bank.transfers % 4 == 0",
                        *4 * ["continue", "print demo_bank.transfers"])
    counts = list(map(int, printed(output)))
    assert counts == list(range(counts[0], counts[0] + 16, 4)) and counts[0] % 4 == 0


def test_watchpoints_and_hardware_breakpoints_work_on_every_cpu_or_are_refused(boot, arch):
    kernel = boot()
    if not arch.has_watchpoints:
        assert "Could not insert" in kernel.gdb("watch demo_bank.transfers", "continue")
        return
    output = kernel.gdb("watch demo_bank.transfers", *12 * ["continue"], "delete", "hbreak *demo_tick", "continue",
                        "print $pc == demo_tick", "delete", "rwatch hold_ms", "continue", "delete",
                        "watch demo_bank", "continue", "delete", "break demo_tick", "continue")
    changes = [(int(old), int(new)) for old, new in re.findall(r"Old value = (\d+)\nNew value = (\d+)", output)]
    assert changes == [(changes[0][0] + i, changes[0][0] + i + 1) for i in range(12)], output
    assert printed(output) == ["1"] and "Value = 8" in output and "too many hardware" in output and "hit Breakpoint 5" in output


@with_cpus
def test_each_cpu_has_the_hardware_points(boot, arch):
    if arch.is_riscv:
        pytest.skip("libkt has none there")
    kernel, seen = boot(), set()
    client, deadline = Client(kernel), time.monotonic() + LIMIT
    point = f"1,{kernel.address('thread_tick'):x},{arch.breakpoint_kind}"
    while len(seen) < 4:
        assert client.ask(f"Z{point}") == "OK" and time.monotonic() < deadline
        thread = thread_of(reply := client.ask("vCont;c"))
        assert "hwbreak" in reply and client.ask(f"z{point}") == "OK"
        seen.add(re.search(rf"id='{thread}'.*?CPU (\d)", client.ask("qXfer:threads:read::0,800"))[1])
        client.ask(f"vCont;s:{thread}")


def test_a_step_onto_a_watched_store_reports_it_once(boot, arch):
    if not arch.has_watchpoints:
        pytest.skip("libkt has no watchpoints there")
    output = boot().gdb("break *demo_tick", "continue", "delete", "watch demo_counter", *7 * ["stepi"],
                        "delete", "print $pc", "bt")
    assert output.count("New value") == 1 and "ticker ()" in output and "SIGTRAP" not in output, output


def test_the_floating_point_registers_are_those_that_the_port_saved(boot, arch):
    register = {"x86_64": "$xmm1", "i386": "$xmm1", "aarch64": "$d1.u", "riscv64": "$ft1", "cortex-m": "$d1",
                "riscv32": "$ft1"}[arch.name]
    wanted = "2.5" if arch.is_riscv or arch.is_small else str(0x4004000000000000)
    output = boot("idle", "--cpus", "2").gdb(
        f"break *syscall_dispatch if {arch.argument} == SYS_GETPID", "continue", f"print {register}",
        "delete", "break demo_tick", "continue", f"print {register}")
    assert wanted in printed(output)[0] and "unavailable" in output.split("hit Breakpoint 2")[1], output


def test_a_breakpoint_in_the_stub_is_refused_and_one_in_a_stackshot_spoils_no_other(boot, arch):
    places = ["kt_trap", "kt_remote_feed", "kt_vm_run", "kt_breakpoint_is_at", "kt_port_read", "kernel_debug_trap"]
    commands = [command for place in places for command in (f"break *{place}", "continue", "delete")]
    commands += ["break board_switched_regs", "break board_serial_get", "break tour_spin", "continue"]
    output = boot("recorder", "--wait", "--cpus", "2").gdb(*commands)
    assert output.count("Cannot insert breakpoint") == len(places) and "hit Breakpoint 9" in output


def test_no_hit_is_lost_while_another_cpu_passes_a_breakpoint_in_the_port(boot, arch):
    output = boot("idle", "--wait", "--cpus", "2").gdb(
        "break board_serial_get", "break *demo_tick", "ignore 2 300", "continue", f"print {arch.argument}")
    assert printed(output) == ["300"], output


def test_the_time_of_a_stop_is_told_to_the_kernel_and_charged_to_nobody(boot, arch):
    kernel = boot("panic", "--wait", "--cpus", "1")
    output = kernel.gdb("break demo_tick", "continue", "delete", "shell sleep 1", "continue", "print stopped_ns", "kill")
    assert kernel.process.wait(LIMIT) == 0
    stopped, core = int(printed(output)[0]), kernel.folder / "core.vmcore"
    cpu = row(core, "account", "--by", "cpu")
    assert stopped > 10**9 and cpu["user_ns"] + cpu["system_ns"] + cpu["idle_ns"] <= row(core, "panic")["time_ns"] - stopped


def test_debuggers_are_told_where_a_moved_kernel_is(boot, arch):
    kernel = boot("idle", "--cpus", "2")
    tick, start, entry = map(kernel.address, ("demo_tick", "text_start", "user_entry"))
    kernel.gdb("set var kt_gdb.server.load_offset = 0x100000", f"set var kt_gdb.server.image_start = {start}")
    must(arch.tool("objcopy"), "--strip-debug", "--change-addresses", "-0x100000", kernel.image, kernel.folder / "linked.elf")
    kernel.image = kernel.folder / "linked.elf"
    assert printed(kernel.gdb("break *demo_tick", "continue", "print/x $pc", "print/x &user_entry")) == [hex(tick), hex(entry)]
    if not arch.is_riscv:
        assert "breakpoint 1.1" in kernel.lldb("b demo_tick", "continue", "detach")


def test_a_step_that_faults_is_the_kernels_to_handle(boot, arch):
    kernel = boot("null-deref", "--wait", "--cpus", "2")
    output = kernel.gdb("break *demo_null_deref", "continue", "delete", "next", "next", "kill")
    assert "SIGSEGV" in output and kernel.process.wait(LIMIT) == 0
    assert functions(rows(kernel.folder / "core.vmcore", "panic")[0])[0] == "demo_null_deref"
