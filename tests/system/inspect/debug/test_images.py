"""Finding images: split and compressed ones, wrong ones, debuginfod's, and a process's when its core lists no files."""
import http.server
import os
import re
import resource
import shutil
import threading
import time

import pytest
from dumps import KDUMP, Copy
from harness import KTINSPECT, crash, functions, gdb, ktinspect, must, parse, row, rows, run
from lab import lab


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    """The lab's kernel as SUSE ships one: a stripped and compressed image, and a file of only debug information."""
    folder, whole = tmp_path_factory.mktemp("halves"), lab(KDUMP) / "vmlinux"
    for name in ("boot", "debug"):
        (folder / name).mkdir()
    must("objcopy", "--only-keep-debug", whole, folder / "debug/vmlinux.debug")
    must("objcopy", "--strip-all", whole, folder / "boot/vmlinux")
    must("zstd", "-q", "-1", "--rm", folder / "boot/vmlinux")
    yield folder / "boot/vmlinux.zst", folder / "debug/vmlinux.debug"
    shutil.rmtree(folder)


@pytest.fixture
def scratch(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture
def alone(scratch):
    """A dump with no image beside it."""
    (scratch / "dump").mkdir()
    (scratch / "dump/core").symlink_to(lab(KDUMP) / "core.d31.zlib")
    return scratch / "dump/core"


def build_id(path):
    return re.search(r"Build ID: (\w+)", must("readelf", "-n", path))[1]


# ---- Split and compressed images

@pytest.mark.parametrize("states_id", [True, False])
def test_a_stripped_kernel_and_its_debug_file_are_one_image(halves, scratch, states_id):
    (stripped, debug), copy = halves, Copy(KDUMP, scratch / "core")
    if not states_id:
        copy.edit_notes(rb"BUILD-ID=\w+", b"")
    script = ["-c", "sysctl --changed; bt 1"]
    whole = rows(copy.original, *script)
    for paths in ([stripped, debug], [debug, stripped], [debug.parents[1]]):
        assert rows(*[word for path in paths for word in ("-k", path)], copy.path, *script) == whole
    assert rows("-k", debug, copy.path, "bt", "1") == rows(copy.original, "bt", "1")
    done = ktinspect("-k", debug, copy.path, "sysctl", "--changed")
    assert (done.returncode, done.stdout) == (1, "") and "stripped vmlinux" in done.stderr


def test_a_log_takes_a_debug_file_by_its_stripped_twin(halves):
    (stripped, debug), log = halves, lab(KDUMP) / "console.log"
    whole = rows("-k", lab(KDUMP) / "vmlinux", log, "panic")
    assert any(frame["line"] for frame in whole[0]["frames"]) and rows("-k", debug, "-k", stripped, log, "panic") == whole


def test_either_half_of_an_image_leads_to_the_other(scratch, image, core):
    (scratch / "cores").mkdir()
    moved = shutil.copy(core, scratch / "cores")
    must("objcopy", "--only-keep-debug", image, scratch / "kernel.debug")
    must("objcopy", "--strip-all", f"--add-gnu-debuglink={scratch / 'kernel.debug'}", image, scratch / "kernel")
    for half in ("kernel", "kernel.debug"):
        assert rows("-k", scratch / half, moved, "bt", "--all", "--locals") == rows(core, "bt", "--all", "--locals")


def test_another_build_of_the_same_release_is_refused_though_the_dump_states_no_build_id(scratch):
    copy = Copy(KDUMP, scratch / "core")
    copy.edit_notes(rb"BUILD-ID=\w+", b"")
    notes, right = int(row(copy.original, "sym", "__start_notes")["address"], 16), build_id(copy.folder / "vmlinux")
    copy.write(notes + copy.read_at(copy.offsets(notes)[0], 4096).index(bytes.fromhex(right)), b"\x0d\xdb\xa1\x1e")
    done = ktinspect("-k", copy.folder / "vmlinux", copy.path, "bt")
    assert (done.returncode, done.stdout) == (1, "") and right in done.stderr and "0ddba11e" + right[8:] in done.stderr


def test_a_compressed_kernel_is_unpacked_once_though_a_module_is_on_the_stack(scratch, alone):
    folder, packed = lab(KDUMP), scratch / "kernel.zst"
    must("zstd", "-qf", "--fast=3", folder / "vmlinux", "-o", packed)
    limit = (folder / "vmlinux").stat().st_size + (2 << 30)  # Unpacking reserves up to 2 GiB.
    done = ktinspect("--json", "-k", packed, "-k", folder / "ktlab.ko", alone, "bt",
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)))
    assert (done.returncode, parse(done.stdout)) == (0, rows(folder / "core.elf", "bt")), done.stderr


