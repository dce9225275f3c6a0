"""The lab's cores with incidents, and what their kernels reported. See tests/lab/incidents."""
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import ktinspect, rows
from lab import INCIDENTS, lab, truth


class Incident(NamedTuple):
    folder: Path
    options: tuple

    @property
    def whole(self):
        """The dump that has user pages too."""
        return self.folder / "core.elf"

    @property
    def filtered(self):
        """The -d 31 dump, where there is one."""
        return next(file for file in (self.folder / "core.d31.zlib", self.whole) if file.exists())

    def rows(self, *words, whole=False, status=0):
        return rows(*self.options, self.whole if whole else self.filtered, *words, status=status)

    def text(self, *words, whole=False):
        done = ktinspect(*self.options, self.whole if whole else self.filtered, *words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def truth(self, name):
        return truth(self.folder, name)

    def files(self, name):
        """The lines of each file in a record that `grep -H` made, by path."""
        found = defaultdict(list)
        for line in self.truth(name).split("\n")[:-1]:
            path, _, text = line.partition(":")
            found[path].append(text)
        return dict(found)

    def pids(self, name):
        """The processes of that name."""
        statuses = self.files("task-status")
        return sorted(int(path.split("/")[2]) for path in statuses if statuses[path][0] == f"Name:\t{name}")


def ways():
    """Each core without its DWARF, and with it if it has any."""
    for name in INCIDENTS:
        if "+bare" not in name:
            yield pytest.param((name, True), id=f"{name}-dwarf")
        yield pytest.param((name, False), id=f"{name}-alone")


def incident_of(way):
    name, has_dwarf = way
    return Incident(lab(name), ("-k", lab(name) / "vmlinux") if has_dwarf else ("--no-debuginfo",))
