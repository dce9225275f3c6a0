"""Crash texts of Xen, illumos, ESP-IDF and Zephyr, FreeBSD's saved dumps, and Apple's failures. Results are model-labelled."""
import gzip

import pytest
from harness import ROOT, functions, ktinspect, must, parse, row, rows
from logs import FORMS, log, tar
from test_log_cuts import cuts
from test_logs import answers

# kernel, arch, release, kind, cpu, name, a part of the message, functions, signature
EXPECTED = {
    "xen-x86_64": ("xen", "x86_64", "4.18.2", "panic", 3, "d2v1", "linear address: 0000000000000018",
                   "valve_read valve_poll do_valve_op lstar_enter", "FATAL PAGE FAULT:valve_read|valve_poll|do_valve_op"),
    "xen-aarch64": ("xen", "aarch64", "4.19.0", "panic", 1, None, "valve.c:71", "valve_read valve_poll start_xen",
                    "Assertion 'level < N' failed at:valve_read|valve_poll|start_xen"),
    "illumos": ("illumos", "x86_64", "demo-0a1b2c3d", "panic", 2, "pump", "NULL pointer",
                "valve_read cdev_read spec_read brand_sys_syscall", "#pf Page fault:valve_read|cdev_read|spec_read"),
    "illumos-mdb": ("illumos", None, "demo-0a1b2c3d", "panic", None, None, "level < 4",
                    "vpanic assfail valve_read valve_poll thread_start",
                    "assertion failed: level < N, file: , line: N:valve_read|valve_poll"),
    "esp-xtensa": ("esp-idf", "xtensa", "v5.2.1", "panic", 1, None, "LoadProhibited",
                   "valve_peek valve_read Tank::poll(int, char const*) vPortTaskWrapper", "LoadProhibited:valve_read|Tank::poll"),
    "esp-riscv": ("esp-idf", "riscv32", None, "panic", 0, None, "level < 4",
                  "panic_abort esp_system_abort __assert_func valve_read valve_next valve_poll",
                  "assert failed: valve_read (level < N):valve_read|valve_poll"),
    "esp-watchdog": ("esp-idf", None, None, "stall", 1, "pump", "IDLE1 (CPU 1)", "esp_crosscore_isr _xt_lowint1 valve_wait",
                     "task watchdog:valve_wait"),
    "zephyr-arm": ("zephyr", "arm", "v3.7.0", "panic", 0, "pump", "BUS FAULT *****\nPrecise data bus error\nBFAR Address: 0x5",
                   "None None", None),
    "zephyr-riscv": ("zephyr", "riscv32", None, "panic", 0, "pump", "valve.c:71\nthe valve is stuck",
                     "assert_post_action valve_read valve_poll z_thread_entry",
                     "ASSERTION FAIL [level < N]:valve_read|valve_poll"),
    "freebsd-info": ("freebsd", "x86_64", "14.1-RELEASE", "panic", None, None, "page fault", "", "page fault:"),
    "freebsd-core-txt": ("freebsd", "x86_64", "14.1-RELEASE", "panic", 2, "pump", "Fatal trap 12", "valve_read devfs_read_f",
                         "page fault:valve_read|devfs_read_f"),
    "macos-sleep": ("xnu", "x86_64", "19.6.0", "panic", None, "pump", "Failure code:: 0x00000004 00000014",
                    "None IOService::driverSetPowerState() call_continuation",
                    "Sleep transition timed out after N seconds while calling power state change callbacks. Suspected bundle: "
                    "org.example.Val:org.example.Valve|IOService::driverSetPowerState"),
}


def other(name):
    return log(f"others/{name}")


def posted(name):
    return ROOT / "tests/logs/posted" / name


