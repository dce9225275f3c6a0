import fcntl
import hashlib
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from harness import ARCHES, BUILD, RUN, Kernel, build_kernel, crash
from incidents import incident_of, ways

# A shell's background job starts with SIGINT ignored, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--host-only", action="store_true", help="leave out what boots a kernel, and keep the example's cores")


def has_no_parameters(item):
    """Its list of cores is empty unless more are asked for, which is no skip."""
    return any(mark.kwargs.get("reason", "").startswith("got empty parameter set") for mark in item.iter_markers("skip"))


def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if not has_no_parameters(item)]
    if config.getoption("host_only"):
        items[:] = [item for item in items if "boot" not in item.fixturenames]
    # Each worker takes whole files, so they end together only if the longest go first.
    longest = ["test_linux", "test_protocol", "test_linux_module", "test_sanitize", "test_core", "test_gdb",
               "test_linux_dumps", "test_live", "test_panics", "test_probe", "test_monitor", "test_serve"]
    items.sort(key=lambda item: (longest + [item.path.stem]).index(item.path.stem))


def kept_crash(arch, scenario, options):
    """A crash in build/lab, which is made again only if the kernel or its script has changed."""
    name = hashlib.sha1(repr((scenario, options)).encode()).hexdigest()[:12]
    version = hashlib.sha1((BUILD / arch / "kernel.elf").read_bytes() + RUN.read_bytes()).hexdigest()
    folder = BUILD / "lab/example" / f"{scenario}-{name}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / version).exists():
            shutil.rmtree(folder, ignore_errors=True)
            (crash(folder, scenario, "--no-build", *options) / version).touch()
    return folder


@pytest.fixture(scope="session")
def crashed(pytestconfig, tmp_path_factory):
    """The folder of a scenario's kernel.elf, console.log and core.vmcore. Tests must not change it."""
    folders = {}

    def folder_of(scenario, *options):
        if (scenario, options) not in folders:
            arch = options[options.index("--arch") + 1] if "--arch" in options else "x86_64"
            build_kernel(arch)
            folders[scenario, options] = (kept_crash(arch, scenario, options) if pytestconfig.getoption("host_only") else
                                          crash(tmp_path_factory.mktemp(scenario), scenario, "--no-build", *options))
        return folders[scenario, options]

    return folder_of


@pytest.fixture
def core(crashed):
    return crashed("null-deref") / "core.vmcore"


@pytest.fixture
def console(crashed):
    return crashed("null-deref") / "console.log"


@pytest.fixture
def image(crashed):
    return crashed("null-deref") / "kernel.elf"


@pytest.fixture
def tour(crashed):
    return crashed("recorder") / "core.vmcore"


@pytest.fixture(params=list(ways()))
def incident(request):
    return incident_of(request.param)


@pytest.fixture(params=ARCHES)
def arch(request):
    """A test that asks for this runs on each architecture, and `boot` then boots that."""
    return ARCHES[request.param]


@pytest.fixture
def boot(request):
    # Not pytest's folder: a socket's path has to be short.
    folder, kernels = Path(tempfile.mkdtemp()), []
    arch = request.getfixturevalue("arch") if "arch" in request.fixturenames else ARCHES["x86_64"]

    def start(scenario="idle", *options):
        kernels.append(Kernel(folder, arch, scenario, *options))
        if "--wait" in options:  # lldb gives up on a line that is silent for long.
            kernels[-1].wait_for("Stopped for the debugger")
        else:
            kernels[-1].wait_for(f"scenario: {scenario}" if scenario == "idle" else "Waiting for gdb")
        return kernels[-1]

    yield start
    for kernel in kernels:
        kernel.stop()
    shutil.rmtree(folder)
