"""Compressed dumps, archives, crash folders and debug packages give the answers of the plain files."""
import base64
import bz2
import gzip
import io
import lzma
import os
import random
import shutil
import subprocess
import tarfile
import zipfile
import zlib
from pathlib import Path

import pexpect
import pytest
from harness import KTINSPECT, LIMIT, ROOT, ktinspect, must, parse, row, rows
from lab import lab
from logs import log, tar

CORE = lzma.decompress((ROOT / "tests/data/v1/core.vmcore.xz").read_bytes())
CONSOLE = (ROOT / "tests/data/v1/console.log").read_bytes()
OOPS = log("linux-x86_64").encode()
NOISE = random.Random(0).randbytes(400_000)
LINUX = "amd64-6.1-kdump-oops"


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def through(*command):
    return lambda data: subprocess.run(command, input=data, capture_output=True, check=True, timeout=LIMIT).stdout


def apport(name, data):
    """As problem_report.py writes it: gzip in pieces, each a line of base64 by itself."""
    packed = gzip.compress(data, 1)
    pieces = [packed[:10], *(packed[at:at + 1000] for at in range(10, len(packed), 1000))]
    return (b"ProblemType: KernelCrash\nProcVersion:\n Linux\n two lines\n" + name + b": base64\n"
            + b"".join(b" " + base64.b64encode(piece) + b"\n" for piece in pieces) + b"Uname: Linux\n")


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def answer(path, *options):
    return rows(*options, path, "-c", "panic; threads; log")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return answer(make(tmp_path_factory.mktemp("plain"), {"core": CORE}) / "core")


PACKINGS = {"gzip": lambda data: gzip.compress(data, 1), "xz": lambda data: lzma.compress(data, preset=0),
            "zstd": through("zstd", "-1"), "lz4": through("lz4"), "bzip2": lambda data: bz2.compress(data, 1)}
