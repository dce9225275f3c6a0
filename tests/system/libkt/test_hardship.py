"""Scrambled dumps, failing reads and allocations, little memory, a full disk, and being killed.

KT_THOROUGH=1 tries many more of each.
"""
import os
import random
import resource
import shlex
import shutil
import signal
import subprocess

import pytest
from harness import BUILD, KTINSPECT, LIMIT, ROOT, ktinspect, must, parse, wait_until
from lab import lab

TIMES = 20 if os.environ.get("KT_THOROUGH") else 1
EVERYTHING = "summary; panic; log; bt --all; stacks; waits; account; sysctl; trace -n 50; profile; modules"
WRITERS = ["report", "save", "stackshot", "trace --export perfetto", "trace --export kdebug", "profile --export svg"]

FAILING_ALLOCATOR = r"""
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
static long count, bad;
__attribute__((constructor)) static void begin(void) { bad = atol(getenv("FAIL_AT")); count = 0; }
__attribute__((destructor)) static void end(void) { if (!bad) fprintf(stderr, "%ld\n", count); }
static int fails(void) { return ++count == bad || (bad < 0 && count >= -bad) ? errno = ENOMEM : 0; }
void *malloc(size_t size) { return fails() ? NULL : __libc_malloc(size); }
void *calloc(size_t n, size_t size) { return fails() ? NULL : __libc_calloc(n, size); }
void *realloc(void *old, size_t size) { return fails() ? NULL : __libc_realloc(old, size); }
"""


