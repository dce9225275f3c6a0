"""libktinspect returns errors, and its host lives. KT_THOROUGH=1 fails every allocation."""
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import BUILD, LIMIT, ROOT, must, run

STEP = 1 if os.environ.get("KT_THOROUGH") else 37


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    program = tmp_path_factory.mktemp("host") / "host"
    must("gcc", "-g", f"-I{ROOT}/inspect/include", Path(__file__).with_name("library_host.c"), BUILD / "libktinspect.so.1",
         f"-Wl,-rpath,{BUILD}", "-o", program)
    return program


@pytest.mark.parametrize("size", [0, 5000])
def test_a_core_that_shrinks_is_an_error_and_the_hosts_own_faults_stay_its_own(host, core, tmp_path, size):
    done = run(host, shutil.copy(core, tmp_path), "shrink", size)
    assert done.stdout.startswith("1 an input could not be read: it has shrunk") and done.returncode == signal.SIGBUS


@pytest.mark.parametrize("kind", ["core", "log"])
def test_each_failed_allocation_is_an_error_or_changes_nothing(host, core, kind):
    words = {"core": [core, "starve", STEP, "summary", "bt --locals", "print demo_bank", "log"],
             "log": [ROOT / "tests/logs/linux-panic.log", "starve", 1, "report -o /dev/null"]}[kind]
    output = must(host, *words, timeout=10 * LIMIT)
    whole, *starved, again = [line.split(" ", 3)[1:] for line in output.splitlines()]
    assert whole == again and whole[0] == "0"
    wrong = [each for each in starved if each != whole and (each[0], each[2]) != ("1", "out of memory")]
    assert not wrong and starved.count(whole) < len(starved) / 10
