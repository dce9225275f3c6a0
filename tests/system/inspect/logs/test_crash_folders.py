"""triage on the folders that each system keeps its crashes in."""
import gzip
import json
import os
import shutil

import pytest
from harness import KTINSPECT, ROOT, ktinspect, row, rows
from lab import FEW, lab
from logs import log, stamped
from test_foreign_files import CORE, apport
from test_other_kernels import other, textdump

OOPS = log("linux-x86_64")
CONSOLE = (ROOT / "tests/data/v1/console.log").read_bytes()  # of the crash in CORE
PROGRAM = object()


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is PROGRAM:
            shutil.copyfile(KTINSPECT, folder / name)
        else:
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def paths(found, folder):
    return [os.path.relpath(each["path"], folder) for each in found]


FOLDERS = {
    "debian": ({"202601020304/dump.202601020304": CORE, "202601020304/dmesg.202601020304": CONSOLE,
                "202601030405/dmesg.202601030405": OOPS, "kdump_lock": "", "kexec_cmd": "/sbin/kexec -p\n",
                "linux-image-6.8.0-1-generic-202601020304.crash": apport(b"log"), "vmlinux": PROGRAM, "valve.ko": PROGRAM},
               ["202601020304/dump.202601020304", "202601030405/dmesg.202601030405"]),
    "rhel": ({f"127.0.0.1-2026-01-0{day}-03:04:05/{name}": content for day in (2, 3) for name, content in
              {"vmcore": CORE, "vmcore-dmesg.txt": CONSOLE, "kexec-dmesg.log": log("linux-lockdep")}.items()},
             ["127.0.0.1-2026-01-02-03:04:05/vmcore", "127.0.0.1-2026-01-03-03:04:05/vmcore"]),
    "suse": ({f"2026-01-02-03:04/{name}": content for name, content in
              {"vmcore": CORE, "dmesg.txt": CONSOLE, "README.txt": "Kernel crashdump\n", "System.map-6.4.0": "ffff T panic\n",
               "vmlinux-6.4.0.gz": gzip.compress(b"\x7fELF" + bytes(999))}.items()},
             ["2026-01-02-03:04/vmcore"]),
    "freebsd": ({"bounds": "3\n", "minfree": "2048\n", "info.last": other("freebsd-info"),
                 **{f"info.{number}": other("freebsd-info") for number in range(3)},
                 "vmcore.0": b"minidump FreeBSD/amd64\0", "core.txt.0": other("freebsd-core-txt"),
                 "textdump.tar.1": textdump(), "vmcore.2": b"minidump FreeBSD/amd64\0"},
                ["core.txt.0", "textdump.tar.1", "info.2"]),
}


@pytest.mark.parametrize("system", FOLDERS)
def test_each_crash_counts_once_and_other_files_are_no_errors(tmp_path, system):
    files, expected = FOLDERS[system]
    found = rows("triage", make(tmp_path, files))
    assert paths(found, tmp_path) == expected and all(each["message"] for each in found)
    assert rows("triage", *sorted(tmp_path / name for name in files)) == found
    assert system != "freebsd" or {each["hostname"] for each in found} == {"rack-7"}


def test_a_crash_whose_core_is_unreadable_is_told_by_its_log(tmp_path):
    make(tmp_path, {"202601020304/dump-incomplete": CORE[:40], "202601020304/dmesg.202601020304": OOPS})
    found = row("triage", tmp_path, status=3)
    assert "valve_read" in found["signature"] and "dump-incomplete: " in found["partial"]


def test_a_name_alone_hides_no_crash(tmp_path):
    files = {"README": OOPS, "dmesg.0": OOPS, "dmesg.1": OOPS, "vmcore.0": CORE, "vmcore.1": CORE, "x/info.last": OOPS}
    assert paths(rows("triage", make(tmp_path, files)), tmp_path) == list(files)


