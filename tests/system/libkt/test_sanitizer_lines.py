"""What libkt's sanitizers print on the console of a kernel that runs on."""
from harness import rows

LINES = """sanitizer: a report is lost, since other CPUs are making theirs
sanitizer: use-after-free: read of 8 bytes at 0xffffffff80426148, offset 8 in the 40-byte freed object of kmalloc
  at 0xffffffff8020e64f 0xffffffff8020e700
  freed at 0xffffffff8020f3a3
[    2.000000] sanitizer: double-free: of 0xffffffff80426140
[    2.000001]   at 0xffffffff8020f3a3
the kernel goes on
"""


def test_printed_reports_are_no_all_clear(tmp_path):
    (tmp_path / "log").write_text(LINES)
    assert [(each["kind"], each["message"].split(": ")[1], [frame["pc"] for frame in each["frames"]])
            for each in rows(tmp_path / "log", "panic")] == [
        ("sanitizer", "use-after-free", ["0xffffffff8020e64f", "0xffffffff8020e700"]),
        ("sanitizer", "double-free", ["0xffffffff8020f3a3"])]
