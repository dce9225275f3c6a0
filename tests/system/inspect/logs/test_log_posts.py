"""Linux's logs as people post them. The inputs are ours, and the expected results are model-labelled."""
import re
import textwrap

import pytest
from harness import KTINSPECT, ROOT, functions, ktinspect, must, parse, row, rows
from logs import log, stamped
from test_logs import EXPECTED, answers

POSTED = ROOT / "tests/logs/posted"
NULL = "BUG: kernel NULL pointer dereference, address: 0000000000000028"
PAGING = "Unable to handle kernel paging request at virtual address ffff000012340008"
PUMP = "pump_controller_"

# message, kind, cpu, tid, name, release, signature
ANSWERS = {
    "zfs-verify.log": ("VERIFY3(ledger_end(lg) >= end) failed (4096 >= 8192)", "bug", 3, 4417, "z_ledger", "6.14.2-1-demo",
                       "VERIFYN(ledger_end(lg) >= end) failed (N >= N):ledger_remove|ledger_replay|ledger_load"),
    "mail-quoted-printable.eml": (NULL, "oops", 5, 311, "kworker/5:2", "6.16.0-demo",
                                  f"NULL pointer dereference:{PUMP}read_pressure_sensor|{PUMP}refresh_all_sensors_locked|"
                                  f"{PUMP}periodic_maintenance_work"),
    "module-build-id.log": (NULL, "oops", 0, 77, "kworker/0:1", "6.15.3-demo",
                            "NULL pointer dereference:kiln_read_probe|kiln_update|kiln_tick"),
    "mail-wrapped.txt": ("Oops: general protection fault, probably for non-canonical address 0xdead000000000122", "oops", 9,
                         640, "kworker/9:0", "6.14.0-demo",
                         "general protection fault:mill_grind_next_batch_of_grain|mill_run_pending_batches_in_order|"
                         "mill_background_work_function"),
    "latin1-nbsp.txt": (NULL, "oops", 0, 9, "kworker/0:0", "6.15.0-demo",
                        "NULL pointer dereference:quill_init_lock|quill_setup|quill_start"),
    "all-frames-marked.log": ("Kernel panic - not syncing: heartbeat lost", "panic", None, 2210, "beatd",
                              "2.6.32-999.el6.x86_64",
                              "Kernel panic - not syncing: heartbeat lost:beat_expire|beat_check|beat_ioctl"),
    "hung-task-release.log": ("INFO: task dockd:5100 blocked for more than 122 seconds.", "stall", None, 5100, "dockd",
                              "6.8.12-9-demo", "hung task:dock_wait|dock_unload|dock_thread"),
    "rust-panic.log": ("rust_kernel: panicked at drivers/misc/abacus.rs:41:9: index out of bounds: the len is 4 but the "
                       "index is 9", "oops", 0, 150, "insmod", "6.16.0-demo", "kernel BUG:abacus::add_bead|do_one_initcall"),
    "parisc-fault.log": ("Kernel Fault: Code=26 (Data memory access rights trap) at addr 11223344", "oops", 0, 1, "swapper",
                         "6.10.3-demo",
                         "Kernel Fault: Code=N (Data memory access rights trap) at addr N:dial_patch|dial_init|kernel_init"),
    "pager-chopped-modules.log": (PAGING, "oops", 3, 226, "wickd", "6.12.9-demo", "page fault:wick_trim|wick_light|wick_main"),
    "signature-machinery.log": ("VERIFY3(n == 1) failed (0 == 1)", "panic", 7, None, None, None,
                                "VERIFYN(n == N) failed (N == N):shelf_release|shelf_close|shelf_task"),
    "machine-check.log": ("Kernel panic - not syncing: Fatal machine check [CPU 6: Machine Check Exception: 5 Bank 0: "
                          "b200000000030005]", "panic", 6, None, None, None,
                          "Kernel panic - not syncing: Fatal machine check:idle_nap"),
    "warning-within-oops.log": (NULL.replace("28", "10"), "oops", 6, 701, "baker", "6.12.1-demo",
                                "NULL pointer dereference:oven_heat|oven_bake|oven_work"),
    "samsung-comm.log": (PAGING, "oops", 4, 1800, "glintd", "4.19.100-demo", "page fault:glint_unmap|glint_release|glint_main"),
}


@pytest.fixture
def save(tmp_path):
    def saved(text):
        (tmp_path / "saved.log").write_text(text)
        return tmp_path / "saved.log"

    return saved


def posted(name):
    return (POSTED / name).read_text()


