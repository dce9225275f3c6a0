"""The monitor through gdb and on a bare terminal, and a console that shares the debugger's line."""
import re

from harness import LIMIT, Client, Line, row, rows, wait_until

SUMMONS, PROMPT = b"\r~\x02", rb"(.*?)kt> "


def typed(line, keys, until=PROMPT):
    line.socket.sendall(keys)
    return line.expect(until)[1].decode().replace("\r", "")


def test_gdb_runs_each_command(boot, arch):
    kernel = boot("panic", "--wait")
    output = kernel.gdb(
        "break demo_panic", "continue", "monitor help", "monitor bank", "monitor threads", "monitor log 1", "monitor trace 3",
        "monitor sysctl kern", "monitor sysctl bank.amount=77", "monitor sysctl bank.hold_ms=0", "monitor nonsense",
        "monitor sysctl debug.ktr.bank_enable=0", "monitor stackshot", "print usual_amount", "continue", "kill")
    for name in "help threads reboot log trace sysctl stackshot dump bank".split():
        assert re.search(rf"^{name} ", output, re.M)
    for text in ("beta has ", " scenario\n", "] scenario: panic\n", "kern.hostname = example", "kern.uptime_ms: busy", "$1 = 77",
                 "bank.hold_ms: that is out of its range", 'no command "nonsense"', "bank_enable = 0", "dump binary memory"):
        assert text in output, output
    assert "lines were lost" not in output and kernel.process.wait(LIMIT) == 0
    listed = re.findall(r"^ *(\d+\.\d{6}) cpu(\d) +(\d+) (\S+?)[ :]", output, re.M)
    stored = [(f"{event['time_ns'] // 1000 / 1e6:.6f}", str(event["cpu"]), str(event["tid"]), event["event"])
              for event in rows(kernel.folder / "core.vmcore", "trace")]
    assert len(listed) == 3 and stored[stored.index(listed[0]):][:3] == listed


def test_a_sysctl_whose_lock_a_stopped_thread_holds_is_busy(boot):
    output = boot("idle", "--wait").gdb("break child_called", "continue", "monitor sysctl bank.amount=1", "print usual_amount")
    assert "busy" in output and "$1 = 10" in output


def test_a_dump_leaves_the_kernel_running_and_a_reboot_restarts_it(boot, arch):
    kernel = boot()
    output = kernel.gdb("break *demo_tick", "continue", "monitor dump minimal compressed", "continue")
    size = int(re.search(r"Core written: (\d+)", output)[1])
    assert output.count("hit Breakpoint 1") == 2 and size < 500_000
    panic = row(kernel.folder / "dump.disk", "panic")
    assert (panic["message"], panic["frames"][0]["function"]) == ("the debugger asked for a dump", "demo_tick")
    client = Client(kernel)
    client.send("qRcmd," + b"reboot".hex())
    wait_until(lambda: kernel.console().count("scenario: idle") == 2, "the second boot")
    assert "panicked" not in kernel.console()


def test_a_terminal_gets_a_prompt_pages_the_trace_and_hands_over_to_gdb(boot, arch):
    kernel = boot()
    line = Line(kernel)
    assert "The kernel is stopped" in typed(line, SUMMONS)
    assert "gamma has" in typed(line, b"bonk\x7f\x7f\x7fank\r\n")
    pages = typed(line, b"show ktr /v\r", rb"(.*?)--More--") + typed(line, b" ", rb"(.*?)--More--")
    times = re.findall(r"(\d+\.\d{6}) cpu", pages)
    assert len(times) == 44 and times == sorted(times, key=float, reverse=True)
    assert re.search(r"thread\.c:\d+ sched\.switch", pages)
    assert "cpu" not in typed(line, b"q")
    line.socket.sendall(b"continue\r" + SUMMONS)
    line.expect(rb"The kernel is stopped.*kt> ")
    line.close()
    assert "hit Breakpoint 1" in kernel.gdb("break demo_tick", "continue")


def test_return_opens_the_prompt_on_a_kernel_that_has_panicked(boot):
    line = Line(boot("panic"))
    assert "has panicked" in typed(line, b"\r")
    assert "cannot go on" in typed(line, b"c\r") and "Core written" in typed(line, b"dump\r")


def test_the_console_shares_the_line_and_loses_nothing_to_gdb_or_to_noise(boot, arch, tmp_path):
    kernel = boot("null-deref", "--wait", "--shared")
    output = kernel.gdb("break transfer", "ignore 1 8", "continue", "delete", "continue", "kill")
    (tmp_path / "gdb.log").write_text(output)
    assert kernel.process.wait(LIMIT) == 0 and "SIGSEGV" in output
    core = kernel.folder / "core.vmcore"
    for line in rows(core, "log")[:-1]:
        assert line["text"] in output
    assert row("-k", kernel.image, tmp_path / "gdb.log", "panic")["signature"] == row(core, "panic")["signature"]


def test_a_garbled_line_of_the_console_is_sent_again(boot, arch):
    client = Client(boot("idle", "--wait", "--shared"))
    client.socket.sendall(b"\x00\xff $junk#00 $broken")
    client.send("vCont;c")
    client.acknowledgement = b"\xfe-"
    first = client.receive()
    client.acknowledgement, text = b"+", ""
    assert client.receive() == first
    while "scenario: idle" not in text:
        text += bytes.fromhex(client.receive()[1:]).decode()
    assert "is booting" in text and "primes below" in text