FORMS = PACKINGS | {
    "tar": lambda data: tar({"README": b"Hello\n", "./crash/any name": data, "crash/._any name": b"\0\5\x16\7"}),
    "zip": lambda data: zipped({"vmcore": data, "vmcore-dmesg.txt": CONSOLE}),
    "tar.gz of a folder": lambda data: gzip.compress(tar({"var/crash/1/vmcore": data, "var/crash/1/dmesg": CONSOLE}), 1),
    "xz in tar.zst in zip": lambda data: zipped({"a.tar.zst": PACKINGS["zstd"](tar({"vmcore.xz": PACKINGS["xz"](data)}))}),
    "apport": lambda data: apport(b"VmCore", data),
    "apport with CRLF": lambda data: apport(b"VmCore", data).replace(b"\n", b"\r\n"),
    "apport in gzip": lambda data: gzip.compress(apport(b"VmCore", data), 1),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_packed_core_is_the_same_core(tmp_path, plain, form):
    path = make(tmp_path, {"file": FORMS[form](CORE)}) / "file"
    assert answer(path) == plain
    assert parse(must("sh", "-c", 'cat "$2" | "$1" --json - -c "panic; threads; log"', "-", KTINSPECT, path)) == plain
    assert row("triage", path)["message"] == plain[0]["message"]


@pytest.mark.parametrize("pack", [*PACKINGS.values(), lambda data: zipped({"console": data}),
                                  lambda data: apport(b"VmCoreDmesg", data).replace(b"\n", b" \n"),
                                  lambda data: apport(b"CurrentDmesg", data).replace(b"KernelCrash", b"Bug"),
                                  lambda data: b"ProblemType: KernelCrash\nVmCoreDmesg:\n " + data.replace(b"\n", b"\n ")])
def test_a_packed_log_is_the_same_log(tmp_path, pack):
    make(tmp_path, {"plain": OOPS, "packed": pack(OOPS)})
    assert rows(tmp_path / "packed", "panic") == rows(tmp_path / "plain", "panic")


def test_a_sparse_member_keeps_its_holes(tmp_path, plain):
    make(tmp_path, {"dense": CORE})
    must("cp", "--sparse=always", tmp_path / "dense", tmp_path / "vmcore")
    must("tar", "-C", tmp_path, "-Scf", tmp_path / "a.tar", "vmcore")
    assert (tmp_path / "a.tar").stat().st_size < len(CORE) and answer(tmp_path / "a.tar") == plain


FOLDERS = {
    "kdump-tools": {"202601020304/dump.202601020304": CORE, "202601020304/dmesg.202601020304": CONSOLE, "kdump_lock": b""},
    "rhel": {"127.0.0.1-2026-01-02-03:04:05/" + name: content for name, content in
             {"vmcore": CORE, "vmcore-dmesg.txt": CONSOLE, "kexec-dmesg.log": OOPS}.items()},
    "suse": {"2026-01-02-03:04/" + name: content for name, content in
             {"vmcore": CORE, "dmesg.txt": CONSOLE, "README.txt": b"Kernel crashdump\n"}.items()},
}


@pytest.mark.parametrize("system", FOLDERS)
def test_a_crash_folder_is_its_dump(tmp_path, plain, system):
    make(tmp_path, FOLDERS[system])
    assert answer(tmp_path) == answer(next(path for path in tmp_path.iterdir() if path.is_dir())) == plain


@pytest.mark.parametrize("is_packed", [False, True])
def test_several_crashes_are_listed_by_paths_that_open(tmp_path, plain, is_packed):
    files = {"1/vmcore": CORE, "1/vmcore-dmesg.txt": CONSOLE, "2/vmcore-dmesg.txt": OOPS}
    path = make(tmp_path, {"all.tgz": gzip.compress(tar(files), 1)}) / "all.tgz" if is_packed else make(tmp_path, files)
    done = ktinspect(path)
    listed = done.stderr.strip().rpartition(": ")[2].split(", ")
    assert done.returncode == 1 and "2 crashes" in done.stderr
    assert listed == [f"{path}/1/vmcore", f"{path}/2/vmcore-dmesg.txt"] == [each["path"] for each in rows("triage", path)]
    assert answer(listed[0]) == plain and rows(listed[1], "panic")[0]["tid"] == 812


@pytest.mark.parametrize("form", [*PACKINGS, "tar", "zip", "tar.gz of a folder", "apport"])
def test_a_cut_archive_shows_what_survives(tmp_path, plain, form):
    packed = FORMS[form](CORE + NOISE * (12 if form == "lz4" else 1))
    done = ktinspect("--json", make(tmp_path, {"file": packed[:-50_000]}) / "file", "summary")
    assert done.returncode == 3 and "cut short" in done.stderr and parse(done.stdout)[0]["panic"] == plain[0]["message"]


@pytest.mark.parametrize("pack", [lambda data: gzip.compress(data, 0), lambda data: gzip.compress(tar({"vmcore": data}), 0),
                                  lambda data: zipped({"vmcore": data}, zipfile.ZIP_STORED)], ids=["gzip", "tar.gz", "zip"])
def test_a_changed_byte_that_only_a_checksum_shows_is_reported(tmp_path, pack):
    packed = bytearray(pack(CORE + NOISE))
    packed[packed.index(NOISE[1000:1008])] ^= 1
    done = ktinspect(make(tmp_path, {"file": packed}) / "file", "summary")
    assert done.returncode == 3 and "corrupt" in done.stderr


def test_what_is_unpacked_is_private_and_has_no_name(tmp_path, monkeypatch):
    names = ("../escaped", f"{tmp_path}/absolute", "vmcore")
    make(tmp_path, {"in/a.tar": tar(dict(zip(names, (OOPS, OOPS, CORE + bytes(8 << 20)))))})
    (tmp_path / "spool").mkdir()
    os.mkfifo(tmp_path / "go")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "spool"))
    monkeypatch.chdir(tmp_path / "in")
    with subprocess.Popen([KTINSPECT, "a.tar", "-c", "summary ! cat ../go -"], stdout=subprocess.DEVNULL) as process:
        with open(tmp_path / "go", "w"):
            (held,) = (fd.stat() for fd in Path(f"/proc/{process.pid}/fd").iterdir() if "/spool/" in str(fd.resolve()))
    assert (held.st_nlink, held.st_mode & 0o777) == (0, 0o600) and held.st_blocks * 512 < held.st_size - (7 << 20)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.tar", "go", "in", "spool"]


def test_no_output_replaces_the_archive(tmp_path):
    path = make(tmp_path, {"a.tar": tar({"vmcore": CORE})}) / "a.tar"
    assert ktinspect(path, "save", "-o", path).returncode and path.read_bytes() == tar({"vmcore": CORE})


def test_the_limit_is_stated_and_a_stated_size_is_refused_at_once(tmp_path, monkeypatch):
    member = tarfile.TarInfo("vmcore")
    member.size = 65 << 30
    make(tmp_path, {"huge": member.tobuf(tarfile.GNU_FORMAT) + CORE, "stream": gzip.compress(CORE + bytes(2 << 20), 1)})
    done = ktinspect(tmp_path / "huge")
    assert done.returncode == 1 and "limit of 65536 MiB" in done.stderr
    monkeypatch.setenv("KTINSPECT_UNPACK_MIB", "1")
    done = ktinspect(tmp_path / "stream")
    assert done.returncode == 1 and "limit of 1 MiB" in done.stderr


def test_archives_nest_only_so_deep(tmp_path):
    packed = CORE
    for _ in range(8):
        packed = tar({"inner": packed})
    done = ktinspect(make(tmp_path, {"file": packed}) / "file")
    assert done.returncode == 1 and "nest" in done.stderr
    assert "nest" in row("triage", tmp_path / "file", status=3)["error"]


