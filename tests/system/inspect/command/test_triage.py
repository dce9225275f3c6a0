"""Signatures, and many inputs at once."""
import gzip
import os
import re
import shutil

import pexpect
import pytest
from harness import KTINSPECT, LIMIT, ROOT, ktinspect, must, parse, row, rows
from lab import CORES, LOSES_A_CALLER, has_btf, lab
from logs import log, stamped

WHOLE = [name for name in CORES if name not in LOSES_A_CALLER]


def signature(tmp_path, text):
    (tmp_path / "log").write_text(text)
    return rows(tmp_path / "log", "panic")[0]["signature"]


@pytest.mark.parametrize("name, old, new", [
    ("linux-x86_64", "0000000000000018", "0000000000000020"),
    ("linux-x86_64", "+0x44/0xb0", "+0x51/0xc8"),
    ("linux-x86_64", ".isra.0", ".constprop.0.llvm.123"),
    ("linux-x86_64", "812 Comm: pump daemon", "9 Comm: other"),
    ("linux-x86_64", "kernel NULL pointer dereference, address:", "unable to handle kernel NULL pointer dereference at"),
    ("linux-x86_64", " valve_poll+", " valve_peek drivers/valve.h:9 [inline]\n valve_poll+"),
    ("linux-panic", " panic+", " vpanic+0x2/0x9\n panic+"),
    ("linux-kasan", "slab-use-after-free", "use-after-free"),
    ("linux-panic", " tank_check.cold+", " arm64_serror_panic+0x6c/0x90\n do_serror+0x28/0x60\n tank_check.cold+"),
    ("linux-riscv64", "valve.c:71", "main.c:99"),
    ("linux-hung", "kworker/u4:1:57", "pump:812"),
    ("openbsd", "valve 3", "valve 12"),
    ("macos-aarch64", "fe001", "fe002"),
])
def test_what_changes_between_boots_and_builds_leaves_the_signature_alone(tmp_path, name, old, new):
    assert old in log(name)
    changed = log(name).replace(old, new)
    assert signature(tmp_path, changed) == signature(tmp_path, log(name))


@pytest.mark.parametrize("name, old, new", [
    ("linux-x86_64", "valve_read", "valve_write"),
    ("linux-x86_64", "valve_poll", "valve_reset"),
    ("linux-kasan", "slab-use-after-free", "slab-out-of-bounds"),
    ("linux-hung", "tank_drain", "tank_fill"),
    ("openbsd", "is stuck", "is leaking"),
    ("macos-aarch64", "example.Valve", "example.Gauge"),
])
def test_different_bugs_differ(tmp_path, name, old, new):
    assert signature(tmp_path, log(name).replace(old, new)) != signature(tmp_path, log(name))


def test_a_rust_function_is_named_without_its_builds_hash(tmp_path):
    for name in ("_RNvCs1a2B3c_4tank4fill", "_RNvCs9z8Y7x_4tank4fill"):
        assert signature(tmp_path, log("linux-panic").replace("tank_fill", name)).endswith("|tank::fill")


def test_with_no_functions_the_messages_source_file_tells_bugs_apart(tmp_path):
    for name in ("valve.c", "tank.c"):
        text = f"kernel BUG at drivers/{name}:71!\n---[ end trace 0 ]---\n"
        assert signature(tmp_path, text) == f"1:kernel BUG:{name}"


def test_powerpcs_hard_lockup_is_a_report(tmp_path):
    headline = "watchdog: CPU 8 self-detected hard LOCKUP @ valve_read+0x18/0x60\n"
    assert signature(tmp_path, headline + log("linux-ppc64").split("\n", 1)[1]).startswith("1:hard lockup:valve_read|")


def test_an_overflow_is_named_for_its_recursion_wherever_the_stack_ran_out(tmp_path):
    def overflow(*names):
        frames = "".join(f" {name}+0x10/0x40\n" for name in names)
        return signature(tmp_path, f"BUG: TASK stack guard page was hit at 0\nOops: 0000 [#1]\nCall Trace:\n{frames} </TASK>\n")

    assert overflow("leaf", *["ping", "pong"] * 9, "main") == overflow(*["pong", "ping"] * 9, "main")


@pytest.mark.parametrize("name", [name for name in WHOLE if not re.search("live|kdump-(overflow|nmi)", name)])
def test_a_linux_core_and_its_console_have_one_signature(name):
    """Those left out print nothing: see docs/logs.md."""
    folder = lab(name)
    inputs = [folder / "core.elf", folder / "console.log"]
    found = rows("triage", *inputs) + rows("-k", folder, "triage", *inputs)
    found += rows("--no-debuginfo", "triage", *inputs, status=0 if has_btf(name) else 3)
    (only,) = {each["signature"] for each in found}
    assert re.search("ktlab_|sysrq_handle_crash|:out_of_memory", only)


@pytest.mark.parametrize("name", [name for name in WHOLE if re.search("amd64.*(oops|irq)", name) and "+bare" not in name])
def test_with_images_a_linux_console_has_the_lines_of_its_core(name):
    folder = lab(name)
    core, console = (rows("-k", folder, folder / file, "panic")[0]["frames"] for file in ("core.elf", "console.log"))
    assert [{**frame, "pc": None} for frame in console] == [{**frame, "pc": None} for frame in core]
    assert console[0]["module"] == "ktlab" and console[0]["line"]


