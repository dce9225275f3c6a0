"""Panic logs of every kernel. The expected results are model-labelled, from each log's text."""
import functools
import gzip
import json
import re
import subprocess

import pytest
from harness import KTINSPECT, LIMIT, ROOT, functions, ktinspect, must, parse, row, rows
from logs import FORMS, log, stamped

# kernel, arch, kind, cpu, tid, name, a register that holds 7, functions, signature
EXPECTED = {
    "linux-x86_64": ("linux", "x86_64", "oops", 2, 812, "pump daemon", "rcx",
                     "valve_read.isra.0 valve_poll vfs_read do_syscall_64",
                     "NULL pointer dereference:valve_read|valve_poll|vfs_read"),
    "linux-i386": ("linux", "i386", "oops", 1, 812, "pump", "ecx", "valve_read vfs_read syscall_call",
                   "page fault:valve_read|vfs_read|syscall_call"),
    "linux-aarch64": ("linux", "aarch64", "oops", 2, 812, "pump", "x27",
                      "valve_read valve_poll vfs_read invoke_syscall el0t_64_sync",
                      "NULL pointer dereference:valve_read|valve_poll|vfs_read"),
    "linux-arm": ("linux", "arm", "oops", 1, 812, "pump", "r10", "valve_read valve_poll vfs_read",
                  "Unhandled fault: imprecise external abort (N) at N:valve_read|valve_poll|vfs_read"),
    "linux-riscv64": ("linux", "riscv64", "oops", 0, 812, "pump", "s11", "valve_read valve_poll",
                      "kernel BUG:valve_read|valve_poll"),
    "linux-ppc64": ("linux", "ppc64", "oops", 8, 812, "pump", "r3", "valve_read valve_poll vfs_read",
                    "Exception in kernel mode, sig: N:valve_read|valve_poll|vfs_read"),
    "linux-s390x": ("linux", "s390x", "oops", 3, 812, "pump", "r7", "valve_read vfs_read",
                    "illegal operation:valve_read|vfs_read"),
    "linux-mips": ("linux", "mips", "oops", 0, 812, "pump", "r7", "valve_read valve_poll", "page fault:valve_read|valve_poll"),
    "linux-panic": ("linux", "x86_64", "panic", 1, 1, "init", None, "panic tank_check.cold tank_fill",
                    "Kernel panic - not syncing: the tank is dry:tank_check|tank_fill"),
    "linux-kasan": ("linux", None, "sanitizer", 0, 812, "pump", None, "kasan_report valve_close __fput",
                    "KASAN: use-after-free:valve_close|__fput"),
    "linux-kfence": ("linux", None, "sanitizer", 3, 812, "pump", None, "valve_scan valve_poll",
                     "KFENCE: out-of-bounds read:valve_scan|valve_poll"),
    "linux-lockdep": ("linux", None, "warning", 1, 812, "pump", None,
                      "check_noncircular lock_acquire __mutex_lock tank_fill ret_from_fork",
                      "WARNING: possible circular locking dependency detected:tank_fill"),
    "linux-warning-made-panic": ("linux", "x86_64", "warning", 1, 812, "pump", "rax", "valve_check valve_poll",
                                 "WARNING:valve_check|valve_poll"),
    "linux-stall": ("linux", "x86_64", "stall", 1, 812, "pump", None, "valve_wait valve_poll ret_from_fork",
                    "RCU stall:valve_wait|valve_poll"),
    "linux-hung": ("linux", None, "stall", None, 57, "kworker/u4:1", None,
                   "__schedule schedule __mutex_lock.constprop.0 tank_drain", "hung task:tank_drain"),
    "freebsd": ("freebsd", "x86_64", "panic", 2, 100123, "pump (main)", "rdi", "valve_read devfs_read_f",
                "page fault:valve_read|devfs_read_f"),
    "dragonfly": ("dragonfly", None, "panic", 1, None, None, None, "panic valve_read", "valve N is stuck:valve_read"),
    "netbsd": ("netbsd", "x86_64", "panic", 1, 3, None, None, "valve_read dofileread", "page fault:valve_read|dofileread"),
    "openbsd": ("openbsd", None, "panic", 1, 100123, "pump", None, "panic valve_read dofilereadv",
                "valve N is stuck:valve_read|dofilereadv"),
    "macos-x86_64": ("xnu", "x86_64", "panic", 2, None, "pump", "rax", "Valve::read(void*, unsigned int) spec_read",
                     "page fault:Valve::read|spec_read"),
    "macos-aarch64": ("xnu", "aarch64", "panic", 4, 4321, "pump", "x0", "None None None",
                      "Kernel data abort. at pc N, lr N (saved state: N):org.example.Valve"),
}


