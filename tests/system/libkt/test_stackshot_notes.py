"""A stack from one of XNU's stackshots says what it leaves out, or may have wrong."""
import pytest
from apple import array, images, item, stackshot, task, thread
from harness import row

KERNEL = 0xffffff8000200000


def note(tmp_path, *items):
    (tmp_path / "shot").write_bytes(stackshot(*items))
    return row(tmp_path / "shot", "bt")["note"]


@pytest.mark.parametrize("flags, is_in_doubt", [(0x10002, True), (0x1000a, False)])
def test_a_kernel_frame_may_be_an_extensions_if_none_is_listed(tmp_path, flags, is_in_doubt):
    found = note(tmp_path, item(3, "32sQ", b"stackshot_in_flags", flags),
                 task(0, "kernel_task", images(KERNEL), thread(7, kernel=[KERNEL + 0x2000000])))
    assert "lists no extensions" in found if is_in_doubt else found is None


@pytest.mark.parametrize("frames, word", [(array(0x933, "Q", [0x2000]), "async"), (item(0x948, "QII", 1, 0, 0), "exclave")])
def test_frames_that_only_the_tree_has_are_mentioned(tmp_path, frames, word):
    assert word in note(tmp_path, task(1, "pump", thread(7, frames, user=[0x1000])))
