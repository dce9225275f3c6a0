"""Takes gdb through the frames of a served Linux dump that it cannot unwind: entry code, which has no DWARF,
switches of stack, and modules whose files are missing. The steps are those of ktinspect's own unwinder.
"""
import functools
import re
from typing import Any

import gdb
import gdb.unwinder

Registers = dict[str, int]

LARGEST_FRAME = 65536
UNMAPPED = 0xFFFFFFFFFFF00000
# Python cannot tell gdb that a stack ends. With these, gdb finds that out from a last frame at 0.
END = {"pc": 0, "sp": 8, "rbp": 0, "x29": 0, "x30": 0}
X86_NAMES = {"pc": "rip", "sp": "rsp", "rflags": "eflags"}
OTHER_NAMES = {"pstate": "cpsr"}


@functools.lru_cache(maxsize=16)
def calls_of(_connection: int, thread: int) -> list[Registers]:
    text, kind = "", "m"
    while kind == "m":  # send_packet would drop the frames that gdb is in the middle of making.
        try:
            said = gdb.execute(f"maintenance packet qKt:calls:{len(text):x}:{str(thread).encode().hex()}", to_string=True)
        except gdb.error:  # The target is not remote.
            return []
        reply = said.partition('received: "')[2].rpartition('"')[0]
        kind, text = reply[:1], text + reply[1:]
    return [{name: int(value, 16) for name, value in re.findall(r"(\w+)=(\w+)", call)} or END for call in text.split(",")[:-1]]


def number(frame: Any, register: str) -> int | None:
    try:
        return int(frame.read_register(register)) % 2**64
    except gdb.error:
        return None


def has_c_source(pc: int) -> bool:
    table = gdb.find_pc_line(pc).symtab
    return bool(table) and not table.filename.endswith(".S") and not (table.producer or "").startswith("GNU AS")


def step(frame: Any, address: int, caller: Registers) -> Any:
    arch = frame.architecture()
    identity = type("Id", (), {"sp": gdb.Value(address).cast(arch.integer_type(64, False)), "pc": frame.read_register("pc")})
    info, known = frame.create_unwind_info(identity), {register.name for register in arch.registers()}
    for name, value in caller.items():
        name = (X86_NAMES if "rip" in known else OTHER_NAMES).get(name, name)
        if name in known:
            kind = frame.read_register(name).type
            info.add_saved_register(name, gdb.Value(value.to_bytes(8, "little")[:kind.sizeof], kind))
    return info


class Unwinder(gdb.unwinder.Unwinder):  # type: ignore[misc]
    def __call__(self, frame: Any) -> Any:
        thread = gdb.selected_thread()
        if not thread:
            return None
        calls = calls_of(thread.inferior.connection_num, thread.ptid[1] or thread.ptid[2])
        pc, address = number(frame, "pc") if calls else None, 0
        for call, caller in zip(calls, calls[1:]):
            anchor = "sp" if "sp" in call else "x29"
            if "sp" not in caller:
                continue
            # gdb stops where frames' addresses fall, as they may on another stack. Those from there on get made-up ones,
            # at which a variable in the frame is unreadable and not wrong.
            is_moved = caller["sp"] <= address or caller is END
            address = max(address + 1, UNMAPPED) if is_moved else caller["sp"]
            if pc and call["pc"] == pc and call.get(anchor) == number(frame, anchor):
                is_plain = not is_moved and 0 < address - call[anchor] < LARGEST_FRAME and not {"rflags", "pstate"} & set(caller)
                return None if is_plain and has_c_source(pc - (frame.level() > 0)) else step(frame, address, caller)
        return None
