"""Real gdb against libkt's stub in the example kernel."""
import re
import time

import pexpect
import pytest
from harness import GDB, LIMIT, ROOT, Client, functions, ktinspect, printed, row, rows, thread_of, wait_until

PC, FLAGS = "p10", "p11"
TRAP_FLAG, INTERRUPT_FLAG = 1 << 8, 1 << 9


@pytest.mark.parametrize("cpus", ["1", "4"])
def test_gdb_breaks_steps_reads_and_writes(boot, cpus):
    output = boot("idle", "--cpus", cpus).gdb(
        "break demo_tick", "continue", "print n - demo_counter", "set $first = n",
        "continue", "print n - $first", "delete",
        "set var demo_counter = 7", "print demo_counter",
        "set $rdi = 123456789", "finish", "print demo_counter",
        "backtrace", "detach",
    )
    assert '"ticker" hit Breakpoint 1, demo_tick' in output
    assert printed(output) == ["1", "1", "7", "123456789"]
    assert re.search(r"#0 .*ticker .*\n#1 .*thread_main .*\n#2 .*x86_thread_entry .*\n\[Inferior.*detached", output)


def test_every_thread_has_its_own_name_and_a_whole_backtrace(boot):
    output = boot().gdb("info threads", "thread apply all backtrace")
    names = re.findall(r'^[* ] +\d+ +Thread \d+ "(.+?)"', output, re.M)
    assert len(names) == len(set(names)) == 13
    assert sorted(re.findall(r"^[* ] .*running on CPU (\d)", output, re.M)) == list("0123")
    stacks = output.split("\n\nThread ")[1:]
    assert len(stacks) == 13
    for stack in stacks:
        assert re.search(r"(x86_thread_entry|boot_long_mode|user_entry) \(\)", stack), stack
    assert "<signal handler called>" in next(stack for stack in stacks if '"init"' in stack)


def test_the_target_description_serves_a_gdb_with_no_image(boot):
    kernel = boot()
    kernel.image = "-q"
    output = kernel.gdb("show architecture", "print/x (unsigned long)$pc >> 32", "print $cs & ~0x13",
                        "print $st0", "print sizeof $eflags")
    assert "i386:x86-64" in output and "warning: while parsing" not in output
    assert printed(output) == ["0xffffffff", "8", "<unavailable>", "4"]


def test_bad_addresses_are_survived(boot):
    output = boot().gdb(
        "x/x 0", "x/x 0x8000000000000000", "x/4xg 0xfffffffffffffff8", "x/x 0xfffffffffee00000",
        "x/2xg (char *)&boot_stack - 8", "set var *(int *)8 = 1", "break *16", "continue", "delete",
        "print demo_bank.accounts[1].owner",
    )
    assert output.count("Cannot access memory") == 7 and "Cannot insert breakpoint" in output
    assert printed(output)[0].endswith('"beta"')


def test_a_sleeping_thread_shows_only_the_registers_that_it_saved(boot):
    kernel = boot()
    output = kernel.gdb("thread find scenario", "thread 13", "print $rax", "set $rbx = 1", "next", "thread 1", "print 1")
    assert "Thread 13 has target name" in output
    assert printed(output) == ["<unavailable>", "1"]
    assert 'Could not write register "rbx"' in output and "may not be on a CPU" in output


def test_the_kernel_runs_on_after_each_detach_and_stands_still_before(boot):
    kernel, counts = boot(), []
    for _ in range(3):
        before, after = printed(kernel.gdb("print demo_counter", "shell sleep 0.2", "print demo_counter",
                                           "break demo_tick", "continue", "continue", "detach"))
        assert before == after
        counts.append(int(before))
    assert counts[0] < counts[1] < counts[2]


@pytest.mark.parametrize("breakpoint, judge", [(None, None), ("demo_tick if n == 0", "host"), ("demo_tick if n == 0", "target"),
                                               ("*(char *)user_syscall + 4 if $rdi == 99", "host")])
