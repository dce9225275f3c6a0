"""A wrapped message is whole, whatever its rest begins with and whatever stands near it."""
import textwrap

import pytest
from harness import rows
from logs import stamped

MESSAGE = "Kernel panic - not syncing: Out of memory: compulsory panic_on_oom is enabled"
TASKS = "".join(f"[{pid:7}]     0 {pid:5}      700       31    32768        0             0 pump\n" for pid in range(800, 830))


@pytest.mark.parametrize("before", ["", TASKS], ids=["alone", "after a table"])
@pytest.mark.parametrize("quote", ["", "> "])
@pytest.mark.parametrize("is_last", [False, True])
def test_a_wrapped_message_is_whole(tmp_path, before, quote, is_last):
    text = stamped(before + MESSAGE + "\n" + ("" if is_last else f"Kernel Offset: disabled\n---[ end {MESSAGE} ]---\n"))
    pieces = [piece for line in text.splitlines() for piece in textwrap.wrap(line, 70)]
    (tmp_path / "log").write_text("".join(f"{quote}{piece}\n" for piece in pieces))
    assert [each["message"] for each in rows(tmp_path / "log", "panic", status=3 if is_last else 0)] == [MESSAGE]
