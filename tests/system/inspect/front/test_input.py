"""Commands on standard input."""
import os
import shutil
import subprocess
import time
from pathlib import Path

from harness import KTINSPECT, LIMIT, ktinspect, run

SCRIPT = "# a comment\n\n$n = 6\np $n * 7; threads | count\nquit\np 9\n"
ANSWER = "(int) 6\n(int) 42\n13\n"


def piped(text, *command, **options):
    """The pipe is full before the command starts, so that a busy machine cannot make its writer late."""
    reader, writer = os.pipe()
    with open(writer, "w") as end:
        end.write(text)
    with open(reader) as end:
        return run(*command, stdin=end, **options)


def test_commands_are_run_from_a_pipe_or_a_file(core, tmp_path):
    (tmp_path / "script").write_text(SCRIPT)
    with open(tmp_path / "script") as script:
        runs = [piped(SCRIPT, KTINSPECT, core), ktinspect(core, stdin=script), ktinspect(core, "-c", "-", input=SCRIPT)]
    assert [(done.returncode, done.stdout) for done in runs] == [(0, ANSWER)] * 3
    assert piped("p 1\np nothing\n", KTINSPECT, core).returncode == 3
    assert ktinspect(core, "p 5", input=SCRIPT).stdout == "(int) 5\n"


def test_a_target_on_standard_input_is_not_run(console):
    for name in ("-", "/dev/stdin"):
        done = ktinspect(name, input="threads | count\n" + console.read_text(errors="replace"))
        assert done.returncode == 0 and "Panic" in done.stdout


def test_a_loop_keeps_its_list_even_of_files_named_like_commands(core, tmp_path):
    names = ["first", "second", "log", "panic 2.txt"]
    for name in names:
        shutil.copyfile(core, tmp_path / name)
    text, summary = "".join(f"{name}\n" for name in names), ktinspect(tmp_path / "first").stdout
    (tmp_path / "list").write_text(text)
    loop = 'while read -r core; do "$0" "./$core"; done'
    assert piped(text, "sh", "-c", loop, KTINSPECT, cwd=tmp_path).stdout == len(names) * summary
    from_file = run("sh", "-c", loop + " < list", KTINSPECT, cwd=tmp_path)
    assert (from_file.stdout, from_file.stderr) == (len(names) * summary, len(names) * ktinspect(tmp_path / "first").stderr)


def test_a_shell_script_on_standard_input_keeps_its_lines(core):
    done = piped(f'SAY=echo\n{KTINSPECT} {core}\n# next\n$SAY one\n{KTINSPECT} {core}\n# last\n', "bash", "-s")
    summary = ktinspect(core).stdout
    assert (done.stdout, done.stderr) == (f"{summary}one\n{summary}", "")


def test_a_silent_pipe_gets_the_summary_and_no_complaint(core):
    reader, writer = os.pipe()
    silent = ktinspect(core, stdin=reader)
    os.close(reader), os.close(writer)
    assert (silent.returncode, silent.stdout, silent.stderr) == (0, ktinspect(core).stdout, "")


def test_commands_that_come_after_the_summary_has_begun_are_not_lost_in_silence(core):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    filled = os.write(writer, bytes(1 << 20))
    os.set_blocking(writer, True)
    with subprocess.Popen([KTINSPECT, core], stdin=subprocess.PIPE, stdout=writer, stderr=subprocess.PIPE) as process:
        os.close(writer)
        deadline = time.monotonic() + LIMIT
        while str(core.resolve()) not in Path(f"/proc/{process.pid}/maps").read_text() and time.monotonic() < deadline:
            time.sleep(0.01)
        process.stdin.write(b"bt\n")
        process.stdin.flush()
        with open(reader, "rb") as output:
            assert b"Panic" in output.read()[filled:]
        assert b"`-c -` waits" in process.stderr.read()
