"""libktinspect, for Python.

    with ktinspect.Target("vmcore", kernel=["vmlinux"]) as target:
        print(target.evaluate("init_task.comm"))
        for thread in target.rows("threads"):
            print(thread["tid"], thread["name"])

Rows have the keys that `ktinspect --json` prints. An answer from a damaged target raises PartialAnswer,
which holds what survives.
"""
import contextlib
import ctypes
import functools
import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

__all__ = ["Error", "PartialAnswer", "Target", "UsageError"]

Row = dict[str, Any]
_Line = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p)
_Ask = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p, ctypes.POINTER(ctypes.c_size_t))
_WHOLE, _BAD_USAGE, _PARTIAL = 0, 2, 3


class Error(Exception):
    """There is no answer."""


class UsageError(Error):
    """The command, the expression or an option is wrong."""


class PartialAnswer(Error):
    """The target is damaged. `answer` is what the call would have returned."""

    answer: Any = None


@functools.cache
def _library() -> ctypes.CDLL:
    here, name = Path(__file__).resolve(), "libktinspect.so.1"
    # In the checkout, and then under the PREFIX that this file is installed in.
    places = [here.parent.parent / "build" / name, *(folder / "lib" / name for folder in here.parents[2:4])]
    path = os.environ.get("KTINSPECT_LIBRARY") or next((str(place) for place in places if place.exists()), name)
    try:
        # gdb has elfutils loaded, some of whose functions have the names of libdwarf's.
        library = ctypes.CDLL(path, os.RTLD_DEEPBIND)
    except OSError as error:
        raise Error(f"{error}; run make, or set KTINSPECT_LIBRARY") from None
    library.ktinspect_new.restype = ctypes.c_void_p
    library.ktinspect_messages.restype = ctypes.c_char_p
    return library


class Target:
    """A core, a log or "remote:ADDRESS"; or None, for the commands that need no target.

    `kernel` names images or folders of them. Other options are the command's, as in no_debuginfo=True.
    A debugger may give a function in place of a name: see ktinspect_attach in ktinspect.h.
    """

    def __init__(self, target: str | os.PathLike[str] | Callable[[str], bytes] | None,
                 kernel: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (), **options: object) -> None:
        self._handle: ctypes.c_void_p | None = None
        self._handle = ctypes.c_void_p(_library().ktinspect_new())
        _library().ktinspect_defer_signals(self._handle)
        self._failure: BaseException | None = None
        self.messages: list[str] = []  # what the command would have printed on standard error, for the last call
        images = [kernel] if isinstance(kernel, (str, os.PathLike)) else kernel
        for name, value in [*(("kernel", image) for image in images), *options.items()]:
            if value is not False and value is not None:
                self._call("set", name.replace("_", "-").encode(), None if value is True else os.fsencode(str(value)))
        if callable(target):
            self._ask = _Ask(functools.partial(self._relay, target))
            self._call("attach", self._ask, None)
        elif target is not None:
            self._call("open", os.fsencode(target))

    def rows(self, command: str) -> list[Row]:
        """Run a command, as in "bt --all" or "walk task | print pid"."""
        rows: list[Row] = []
        self._run("rows", command, lambda line: rows.append(json.loads(line)), rows)
        return rows

    def show(self, command: str, write: Callable[[str], object] = print, json: bool = False) -> None:
        """Run a command, and hand `write` each line that ktinspect would print."""
        self._run("rows" if json else "text", command, write, None)

    def evaluate(self, expression: str) -> Any:
        """The value of a C expression: a number, also for a pointer; or a string, list or dict as `print` gives it."""
        (row,) = self.rows(f"print ({expression})")
        if isinstance(row["value"], str) and row["value"].startswith("0x"):  # An array of char may begin so too.
            number = ctypes.c_uint64()
            with contextlib.suppress(Error):
                self._call("evaluate", os.fsencode(expression), ctypes.byref(number))
                return number.value
        return row["value"]

    def read(self, address: int, length: int) -> bytes:
        """Bytes at a virtual address."""
        buffer = ctypes.create_string_buffer(length)
        self._call("read", ctypes.c_uint64(address), buffer, ctypes.c_size_t(length))
        return buffer.raw

    def close(self) -> None:
        handle, self._handle = self._handle, None
        if handle:
            _library().ktinspect_free(handle)

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self.close()

    def _call(self, function: str, *arguments: object, answer: object = None) -> None:
        if self._handle is None:
            raise UsageError("the target is closed")
        # An exception cannot pass through C. ctypes hands it to this hook, and it is raised when the call has returned.
        self._failure, usual, sys.unraisablehook = None, sys.unraisablehook, self._fail
        try:
            status = getattr(_library(), f"ktinspect_{function}")(self._handle, *arguments)
        finally:
            sys.unraisablehook = usual
        self.messages = _library().ktinspect_messages(self._handle).decode(errors="replace").splitlines()
        if self._failure:
            raise self._failure
        if status == _PARTIAL:
            partial = PartialAnswer("\n".join(self.messages))
            partial.answer = answer
            raise partial
        if status != _WHOLE:
            raise (UsageError if status == _BAD_USAGE else Error)("\n".join(self.messages))

    def _fail(self, unraisable: Any) -> None:
        self._failure = self._failure or unraisable.exc_value
        _library().ktinspect_interrupt()

    def _run(self, function: str, command: str, take: Callable[[str], object], answer: object) -> None:
        def on_line(_: object, line: bytes) -> bool:
            if not self._failure:
                take(line.decode(errors="replace"))
            return self._failure is not None

        self._call(function, os.fsencode(command), _Line(on_line), None, answer=answer)

    def _relay(self, ask: Callable[[str], bytes], _: object, request: bytes, length: Any) -> int | None:
        try:
            reply = ask(request.decode())
        except Exception as failure:
            self._failure = self._failure or failure
            return None
        self._reply, length[0] = ctypes.create_string_buffer(reply), len(reply)
        return ctypes.addressof(self._reply)