def bare(text):
    return re.sub(r"(?m)^\[[ \d.]+\] ", "", text)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_posted_log_gives_its_cause(name):
    summary = row(POSTED / name, "summary")
    cause = summary["first_panic"]
    found = [cause[key] for key in ("message", "kind", "cpu", "tid", "name")]
    assert (*found, summary["release"], cause["signature"].removeprefix("1:")) == ANSWERS[name]
    assert row("triage", POSTED / name)["signature"] == cause["signature"]
    assert cause["message"][:60] in must(KTINSPECT, POSTED / name)


def test_a_frame_with_a_build_id_keeps_its_module():
    assert [frame["module"] for frame in row(POSTED / "module-build-id.log", "bt")["frames"][:4]] == ["kiln"] * 3 + [None]


def test_a_hung_task_has_its_taint():
    assert row(POSTED / "hung-task-release.log", "summary")["taint"] == "PO"


def test_rusts_frames_are_demangled_and_its_helpers_are_not_in_the_signature(save):
    assert functions(row(POSTED / "rust-panic.log", "bt"))[2:4] == ["core::panicking::panic_fmt", "abacus::add_bead"]
    helper = " _RNvNtCs1a2b3c4d5e6_4core6option13unwrap_failed+0x5/0x9\n"
    text = bare(posted("rust-panic.log")).replace(" _RNvCs9", helper + " _RNvCs9")
    assert row(save(text), "panic")["signature"] == "1:kernel BUG:abacus::add_bead|do_one_initcall"


def test_frames_that_are_all_guesses_say_so_and_do_not_change_a_faults_signature(save):
    assert "unreliable" in row(POSTED / "all-frames-marked.log", "panic")["note"]
    oops = rows(save(re.sub(r"(?m)^ (?=\w+\+0x)", " ? ", log("linux-x86_64"))), "panic")[0]
    assert "valve_poll" in functions(oops) and oops["signature"] == "1:NULL pointer dereference:valve_read"


def test_a_list_of_modules_that_a_pager_chopped_says_so():
    done = ktinspect("--json", POSTED / "pager-chopped-modules.log", "modules")
    assert done.returncode == 3 and "cut" in done.stderr
    assert [module["name"] for module in parse(done.stdout)] == ["wick", "veth", "bridge", "stp", "llc"]


@pytest.mark.parametrize("whole, chopped", [("12340008", "12>"), ("main+0x8a/0x210 [wick]", "ma>")])
def test_a_message_or_a_frame_that_a_pager_chopped_is_not_called_whole(save, whole, chopped):
    cause = row(save(posted("pager-chopped-modules.log").replace(whole, chopped)), "panic", status=3)
    assert "pager" in cause["note"] and "wick_ma" not in functions(cause)


def test_a_trace_that_the_next_boot_cuts_short_says_so(save):
    text = log("linux-x86_64").split(" vfs_read")[0] + "Linux version 6.9.1-test (a@b) #4\n"
    assert "started again" in row(save(text), "panic", status=3)["note"]


def test_a_garbled_frame_is_not_dropped_in_silence(save):
    assert "garbled" in rows(save(log("linux-x86_64").replace("vfs_read+", "vf[s _r2ead+")), "panic", status=3)[0]["note"]


@pytest.mark.parametrize("prefix", ["", "(ttyS0 +37ms) "])
@pytest.mark.parametrize("lost", [0, 2, 3])
def test_a_trace_with_no_headline_is_a_report(save, prefix, lost):
    lines = posted("trace-without-headline.log").splitlines(True)[lost:]
    report = row(save("".join(prefix + bare(line) if prefix else line for line in lines)), "panic", status=3)
    assert functions(report)[:3] == ["ferry_alloc", "ferry_request", "ferry_getattr"] and "beginning" in report["note"]


@pytest.mark.parametrize("frame", ["{}", "{}+0x1c", "{}+0x1c/0x90 <--- here"])
def test_frames_that_someone_has_edited_are_read(save, frame):
    names = ["a_b", "c", "ret_from_fork"]
    text = "BUG: KASAN: double-free in a_b\nCall Trace:\n" + "".join(f" {frame.format(name)}\n" for name in names)
    assert functions(row(save(text + "Thanks\n"), "panic")) == names


TRACE = """CPU: 1 PID: 90 Comm: ferry Not tainted 6.8.0 #1
Call Trace:
 dump_stack_lvl+0x5d/0x80
{} ferry_dock+0x10/0x80 [ferry]
 ret_from_fork+0x31/0x50
"""


