"""A file that we cannot read is named and refused at once, and is never an all-clear."""
import base64
import gzip
import lzma
import random
import resource
import struct
import subprocess

import pytest
from harness import KTINSPECT, LIMIT, ROOT, ktinspect, row, rows
from logs import log

CORE = lzma.decompress((ROOT / "tests/data/v1/core.vmcore.xz").read_bytes())
PROSE = b"Nothing is wrong with this line of text.\n" * 400
GIGABYTE = 1 << 30


def apport(core):
    return b"ProblemType: KernelCrash\nPackage: linux-image\nVmCore: base64\n " + base64.b64encode(gzip.compress(core)) + b"\n"


FILES = {
    "7-Zip archive": b"7z\xbc\xaf\x27\x1c" + PROSE,
    "a Windows crash dump, compressed with xz": lzma.compress(b"PAGEDU64" + b"PAGE" * 2000),
    "vmlinuz": b"MZ" + bytes(0x200) + b"HdrS" + PROSE,
    "(vmlinuz), compressed with gzip": gzip.compress(b"MZ" + bytes(0x36) + b"ARM\x64" + PROSE),
    "FreeBSD dump": struct.pack("<4s4B8xHHIQQQI6H", b"\x7fELF", 2, 1, 1, 255, 4, 62, 1, 0, 64, 0, 0, 64, 56, 0, 64, 0, 0),
    "base64": base64.encodebytes(CORE),
    "is base64": base64.b64encode(gzip.compress(log("linux-x86_64").encode())),
    "Mach-O": struct.pack("<8I", 0xfeedfacf, 0x1000007, 3, 4, 0, 0, 0, 0) + PROSE,
    "PE program": b"MZ\x90\0" + bytes(60) + PROSE,
    "minidump": b"MDMP\x93\xa7\0\0" + PROSE,
    "Windows crash dump": b"PAGEDU64" + b"PAGE" * 2000,
    "FreeBSD minidump": b"minidump FreeBSD/amd64\0\0" + PROSE,
    "PDF": b"%PDF-1.4\n" + PROSE,
    "PNG": (ROOT / "docs/report.png").read_bytes(),
    "qcow2": b"QFI\xfb\0\0\0\3" + PROSE,
    "neither a core nor a text": PROSE * 20 + random.Random(0).randbytes(1 << 20),
    "unknown format": b"\0".join(b"name_of_symbol_%d" % number for number in range(2000)),
}


@pytest.mark.parametrize("name", FILES)
def test_a_format_that_is_not_read_is_named(tmp_path, name):
    (tmp_path / "file").write_bytes(FILES[name])
    done = ktinspect(tmp_path / "file")
    assert done.returncode == 1 and name in done.stderr and not done.stdout
    assert name in row("triage", tmp_path / "file", status=3)["error"]


def cpu_seconds():
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime


@pytest.mark.parametrize("head", [b"", random.Random(1).randbytes(1 << 20), PROSE * 40], ids=["zeros", "noise", "text"])
def test_a_gigabyte_of_binary_is_refused_without_reading_it_as_text(tmp_path, head):
    with open(tmp_path / "big", "wb") as file:
        file.write(head)
        for at in range(1 << 20, GIGABYTE, 1 << 28) if head else ():
            file.seek(at)
            file.write(random.Random(at).randbytes(9 << 20))
        file.truncate(GIGABYTE + 1)
    before = cpu_seconds()
    done = ktinspect(tmp_path / "big")
    assert done.returncode == 1 and "unknown format" in done.stderr and cpu_seconds() - before < 1


def test_a_foreign_file_in_a_pipe_is_refused_before_its_end():
    with subprocess.Popen([KTINSPECT, "-"], stdin=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
        with pytest.raises(BrokenPipeError):
            process.stdin.write(FILES["7-Zip archive"])
            for _ in range(64):
                process.stdin.write(bytes(1 << 20))
        assert process.wait(LIMIT) == 1 and b"7-Zip archive" in process.stderr.read()


@pytest.mark.parametrize("before", [bytes(20 << 20), random.Random(2).randbytes(400_000),
                                    random.Random(3).randbytes(400_000) + PROSE * 1100], ids=["hole", "noise", "long"])
def test_a_log_after_nuls_or_line_noise_still_opens(tmp_path, before):
    (tmp_path / "log").write_bytes(before + b"\n" + log("linux-x86_64").encode())
    assert rows(tmp_path / "log", "panic")[0]["tid"] == 812


def test_a_large_disk_that_holds_a_core_still_opens(tmp_path):
    (tmp_path / "disk").write_bytes(bytes(512) + random.Random(4).randbytes(17 << 20) + CORE + bytes(-len(CORE) % 512))
    (tmp_path / "core").write_bytes(CORE)
    assert row(tmp_path / "disk", "summary")["panic"] == row(tmp_path / "core", "summary")["panic"]
