"""A cast gives a type to a variable that has none, and then it reads as it does with DWARF."""
import pytest
from harness import ktinspect, row
from lab import lab

OOPS = "amd64-6.1-kdump-oops"


@pytest.mark.parametrize("cast, typed", [
    ("(int)panic_on_oops", "panic_on_oops"),
    ("((struct task_struct *)kthreadd_task)->comm", "kthreadd_task->comm"),
    ("((struct list_head)ftrace_trace_arrays).prev", "ftrace_trace_arrays.prev"),
])
def test_a_cast_reads_what_dwarf_would(cast, typed):
    core, image = lab(OOPS) / "core.elf", lab(OOPS) / "vmlinux"
    assert row("--no-debuginfo", core, "print", cast)["value"] == row("-k", image, core, "print", typed)["value"]


@pytest.mark.parametrize("text, advice", [
    ("panic_on_oops + 1", "cast it, as in (int)panic_on_oops"),
    ("(char[4096])panic_on_oops", "too few for char[4096]"),
    ("(struct list_head *)ftrace_trace_arrays", "write (struct list_head *)&ftrace_trace_arrays for its address"),
])
def test_a_missing_or_doubtful_cast_is_refused_with_advice(text, advice):
    done = ktinspect("--no-debuginfo", lab(OOPS) / "core.elf", "print", text)
    assert done.returncode == 1 and advice in done.stderr
