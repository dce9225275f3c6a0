"""Text with signs of a crash that we cannot read is never an all-clear, and a healthy log still is one."""
import pytest
from harness import ktinspect, row, rows
from logs import log, stamped

HEALTHY = """\
Linux version 6.12.0-demo (builder@builder) #1 SMP
Kernel command line: console=ttyS0 panic=10 oops=panic softlockup_panic=1 panic_on_warn=0
[drm] Registered 1 planes with drm panic
pvpanic-pci 0000:00:05.0: registered the panic notifier
ledtrig-panic: kernel panic trigger is ready
pstore: Using crash dump compression: deflate
kernel.panic = 10
Watchdog: action PANIC enabled
panic=10 panic_timeout=5
CONFIG_PANIC_ON_OOPS=y
iommu: Default domain type: Translated
Xen version: 4.18.2 (preserve-AD)
Page fault handler installed, and stack trace support is on
INFO:    Entry point address = 0x40200000, SPSR = 0x3c9
rst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)
*** Booting Zephyr OS build v3.7.0 ***
Starting Kernel crash signature collection...
Rebooting in 5 seconds to finish the update
reboot: System halted
"""
CRASHES = {
    "Windows": "*** STOP: 0x0000007B (0xF78D2524, 0xC0000034, 0x00000000, 0x00000000)",
    "of Windows": "The computer has rebooted from a bugcheck.  The bugcheck was: 0x000000d1",
    "ESXi": "2026-01-02T03:04:05.000Z cpu2:2097)@BlueScreen: #PF Exception 14 in world 2097:pump IP 0x4200 addr 0x18",
    "U-Boot": '"Synchronous Abort" handler, esr 0x96000004',
    "Trusted Firmware-A": "PANIC at PC : 0x0000000004001018",
    "NuttX": "_assert: Assertion failed level < 4: at file: valve.c:71 task: pump",
    "QNX": "Shutdown[0,0] S/C/F=11/1/11 C/D=f0001018/f0090000 state(c0)= now lock",
    "Fuchsia": "[00005.250] 00000:00000> ZIRCON KERNEL PANIC",
    "valve is stuck": "*** KERNEL PANIC: the valve is stuck ***",
    "caller": "panic (caller 0x80001018): stuck",
    "Kernel Panic": "[cpu1] Kernel Panic!",
    "src/valve.rs": "panicked at src/valve.rs:71:9:",
    "Unhandled": "!!! Unhandled exception 13",
    "Assertion failure": "[    5.250000] CRIT: [plat] <trap.c @ 71> Assertion failure: level < 4",
    "HardFault": "HardFault in task pump",
    "Rebooting": "[    5.250000] Rebooting in 30 seconds..",
    "recursive": "[    5.250000] Fixing recursive fault but reboot is needed!",
    "watchdog bite": "[    5.250000] Causing a watchdog bite!",
    "Kernel panic: stuck": "03:04:05 Kernel panic: stuck",
    "0x0000001E": "03:04:05 Stop code: 0x0000001E",
    "cpu[1]": "cpu[1]: PANIC: stuck",
    "R0 ": "R0  = 0x00000007\nR1  = 0x20001000\nR2  = 0x00000000\nR3  = 0x00000000\nLR  = 0x00002041\nPC  = 0x00001018",
    "EAX": "EAX=00000007 EBX=00a10000 ECX=00000000 EDX=00000000\nEBP=00a13c90 ESP=00a13c70\nEIP=00101018",
    "Stack trace": "Stack trace:\n  #0 0x80001018 valve_read\n  #1 0x80002040 valve_poll",
}


@pytest.mark.parametrize("name", CRASHES)
def test_the_line_that_tells_of_a_crash_is_named(tmp_path, name):
    (tmp_path / "log").write_text(f"{HEALTHY}\n{CRASHES[name]}\n")
    for command in ("summary", "panic"):
        done = ktinspect(tmp_path / "log", command)
        assert done.returncode == 1 and not done.stdout
        assert name in done.stderr and f"line {HEALTHY.count(chr(10)) + 2} " in done.stderr
    assert name in row("triage", tmp_path / "log", status=3)["error"]


@pytest.mark.parametrize("text", [
    HEALTHY,
    stamped(HEALTHY),
    "Jan  2 03:04:05 rack-1 pump[812]: Assertion 'level < 4' failed at src/valve.c:71, function read(). Aborting.\n",
    "Jan  2 03:04:05 rack-1 postgres[812]: PANIC: could not write to the log\n",
    '{"_TRANSPORT":"stdout","MESSAGE":"PANIC: could not write to the log"}\n',
], ids=["boot", "stamped", "assertion", "database", "json"])
def test_a_healthy_machines_log_is_an_all_clear(tmp_path, text):
    (tmp_path / "log").write_text(text)
    assert rows(tmp_path / "log", "panic") == [] and row("triage", tmp_path / "log")["message"] is None


@pytest.mark.parametrize("prefix", [
    "Jan  2 03:04:05 rack-1 pump[812]: ", "Jan  2 03:04:05 rack-1 pump: ", "2026-01-02T03:04:05+0100 rack-1.example.org pump: ",
    "Jan  2 00:00:00 rack-1 pump: ", "Jan  2 03:04:05 rack-1 daemon.err pump: ", "[    5.250000] rack-1 pump[812]: ",
    "[    5.250000] pump-init[812]: ",
])
def test_a_processs_line_is_no_sign_of_a_crash(tmp_path, prefix):
    said = ["thread 'main' panicked at src/valve.rs:71:9:", "*** FATAL *** no valve", "done. Stop code: 0", "PANIC: no room",
            *CRASHES["R0 "].splitlines()]
    text = "".join(f"{prefix}{line}\n" for line in said)
    (tmp_path / "log").write_text(text)
    assert rows(tmp_path / "log", "panic") == []
    (tmp_path / "log").write_text(text + log("linux-x86_64"))
    assert row("triage", tmp_path / "log")["partial"] is None


def test_a_report_that_is_read_does_not_hide_another_systems_crash(tmp_path):
    (tmp_path / "log").write_text(log("linux-lockdep") + CRASHES["Trusted Firmware-A"] + "\n")
    assert "Trusted Firmware-A" in row("triage", tmp_path / "log", status=3)["partial"]
    assert ktinspect(tmp_path / "log", "summary").returncode == 3
