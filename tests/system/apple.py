"""Writes XNU's formats, from their published layouts and with nothing of ktinspect's."""
import os
import struct
import zlib
from pathlib import Path

import pytest
from harness import ROOT

SAMPLES = Path(os.environ.get("KT_SAMPLES", ROOT.parent / "shared/samples"))
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason=f"there is no {SAMPLES}; set KT_SAMPLES")

STACKSHOT, DELTA, CORPSE, REASON, BACKTRACE, END = 0x59a25807, 0xde17a59a, 0xdeadf157, 0x53a20900, 0x46414e47, 0xf19158ed
WAITING, RUNNABLE, UNINTERRUPTIBLE, ON_CPU = 1, 4, 8, 0x800


def pack(layout, *values):
    return struct.pack("<" + layout, *values)


def raw(kind, payload=b"", flags=0):
    return pack("IIQ", kind, len(payload), flags) + payload


def item(kind, layout, *values):
    payload = pack(layout, *values)
    padding = -len(payload) % 16
    return raw(kind, payload + bytes(padding), 0x80 | padding)


def text(kind, words):
    return item(kind, f"{len(words) + 1}s", words.encode())


def array(kind, layout, elements):
    payload = b"".join(pack(layout, *(each if isinstance(each, tuple) else [each])) for each in elements)
    padding = -len(payload) % 16
    return raw(0x20 + padding, payload + bytes(padding), kind << 32 | len(elements))


def container(kind, identifier, *items):
    return raw(0x13, pack("I12x", kind), identifier) + b"".join(items) + raw(0x14, flags=identifier)


def buffer(kind, *items):
    return raw(kind) + b"".join(items) + raw(END)


def compressed(plain):
    """The kernel's own layout."""
    stream = zlib.compress(plain[16:-16])
    header = {b"kcd_c_type": 1, b"kcd_c_totalout": len(stream), b"kcd_c_totalin": len(plain) - 32}
    return raw(0x434f4d50) + b"".join(item(3, "32sQ", *pair) for pair in header.items()) + plain[:16] + stream + raw(END)


def images(*addresses):
    """Each has a UUID of sixteen equal bytes: 0x11, 0x22 and so on."""
    return array(0x31, "Q16s", [(address, bytes([0x11 * number] * 16)) for number, address in enumerate(addresses, 1)])


def uuid(byte):
    return "-".join(f"{byte:02x}" * count for count in (4, 2, 2, 2, 6))


def thread(tid, *items, name=None, state=WAITING, flags=0, ticks=(0, 0), kernel=(), user=()):
    return container(0x904, tid, item(0x906, "Q40x3Q16xI12xQ", tid, *ticks, flags, state, 0), text(0x909, name or ""),
                     array(0x914, "Q", kernel), array(0x916, "Q", user), *items)


def task(pid, name, *items, ended=(0, 0), flags=0):
    """Its unique id is not its pid."""
    return container(0x903, pid + 1000, item(0x905, "4Q52xi32s", pid + 1000, flags, *ended, pid, name.encode()), *items)


def waits(*records):
    """Each is a waiter, a kind, an object and an owner."""
    return array(0x91d, "3QB", [(owner, waiter, context, kind) for waiter, kind, context, owner in records])


def stackshot(*items, ticks=2400):
    return buffer(STACKSHOT, item(0x32, "II", 125, 3), item(0x33, "Q", ticks),
                  text(0x90f, "Darwin Kernel Version 24.0.0: root:xnu/RELEASE_ARM64_T6000"), *items)


def record(ticks, debugid, tid=7, args=(), cpu=0, word=8):
    """`args` is up to four numbers, or their bytes."""
    args = args if isinstance(args, bytes) else b"".join(arg.to_bytes(word, "little") for arg in args)
    if word == 4:
        return pack("Q16sII", ticks | cpu << 56, args, tid, debugid)
    return pack("Q32sQII8x", ticks, args, tid, debugid, cpu)


def spread(ticks, event, header, words, word=8, **options):
    """The records of one string."""
    data = b"".join(number.to_bytes(word, "little") for number in header) + words.encode()
    pieces = [data[at:at + 4 * word] for at in range(0, len(data), 4 * word)]
    return [record(ticks + 2 * i, event | (i == 0) | (i == len(pieces) - 1) << 1, args=piece, word=word, **options)
            for i, piece in enumerate(pieces)]


def thread_map(threads, word=8):
    return b"".join(pack("Qi20s" if word == 8 else "Ii20s", tid, pid, name.encode()) for tid, pid, name in threads)


def cpu_map(*flags):
    return pack("II", 0x55aa0101, len(flags)) + b"".join(pack("II8s", cpu, flag, b"AP") for cpu, flag in enumerate(flags))


def version_1(records, threads=(), word=8):
    head = pack("IiQI", 0x55aa0101, len(threads), 1700000000, 0) + bytes(word - 4) + thread_map(threads, word) + cpu_map(0, 0, 1)
    return head + bytes(-len(head) % 4096) + b"".join(records)


def version_2(records, threads=(), word=8, padding=0):
    return (pack("II12xIQ256x", 0x55aa0200, len(threads), word == 8, 24000000) + thread_map(threads, word) + bytes(padding)
            + b"".join(records))


def chunk(tag, payload):
    return pack("IHHQ", tag, 0, 0, len(payload)) + payload + bytes(-len(payload) % 8)


def version_3(records, threads=(), word=8, more=b""):
    """The events are in two chunks, and the map follows them. Tick 24,000,000 was at second 1,700,000,001."""
    header = pack("IIQQ4I", 125, 3, 24000000, 1700000001, 0, 0, 0, word == 8) + chunk(0x8c00, b"bplist00 machine.")[:-7]
    half = len(records) // 2
    return (chunk(0x55aa0300, header) + chunk(0x1e00, bytes(8) + b"".join(records[:half])) + chunk(0x2000, b"")
            + chunk(0x1e00, bytes(8) + b"".join(records[half:])) + chunk(0x1d00, thread_map(threads, word)) + more)


def saved(folder, data, name="file"):
    (folder / name).write_bytes(data)
    return folder / name


def pick(found, *keys):
    return [tuple(each[key] for key in keys) for each in found]