def test_progress_is_shown_on_a_terminal_only(tmp_path):
    path = make(tmp_path, {"core.gz": zlib.compress(CORE + bytes(20 << 20), 1, wbits=31)}) / "core.gz"
    assert b"unpacking core.gz (" in pexpect.run(f"{KTINSPECT} --no-pager {path} panic", timeout=LIMIT)
    assert "unpacking" not in ktinspect(path, "panic").stderr


def test_libarchive_is_loaded_only_for_a_file_that_needs_it(tmp_path, monkeypatch):
    make(tmp_path, {"core": CORE, "core.xz": PACKINGS["xz"](CORE)})
    monkeypatch.setenv("LD_DEBUG", "files")
    assert ["libarchive" in ktinspect(tmp_path / name, "panic").stderr for name in ("core", "core.xz")] == [False, True]


def deb(tree, path):
    make(tree, {"DEBIAN/control": b"Package: dbg\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n"})
    (tree / "DEBIAN").chmod(0o755)
    must("dpkg-deb", "-Zzstd" if path.suffix == ".ddeb" else "-Zxz", "-z1", "--build", tree, path)


def rpm(tree, path):
    (spec := tree.parent / "dbg.spec").write_text(
        "Name: dbg\nVersion: 1\nRelease: 1\nSummary: none\nLicense: none\nAutoReqProv: no\n%description\n%files\n/usr\n")
    must("rpmbuild", "--quiet", "-bb", "--buildroot", tree, spec, *(f"--define={macro}" for macro in (
        f"_topdir {tree.parent}/rpm", f"_rpmdir {path.parent}", f"_rpmfilename {path.name}", "_binary_payload w1.xzdio",
        "_build_id_links none", f"_dbpath {tree.parent}/db")))


@pytest.mark.parametrize("name, build", [("a-dbg.deb", deb), ("a-dbgsym.ddeb", deb), ("a-debuginfo.rpm", rpm)])
def test_a_debug_package_gives_the_kernels_image(tmp_path, image, core, name, build):
    make(tmp_path, {"tree/usr/lib/debug/boot/vmlinux-1": image.read_bytes(), "crash/vmcore": core.read_bytes()})
    build(tmp_path / "tree", tmp_path / name)
    expected = rows("-k", image, core, "bt")
    assert expected != rows("--no-debuginfo", core, "bt")
    assert rows("-k", tmp_path / name, tmp_path / "crash", "bt") == rows(tmp_path / name, core, "bt") == expected
    os.truncate(cut := shutil.copy(tmp_path / name, tmp_path / "cut"), (tmp_path / name).stat().st_size // 2)
    done = ktinspect("-k", cut, core, "bt")
    assert done.returncode == 1 and "cut short" in done.stderr


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_package_beside_a_linux_dump_gives_its_modules_debug_files(tmp_path, is_packed):
    folder = lab(LINUX)
    release = row(folder / "core.d31.lzo", "--no-debuginfo", "system")["release"]
    (modules := tmp_path / f"tree/usr/lib/debug/lib/modules/{release}/extra").mkdir(parents=True)
    must("objcopy", "--only-keep-debug", folder / "ktlab.ko", modules / "ktlab.ko.debug")
    (crash := tmp_path / "crash").mkdir()
    (crash / "vmcore").symlink_to(folder / "core.d31.lzo")

    def line(target):
        frames = parse(ktinspect("--json", target, "bt").stdout)[0]["frames"]
        return next(frame for frame in frames if frame["module"] == "ktlab")["line"]

    assert not line(crash)
    rpm(tmp_path / "tree", crash / f"kernel-debuginfo-{release}.rpm")
    if is_packed:
        must("tar", "-C", tmp_path, "-hcf", crash := tmp_path / "crash.tar", "crash")
    assert line(crash) == line(folder / "core.d31.lzo") > 0


@pytest.mark.parametrize("is_inside", [False, True])
def test_an_image_in_or_beside_an_archive_is_used(tmp_path, image, core, is_inside):
    kernel = {"vmlinux": image.read_bytes()}
    make(tmp_path, {"a.tar": tar({"vmcore": core.read_bytes()} | (kernel if is_inside else {}))} | ({} if is_inside else kernel))
    assert row(tmp_path / "a.tar", "summary")["image"] == f"{tmp_path}{'/a.tar' * is_inside}/vmlinux"


def test_a_vmlinuz_given_for_a_vmlinux_is_named(tmp_path, core):
    make(tmp_path, {"x86": b"MZ" + bytes(0x200) + b"HdrS" + NOISE, "arm64": gzip.compress(bytes(0x38) + b"ARM\x64" + NOISE)})
    for path in tmp_path.iterdir():
        done = ktinspect("-k", path, core, "bt")
        assert done.returncode == 1 and "(vmlinuz)" in done.stderr and "use the vmlinux" in done.stderr