@pytest.mark.parametrize("files", [
    {"dump.1": CORE, "vmcore.1": CORE},
    {"vmcore": CORE, "vmcore.flat": CORE},
    {"vmcore": CORE, "vmcore-dmesg.txt": OOPS},
    {"vmcore": CORE, "kexec-dmesg.log": OOPS},
    {"vmcore-dmesg.txt": OOPS, "dmesg.txt": log("linux-lockdep"), "dmesg": CONSOLE},
    {"dmesg.txt": OOPS.replace("BUG:", "[    5.000000] BUG:"), "dmesg": OOPS.replace("BUG:", "[    9.000000] BUG:")},
], ids="+".join)
def test_distinct_crashes_never_merge(tmp_path, files):
    found = rows("triage", make(tmp_path, files))
    assert paths(found, tmp_path) == list(files)
    assert rows("triage", *(tmp_path / name for name in files)) == found


@pytest.mark.parametrize("name", FEW)
def test_a_linux_core_and_its_own_log_count_once(tmp_path, name):
    (tmp_path / "vmcore").symlink_to(lab(name) / "core.elf")
    make(tmp_path, {"vmcore-dmesg.txt": ktinspect(tmp_path / "vmcore", "log").stdout})
    assert row("triage", tmp_path / "vmcore-dmesg.txt")["message"]
    assert paths(rows("triage", *tmp_path.iterdir()), tmp_path) == ["vmcore"]


@pytest.mark.parametrize("name", ["initramfs-boot.log", "README", "dmesg"])
def test_a_name_hides_no_crash_that_is_not_read(tmp_path, name):
    make(tmp_path, {"vmcore": CORE, name: '"Synchronous Abort" handler, esr 0x96000004\n'})
    assert ["U-Boot" in each["error"] for each in rows("triage", tmp_path, status=3) if "error" in each] == [True]


def test_each_unreadable_input_is_a_row_with_its_error(tmp_path):
    make(tmp_path, {"empty": "", "noise": bytes(range(256))})
    assert len(rows("triage", tmp_path, status=3)) == 2
    assert "error" in row("triage", KTINSPECT, status=3)


@pytest.mark.parametrize("prefix, hostname", [
    ("Jan  2 03:04:05 rack-7 kernel: ", "rack-7"),
    ("2026-01-02T03:04:05+0100 rack-7.example.org kernel: ", "rack-7.example.org"),
    ("[    5.250000] rack-7 kernel: ", "rack-7"),
    ("Jan  2 03:04:05 rack-7 kern.warn kernel: ", "rack-7"),
    ("Jan  2 03:04:05 kernel: ", None),
    ("", None),
])
def test_a_logs_row_names_the_dead_machine(tmp_path, prefix, hostname):
    make(tmp_path, {"log": "".join(prefix + line for line in OOPS.splitlines(True))})
    for options in ([], ["--groups"]):
        found = row("triage", *options, tmp_path)
        assert (found["hostname"], found["host"]) == (hostname, os.uname().nodename)


@pytest.mark.parametrize("order", [list, reversed])
def test_the_journals_json_names_the_dead_machine(tmp_path, order):
    fields = [[("_HOSTNAME", "rack-7"), ("_TRANSPORT", "kernel"), ("MESSAGE", line)] for line in OOPS.splitlines()]
    make(tmp_path, {"log": "".join(json.dumps(dict(order(each))) + "\n" for each in fields)})
    assert row("triage", tmp_path)["hostname"] == "rack-7"


@pytest.mark.parametrize("name", FEW)
def test_a_linux_cores_row_names_the_dead_machine(name):
    core = lab(name) / "core.elf"
    assert row("triage", core)["hostname"] == row(core, "sysctl", "kernel.hostname")["value"]


def test_rows_that_have_no_hostname_still_merge(tmp_path):
    make(tmp_path, {"log": stamped(OOPS)})
    stored = {key: value for key, value in row("triage", tmp_path).items() if key != "hostname"}
    make(tmp_path, {"stored.jsonl": json.dumps(stored) + "\n"})
    assert row("triage", "--groups", tmp_path)["count"] == 2
