"""What commands declare: their options and columns, and the help and the manual page that come from those."""
import re
import shutil

import pytest
from harness import KTINSPECT, ROOT, ktinspect, must, parse, row, rows
from lab import lab


@pytest.fixture(scope="module")
def commands():
    return {command["name"]: command for command in rows("help", *(listed["name"] for listed in rows("help")))}


def listed(*words):
    return {command["name"] for command in rows(*words)}


def undeclared(record, columns, path):
    declared = {column["name"]: column.get("columns") for column in columns}
    for key, value in record.items():
        if key not in declared:
            yield f"{path}.{key}"
        elif declared[key] and value:
            for inner in value if isinstance(value, list) else [value]:
                yield from undeclared(inner, declared[key], f"{path}.{key}")


def test_the_manual_page_is_in_step_with_the_declarations(tmp_path):
    page = shutil.copy(ROOT / "docs/ktinspect.1", tmp_path / "page")
    must(ROOT / "tools/write-manual", KTINSPECT, page)
    assert page.read_text() == (ROOT / "docs/ktinspect.1").read_text(), "run tools/write-manual"


def test_the_docs_know_every_command_and_option(commands):
    general = re.findall(r"--[a-z-]+", must(KTINSPECT, "--help"))
    options = [option["name"] for command in commands.values() for option in command["options"]]
    reference = (ROOT / "docs/commands.md").read_text()
    assert [name for name in [*commands, *general, *options] if name not in reference and len(name) > 2] == []
    assert [name for name in general if name.replace("-", "\\-") not in (ROOT / "docs/ktinspect.1").read_text()] == []


def test_help_gives_a_commands_options_and_columns(commands):
    assert {"name": "--all", "alias": "-a", "value": None, "help": "of every thread"} in commands["bt"]["options"]
    assert {"name": "tid", "type": "number", "help": None} in commands["threads"]["columns"]
    assert all(option["help"] for command in commands.values() for option in command["options"])
    assert re.search(r"(?m)^    -n COUNT +only the last lines$", must(KTINSPECT, "help", "dmesg"))


def test_no_two_commands_share_a_name():
    names = [name for command in rows("help") for name in (command["name"], command["alias"]) if name]
    assert len(names) == len(set(names))


def test_every_key_of_a_row_is_declared(commands, core):
    script = ("summary; panic --locals; log; threads; bt --all --locals; stacks; waits; account; sysctl; modules; print 1; "
              "trace -n 50; trace --latency; profile; stackshot; corpses; sym sched*; x schedule; x --words schedule; "
              "whatis schedule; translate schedule; search -n 1 0; type struct list_head; help bt")
    seen = set()
    for target in (core, lab("amd64-6.1-kdump-oops") / "core.d31.zlib"):
        for found in parse(ktinspect("--json", target, "-c", script).stdout):
            name = found.pop("command")
            del found["command_line"]
            assert list(undeclared(found, commands[name]["columns"], name)) == []
            seen.add(name)
    assert len(seen) >= 18


def test_help_lists_only_what_the_target_can_answer(core):
    everything, log = listed("help"), ROOT / "tests/logs/freebsd.log"
    linux = lab("amd64-6.1-kdump-oops") / "core.d31.zlib"
    for target, has, lacks in [(core, "bt save corpses", "translate stop"), (linux, "bt translate waits", "save corpses probe"),
                               (log, "panic bt triage", "log waits trace memory")]:
        answers = listed(target, "help")
        assert set(has.split()) <= answers and not set(lacks.split()) & answers
        assert listed(target, "help", "--all") == everything
        done = ktinspect(target, "-c", ";".join(everything - answers - {"save"}))
        assert (done.returncode, done.stdout) == (1, "")
    assert row(log, "help", "trace")["options"]


def test_help_is_in_groups(core):
    text = must(KTINSPECT, core, "help")
    assert re.findall(r"(?m)^\S.*", text) == list(dict.fromkeys(command["group"] for command in rows(core, "help")))


def test_options_take_each_usual_form(core):
    expected = rows(core, "log")[-2:]
    for words in ("-n 2", "-n2", "-n=2", "-n 0x2", "-n 1 -n 2"):
        assert rows(core, "log", *words.split()) == expected
    assert rows(core, "account", "--by=cpu") == rows(core, "account", "--by", "cpu")
    assert rows(core, "bt", "13", "--locals") == rows(core, "bt", "--locals", "13")


def test_a_dash_in_an_expression_is_no_option(core):
    counter = row(core, "print", "(long)demo_counter")["value"]
    for words, value in [("-1", -1), ("5 - 2", 3), ("5 -2 --hex", 3), ("--cpu 0 -(long)demo_counter", -counter)]:
        assert row(core, "print", *words.split())["value"] == value


@pytest.mark.parametrize("words, complaint", [
    ("log -n", "-n needs a number"), ("log --for x", "--for needs a number of seconds"), ("bt --loc", "does not take --loc"),
    ("bt --all=1", "does not take --all=1"), ("account --by x", "one of thread|task|cpu|kind"), ("save", "needs -o FILE"),
    ("sysctl --thread", "--thread needs a value"), ("threads x", "does not take x"), ("print --bogus", "does not take --bogus"),
])
def test_a_bad_option_is_named_with_the_usage(core, words, complaint):
    done = ktinspect(core, *words.split())
    assert done.returncode == 2 and complaint in done.stderr and f"usage: {words.split()[0]}" in done.stderr


def test_stacks_can_be_chosen_by_a_function(core):
    expected = [each for each in rows(core, "bt", "--all") if any(frame["function"] == "teller" for frame in each["frames"])]
    assert expected and rows(core, "bt", "--function", "teller") == rows(core, "bt", "--function", "tell?r") == expected
    groups = rows(core, "stacks", "--function", "teller")
    assert sorted(tid for group in groups for tid in group["tids"]) == sorted(each["tid"] for each in expected)
    done = ktinspect(core, "bt", "--function", "tell")
    assert (done.returncode, done.stdout) == (0, "") and "no stack has a frame named tell" in done.stderr


def test_a_missing_image_is_noted_once_and_not_if_it_was_ruled_out(tmp_path):
    (tmp_path / "vmcore").symlink_to(lab("amd64-6.1-kdump-oops") / "core.d31.zlib")
    assert ktinspect(tmp_path / "vmcore", "-c", "bt; panic; summary").stderr.count("frames have no lines") == 1
    assert ktinspect("--no-debuginfo", tmp_path / "vmcore", "bt").stderr == ""


def test_each_key_that_the_code_reads_is_one_that_it_writes():
    """The check at run time sees only the paths that tests take."""
    code = "".join(path.read_text().replace("\\\n", "") for path in (ROOT / "inspect/command").rglob("*.[ch]"))
    read = set(re.findall(r'kti_get(?:_text)?\((?:[^(),]|\([^()]*\))*,\s*"(\w+)"', code))
    known = set(re.findall(r'\{\s*"(\w+)",\s*KTI_AS_', code) + re.findall(r'kti_put\w*\(\w+,\s*"(\w+)"', code))
    assert len(read) > 100 and read - known == set()