@pytest.mark.parametrize("name", ["ktlab.ko", "renamed"])
def test_a_wrong_module_is_named_even_if_the_right_one_is_found(scratch, name):
    folder = lab(KDUMP)
    right = folder / "ktlab.ko"
    (scratch / name).write_bytes(right.read_bytes().replace(bytes.fromhex(build_id(right)), b"\x11" * 20))
    for paths in ([scratch / name], [right, scratch / name]):
        done = ktinspect(*[word for path in paths for word in ("-k", path)], folder / "core.elf", "bt")
        assert done.returncode == 0 and "ktlab.c" in done.stdout
        assert f"{scratch / name} has build id {'11' * 20}" in done.stderr and "is used instead" in done.stderr


# ---- debuginfod

class Server(http.server.ThreadingHTTPServer):
    """Serves `files`, by the last two parts of a URL, and notes what it was asked for."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.asked.append(self.path.removeprefix("/buildid/"))
            if not (path := self.server.files.get(self.server.asked[-1])):
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(path.stat().st_size))
            self.end_headers()
            with path.open("rb") as file:
                self.wfile.write(file.read(100))
                time.sleep(0.05)
                self.connection.sendfile(file, 100)

        def log_message(self, *_):
            pass

    def __init__(self, cache):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.files, self.asked, self.cache = {}, [], cache
        self.url = f"http://127.0.0.1:{self.server_port}"

    def offer(self, image, path=None, kind="debuginfo"):
        self.files[f"{build_id(image)}/{kind}"] = path or image

    def run(self, *words):
        settings = {"DEBUGINFOD_URLS": self.url, "DEBUGINFOD_CACHE_PATH": str(self.cache), "no_proxy": "127.0.0.1"}
        return ktinspect(*words, env={**os.environ, **settings})


@pytest.fixture
def server(scratch):
    with Server(scratch / "cache") as started:
        threading.Thread(target=started.serve_forever, args=(0.02,)).start()
        yield started
        started.shutdown()


def test_only_a_command_that_needs_the_image_downloads_it_and_says_so(server, alone, halves):
    folder, (stripped, debug) = lab(KDUMP), halves
    server.offer(folder / "vmlinux", debug)
    server.offer(folder / "vmlinux", stripped, "executable")
    server.offer(folder / "ktlab.ko")
    plain = "threads; log; modules; waits; account; sysctl vm.; print init_task.comm; walk task | count; memory init_task"
    assert (server.run(alone, "-c", plain).returncode, server.run("triage", alone).returncode, server.asked) == (0, 0, [])
    done = server.run(alone, "-c", "threads; print vm_swappiness; bt --locals; sysctl --changed; threads")
    assert done.stdout == must(KTINSPECT, folder / "core.elf", "-c",
                               "threads; print vm_swappiness; bt --locals; sysctl --changed; threads")
    assert sorted(server.asked) == sorted(server.files)
    assert f"downloading {server.url}/buildid/{server.asked[0]} ({debug.stat().st_size / 1e6:.1f} MB)" in done.stderr
    for command in ("summary", "panic", "sym schedule", "stacks"):
        done = server.run(alone, *command.split())
        assert re.search(r"\.c:\d+", done.stdout) and "no kernel image" not in done.stdout + done.stderr, command


def test_a_dump_with_no_symbols_of_its_own_downloads_them_for_any_command(server, scratch, halves):
    copy = Copy(KDUMP, scratch / "core")
    copy.edit_notes(rb"SYMBOL\(kallsyms_.*", b"")
    copy.write(copy.address("&kallsyms_token_table"), bytes(512))
    server.offer(halves[1])
    assert server.run(copy.path, "log").returncode == 0 and server.asked == []
    assert server.run(copy.path, "threads").stdout == must(KTINSPECT, copy.original, "threads")


def test_a_log_with_a_build_id_downloads_the_image_only_for_its_frames(server, scratch, halves):
    text = (lab(KDUMP) / "console.log").read_text(errors="replace")
    (scratch / "log").write_text(re.sub(r"(CPU: \d+ PID: \d+ Comm: .*\S)", rf"\1 {build_id(halves[1])}", text))
    server.offer(halves[1])
    assert server.run(scratch / "log", "-c", "threads; modules").returncode == 0 and server.asked == []
    assert re.search(r"vfs_write\S+ at fs/read_write.c:\d+", server.run(scratch / "log", "bt").stdout)


@pytest.fixture(scope="module")
def parted(tmp_path_factory):
    """A libkt core, and its image, which is neither beside it nor where it says."""
    folder = crash(tmp_path_factory.mktemp("parted"), "null-deref")
    return folder / "core.vmcore", (folder / "kernel.elf").rename(tmp_path_factory.mktemp("image") / "kernel.elf")


def test_libkts_image_is_downloaded_only_when_it_is_needed(server, parted):
    moved, image = parted
    server.offer(image)
    assert server.run(moved, "-c", "log; threads").returncode == 0 and server.asked == []
    for command in ("bt --all", "print demo_counter", "type struct thread", "sym demo_tick", "walk thread"):
        assert server.run(moved, *command.split()).stdout == must(KTINSPECT, image, moved, *command.split())


@pytest.mark.parametrize("fault", ["not an ELF file", "cut short", "another build id"])
def test_a_bad_download_is_named_and_not_kept(server, scratch, parted, fault):
    moved, image = parted
    whole = image.read_bytes()
    (scratch / "bad").write_bytes({"not an ELF file": b"<html>Please log in</html>" * 10, "cut short": whole[:len(whole) // 2],
                                   "another build id": whole.replace(bytes.fromhex(build_id(image)), b"\x11" * 20)}[fault])
    server.offer(image, scratch / "bad")
    done = server.run(moved, "bt")
    assert server.url in done.stderr and fault in done.stderr and "demo_null_deref" not in done.stdout
    server.offer(image)
    assert "demo_null_deref" in server.run(moved, "bt").stdout


# ---- A process whose core has no NT_FILE

@pytest.fixture(scope="module", params=["-pie", "-no-pie", "-static"])
def unlisted(request, tmp_path_factory):
    """The program, which has moved since, its whole core, and that without its list of files."""
    folder = tmp_path_factory.mktemp("unlisted")
    (folder / "x.c").write_text("#include <stdlib.h>\nint answer = 42;\nvoid fall(void) { abort(); }\nint main(void) { fall(); }")
    must("gcc", "-g", request.param, folder / "x.c", "-o", folder / "x")
    (folder / "cores").mkdir()
    gdb("-readnever", folder / "x", commands=["run", f"gcore {folder}/cores/whole"])
    data = (folder / "cores/whole").read_bytes()
    assert data.count(b"ELIFCORE") == 1
    (folder / "cores/unlisted").write_bytes(data.replace(b"ELIFCORE", b"\x7f\0\0\0CORE"))
    assert rows(folder / "cores/unlisted", "bt") == rows(folder / "cores/whole", "bt")
    return (folder / "x").rename(folder / "moved"), folder / "cores/whole", folder / "cores/unlisted"


@pytest.mark.parametrize("has_headers", [True, False])
def test_a_named_program_is_used_though_the_core_lists_no_files(unlisted, tmp_path, has_headers):
    program, whole, core = unlisted
    if not has_headers:  # QEMU leaves out the first page of each file too.
        data = bytearray(core.read_bytes())
        segments = re.findall(r"^ +(?:LOAD|NOTE) +(\w+) (\w+)", must("readelf", "-lW", core), re.M)
        for number, (offset, start) in enumerate(segments):
            if data[int(offset, 16):][:4] == b"\x7fELF" and int(start, 16):
                data[64 + 56 * number + 32:64 + 56 * number + 40] = bytes(8)
        (core := tmp_path / "core").write_bytes(data)
    script = ["-c", "bt; panic; print answer"]
    found = rows("-k", program, core, *script)
    assert found == rows("-k", program, whole, *script) and found[2]["value"] == 42
    assert {"abort", "fall", "main"} <= set(functions(found[0]))


def test_a_forced_program_is_used_though_the_core_lists_no_files(unlisted, tmp_path):
    program, _, core = unlisted
    (tmp_path / "other").write_bytes(program.read_bytes().replace(bytes.fromhex(build_id(program)), b"\x11" * 20))
    refused = run(KTINSPECT, "-k", tmp_path / "other", core, "bt")
    assert refused.returncode == 0 and "fall" not in refused.stdout and "no unwind information" in refused.stdout
    assert f"nothing given with -k is the program, which has build id {build_id(program)}" in refused.stderr
    assert "fall" in functions(row("--force", "-k", tmp_path / "other", core, "bt"))
