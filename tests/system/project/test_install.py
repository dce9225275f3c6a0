"""The Debian package, unpacked and used away from the checkout."""
import os
import re
import shutil

import pytest
from harness import BUILD, ROOT, must, parse, rows

MAKE = ["make", "-rs", "-C", ROOT, f"BUILD={os.environ.get('KT_BUILD', 'build')}"]


@pytest.fixture(scope="module")
def package():
    if not shutil.which("dpkg-deb"):
        pytest.skip("this system has no dpkg")
    must(*MAKE, "deb")
    return next(BUILD.glob("ktinspect_*.deb"))


@pytest.fixture(scope="module")
def usr(package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    must("dpkg-deb", "-x", package, folder)
    return folder / "usr"


def test_the_package_has_every_part_and_names_its_needs(package, usr):
    for path in ("include/ktinspect.h", "include/kt/trace.h", "lib/libktinspect.so", "lib/libkt.so", "lib/pkgconfig/kt.pc",
                 "lib/python3/dist-packages/ktinspect.py", "share/man/man1/ktinspect.1.gz", "share/ktinspect/macros/kt.py"):
        assert (usr / path).exists()
    assert {"libdwarf1", "libc6"} <= set(re.findall(r"lib[\w.+-]+", must("dpkg-deb", "-f", package, "Depends")))
    for path in usr.glob("lib/pkgconfig/*.pc"):
        assert must("pkg-config", "--variable=prefix", path) == "/usr\n"
    assert not [path for path in usr.rglob("*")
                if path.is_file() and path.suffix != ".a" and bytes(ROOT) + b"/" in path.read_bytes()]


def test_the_packaged_command_reads_a_core(usr, core):
    assert parse(must(usr / "bin/ktinspect", "--json", core, "bt", cwd="/")) == rows(core, "bt")


def test_a_kernel_builds_libkt_from_the_packaged_sources(usr, tmp_path):
    (tmp_path / "Makefile").write_text(f"KT_ARCH := x86_64\ninclude {usr}/src/kt/libkt.mk\n")
    must("make", "-rs", "-C", tmp_path, "libkt/panic/panic.o", "libkt/stub/gdb/gdb.o", "libkt/stub/trace/emit.o")
    assert all((usr / "src/kt" / path.relative_to(ROOT)).exists() for top in ("remote", "stub", "panic")
               for path in (ROOT / top).rglob("*.[chS]"))


@pytest.mark.parametrize(("line", "expected"), [
    ("core sta", ["stacks", "stackshot"]), ("--no-", ["--no-debuginfo", "--no-pager"]), ("core trace --rev", ["--reverse"]),
    ("help sysct", ["sysctl"]), ("cor", []), ("core -k sta", []),
    ("tri", ["triage"]), ("--codes tr", []), ("core dmesg --fol", ["--follow"])])
def test_bash_completes_commands_and_options(usr, line, expected):
    script = f"""source {usr}/share/bash-completion/completions/ktinspect
        COMP_WORDS=(ktinspect {line}) COMP_CWORD={len(line.split())}
        _ktinspect {usr}/bin/ktinspect "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"
        echo "${{COMPREPLY[@]}}" """
    assert must("bash", "-c", script).split() == expected