@pytest.mark.parametrize("before, frames, message, kind", [
    ("ferry 0000:00:01.0: the ramp is down", "", "ferry 0000:00:01.0: the ramp is down", "warning"),
    ("ferry invoked oom-killer: order=0", " dump_header+0x1/0x9\n", "invoked oom-killer: order=0", "warning"),
    ("PANIC: zfs: a range overlaps\nShowing stack for process 90", " vcmn_err+0x1/0x9\n zfs_panic_recover+0x1/0x9\n",
     "PANIC: zfs: a range overlaps", "bug"),
    ("LustreError: 90:0:(ferry.c:7:ferry_dock()) ASSERTION( n > 0 ) failed:\nLustreError: 90:0:(ferry.c:7:ferry_dock()) LBUG",
     " lbug_with_loc+0x1/0x9\n", "ASSERTION( n > 0 ) failed:", "bug"),
    ("LustreError: 90:0:(ferry.c:7:ferry_dock()) LBUG", " lbug_with_loc+0x1/0x9\n", "(ferry.c:7:ferry_dock()) LBUG", "bug"),
], ids=["unknown", "oom", "zfs", "lustre", "lbug"])
def test_code_that_asks_for_a_trace_makes_a_report(save, before, frames, message, kind):
    report = row(save(stamped(f"usb 1-1: new device\n{before}\n{TRACE.format(frames)}")), "panic")
    assert (report["message"], report["kind"], report["tid"]) == (message, kind, 90)
    assert report["signature"].endswith(":ferry_dock")


def test_lustres_panic_follows_from_its_assertion(save):
    text = ("LustreError: 90:0:(ferry.c:7:ferry_dock()) ASSERTION( n > 0 ) failed:\nPid: 90, comm: ferry 5.14.0-1 #1 SMP\n"
            "Call Trace TBD:\nKernel panic - not syncing: LBUG\n" + TRACE.format(" panic+0x1/0x9\n lbug_with_loc+0x1/0x9\n"))
    cause = row(save(text.replace("\nPid", "\nLustreError: 90:0:(ferry.c:7:ferry_dock()) LBUG\nPid")), "summary")["first_panic"]
    assert (cause["name"], cause["signature"]) == ("ferry", "1:ASSERTION( n > N ) failed::ferry_dock")


def test_a_paste_of_a_headline_and_frames_alone_keeps_the_frames(save):
    text = "LustreError: ASSERTION( n > 0 ) failed:\n[] ferry_dock+0x1/0x9\n[] ret_from_fork+0x1/0x9\n"
    assert functions(row(save(text), "panic")) == ["ferry_dock", "ret_from_fork"]


def test_a_headline_that_the_poster_repeats_is_no_second_report(save):
    text = posted("module-build-id.log")
    assert rows(save(f"{text}\nWhat is this?\n{text.splitlines()[0]}\n"), "panic") == rows(save(text), "panic")


@pytest.mark.parametrize("listing", ["sysrq: Show backtrace of all CPUs\nNMI backtrace for cpu 1\n", "sysrq: Show State\n"])
def test_traces_that_someone_asked_to_see_are_no_reports(save, listing):
    assert rows(save(stamped(listing + TRACE.format(" ferry_sail+0x1/0x9\n"))), "panic") == []


def test_a_log_that_begins_within_a_listing_of_tasks_has_no_report(save):
    trace = "Call Trace:\n <TASK>\n __schedule+0x34d/0xa00\n ferry_wait+0x1/0x9\n ret_from_fork+0x22/0x30\n </TASK>\n"
    assert len(rows(save(stamped(trace)), "panic", status=3)) == 1
    assert rows(save(stamped(trace + "task:ferry state:S stack:0 pid:14 ppid:2 flags:0x00004000\n" + trace)), "panic") == []


def test_a_machine_check_is_its_worst_bank_and_a_logged_one_is_no_report(save):
    text = posted("machine-check.log")
    first = text.splitlines(True)[0]
    assert rows(save(first.replace("CPU 6", "CPU 2") + text), "panic") == rows(save(text), "panic")
    assert rows(save(first.replace("Exception: 5", "Exception: 0")), "panic") == []


WARNING = "CPU: 4 PID: 700 Comm: cook Not tainted 6.12.1-demo #1\nRIP: 0010:oven_check+0x27/0x80\nCall Trace:\n" \
          " oven_open+0x1/0x9\n ret_from_fork+0x31/0x50\n---[ end trace 0000000000000000 ]---\n"


@pytest.mark.parametrize("place", [2, 4, 99])
def test_an_oops_and_a_warning_whose_heads_are_mixed_each_get_their_own_trace(save, place):
    lines = bare(posted("warning-within-oops.log")).splitlines(True)
    oops, warning = rows(save("".join(lines[:place]) + WARNING + "".join(lines[place:])), "panic")
    assert (oops["tid"], functions(oops)[:2]) == (701, ["oven_heat", "oven_bake"])
    assert (warning["name"], functions(warning)[:2]) == ("cook", ["oven_check", "oven_open"])