def limited(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


@pytest.mark.parametrize("kind", ["libkt", "linux"])
def test_a_cut_and_scrambled_dump_ends_in_order_under_a_memory_cap(kind, core, tmp_path):
    whole = (core if kind == "libkt" else lab("amd64-6.1-kdump-oops") / "core.d31.zlib").read_bytes()
    generator, statuses = random.Random(1), set()
    for _ in range(TIMES * (25 if kind == "libkt" else 4)):
        data = bytearray(whole[:generator.choice([len(whole), generator.randrange(len(whole))])])
        for _ in range(generator.choice([20, 2000])):
            at = generator.randrange(generator.choice([len(data), min(len(data), 200000)]))
            data[at:at + 4] = generator.choice([b"\xff" * 4, generator.randbytes(4), b"\x1b[2J"])
        (tmp_path / "dump").write_bytes(data)
        done = ktinspect("--json", tmp_path / "dump", "-c", EVERYTHING, preexec_fn=limited(resource.RLIMIT_AS, 1 << 30))
        assert done.returncode in (0, 1, 3) and "out of memory" not in done.stderr, done.stderr
        assert "\x1b" not in done.stdout + done.stderr and (done.stderr or not done.returncode)
        assert all(isinstance(line, dict) for line in parse(done.stdout))
        statuses.add(done.returncode)
    assert 3 in statuses


@pytest.mark.parametrize("kind", ["libkt", "linux"])
def test_no_failed_read_passes_for_a_whole_answer(kind, core):
    must("flock", BUILD, "make", "-rs", "-C", ROOT, f"BUILD={os.environ.get('KT_BUILD', 'build')}", "sweep", timeout=3 * LIMIT)
    dump, most, commands = {
        "libkt": (core, 150, "summary;log;bt --all;stacks;trace -n 30;profile;account;sysctl;stackshot"),
        "linux": (lab("amd64-6.1-kdump-oops") / "core.elf", 3, "panic;log;threads;bt;waits;account;sysctl;modules"),
    }[kind]
    must(BUILD / "fuzz/host/sweep", most * TIMES, *commands.split(";"), env={**os.environ, "FUZZ_DUMP": str(dump)},
         timeout=TIMES * LIMIT)


@pytest.mark.parametrize("target", ["core", "console"])
def test_no_failed_allocation_crashes_or_passes_for_a_whole_answer(request, target, tmp_path):
    must("gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "failing.so", input=FAILING_ALLOCATOR)
    words = ["--json", request.getfixturevalue(target), "-c", "summary; bt --all; log"]

    def attempt(number):
        return ktinspect(*words, env={**os.environ, "LD_PRELOAD": str(tmp_path / "failing.so"), "FAIL_AT": str(number)})

    whole = attempt(0)
    count, refusals = int(whole.stderr.split()[-1]), 0
    for number in random.Random(1).sample(range(1, count), min(count - 1, 60 * TIMES ** 2)):
        for done in (attempt(number), attempt(-number)):
            assert done.returncode in (0, 1, 3), (number, done.stderr)
            assert done.stderr if done.returncode else done.stdout == whole.stdout, number
            refusals += "out of memory" in done.stderr
    assert refusals


def test_a_failed_allocation_while_glib_parses_a_mail_is_a_clear_error(tmp_path):
    must("gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "failing.so", input=FAILING_ALLOCATOR)

    def attempt(number):
        return ktinspect(ROOT / "tests/logs/posted/mail-quoted-printable.eml", "panic",
                         env={**os.environ, "LD_PRELOAD": str(tmp_path / "failing.so"), "FAIL_AT": str(number)})

    whole = attempt(0)
    count, refusals = int(whole.stderr.split()[-1]), 0
    # The earlier allocations load the libraries.
    for number in range(count * 2 // 3, count, 15):
        for done in (attempt(number), attempt(-number)):
            refused = done.returncode == 1 and "out of memory" in done.stderr
            assert refused or (done.returncode, done.stdout) == (whole.returncode, whole.stdout), (number, done.stderr)
            refusals += refused
    assert refusals


def test_a_dump_that_does_not_fit_the_address_space_is_named(core, tmp_path):
    (tmp_path / "dump").write_bytes(core.read_bytes())
    os.truncate(tmp_path / "dump", 4 << 30)
    done = ktinspect(tmp_path / "dump", preexec_fn=limited(resource.RLIMIT_AS, 1 << 30))
    assert done.returncode == 1 and "ulimit -v" in done.stderr
    assert ktinspect(tmp_path / "dump", preexec_fn=limited(resource.RLIMIT_DATA, 1 << 30)).returncode == 0


def test_a_dump_that_shrinks_while_it_is_read_is_an_error(core, tmp_path):
    (tmp_path / "dump").write_bytes(core.read_bytes())
    done = ktinspect(tmp_path / "dump", "-c", f"log ! cat >/dev/null && truncate -s 0 {tmp_path}/dump\ntrace")
    assert done.returncode == 1 and "it has shrunk" in done.stderr


def test_the_ftrace_export_shows_control_characters_as_escapes(tour, tmp_path):
    (tmp_path / "dump").write_bytes(tour.read_bytes().replace(b"C1,S0x2102", b"\x1b[2J0x2102"))
    text = ktinspect(tmp_path / "dump", "trace", "--export", "ftrace", "-o", "-").stdout
    assert "\\x1b[2J" in text and "\x1b" not in text


@pytest.mark.parametrize("command", WRITERS)
def test_an_output_appears_whole_or_not_at_all_and_never_replaces_an_input(tour, tmp_path, command):
    (tmp_path / "out").write_text("old")
    done = ktinspect(tour, *command.split(), "-o", tmp_path / "out", preexec_fn=limited(resource.RLIMIT_FSIZE, 100))
    assert done.returncode == 1 and "cannot write" in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]
    for source in (tour, tour.parent / "kernel.elf"):
        done = ktinspect(tour, *command.split(), "-o", source)
        assert done.returncode == 1 and "is an input" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2, signal.SIGRTMAX])
def test_a_killed_command_leaves_no_part_of_a_file(tmp_path, number):
    dump = lab("amd64-6.1-kdump-oops") / "core.elf"
    process = subprocess.Popen([KTINSPECT, dump, f"search --size 1 0 > {tmp_path}/out"])
    wait_until(lambda: list(tmp_path.iterdir()), "the draft")
    process.send_signal(number)
    assert process.wait(LIMIT) == -number and not list(tmp_path.iterdir())


@pytest.mark.parametrize("command, victim", [
    ("core -c 'trace other > other'", "other"), ("core -c 'triage logs > logs/console.log'", "logs/console.log"),
    ("--no-debuginfo image core report -o image", "image"), ("pstore report -o pstore/dmesg-1", "pstore/dmesg-1"),
    ("-k image core report --source . -o examples/kernel/scenario.c", "examples/kernel/scenario.c")])
def test_no_other_input_is_replaced_either(tour, tmp_path, command, victim):
    console = (tour.parent / "console.log").read_bytes()
    files = {"other": tour.read_bytes(), "image": (tour.parent / "kernel.elf").read_bytes(), "logs/console.log": console,
             "pstore/dmesg-1": b"Panic#1 Part1\n" + console,
             "examples/kernel/scenario.c": (ROOT / "examples/kernel/scenario.c").read_bytes()}
    (tmp_path / "core").symlink_to(tour)
    for name, contents in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(contents)
    done = ktinspect(*shlex.split(command), cwd=tmp_path)
    assert done.returncode == 1 and "is an input" in done.stderr and (tmp_path / victim).read_bytes() == files[victim]


def test_an_output_keeps_its_permissions_and_a_core_is_private(core, tmp_path):
    (tmp_path / "old").touch()
    (tmp_path / "old").chmod(0o640)
    for source in (core, core.parent / "kernel.elf"):
        os.chmod(shutil.copy(source, tmp_path), 0o644)
    must(KTINSPECT, core.name, "-c", "report -o old; save -o new", cwd=tmp_path)
    assert [(tmp_path / name).stat().st_mode & 0o777 for name in ("old", "new")] == [0o640, 0o600]


def test_standard_output_by_its_path_is_not_replaced_and_a_terminal_gets_no_raw_bytes(core, tmp_path):
    must("bash", "-c", f"{{ printf old && {KTINSPECT} {core} save -o /dev/stdout; }} >out; {KTINSPECT} {core} save -o saved",
         cwd=tmp_path)
    assert (tmp_path / "out").read_bytes() == b"old" + (tmp_path / "saved").read_bytes()
    ends = os.openpty()
    done = ktinspect(core, "trace", "-n", "1", "--export", "ftrace", "-o", os.ttyname(ends[1]))
    for end in ends:
        os.close(end)
    assert done.returncode == 2 and "not for a terminal" in done.stderr
    assert "not JSON" in ktinspect("--json", core, "report", "-o", "-").stderr
