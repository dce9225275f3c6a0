"""libktinspect and its Python module, installed and used as a stranger would."""
import os
import re
import sys

import pytest
from harness import BUILD, ROOT, must, parse, rows, run, value

PROGRAM = r"""
#include <inttypes.h>
#include <ktinspect.h>
#include <stdio.h>

static int put(void *left, const char *line) { puts(line); return !--*(int *)left; }

int main(int argc, char **argv)
{
    struct ktinspect *kt = ktinspect_new();
    uint64_t number = 0, address = 0;
    char name[8];
    int all = 1000, one = 1;

    if (argc != 3 || ktinspect_api() < KTINSPECT_API || ktinspect_set(kt, "kernel", argv[2]) || ktinspect_open(kt, argv[1])) {
        fputs(ktinspect_messages(kt), stderr);
        ktinspect_free(kt);
        return 1;
    }
    int status = ktinspect_rows(kt, "threads", put, &all) | ktinspect_rows(kt, "log", put, &one) |
                 ktinspect_evaluate(kt, "demo_counter + 1", &number) | ktinspect_evaluate(kt, "&hostname", &address) |
                 ktinspect_read(kt, address, name, sizeof(name));
    printf("[%d, %" PRIu64 ", \"%s\"]\n", status, number, name);
    printf("[%d, %d, ", ktinspect_evaluate(kt, "demo_bank", &number), ktinspect_text(kt, "log > file", put, &all));
    printf("%d, %d]\n", ktinspect_read(kt, 0, name, 1), ktinspect_open(kt, argv[1]));
    ktinspect_free(kt);
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    must("make", "-s", "-C", ROOT, f"BUILD={os.environ.get('KT_BUILD', 'build')}", f"PREFIX={folder}", "install-host")
    return folder


@pytest.mark.parametrize("language", ["c", "c++"])
def test_a_program_builds_with_pkg_config_and_gets_the_commands_answers(prefix, core, image, tmp_path, language):
    flags = must("pkg-config", "--cflags", "--libs", f"{prefix}/lib/pkgconfig/ktinspect.pc")
    must("clang", "-x", language, "-Wall", "-Werror", "-fsanitize=leak", "-", "-o", tmp_path / "program", *flags.split(),
         input=PROGRAM)
    assert parse(must(tmp_path / "program", core, image, cwd=tmp_path)) == [
        *rows(core, "threads"), rows(core, "log")[0], [0, value(core, "demo_counter") + 1, "example"], [1, 2, 1, 2]]
    done = run(tmp_path / "program", tmp_path / "absent", image)
    assert done.returncode == 1 and "No such file" in done.stderr and not (tmp_path / "file").exists()


def test_the_library_exports_its_header_and_nothing_else():
    declared = set(re.findall(r"\b(ktinspect_\w+)\(", (ROOT / "inspect/include/ktinspect.h").read_text()))
    exported = set(re.findall(r" [A-Z] (\w+)@", must("nm", "-D", "--defined-only", BUILD / "libktinspect.so.1")))
    assert exported == {name for name in declared if not name.endswith("_fn")}


def test_python_gets_values_rows_and_errors(prefix, core, image, tmp_path):
    (tmp_path / "cut").write_bytes(core.read_bytes()[:20000])
    script = f"""
import json, ktinspect
def outcome(call, *arguments):
    try:
        return call(*arguments)
    except ktinspect.Error as error:
        return type(error).__name__, bool(getattr(error, "answer", None))
with ktinspect.Target("{core}", kernel="{image}") as target:
    print(json.dumps([target.rows("bt --all"), target.evaluate("demo_bank"), target.evaluate("hostname"),
                      target.read(target.evaluate("&hostname"), 7).decode(), outcome(target.evaluate, "nothing"),
                      outcome(target.rows, "bt --nonsense")]))
    target.rows("thread logger")
    print(json.dumps([target.rows("threads | where tid > 11 | count"), target.evaluate("$thread->tid")]))
print(json.dumps([outcome(target.rows, "log"), outcome(ktinspect.Target("{tmp_path}/cut", no_debuginfo=True).rows, "summary")]))
"""
    (module,) = prefix.glob("lib/**/ktinspect.py")
    assert parse(must(sys.executable, "-B", "-c", script, env={"PYTHONPATH": str(module.parent)}, cwd=tmp_path)) == [
        [rows(core, "bt", "--all"), value(core, "demo_bank"), "example", "example", ["Error", False], ["UsageError", False]],
        [[{"count": 2}], 5],
        [["UsageError", False], ["PartialAnswer", True]]]


def test_an_exception_in_the_middle_of_an_answer_is_not_lost(prefix, core):
    script = f"""
import ktinspect, signal
target, whole = ktinspect.Target("{core}"), set()
signal.signal(signal.SIGALRM, signal.default_int_handler)
for delay in range(1, 40):
    try:
        signal.setitimer(signal.ITIMER_REAL, delay / 20000)
        whole.add(len(target.rows("trace")))
        signal.setitimer(signal.ITIMER_REAL, 0)
    except KeyboardInterrupt:
        pass
print(sorted(whole | {{len(target.rows("trace"))}}))
"""
    (module,) = prefix.glob("lib/**/ktinspect.py")
    assert parse(must(sys.executable, "-B", "-c", script, env={"PYTHONPATH": str(module.parent)})) == [[len(rows(core, "trace"))]]


def test_the_installed_command_gives_gdb_the_installed_macros(prefix, core):
    output = must(prefix / "bin/ktinspect", core, "gdb", "-nx", "-batch", "-ex", "paniclog", "-ex", "python print(ktinspect)",
                  "-ex", "python print(ktinspect._library())")
    assert "page fault" in output and output.count(str(prefix)) == 2
