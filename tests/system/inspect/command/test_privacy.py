"""Nothing that ktinspect writes or serves reaches a user who could not read its inputs."""
import os
import shutil
import signal
import socket
import struct
import subprocess

import pytest
from harness import KTINSPECT, LIMIT, ktinspect, must, parse

STRANGER = 65534
WRITERS = ("report -o report; stackshot -o stackshot; corpses -o corpse; trace --export perfetto -o perfetto; "
           "trace --export kdebug -o kdebug; trace --export ftrace -o ftrace; profile --export svg -o svg; "
           "log > new; log >> appended; log > old; log >> continued")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


@pytest.fixture
def folder(tour, tmp_path):
    """A core and its image, open to all."""
    for name, source in {"core": tour, "kernel.elf": tour.parent / "kernel.elf"}.items():
        shutil.copy(source, tmp_path / name)
        (tmp_path / name).chmod(0o644)
    (tmp_path / "out").mkdir()
    return tmp_path


def modes_written(folder, *words, script=WRITERS, **options):
    for name in ("old", "continued"):
        (folder / "out" / name).write_text("old\n")
        (folder / "out" / name).chmod(0o644)
    must(KTINSPECT, *words, "-c", script, cwd=folder / "out", umask=0o022, **options)
    return {path.stat().st_mode & 0o777 for path in (folder / "out").iterdir()}


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644], ids=oct)
def test_each_output_is_as_open_as_the_core(folder, mode):
    (folder / "core").chmod(mode)
    assert modes_written(folder, "../core") == {mode}
    assert len(list((folder / "out").iterdir())) == 12 and (folder / "out/continued").read_text().startswith("old\n")


def test_what_comes_from_a_pipe_is_private(folder):
    with subprocess.Popen(["cat", folder / "core"], stdout=subprocess.PIPE) as cat:
        assert modes_written(folder, "-k", "../kernel.elf", "-", stdin=cat.stdout) == {0o600}


@needs_root
def test_what_comes_from_a_running_target_is_private(folder):
    script = "threads > old; threads >> continued; threads > new"
    assert modes_written(folder, f"pid:{os.getpid()}", "--no-debuginfo", script=script) == {0o600}


def test_a_closed_folder_or_an_access_list_counts_too(folder):
    (folder / "crash").mkdir(0o700)
    shutil.copy(folder / "core", folder / "crash/core")
    assert modes_written(folder, "../crash/core") == {0o600}
    # As after `chmod 600; setfacl -m u:nobody:r`, which makes the mode read 0640.
    entries = [(1, 6, -1), (2, 4, STRANGER), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = b"\2\0\0\0" + b"".join(struct.pack("<HHi", *each) for each in entries)
    os.setxattr(folder / "core", "system.posix_acl_access", acl)
    assert (folder / "core").stat().st_mode & 0o777 == 0o640 and modes_written(folder, "../core") == {0o600}


def test_an_input_that_a_command_names_counts_too(folder):
    shutil.copy(folder / "core", folder / "other")
    (folder / "other").chmod(0o600)
    assert modes_written(folder, "../core", script="trace -n 1 ../other >> continued; trace -n 1 ../other > old") == {0o600}


@needs_root
def test_another_groups_core_is_not_opened_to_ours_or_added_to_a_strangers_file(folder):
    os.chown(folder / "core", -1, STRANGER)
    (folder / "core").chmod(0o640)
    assert modes_written(folder, "../core") == {0o600}
    (folder / "theirs").touch()
    os.chown(folder / "theirs", STRANGER, STRANGER)
    done = ktinspect("core", "log >> theirs", cwd=folder)
    assert done.returncode == 1 and "more open than an input" in done.stderr and not (folder / "theirs").read_text()


def is_served(address, user):
    """A socket belongs to whoever made it."""
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    os.seteuid(user)
    try:
        client = socket.socket(family)
    finally:
        os.seteuid(os.getuid())
    with client:
        client.settimeout(LIMIT)
        client.connect(address)
        try:
            client.sendall(b"+$qSupported#37")
            return client.recv(1) == b"+"
        except ConnectionError:
            return False


@needs_root
@pytest.mark.parametrize("listener, hosts", [(":0", ["127.0.0.1", "::ffff:127.0.0.1"]), ("[::1]:0", ["::1"]),
                                             ("127.0.0.2:0", ["127.0.0.2"]), ("[::ffff:127.0.0.1]:0", ["127.0.0.1"])])
def test_another_users_connection_is_refused(core, listener, hosts):
    with subprocess.Popen(["timeout", str(LIMIT), KTINSPECT, "--json", core, "serve", listener], stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as server:
        port = int(parse(server.stdout.readline())[0]["address"].rpartition(":")[2])
        served = [(is_served((host, port), STRANGER), is_served((host, port), 0)) for host in hosts]
        server.send_signal(signal.SIGTERM)
        assert served == [(False, True)] * len(hosts) and "another user's connection was refused" in server.stderr.read()