@pytest.fixture
def fleet(tmp_path, crashed):
    folder = tmp_path / "fleet"
    (folder / "rack/pstore").mkdir(parents=True)
    for number in range(3):
        (folder / f"rack/oops{number}.log").write_text(stamped(log("linux-x86_64"), start=number + 1))
    (folder / "rack/pstore/dmesg-efi-2").write_text("Oops#1 Part2\n" + "".join(log("linux-aarch64").splitlines(True)[:5]))
    (folder / "rack/pstore/dmesg-efi-1").write_text("Oops#1 Part1\n" + "".join(log("linux-aarch64").splitlines(True)[5:]))
    (folder / "mac.gz").write_bytes(gzip.compress(log("macos-x86_64").encode()))
    (folder / "quiet").write_text("all is well\n")
    for name in ("core.vmcore", "console.log"):
        shutil.copyfile(crashed("null-deref") / name, folder / name)
    return folder


def groups(*paths, status=0):
    return [(group["count"], group["signature"]) for group in rows("triage", "--groups", *paths, status=status)]


def test_inputs_of_every_kind_are_grouped_by_count(fleet, image, core):
    assert groups("-k", image, fleet) == [
        (4, "1:NULL pointer dereference:valve_read|valve_poll|vfs_read"),
        (2, row(core, "panic")["signature"]),
        (1, "1:page fault:Valve::read|spec_read"),
        (1, None),
    ]
    text = must(KTINSPECT, "triage", fleet).splitlines()
    assert text[0].split()[:2] == ["4", "1:NULL"] and text[2].strip() == str(fleet / "rack/oops0.log")
    assert text[-2].split() == ["1", "no", "panic"]


def test_rows_come_in_the_order_of_the_inputs_however_many_work(fleet):
    found = rows("triage", "-j", "1", fleet)
    assert found == rows("triage", "-j7", fleet) and len(found) == 8
    assert [each["path"] for each in found] == sorted(each["path"] for each in found)


def test_a_bad_input_is_a_row_and_stops_nothing(fleet, core):
    (fleet / "empty").touch()
    (fleet / "noise").write_bytes(bytes(range(256)) * 9)
    (fleet / "stub").write_bytes(core.read_bytes()[:40])
    (fleet / "loop").symlink_to(fleet)
    os.mkfifo(fleet / "pipe")
    found = rows("triage", fleet / "missing", fleet, status=3)
    errors = {os.path.basename(each["path"]): each["error"] for each in found if "error" in each}
    causes = {"missing": "No such", "empty": "empty", "noise": "unknown format", "stub": "cut short",
              "loop": "link", "pipe": "regular"}
    assert len(found) == 8 + len(causes) and all(cause in errors[name] for name, cause in causes.items())
    assert f"{fleet}/empty: the file is empty" in ktinspect("triage", fleet).stdout


def test_an_input_that_never_ends_is_a_row_too(fleet):
    controller, terminal = os.openpty()
    silent, quiet = rows("triage", "--timeout", "1", os.ttyname(terminal), fleet / "quiet", status=3)[:2]
    os.close(controller)
    os.close(terminal)
    assert "too long" in silent["error"] and quiet["path"].endswith("quiet")


def test_results_from_many_machines_merge(fleet, tmp_path):
    here = must(KTINSPECT, "--json", "triage", fleet)
    there = re.sub(r'"host":"[^"]*"', '"host":"far-away"', here)
    (tmp_path / "there.gz").write_bytes(gzip.compress(there.encode()))
    (tmp_path / "here").write_text(here)
    assert rows("triage", tmp_path / "here", tmp_path / "there.gz") == parse(here + there)
    assert groups(tmp_path / "there.gz", fleet) == [(2 * count, name) for count, name in groups(fleet)]
    assert f"far-away:{fleet}/rack/oops0.log" in must(KTINSPECT, "triage", "-", input=there * 1000)
    (tmp_path / "here").write_text("Welcome to rack-1\n" + here + here[:50])
    assert sum("error" in each for each in rows("triage", tmp_path / "here", status=3)) == 2


def test_merged_groups_keep_their_counts(fleet, tmp_path):
    (fleet / "cut").write_text("".join(log("linux-x86_64").splitlines(True)[:14]))
    (tmp_path / "groups").write_text(ktinspect("--json", "triage", "--groups", fleet).stdout)
    once, twice = (rows("triage", "--groups", fleet, *more, status=3) for more in ([], [tmp_path / "groups"]))
    assert twice == [{**group, "count": 2 * group["count"], "partial": 2 * group["partial"]} for group in once]


def test_the_recipe_in_the_docs_gives_what_one_triage_does(fleet, tmp_path):
    (recipe,) = re.findall(r"```sh\n(.*?parallel.*?)```", (ROOT / "docs/triage.md").read_text(), re.S)
    (tmp_path / "hosts").write_text(":\n")  # GNU parallel's name for this machine, with no login
    environment = {**os.environ, "PATH": f"{KTINSPECT.parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    output = must("bash", "-o", "pipefail", "-ec", recipe.replace("/var/crash", str(fleet)), cwd=tmp_path, env=environment)
    assert output == must(KTINSPECT, "triage", fleet)


def test_progress_is_shown_only_on_a_terminal(fleet):
    shown, status = pexpect.run(f"{KTINSPECT} --no-pager triage {fleet}", timeout=LIMIT, withexitstatus=True)
    assert status == 0 and b"\r0 of 8" in shown and ktinspect("triage", fleet).stderr == ""


@pytest.mark.parametrize("words", ["", "-j 0 .", "--bogus .", "--timeout x ."])
def test_bad_usage_exits_2(words):
    assert ktinspect("triage", *words.split()).returncode == 2