def test_ctrl_c_in_gdb_stops_the_kernel(boot, breakpoint, judge):
    kernel = boot()
    session = pexpect.spawn(GDB, ["-nx", "-q", str(kernel.image), "-iex", "set style enabled off", "-iex", "set height 0",
                                  "-ex", f"target remote {kernel.socket}", "-ex", "set debug remote 1"], timeout=LIMIT)
    try:
        session.expect_exact("(gdb) ")
        if breakpoint:
            session.sendline(f"set breakpoint condition-evaluation {judge}")
            session.sendline(f"break {breakpoint}")
        session.sendline("continue")
        for _ in range(5 if judge == "host" else 1):
            session.expect_exact("vCont;c")
            session.expect_exact("wait: exit")
        session.sendintr()
        session.expect("received signal SIGINT")
        session.sendline("kill")
        session.expect("y or n")
        session.sendline("y")
        session.expect("killed")
    finally:
        session.close(force=True)
    assert kernel.process.wait(LIMIT) == 0


def test_ctrl_c_works_a_hundred_times_running(boot):
    client = Client(boot())
    for _ in range(100):
        client.send("vCont;c")
        assert client.interrupt().startswith("T02thread:")


def test_steps_stay_on_their_thread_and_out_of_interrupts(boot):
    kernel = boot()
    client, vectors = Client(kernel), range(kernel.address("x86_vectors"), kernel.address("x86_await_wake"))
    thread = client.run_to(kernel.address("demo_tick"))
    # A batch of ticks is long enough: the ticker sleeps only after each hundredth.
    while client.word("p5") % 100:
        client.ask(f"vCont;s:{thread}")
        client.run_to(kernel.address("demo_tick"))
    for _ in range(300):
        assert client.ask(f"vCont;s:{thread};c") == f"T05thread:{thread};"
        assert client.word(PC) not in vectors
        assert client.word(FLAGS) & (TRAP_FLAG | INTERRUPT_FLAG) == INTERRUPT_FLAG


def test_a_step_leaves_the_interrupt_mask_as_the_code_set_it(boot):
    kernel = boot()
    client = Client(kernel)
    thread = client.run_to(kernel.address("demo_tick"))
    regs, scratch = client.ask("g").replace("x", "0"), kernel.address("ticker")
    saved = client.ask(f"m{scratch:x},8")
    # pushf; pop %rax; cli; nop; sti; hlt; nop
    assert client.ask(f"M{scratch:x},7:9c58fa90fbf490") == "OK"
    assert client.ask(f"P10={scratch.to_bytes(8, 'little').hex()}") == "OK"
    for offset, enabled in enumerate([True, True, False, False, True, True, True], 1):
        client.ask(f"vCont;s:{thread}")
        assert client.word(PC) == scratch + offset
        assert client.word(FLAGS) & (TRAP_FLAG | INTERRUPT_FLAG) == enabled * INTERRUPT_FLAG
    assert client.word("p0") & (TRAP_FLAG | INTERRUPT_FLAG) == INTERRUPT_FLAG
    assert client.ask(f"M{scratch:x},8:{saved}") == client.ask(f"G{regs}") == "OK"


def test_resuming_one_thread_holds_the_other_cpus_and_still_hears_ctrl_c(boot):
    kernel = boot()
    client = Client(kernel)
    # From its timer's handler, the other thread could step into the stub, where a step is refused.
    tick, idle, deadline = kernel.address("demo_tick"), kernel.address("board_idle"), time.monotonic() + LIMIT
    while True:
        ticker = client.run_to(tick)
        other = client.ask("qfThreadInfo").split(",")[1]
        assert client.ask(f"Hg{other}") == "OK" and time.monotonic() < deadline
        if client.pc() in range(idle, idle + 9):  # up to the return after its hlt
            break
        client.ask(f"vCont;s:{ticker}")
    counter = f"m{kernel.address('demo_counter'):x},8"
    assert client.ask(f"Hg{ticker}") == "OK"
    before, regs = client.word(counter), client.ask("g")
    for _ in range(5):
        assert thread_of(client.ask(f"vCont;s:{other}")) == other
    client.send(f"vCont;c:{other}")
    time.sleep(0.2)
    assert client.interrupt().startswith("T02")
    assert client.ask(f"Hg{ticker}") == "OK"
    assert (client.word(counter), client.ask("g")) == (before, regs)


