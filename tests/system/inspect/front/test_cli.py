"""Arguments, exit statuses and messages."""
import gzip
import os
import random
import subprocess

import pytest
from harness import KTINSPECT, LIMIT, ROOT, RUN, ktinspect, parse, row, rows, run

KEYS = {
    "summary": "kernel release arch cpus threads panic",
    "panic": "message cpu tid name frames signature thread",
    "log": "time_ns level text",
    "dmesg": "time_ns level text",
    "threads": "tid pid name state cpu thread",
    "ps": "tid pid name state cpu thread",
    "bt": "tid name frames thread",
    "stacks": "count tids frames",
    "sysctl": "name value reason",
    "print demo_bank": "type value",
    "p 1": "type value",
    "type struct thread": "type kind size members",
    "sym demo_tick": "name address offset size",
    "memory demo_bank": "address bytes",
    "help": "name usage summary",
}


@pytest.mark.parametrize("command", KEYS)
def test_each_command_has_text_and_json(core, command):
    for found in rows(core, *command.split()):
        assert set(KEYS[command].split()) <= set(found)
        for frame in found.get("frames", []):
            assert {"pc", "function", "offset", "module", "file", "line", "inlined"} <= set(frame)
    text = ktinspect(core, *command.split())
    assert (text.returncode, text.stderr) == (0, "")
    assert text.stdout.endswith("\n") and "\033" not in text.stdout


@pytest.mark.parametrize("content, cause", [
    (None, "No such file"),
    (b"", "empty"),
    (b"\x7fEL", "cut short"),
    (random.Random(1).randbytes(5000), "unknown format"),
    (bytes(5000), "unknown format"),
    (gzip.compress(random.Random(1).randbytes(5000)), "gzip"),
    (b"KDUMP   " + bytes(100), "kdump-compressed"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    path = tmp_path / "input"
    if content is not None:
        path.write_bytes(content)
    done = ktinspect(path)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"{path}: " in done.stderr and cause in done.stderr.replace(str(path), "")


def test_the_wrong_kind_of_file_is_named(tmp_path, image, core):
    (tmp_path / "half").write_bytes(image.read_bytes()[:50000])
    for words, cause in [
        ([image], "not a core"),
        ([tmp_path], "folder"),
        (["-k", tmp_path / "nothing", core], "No such file"),
        (["-k", core, core], "not a kernel image"),
        (["-k", tmp_path / "half", core], "image is cut short"),
        (["-k", ROOT / "LICENSE", core], "not an ELF file"),
        (["-k", KTINSPECT, core], "does not match"),
        (["-k", tmp_path, core], "no kernel image given with -k matches"),
    ]:
        done = ktinspect(*words)
        assert (done.returncode, done.stdout) == (1, "") and cause in done.stderr, words


@pytest.mark.parametrize("words", [
    "", "--bogus CORE", "CORE -k", "CORE bogus", "CORE bt --bogus", "CORE log extra", "CORE log -n x", "CORE print",
    "CORE print 1 +", "CORE help bogus", "-c log CORE bt",
])
def test_bad_usage_exits_2(core, words):
    done = ktinspect(*[core if word == "CORE" else word for word in words.split()])
    assert (done.returncode, done.stdout) == (2, "") and done.stderr.startswith("ktinspect: ")


def test_what_is_not_there_exits_1(core):
    for command in ("bt 999", "print nobody", "print *(int *)0", "type struct nobody", "sym nobody", "sym 0", "memory 0"):
        done = ktinspect(core, *command.split())
        assert (done.returncode, done.stdout) == (1, "") and done.stderr, command


def test_the_image_and_the_options_can_stand_anywhere(image, core):
    expected = rows(core, "bt")
    assert rows(image, core, "bt") == rows(core, image, "bt") == rows(core, "bt", f"--kernel={image}") == expected
    assert rows(core, "bt", "scenario") == rows(core, "bt", "13") == rows(core, "bt", expected[0]["address"]) == expected
    assert row(core, "print", "-1")["value"] == -1


def test_several_commands_go_on_after_one_fails(core):
    done = ktinspect("--json", "-c", "p 1; p nobody; bogus;; log -n 1", core)
    assert done.returncode == 3 and [line["command"] for line in parse(done.stdout)] == ["print", "log"]
    assert ktinspect("-c", "p 1; p 2", core).returncode == 0
    assert ktinspect("-c", "p nobody; bogus", core).returncode == 1
    assert ktinspect("-c", "p 1+; bogus", core).returncode == 1 and ktinspect(core, "p 1+").returncode == 2


def test_a_full_disk_is_an_error_and_a_closed_pipe_is_not(core):
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(writer, "w") as closed:
        for output, status, message in [(full, 1, b"No space"), (closed, 0, b"")]:
            done = subprocess.run([KTINSPECT, core, "sym", "*"], stdout=output, stderr=subprocess.PIPE, timeout=LIMIT)
            assert done.returncode == status and message in done.stderr and bool(done.stderr) == bool(status)


def test_the_run_script_refuses_what_it_cannot_do():
    for words in ("bogus", "--cpus 0 idle", "--arch vax idle", "--wait idle", ""):
        assert run(RUN, *words.split()).returncode == 2