@pytest.fixture
def save(tmp_path):
    def saved(content, name="saved.log"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return saved


def test_every_log_has_an_expected_result():
    assert {path.stem for path in (ROOT / "tests/logs/others").iterdir()} == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_text_gives_its_one_crash(save, name):
    kernel, arch, release, kind, cpu, thread, message, names, signature = EXPECTED[name]
    summary = row(save(other(name)), "summary")
    cause = summary["first_panic"]
    assert (summary["kernel"], summary["arch"], summary["release"], summary["reports"]) == (kernel, arch, release, 1)
    assert (cause["kind"], cause["cpu"], cause["name"]) == (kind, cpu, thread) and message in cause["message"]
    assert " ".join(map(str, functions(cause))) == names and cause["signature"] == (signature and f"1:{signature}")


@pytest.mark.parametrize("form", ["crlf", "no last newline", "utf-16", "colour", "no-break spaces", "mail quoting", "indented",
                                  "docker", "a console server", "an unknown prefix", "two consoles", "gzip"])
def test_however_it_was_saved_a_text_gives_what_the_clean_one_does(form):
    for name in EXPECTED:
        if (form, name) != ("no last newline", "esp-watchdog"):  # whose last line number may be cut
            assert answers(FORMS[form](other(name))) == answers(other(name).encode()), name


def test_a_cut_text_is_never_an_all_clear_or_another_bug(tmp_path):
    for name in EXPECTED:
        for cut in cuts(other(name)):
            (tmp_path / f"{name}@{cut}").write_text(other(name)[:cut])
    for each in rows("triage", tmp_path, status=3):
        name, cut = each["path"].rsplit("/", 1)[1].split("@")
        message, signature = EXPECTED[name][6], EXPECTED[name][8]
        if not each.get("error") and not each["partial"]:
            assert each["message"] or message.split("\n")[0] not in other(name)[:int(cut)], each["path"]
            # Nothing says that a monitor's names, a backtrace or a debugger's next answer were still to come.
            assert each["signature"] in (None, f"1:{signature}") or name in ("illumos-mdb", "esp-watchdog", "freebsd-core-txt") \
                or len(other(name)[:int(cut)].splitlines()) < 2, each["path"]


def test_xen_is_read_from_its_trace_on():
    (panic,) = rows(posted("other-xen.log"), "panic")
    assert (panic["message"], panic["kind"], panic["cpu"]) == ("Xen BUG at drivers/moat.c:120", "panic", 2)
    assert functions(panic) == ["moat_prepare", "moat_init"] and "searched its stack" in panic["note"]


@pytest.mark.parametrize("stamp", ["[2026-01-02 03:04:05] ", "[    5.250000] ", "[00000012a05f2000] "])
def test_xens_own_time_stamps_do_no_harm(save, stamp):
    text = other("xen-x86_64")
    (panic,), (clean,) = rows(save(text.replace("(XEN) ", f"(XEN) {stamp}")), "panic"), rows(save(text), "panic")
    assert {**panic, "time_ns": None} == clean


def test_xens_warnings_and_requested_dumps_are_not_its_panic(save):
    dump = other("xen-x86_64").split("(XEN) Pagetable")[0].replace("valve_", "tank_")
    asked = "(XEN) *** Dumping CPU3 host state: ***\n" + dump
    assert rows(save(asked), "panic") == []
    path = save("(XEN) Xen WARN at tank.c:9\n" + dump + asked + other("xen-x86_64"))
    assert [(panic["kind"], functions(panic)[0]) for panic in rows(path, "panic")] == [
        ("warning", "tank_read"), ("panic", "valve_read")]
    assert functions(row(path, "bt"))[0] == "valve_read"


def test_the_dumps_of_xens_other_cpus_do_not_replace_that_of_the_stuck_one(save):
    dump, panic = other("xen-x86_64").split("(XEN) Pagetable")
    text = "(XEN) Watchdog timer detects that CPU3 is stuck!\n" + dump + dump.replace("valve_", "tank_").replace("  3", "  0")
    (found,) = rows(save(text + panic), "panic")
    assert functions(found)[0] == "valve_read" and "CPU3 is stuck" in found["message"]


def test_dom0s_own_panic_is_the_cause_when_xen_follows_it_down(save):
    path = save(log("linux-panic") + "(XEN) Hardware Dom0 crashed: rebooting machine in 5 seconds.\n")
    assert row(path, "summary")["kernel"] == "linux"


def test_illumos_is_read_from_syslog_with_its_host(save):
    lines = [f"Jan  2 03:04:05 rack-7 genunix: [ID 655072 kern.notice] {line}\n" for line in other("illumos").splitlines()]
    lines.append("Jan  2 03:09:00 rack-7 savecore: [ID 570001 auth.error] reboot after panic: BAD TRAP: type=e\n")
    found = row("triage", save("".join(lines).replace("panic[", "#012#015panic[")))
    assert (found["signature"], found["hostname"], found["reports"]) == ("1:" + EXPECTED["illumos"][8], "rack-7", 1)


def test_esp_idf_without_a_monitor_gives_addresses():
    (panic,) = rows(posted("other-esp-idf.log"), "panic")
    assert "StoreProhibited" in panic["message"] and (panic["kind"], panic["cpu"]) == ("panic", 1)
    assert [frame["pc"] for frame in panic["frames"]] == ["0x400d1111", "0x400d221f"]


BACKTRACE = "\nBacktrace:0x40081000:0x3ffb33000x400d1018:0x3ffb3330 |<-CORRUPTED\n\nRebooting...\n"
ABORT = "abort() was called at PC 0x400d1018 on core 0\n"


@pytest.mark.parametrize("head, name", [
    (ABORT, None),
    ("***ERROR*** A stack overflow in task pump has been detected.\n", "pump"),
    ("Guru Meditation Error: Core  0 panic'ed (Unhandled debug exception).\n"
     "Debug exception reason: Stack canary watchpoint triggered (pump)\n", "pump"),
    ("Guru Meditation Error: Core  0 panic'ed (Interrupt wdt timeout on CPU0).\n", None),
    ('assertion "level < 4" failed: file "valve.c", line 71\n' + ABORT, None),
    ("ESP_ERROR_CHECK failed: esp_err_t 0x101 (ESP_ERR_NO_MEM) at 0x400d1000\nexpression: valve_open()\n" + ABORT, None),
    ("CORRUPT HEAP: Bad head at 0x3ffb9000.\nassert failed: multi_heap_free heap.c:9 (head != NULL)\n", None),
], ids=lambda text: str(text)[:20])
def test_each_way_in_which_esp_idf_dies_is_one_panic(save, head, name):
    (panic,) = rows(save("I (20) wifi: sta" + head.replace("assertion", "\nassertion") + BACKTRACE), "panic")
    assert (panic["message"], panic["kind"], panic["name"]) == (head.strip(), "panic", name)
    assert [frame["pc"] for frame in panic["frames"]] == ["0x40081000", "0x400d1018"] and "corrupt" in panic["note"]


def test_names_that_are_pasted_after_the_log_count(save):
    (panic,) = rows(save(ABORT + BACKTRACE + "0x400d1018: valve_read(int) at /src/pump.ino line 71\n"), "panic")
    assert [(frame["function"], frame["line"]) for frame in panic["frames"]] == [(None, None), ("valve_read(int)", 71)]


def test_zephyrs_xtensa_backtrace_is_not_esp_idfs(save):
    text = ("E:  ** FATAL EXCEPTION\nE:  ** CPU 0 EXCCAUSE 28 (load prohibited)\nE:  **  PC 0x400d1018 VADDR (nil)\n"
            "Backtrace:0x400d1015:0x3ffb3330 0x400d2040:0x3ffb3350\nE: >>> ZEPHYR FATAL ERROR 0: CPU exception on CPU 0\n")
    summary = row(save(text), "summary")
    assert (summary["kernel"], summary["reports"], len(summary["first_panic"]["frames"])) == ("zephyr", 1, 2)


def test_a_task_watchdog_is_the_cause_only_of_its_own_abort(save):
    watchdog = other("esp-watchdog").split("E (10250) task_wdt: Print")[0]
    (panic,) = rows(save(watchdog + "E (10250) task_wdt: Aborting.\n" + ABORT + BACKTRACE), "panic")
    assert panic["kind"] == "panic" and panic["message"].startswith("Task watchdog")
    assert row(save(watchdog + ABORT + BACKTRACE), "summary")["panic"] == ABORT.strip()


def test_risc_v_with_no_backtrace_has_the_frame_that_its_message_names(save):
    (panic,) = rows(save(other("esp-riscv").split("Backtrace:")[0] + "Rebooting...\n"), "panic")
    assert [(frame["function"], frame["line"]) for frame in panic["frames"]] == [("valve_read", 71)] and panic["note"]


def test_a_fault_that_zephyr_survived_is_not_the_cause(save):
    text = other("zephyr-arm").rsplit("[00", 1)[0] + "and on it goes\n" * 9 + other("zephyr-riscv")
    assert row(save(text), "summary")["panic"].startswith("ASSERTION FAIL")


def test_a_line_that_only_looks_like_a_later_fault_leaves_zephyrs_fault_the_cause(save):
    text = other("zephyr-arm").rsplit("[00", 1)[0] + "and on it goes\n" * 9
    cause = row(save(text), "summary")["first_panic"]
    assert cause and row(save(text + "***** Hello! *****\n"), "summary")["first_panic"] == cause


def test_an_image_names_zephyrs_addresses(save, tmp_path):
    source = save("void valve_read(void) {}\nvoid valve_poll(void) { valve_read(); }\n", "valve.c")
    must("clang", "--target=thumbv7m-none-eabi", "-g", "-c", source, "-o", tmp_path / "valve.o")
    must("aarch64-linux-gnu-ld", "-marmelf", "-Ttext=0x1018", "-e0x1018", tmp_path / "valve.o", "-o", tmp_path / "zephyr.elf")
    (panic,) = rows("-k", tmp_path / "zephyr.elf", save(other("zephyr-arm").replace("00002041", "00001021")), "panic")
    assert [(frame["function"], frame["line"]) for frame in panic["frames"]] == [("valve_read", 1), ("valve_poll", 2)]


def test_the_version_in_opnsenses_panic_is_no_new_boot():
    summary = row(posted("opnsense-version.log"), "summary")
    cause = summary["first_panic"]
    assert (summary["reports"], summary["release"], cause["kind"], cause["cpu"]) == (1, "12.1-RELEASE-p13-HBSD", "panic", 2)
    assert "page fault" in cause["message"] and functions(cause)[:3] == ["gate_match", "gate_input", "gate_loop"]


def test_the_thread_that_slept_with_a_lock_is_the_cause():
    path = posted("freebsd-sleeping-thread.log")
    sleeper, waiter = rows(path, "panic")
    assert (sleeper["kind"], sleeper["tid"], waiter["cpu"]) == ("panic", 100222, 1)
    assert sleeper["signature"] == waiter["signature"] == "1:sleeping thread:vane_drain|vane_switch|vane_attach"
    assert row(path, "threads")["tid"] == 100222 and "vane_drain" in functions(row(path, "bt", "100222"))


@pytest.mark.parametrize("lost", ["", "---<<BOOT>>---\n", "---<<BOOT>>---\nCopyright (c) 1992-2021 The FreeBSD Project.\n"])
def test_a_trace_that_a_reset_has_cut_says_so(save, lost):
    (panic,) = rows(save(posted("freebsd-cut-by-reboot.log").read_text().replace(lost, "")), "panic", status=3)
    assert "gate stuck" in panic["message"] and "sluice_open" in functions(panic) and "cut" in panic["note"]


def test_a_warning_that_the_kernel_outlived_is_not_cut_by_the_next_boot(save):
    text = ('acquiring duplicate lock of same type: "valve"\nstack backtrace:\n#0 0xffffffff80412018 at valve_read+0x18\n'
            "em0: link is up\n---<<BOOT>>---\n")
    assert row(save(text), "panic")["kind"] == "warning"


def test_a_bsd_trace_with_no_headline_is_a_report_unless_there_is_a_better(save):
    trace = "valve_" + log("freebsd").split("\nvalve_")[1].split("KDB")[0]
    (found,) = rows(save(trace), "panic", status=3)
    assert found["message"] is None and functions(found) == ["valve_read", "devfs_read_f"]
    for between in (0, 300):
        assert row(save(trace + "and on it goes\n" * between + log("freebsd")), "panic")["tid"] == 100123


def textdump():
    head, trace = log("freebsd").split("KDB: stack backtrace:\n")
    trace = trace.split("KDB: enter")[0]
    ddb = ('db:0:kdb.enter.default>  show pcpu\ncpuid        = 2\n'
           'curthread    = 0xfffffe0004a10000: pid 812 tid 100123 critnest 1 "pump (main)"\n'
           f'db:0:kdb.enter.default>  bt\n{trace}db:0:kdb.enter.default>  ps\n' + "  1  0  0 init\n" * 300 +
           f"db:0:kdb.enter.default>  alltrace\n{trace}")
    earlier = log("freebsd").replace("valve_", "tank_") + "---<<BOOT>>---\n"
    return tar({name: text.encode() for name, text in {
        "ddb.txt": ddb, "config.txt": "ident GENERIC\n", "msgbuf.txt": earlier + head + "KDB: enter: panic\n",
        "panic.txt": "page fault", "version.txt": "FreeBSD 14.1-RELEASE #0\n"}.items()})


@pytest.mark.parametrize("change", [bytes, gzip.compress, lambda dump: other("freebsd-info").encode() + dump.replace(b"\0", b"")],
                         ids=["tar", "gzip", "pasted"])
def test_a_textdump_joins_its_trace_to_its_last_panic(save, change):
    summary = row(save(change(textdump())), "summary")
    cause = summary["first_panic"]
    assert (summary["reports"], summary["release"], cause["tid"]) == (2, "14.1-RELEASE", 100123)
    assert cause["signature"] == "1:page fault:valve_read|devfs_read_f"


def test_every_line_of_apples_panic_string_is_kept(save):
    path = posted("apple-multiline-message.txt")
    (panic,) = rows(path, "panic")
    assert panic["message"].endswith("Missing sensor(s): ZZ1A") and panic["message"].count("\n") == 1
    assert panic["signature"] == "1:userspace watchdog timeout: no successful checkins from thermalmonitord:"
    assert rows(save(FORMS["in a string of json"](path.read_text())), "panic") == [panic]


def test_a_failure_to_wake_is_a_crash_with_its_code():
    summary = row(posted("record-sleep-wake.txt"), "summary")
    assert (summary["kernel"], summary["reports"], summary["first_panic"]["kind"]) == ("xnu", 1, "panic")
    assert summary["panic"] == "Sleep Wake failure in EFI\nFailure code:: 0x00000000 0x00000027"


def test_a_panic_for_a_failure_to_sleep_is_one_report(save):
    head, rest = log("macos-x86_64").split("Kernel trap at")[0], log("macos-x86_64").split("\n", 2)[2]
    (panic,) = rows(save(head + "".join(other("macos-sleep").splitlines(True)[:2]) + rest), "panic")
    assert "Failure code" in panic["message"] and "spec_read" in functions(panic)


@pytest.mark.parametrize("end", ["      Kernel Extensions", "         org.example.Valve(1.0)"])
def test_an_apple_report_that_lacks_the_images_of_its_frames_is_partial(save, end):
    done = ktinspect("--json", save(log("macos-aarch64").split(end)[0]), "panic")
    assert done.returncode == 3 and "images" in parse(done.stdout)[0]["note"]
