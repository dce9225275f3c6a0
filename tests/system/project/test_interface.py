"""A program that was written against a release keeps working. Never take a line out of the list."""
from interface import LISTED, interface


def test_nothing_public_has_gone_or_changed_and_all_that_is_new_is_listed():
    now, listed = interface(), set(LISTED.read_text().splitlines())
    assert sorted(listed - now) == []
    assert sorted(now - listed) == [], "if these are meant to be public, run tests/system/interface.py"