def test_a_system_call_can_be_stopped_in_and_finished(boot):
    # Only one task asks for its pid, so no other thread's breakpoint can cut the step short.
    source = (ROOT / "examples/kernel/syscall.c").read_text()
    line = source[:source.index("return thread_self()->pid")].count("\n") + 1
    output = boot().gdb("break *(char *)user_syscall + 4 if $rdi == SYS_GETPID", "continue", "delete", f"break syscall.c:{line}",
                        "stepi", "delete", "finish", "stepi", "backtrace", "finish", "break demo_tick", "continue")
    assert re.search(r"hit Breakpoint 2, (.|\n)*syscall_dispatch(.|\n)*x86_trap (.|\n)*signal handler called", output), output
    assert "hit Breakpoint 3" in output and "cannot run" not in output


def test_ctrl_c_is_heard_while_the_only_cpu_that_runs_is_deaf(boot):
    kernel = boot()
    client, spin = Client(kernel), kernel.address("demo_tick")
    thread = client.run_to(spin)
    assert client.ask(f"M{spin:x},3:faebfe") == "OK"  # cli; jmp .
    client.send(f"vCont;c:{thread}")
    time.sleep(0.2)
    assert client.interrupt().startswith("T02")


def test_a_breakpoint_on_a_system_call_is_hit_again_and_again(boot):
    output = boot().gdb("break *(char *)user_syscall + 4", "break thread_sleep", "ignore 2 9999", "ignore 1 20", "continue",
                        "delete", "stepi", "info symbol $pc", "break demo_tick", "continue")
    assert "hit Breakpoint 1" in output and "user_syscall + 6" in output and "hit Breakpoint 3" in output, output


def test_a_breakpoint_that_would_trap_for_ever_is_refused(boot):
    places = ["kt_port_read", "kt_trap", "kt_port_debug_trap", "kt_entry_breakpoint", "board_cpu"]
    commands = [command for place in places for command in (f"break *{place}", "continue", "delete")]
    output = boot().gdb(*commands, "break demo_tick", "continue")
    assert output.count("Cannot insert breakpoint") == len(places) and "hit Breakpoint 6" in output


def test_a_user_task_cannot_stop_the_world_with_a_breakpoint_of_its_own(boot):
    output = boot().gdb("set var *(char *)user_syscall = 0xcc", "continue")
    assert "SIGSEGV" in output and "SIGTRAP" not in output


def test_a_clock_that_faults_costs_a_panic_only_its_time(boot):
    kernel = boot("panic", "--wait")
    kernel.gdb("break demo_panic", "continue", "set var *(short *)kt_port_time_ns = 0x0b0f", "delete", "set scheduler-locking on",
               "set $eflags &= ~0x200", "continue", "kill")
    assert kernel.process.wait(LIMIT) == 0
    panic = row(kernel.folder / "core.vmcore", "panic")
    assert (panic["message"], panic["time_ns"], functions(panic)[1]) == ("the demo gave up after 300 ms", None, "demo_panic")


def test_many_cpus_can_hit_breakpoints_at_once(boot):
    output = boot().gdb("break user_syscall", "break syscall_dispatch", "break thread_tick", "break memcpy",
                        *80 * ["continue"], "delete", "break demo_tick", "continue", "continue")
    hits = re.findall(r"Thread (\d+) .* hit Breakpoint (\d)", output)
    assert len(hits) == 82 and [number for _, number in hits[80:]] == ["5", "5"] and len(set(hits[:80])) > 1
    assert "SIGTRAP" not in output


def test_no_cpu_is_shown_on_its_way_through_the_debuggers_own_trap(boot):
    kernel = boot()
    client, inside = Client(kernel), range(kernel.address("no_break_start"), kernel.address("no_break_end"))
    assert client.ask(f"Z0,{kernel.address('demo_tick'):x},1") == "OK"
    for _ in range(60):
        client.ask("vCont;c")
        for thread in client.ask("qfThreadInfo")[1:].split(",")[:4]:
            client.ask(f"Hg{thread}")
            assert client.word(PC) not in inside


