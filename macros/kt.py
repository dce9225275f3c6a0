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


class Traps(gdb.unwinder.Unwinder):  # type: ignore[misc]
    """Linux's entry code has no DWARF, so gdb would guess. On a served target, ktinspect's unwinder takes those steps."""

    X86_NAMES = {"pc": "rip", "sp": "rsp", "rflags": "eflags"}
    OTHER_NAMES = {"pstate": "cpsr"}

    def __init__(self) -> None:
        super().__init__("ktinspect")

    @staticmethod
    @functools.lru_cache(maxsize=16)
    def calls(_connection: int, thread: int) -> list[dict[str, int]]:
        text, reply = b"", b"m"
        while reply.startswith(b"m"):
            reply = ask(f"qKt:calls:{len(text):x}:{str(thread).encode().hex()}")
            text += reply[1:]
        return [{name: int(value, 16) for name, value in re.findall(r"(\w+)=(\w+)", line)}
                for line in text.decode().splitlines()]

    def __call__(self, frame: Any) -> Any:
        link, thread = gdb.selected_inferior().connection, gdb.selected_thread()
        if not isinstance(link, gdb.RemoteTargetConnection) or not thread:
            return None
        calls = self.calls(link.num, thread.ptid[1] or thread.ptid[2])
        pc = number(frame, "pc") if calls else None
        if not pc or has_c_source(pc - (frame.level() > 0)):
            return None
        for call, caller in zip(calls, [*calls[1:], None]):
            anchor = "sp" if "sp" in call else "x29"
            if call["pc"] == pc and call.get(anchor) == number(frame, anchor) and (not caller or "sp" in caller):
                return self.step(frame, call[anchor], caller or {})
        return None

    def step(self, frame: Any, anchor: int, caller: dict[str, int]) -> Any:
        word = frame.architecture().integer_type(64, False)
        identity = type("Id", (), {"sp": gdb.Value(anchor).cast(word), "pc": frame.read_register("pc")})
        info = frame.create_unwind_info(identity)
        known = {register.name for register in frame.architecture().registers()}
        for name, value in caller.items():
            name = (self.X86_NAMES if "rip" in known else self.OTHER_NAMES).get(name, name)
            if name in known:
                kind = frame.read_register(name).type
                info.add_saved_register(name, gdb.Value(value.to_bytes(8, "little")[:kind.sizeof], kind))
        return info


def number(frame: Any, register: str) -> int | None:
    try:
        return int(frame.read_register(register)) % 2**64
    except gdb.error:
        return None


def has_c_source(pc: int) -> bool:
    table = gdb.find_pc_line(pc).symtab
    return bool(table) and not table.filename.endswith(".S")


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
gdb.unwinder.register_unwinder(None, Traps(), replace=True)
