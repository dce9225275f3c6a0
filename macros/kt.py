"""ktinspect's commands inside gdb: `source macros/kt.py`, and then `help kt`.

They work on whatever gdb is attached to. libktinspect reads a remote target through gdb's own connection, and
a core from its file, since gdb does not give out a core's notes.
"""
import functools
import os
import re
import shlex
import sys
from typing import Any

import gdb
import gdb.unwinder

sys.path.insert(0, os.path.dirname(os.path.realpath(os.path.expanduser(__file__))))
import kt_unwind  # noqa: E402
import ktinspect  # noqa: E402

sys.path.pop(0)


def connection() -> Any:
    found = gdb.selected_inferior().connection
    if not found:
        raise gdb.GdbError("There is no target. Use `target remote` or `core-file` first.")
    return found


def ask(request: str) -> bytes:
    if request.startswith("qRcmd,"):  # Its reply is several packets.
        return str(gdb.execute(f"monitor {bytes.fromhex(request[6:]).decode()}", to_string=True)).encode()
    Kt.chose_thread |= request.startswith("Hg")
    return bytes(connection().send_packet(request) or b"")


def restore_thread() -> None:
    """gdb believes that it knows the server's current thread. Reading two threads in turn makes that true again."""
    thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    for other in [*gdb.selected_inferior().threads()[:2], thread]:
        other.switch()
        gdb.execute("maintenance flush register-cache", to_string=True)
        gdb.newest_frame().pc()
    gdb.execute(f"select-frame level {level}")


def source() -> Any:
    if isinstance(connection(), gdb.RemoteTargetConnection):
        return ask
    core = re.search(r"core dump file:\s+`(.*)', *\s+file type", gdb.execute("info target", to_string=True))
    if not core:
        raise gdb.GdbError("gdb's target is neither a core nor a remote kernel.")
    return core[1]


@functools.lru_cache(maxsize=1)
def opened(_connection: int, images: tuple[str, ...]) -> ktinspect.Target:
    target = ktinspect.Target(source(), kernel=images)
    tell(target.messages)
    return target


def tell(messages: list[str]) -> None:
    for message in messages:
        gdb.write(f"ktinspect: {message}\n", gdb.STDERR)


class Kt(gdb.Command):  # type: ignore[misc]
    """Run one of ktinspect's commands on gdb's target.
Usage: kt [--json] COMMAND [ARGUMENTS]
`kt help` lists the commands, and `kt help COMMAND` explains one."""

    chose_thread = False

    def __init__(self, name: str = "kt", prefix: str = "") -> None:
        self.prefix = prefix
        super().__init__(name, gdb.COMMAND_STATUS)

    def invoke(self, argument: str, _from_tty: bool) -> None:
        self.dont_repeat()
        words, is_json = re.subn(r"(^|\s)--json(?=\s|$)", "", argument, count=1)
        try:
            self.run(self.line(words.strip()), bool(is_json))
        except ktinspect.PartialAnswer as partial:
            tell([*str(partial).splitlines(), "this answer is partial"])
        except ktinspect.Error as error:
            raise gdb.GdbError(str(error)) from None
        finally:
            if Kt.chose_thread:
                Kt.chose_thread = False
                restore_thread()

    def line(self, words: str) -> str:
        return f"{self.prefix} {words}".strip() or "help"

    def run(self, line: str, is_json: bool) -> None:
        images = tuple(file.filename for file in gdb.objfiles() if file.is_file and not file.owner)
        target = ktinspect.Target(None) if line.split()[0] == "help" else opened(connection().num, images)
        target.show(line, lambda text: gdb.write(text + "\n"), json=is_json)
        tell(target.messages)

    def complete(self, text: str, word: str) -> Any:
        if self.prefix or " " in text:
            return gdb.COMPLETE_EXPRESSION if not self.prefix else gdb.COMPLETE_FILENAME
        return [row["name"] for row in ktinspect.Target(None).rows("help") if row["name"].startswith(text)]


class Save(Kt):
    """Save the trace as a kdebug file, with its names in FILE.codes.
Usage: savekdebugtrace FILE [OPTIONS]
The options are those that select events; see `kt help trace`."""

    def line(self, words: str) -> str:
        if not words:
            raise gdb.GdbError("Usage: savekdebugtrace FILE [OPTIONS]")
        path, *options = gdb.string_to_argv(words)
        return shlex.join(["trace", "--export", "kdebug", "-o", os.path.expanduser(path), *options])


def define(name: str, command: str, summary: str) -> None:
    text = f"{summary}\nUsage: {name} [OPTIONS]\nIt is `kt {command}`; see `kt help {command.split()[0]}`."
    type(name, (Kt,), {"__doc__": text})(name, command)


Kt()
Save("savekdebugtrace", "trace")
define("paniclog", "panic", "Show why the kernel panicked, and where.")
define("showallstacks", "bt --all", "Show every thread's backtrace.")
define("showkdebugtrace", "trace", "Show the traced events of all CPUs, oldest first.")
define("showrecount", "account", "Show where the CPUs' time went.")
define("showsysctls", "sysctl", "Show the kernel's settings.")
define("systemlog", "log", "Show the kernel's log.")
gdb.unwinder.register_unwinder(None, kt_unwind.Unwinder("ktinspect"), replace=True)