def test_a_client_that_vanishes_leaves_no_breakpoint_for_the_next(boot):
    kernel = boot()
    client = Client(kernel)
    assert client.ask(f"Z0,{kernel.address('demo_tick'):x},1") == "OK"
    client.send("vCont;c")
    client.receive()
    client.socket.sendall(b"$m1000")
    client.close()
    output = kernel.gdb("print demo_counter", "break mutex_unlock", "ignore 1 5", "continue", "print demo_counter")
    before, after = map(int, printed(output))
    assert "SIGTRAP" not in output and after > before


def test_line_noise_does_not_stop_the_kernel(boot):
    kernel = boot()
    client = Client(kernel)
    counter = f"m{kernel.address('demo_counter'):x},8"
    before = client.word(counter)
    assert client.ask("D") == "OK"
    client.socket.sendall(b"\x00\xff junk \x03 $bad#00")
    time.sleep(0.5)
    assert client.word(counter) > before


def test_a_call_from_gdb_is_refused_before_it_overwrites_a_trap_handler_with_no_stack_of_its_own(boot):
    output = boot("idle", "--cpus", "1").gdb("set var 'entry.c'::stacks[0].size = 0", "break demo_tick", "continue",
                                             "print thread_self()", "continue", "print n - demo_counter")
    assert "Cannot access memory" in output and printed(output) == ["1"]


def test_a_breakpoint_in_memory_that_cannot_run_is_hit_and_is_no_panic(boot):
    output = boot().gdb("break demo_tick", "continue", "delete", "break *&demo_counter", "jump *&demo_counter")
    assert "hit Breakpoint 2" in output


def test_the_kernel_can_wait_for_gdb_at_boot(boot):
    output = boot("idle", "--wait").gdb("print demo_counter", "break demo_tick", "continue", "print n")
    assert printed(output) == ["0", "0"]


def test_a_panic_is_reported_to_the_gdb_that_is_attached(boot):
    kernel = boot("null-deref", "--wait")
    output = kernel.gdb("break demo_recurse", "continue", "backtrace 1", "continue", "print request", "kill")
    assert output.count('"scenario" received signal SIGSEGV') == 2 and "#0  demo_null_deref" in output
    assert printed(output) == ["(const struct request *) 0x0"]
    assert kernel.process.wait(LIMIT) == 0
    core = kernel.folder / "core.vmcore"
    assert row(core, "memory", "demo_recurse", "1")["bytes"] != "cc"


def test_a_panic_waits_for_gdb_as_often_as_it_comes(boot):
    kernel = boot("panic")
    wait_until((kernel.folder / "core.vmcore").exists, "the core")
    for _ in range(2):
        assert re.search(r"#1 .* demo_panic", kernel.gdb("backtrace", "detach"))


@pytest.mark.parametrize("link", ["0x10", "all_threads"])
def test_a_corrupt_thread_list_stops_neither_gdb_nor_the_core(boot, link):
    kernel = boot("null-deref", "--wait")
    # Interrupts are masked there and the other CPUs are held, so no scheduler trips over the list first.
    output = kernel.gdb("break *kt_panic_trap", "continue", "delete", "set scheduler-locking on",
                        f"set var all_threads->next->next->next->next->next->next = {link}",
                        "continue", "info threads", "kill")
    assert '"logger"' in output and '"init"' not in output and "SIGSEGV" in output
    assert kernel.process.wait(LIMIT) == 0
    core = kernel.folder / "core.vmcore"
    assert functions(row(core, "panic"))[0] == "demo_null_deref"
    assert "ticker" in [thread["name"] for thread in rows(core, "threads", status=3)]
    assert "list of threads was corrupt" in ktinspect(core, "threads").stderr


def test_a_bad_argument_to_panic_spoils_only_the_rest_of_the_message(boot):
    kernel = boot("double-panic", "--wait", "--cpus", "1")
    kernel.gdb("break *kt_panic", "continue", "set $rsi = 16", "continue", "kill")
    assert kernel.process.wait(LIMIT) == 0
    assert row(kernel.folder / "core.vmcore", "panic")["message"] == "double panic in <bad argument>"