@pytest.fixture
def save(tmp_path):
    def saved(content, name="saved.log"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return saved


def test_every_log_has_an_expected_result():
    assert {path.stem for path in (ROOT / "tests/logs").glob("*.log")} == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_log_gives_its_cause(save, name):
    kernel, arch, kind, cpu, tid, thread, register, names, signature = EXPECTED[name]
    path = save(log(name))
    summary = row(path, "summary")
    cause = summary["first_panic"]
    assert (summary["kernel"], summary["arch"]) == (kernel, arch)
    assert (cause["kind"], cause["cpu"], cause["tid"], cause["name"]) == (kind, cpu, tid, thread)
    assert " ".join(map(str, functions(cause))) == names and cause["message"] in log(name)
    assert not register or cause["registers"][register] == "0x7"
    assert {panic["signature"] for panic in rows(path, "panic")} == {f"1:{signature}"}
    assert row(path, "bt")["frames"][-len(cause["frames"]):][1:] == cause["frames"][1:]
    assert cause["message"][:60] in must(KTINSPECT, path)


@functools.cache
def answers(content):
    """Less the host's name, which a prefix can add."""
    command = [KTINSPECT, "--json", "-", "-c", "summary; panic; bt; modules"]
    done = subprocess.run(command, input=content, capture_output=True, timeout=LIMIT)
    assert done.stdout
    return done.returncode, [{**found, "hostname": None} for found in parse(done.stdout.decode())]


def test_the_summary_names_the_host_that_syslog_does(tmp_path):
    (tmp_path / "log").write_bytes(FORMS["syslog"](log("linux-x86_64")))
    assert "\nHost     rack-1\n" in ktinspect(tmp_path / "log").stdout


@pytest.mark.parametrize("form", FORMS)
def test_however_it_was_saved_a_log_gives_what_the_clean_one_does(form):
    for name in EXPECTED:
        assert answers(FORMS[form](log(name))) == answers(log(name).encode()), name


@pytest.mark.parametrize("prefix", [
    "[    5.250000] ", "<1>[    5.250000][  T812] ", "Jan  2 03:04:05 rack-1 kernel: [    5.250000] ", "login: [    5.250000] ",
    "4,99,5250000,-;", "4,99,5250000,-,caller=T812;", "[    5.250000] rack-1 kernel: ", "[    5.250000] c2 ",
])
def test_the_kernels_own_time_is_kept(save, prefix):
    text = log("linux-x86_64")
    expected = [{**panic, "time_ns": 5_250_000_000} for panic in rows(save(text), "panic")]
    assert rows(save("".join(prefix + line for line in text.splitlines(True))), "panic") == expected


def test_the_journal_gives_a_records_later_lines_no_prefix(save):
    text = log("linux-x86_64")
    journal = "".join(" " * 30 + line if "pipe_lib" in line else f"Jan 02 03:04:05 rack-1 kernel: {line}"
                      for line in text.splitlines(True))
    assert rows(save(journal), "modules") == rows(save(text), "modules")


def test_lines_that_lack_the_time_or_have_another_clock_do_no_harm(save):
    lines = stamped(log("linux-x86_64")).splitlines(True)
    expected = rows(save("".join(lines)), "panic")
    assert rows(save("".join(line + "[ 9000.000000] eth0: link is up\n" for line in lines)), "panic") == expected
    assert rows(save("".join("node7: " + line[15 * ("+0x" in line):] for line in lines)), "panic") == expected


@pytest.mark.parametrize("piece", ["1:1:1 ", "kernel: ", "[<80412018>] [<80412020>] ", "f (a.c:1 ", "\\n"])
def test_an_endless_line_is_read_to_its_end(save, piece):
    text = "Oops: 0000 [#1]\nCall Trace:\n" + piece * (3_000_000 // len(piece)) + ")\n" + log("linux-panic")
    assert parse(ktinspect("--json", save(text), "panic").stdout)[-1]["name"] == "init"


def test_a_quiet_console_shows_hung_tasks_with_no_traces(save):
    found = rows(save(log("linux-hung").splitlines(True)[0] * 3 + "and on it goes\n"), "panic")
    assert {(panic["tid"], panic["signature"]) for panic in found} == {(57, "1:hung task:")}


def test_modules_and_their_taints_are_listed(save):
    found = rows(save(log("linux-x86_64")), "modules")
    assert [(module["name"], module["taint"], module["size"]) for module in found] == [
        ("valve", "O", None), ("tank_core", "", None), ("pipe_lib", "", None)]
    done = ktinspect(save(log("linux-panic")), "modules")
    assert done.returncode == 1 and "does not have one" in done.stderr


def test_apples_frames_are_an_image_and_an_offset(save):
    path = save(log("macos-aarch64"))
    assert [(frame["module"], frame["offset"]) for frame in row(path, "panic")["frames"]] == [
        ("org.example.Valve", 0x1018), ("org.example.Valve", 0x2040), ("kernel", 0x502040)]
    assert "org.example.Valve+0x1018" in must(KTINSPECT, path)
    assert [(kext["name"], kext["base"]) for kext in rows(path, "modules")] == [
        ("org.example.Valve", "0xfffffe0018000000"), ("org.example.Tank", None), ("com.apple.kec.corecrypto", None)]


@pytest.mark.parametrize("key, indent", [("panicString", 2), ("macOSPanicString", None), ("string", 2)])
def test_apples_json_reports_give_what_their_text_does(save, key, indent):
    text = log("macos-aarch64")
    report = '{"bug_type":"210"}\n' + json.dumps({"data": "QUJD" * 400_000, key: text, "notes": ["x"]}, indent=indent)
    assert rows(save(report), "panic") == rows(save(text), "panic")
    assert rows(save(report[:report.index("loaded kexts")]), "panic") == rows(save(text), "panic")


def test_a_reset_with_no_call_to_panic_is_a_panic(save):
    report = '{"bug_type":"210"}\n' + json.dumps({"panicString": "Unexpected SoC watchdog reset\n"}, indent=2)
    assert row(save(report), "panic")["message"] == "Unexpected SoC watchdog reset"


def test_reports_that_interleave_are_told_apart_by_their_callers(save):
    one, other = stamped(log("linux-kasan"), caller="[ T812]"), stamped(log("linux-lockdep"), caller="[   C1]")
    mixed = sorted(one.splitlines(True) + other.splitlines(True), key=lambda line: line[:14])
    apart = rows(save(one), "panic") + rows(save(other), "panic")
    assert [{**panic, "thread": None} for panic in rows(save("".join(mixed)), "panic")] == [
        {**panic, "thread": None} for panic in apart]


def test_reports_that_interleave_with_no_callers_get_none_of_each_others_frames(save):
    one, other = log("linux-x86_64").splitlines(True)[:20], log("linux-kasan").splitlines(True)
    mixed = one[:11] + other[:2] + one[11:12] + other[2:6] + one[12:13] + other[6:]
    first, second = rows(save("".join(mixed)), "panic", status=3)
    assert functions(first) == ["valve_read.isra.0"] and "another report" in first["note"]
    assert functions(second) == ["valve_close"] and "mixed" in second["note"]


@pytest.mark.parametrize("banner", ["Linux version 6.9.1-test (a@b) #4\n", "-- Boot 0f3c9a71 --\n", "-- Reboot --\n"])
def test_every_report_is_found_and_the_summary_is_of_the_last_crash(save, banner):
    names = ["linux-panic", "linux-lockdep", "linux-x86_64", "linux-kfence"]
    path = save(log(names[0]) + banner + log(names[1]) + log(names[2]) + banner + log(names[3]))
    assert [panic["kind"] for panic in rows(path, "panic")] == ["panic", "warning", "oops", "panic", "sanitizer"]
    summary = row(path, "summary")
    assert (summary["panic"], summary["panics"], summary["reports"]) == (log("linux-x86_64").splitlines()[0], 2, 5)


@pytest.mark.parametrize("name", ["linux-x86_64", "linux-aarch64", "linux-panic", "freebsd", "macos-x86_64"])
def test_a_log_that_lacks_its_beginning_or_end_has_nothing_made_up(save, name):
    lines, whole = log(name).splitlines(True), row(save(log(name)), "bt")
    for cut in range(1, len(lines)):
        for part in (lines[:cut], lines[cut:]):
            done = ktinspect("--json", save("".join(part)), "panic")
            assert done.returncode in (0, 3)
            for panic in parse(done.stdout):
                assert all(panic[key] in (whole[key], None) for key in ("cpu", "tid", "name"))
                assert set(functions(panic)) <= {*functions(whole), None}
                assert panic["message"] or done.returncode == 3


def test_a_lone_kernel_offset_is_the_end_of_a_lost_panic_and_hides_no_report(save):
    line = "Kernel Offset: disabled\n"
    lost = row(save(line), "panic", status=3)
    assert (lost["kind"], lost["message"]) == ("panic", None)
    assert rows(save(line + log("linux-x86_64")), "panic") == rows(save(log("linux-x86_64")), "panic")


def test_what_is_missing_is_said_and_what_is_left_is_shown(save):
    lines = log("linux-x86_64").splitlines(True)
    headless = rows(save("".join(lines[9:])), "panic", status=3)[0]
    assert headless["message"] is None and headless["signature"] is None and functions(headless)[0] == "valve_poll"
    endless = row(save("".join(lines[:12])), "panic", status=3)
    assert functions(endless) == ["valve_read.isra.0", "valve_poll"] and "ends before" in endless["note"]
    # A panic's last line repeats its message.
    text = log("linux-panic")
    assert row(save(text.split("\n", 1)[1]), "panic") == row(save(text), "panic")


def test_a_cut_gzip_gives_what_survives(save):
    noise = "".join(f"line {number * 7919 % 10007}\n" for number in range(20000))
    done = ktinspect("--json", save(gzip.compress((log("linux-panic") + noise).encode())[:-2000]), "panic")
    assert done.returncode == 3 and "cut short" in done.stderr and parse(done.stdout)[0]["name"] == "init"
    done = ktinspect(save(gzip.compress(noise.encode())[:-2000]))
    assert done.returncode == 3 and "what could be read" in done.stdout


def test_zstd_is_unpacked(save):
    path = save(log("freebsd"))
    must("zstd", "-q", path)
    assert rows(f"{path}.zst", "panic") == rows(path, "panic")


@pytest.mark.parametrize("text", [
    "all is well\nDEBUG: nothing\nWARNING: the disk is nearly full\nINFO: task list saved\n",
    "Jan  2 03:04:05 rack-1 mailer[77]: panic: no queue\nJan  2 03:04:06 rack-1 shell[78]: BUG: unable to handle it\n",
    "panic: runtime error: index out of range\n\ngoroutine 1 [running]:\nmain.main()\n",
    'Command line: panic=10 oops=panic\nif grep "Kernel panic - not syncing:" log; then\n',
    "task:sleeper state:S\nCall Trace:\n schedule+0x5a/0xd0\n do_nanosleep+0x70/0x160\n",
])
def test_a_text_with_no_panic_says_so(save, text):
    done = ktinspect(save(text))
    assert (done.returncode, done.stdout) == (0, "No panic was found in this text.\n")


def save_parts(save, text, dump, count, first_id=0):
    lines = text.splitlines(True)
    parts = ["".join(lines[max(end - 2, 0):end]) for end in range(len(lines), 0, -2)]
    return [save(f"{dump}#{count} Part{number}\n{part}", f"pstore/dmesg-efi-{first_id + number}00{count}")
            for number, part in enumerate(parts, 1)]


def test_pstores_parts_are_joined_and_a_second_dump_adds_only_what_is_new(save):
    text = stamped(log("linux-x86_64"))
    save_parts(save, text[:text.rindex("[", 0, text.index("Kernel panic"))], "Oops", 1)
    parts = save_parts(save, text, "Panic", 2)
    assert len(parts) > 10 and rows(parts[0].parent, "panic") == rows(save(text), "panic")
    parts[1].unlink()
    done = ktinspect(parts[0].parent, "panic")
    assert done.returncode == 3 and "part 2 " in done.stderr


def test_pstore_can_hold_the_dumps_of_two_boots(save):
    save_parts(save, log("linux-panic"), "Panic", 1, 100)
    folder = save_parts(save, log("linux-x86_64"), "Panic", 1, 200)[0].parent
    assert rows(folder, "panic") == rows(save(log("linux-panic") + log("linux-x86_64")), "panic")


@pytest.mark.parametrize("how", [
    'cat "$2" | "$1" --json - panic', '"$1" --json "$2" panic', 'gzip -1 <"$2" | "$1" --json - panic',
])
def test_a_long_log_takes_no_more_memory_than_a_short_one(save, tmp_path, how):
    def peak(megabytes):
        path = save(b"[    1.000000] usb 1-1: new high-speed device\n" * 23000 * megabytes + log("linux-panic").encode())
        wrapper = save(f'#!/bin/sh\nexec time -f %M -o "{tmp_path}/peak" "{KTINSPECT}" "$@"\n', "measure")
        wrapper.chmod(0o755)
        assert parse(must("sh", "-c", how, "-", wrapper, path))[0]["name"] == "init"
        path.unlink()
        return int((tmp_path / "peak").read_text())

    assert peak(40) < peak(2) + 8000


def test_a_flood_of_warnings_is_bounded_and_does_not_hide_the_panic(save):
    warning = "WARNING: CPU: 0 PID: 1 at lib/x.c:1 noisy+0x1/0x2\n---[ end trace 0 ]---\n"
    done = ktinspect("--json", save(warning * 60000 + log("linux-panic")), "summary")
    assert done.returncode == 3 and "left out" in done.stderr and "tank is dry" in parse(done.stdout)[0]["panic"]


@pytest.fixture
def vmlinux(tmp_path):
    """Enough of a kernel for an image to be matched by its release."""
    source = tmp_path / "tank.c"
    source.write_text("""const char linux_banner[] = "Linux version 6.1.0-test-amd64 (a@b)";
        volatile int level;
        static inline __attribute__((always_inline)) void tank_check(void) {
            level = 1; }
        void tank_fill(void) {
            tank_check(); level = 2; }
        void tank_last(void) {}
        """)
    must("gcc", *"-g -O1 -fcf-protection=none -nostdlib -static -Wl,-e,tank_fill -o".split(), tmp_path / "vmlinux", source)
    address, size = re.search(r"(\w+) (\w+) T tank_fill", must("nm", "-S", tmp_path / "vmlinux")).groups()
    return tmp_path / "vmlinux", int(address, 16), int(size, 16)


def test_an_image_gives_lines_inlined_calls_and_names(save, vmlinux):
    image, address, size = vmlinux

    def frames(frame, *options, release="6.1.0-test-amd64"):
        text = f"Kernel panic - not syncing: x\nCPU: 0 PID: 1 Comm: a Not tainted {release} #1\nCall Trace:\n {frame}\n"
        done = ktinspect("--json", *options, save(text + "Kernel Offset: 0x200000 from 0xffffffff81000000\n"), "panic")
        return [(each["function"], each["line"], each["inlined"], each["pc"]) for panic in parse(done.stdout)
                for each in panic["frames"]], done.stderr

    pc = hex(address + 0x200004)
    expected = [("tank_check", 4, True, pc), ("tank_fill", 6, False, pc)]
    assert frames(f"tank_fill+0x4/{size:#x}", "-k", image)[0] == expected
    assert frames(f"[<{address + 0x200004:016x}>]", "-k", image)[0] == expected
    assert frames(f"tank_fill+0x4/{size:#x}")[0] == [("tank_fill", None, False, None)]
    other_build, said = frames(f"tank_fill+0x4/{size - 1:#x}", "-k", image)
    assert other_build == [("tank_fill", None, False, None)] and "another build" in said
    refused, said = frames(f"tank_fill+0x4/{size:#x}", "-k", image, release="6.2.0")
    assert not refused and "does not match" in said


def test_a_reader_that_stops_early_is_no_failure(save):
    path = save(log("linux-kasan") * 300)
    done = subprocess.run(["sh", "-c", '"$1" "$2" panic | head -1', "-", KTINSPECT, path], capture_output=True, timeout=LIMIT)
    assert done.stdout.startswith(b"Report: BUG: KASAN") and done.stderr == b""