def test_if_their_traces_are_mixed_too_neither_gets_the_others(save):
    lines = bare(posted("warning-within-oops.log")).splitlines(True)
    oops, warning = rows(save("".join(lines[:5] + WARNING.splitlines(True)[:2] + lines[5:])), "panic", status=3)
    assert (oops["tid"], functions(oops), functions(warning)) == (701, ["oven_heat"], ["oven_check"]) and "mixed" in oops["note"]


def test_a_call_that_arm64_names_after_the_next_function_has_no_name(save):
    stack = row(save(log("linux-aarch64").replace("vfs_read+0xc4", "vfs_next+0x0")), "bt")
    assert functions(stack)[1:4] == ["valve_poll", None, "invoke_syscall"] and "-k" in stack["note"]


def journal(text):
    return "".join(f"Jan 02 03:04:05 rack-1 kernel: {line}\n" for line in text.splitlines())


def by_words(width, quote=""):
    return lambda line: [quote + piece for piece in textwrap.wrap(line, width, break_long_words=False)] or [quote]


def by_columns(width):
    return lambda line: [line[at:at + width] for at in range(0, len(line) + 1, width) if line[at:] or not at]


def whole(text, name):
    """Wrapping drops padding, by which alone a short value is known to be a register's."""
    status, found = answers(text.encode())
    return status, found if name.startswith("linux") else re.sub(r"'registers': \{.*?\}", "", str(found))


WRAPS = {"mail": by_words(72), "quoted mail": by_words(66, "> "), "terminal": by_columns(80)}


@pytest.mark.parametrize("wrap", WRAPS)
@pytest.mark.parametrize("prefix", [stamped, journal, lambda text: journal(stamped(text))], ids=["dmesg", "journal", "syslog"])
def test_wrapped_lines_that_have_prefixes_are_joined(wrap, prefix):
    for name in set(EXPECTED) - {"openbsd"}:  # ddb's tables go to no logger
        text = prefix(log(name).expandtabs(1))
        wrapped = "".join(piece + "\n" for line in text.splitlines() for piece in WRAPS[wrap](line))
        assert whole(wrapped, name) == whole(text, name), name


@pytest.mark.parametrize("wrap", WRAPS)
def test_those_that_have_none_are_joined_or_said_to_be_wrapped(wrap):
    for name in EXPECTED:
        wrapped = "".join(piece + "\n" for line in log(name).expandtabs(1).splitlines() for piece in WRAPS[wrap](line))
        status, found = whole(wrapped, name)
        assert (status, found) == whole(log(name), name) or (status == 3 and "wrapped" in str(found)), name


def test_lines_that_were_run_together_are_parted():
    text = stamped(log("linux-x86_64"))
    assert answers(text.replace("\n", " ").encode() + b"\n") == answers(text.encode())


@pytest.mark.parametrize("space", [b"\xa0", "\xa0".encode(), "\u202f".encode(), "\xc2\xa0".encode()])
def test_a_no_break_space_is_a_blank_anywhere(space):
    for name in EXPECTED:
        assert answers(log(name).encode().replace(b" ", space)) == answers(log(name).encode()), name


def test_what_a_word_processor_makes_of_punctuation_is_undone():
    text = log("linux-x86_64")
    typeset = text.replace(" - ", " \u2013 ").replace("---", "\u2014").replace("+0x", "+0\xd7")
    assert answers(typeset.encode()) == answers(text.encode())


def test_quoted_printable_that_has_lost_its_headers_is_joined():
    text = posted("mail-quoted-printable.eml")
    assert answers(text.split("\n\n", 1)[1].encode()) == answers(text.encode())


def backwards(text):
    return "".join(reversed(text.splitlines(True)))


@pytest.mark.parametrize("prefix", [stamped, journal], ids=["with times", "with none"])
def test_a_log_in_reverse_order_gives_what_it_does_forwards(prefix):
    for name in EXPECTED:
        if name.startswith(("linux", "freebsd")):
            text = prefix("eth0: link is up\n" * 5000 + re.sub(r"(?m)^CPU: .*\n", r"\g<0>Hardware name: Box\n", log(name)))
            assert answers(backwards(text).encode()) == answers(text.encode()), name


def test_the_journal_keeps_a_records_lines_in_order_even_so():
    text = journal(bare(posted("rust-panic.log")))
    record = re.search(r".*panicked.*\n.*\n", text).group()
    text = text.replace(record, "@\n")
    record = re.sub(r"\n.*kernel: ", "\n" + " " * 31, record)
    assert answers(backwards(text).replace("@\n", record).encode()) == answers(text.replace("@\n", record).encode())


def test_a_text_that_runs_both_ways_says_so(save):
    text = stamped(log("linux-x86_64"))
    done = ktinspect(save(text + backwards(text)), "panic")
    assert done.returncode == 3 and "reverse order" in done.stderr
