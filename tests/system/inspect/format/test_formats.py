"""What a release has stored opens in every later one, with the answers that it gave then.

Each folder of tests/data has a format version's files, and beside each its answers. Never remake them.
"""
import lzma

import pytest
from harness import ROOT, parse, rows

ANSWERS = sorted((ROOT / "tests/data").glob("*/*.json"))


def with_keys_of(old, new):
    """Later versions may add keys."""
    if isinstance(old, dict):
        return {key: with_keys_of(old[key], new[key]) for key in old}
    if isinstance(old, list):
        return [with_keys_of(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_there_are_stored_files():
    assert len(ANSWERS) >= 2


@pytest.mark.parametrize("answers", ANSWERS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_file_gives_its_old_answers(tmp_path, answers):
    old, stored = parse(answers.read_text()), answers.with_suffix("")
    if not stored.exists():
        stored = tmp_path / answers.stem
        stored.write_bytes(lzma.decompress(answers.with_suffix(".xz").read_bytes()))
    script = ";".join(dict.fromkeys(row["command_line"] for row in old))
    assert with_keys_of(old, rows("--no-debuginfo", stored, "-c", script)) == old
