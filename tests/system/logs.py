"""The logs in tests/logs, which we wrote in each kernel's form, and the ways in which people save logs."""
import gzip
import io
import json
import lzma
import tarfile

from harness import ROOT


def log(name):
    return (ROOT / "tests/logs" / f"{name}.log").read_text()


def each_line(change):
    return lambda text: "".join(change(i, line) + "\n" for i, line in enumerate(text.splitlines())).encode()


def stamped(text, start=5.0, caller=""):
    return "".join(f"[{start + i / 1000:12.6f}]{caller} {line}\n" for i, line in enumerate(text.splitlines()))


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr only": lambda text: text.replace("\n", "\r").encode(),
    "double spaced": lambda text: text.replace("\n", "\r\r\n\n").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
    "colour": each_line(lambda i, line: f"\033[0;31m{line[:9]}\033[0m\033[K{line[9:]}"),
    "nul bytes": lambda text: bytes(5000) + each_line(lambda i, line: f"{line[:7]}\0\0{line[7:]}")(text),
    "no-break spaces": lambda text: text.replace("  ", " \xa0").encode(),
    "mail quoting": each_line(lambda i, line: f"> > {line}  "),
    "indented": each_line(lambda i, line: f"    {line}"),
    "level": each_line(lambda i, line: f"<4>{line}"),
    "dmesg -T": each_line(lambda i, line: f"[Fri Jan  2 03:04:{i % 60:02} 2026] {line}"),
    "dmesg -x": each_line(lambda i, line: f"kern  :warn  : {line}"),
    "syslog": each_line(lambda i, line: f"Jan  2 03:04:{i % 60:02} rack-1 kernel: {line}"),
    "journalctl -o short-iso": each_line(lambda i, line: f"2026-01-02T03:04:05+0100 rack-1 kernel: {line}"),
    "journalctl -o json": each_line(lambda i, line: json.dumps({"PRIORITY": "4", "MESSAGE": line, "_PID": "0"})),
    "docker": each_line(lambda i, line: json.dumps({"log": line + "\r\n", "stream": "stdout"}, separators=",:")),
    "lava": each_line(lambda i, line: "- " + json.dumps({"dt": "2026-01-02T03:04:05", "lvl": "target", "msg": line})),
    "a console server": each_line(lambda i, line: f"2026-01-02T03:04:05.{i:03}Z port7 | {line}"),
    "an unknown prefix": each_line(lambda i, line: f"(ttyS0 +{i * 37}ms) {line}"),
    "another cpu talking": each_line(lambda i, line: f"{line}\nusb 1-{i}: new device number {i}"),
    "two consoles": each_line(lambda i, line: f"{line}\n{line}"),
    "newlines shown as escapes": lambda text: text.replace("\n ", "\\x0a ").encode(),
    "in a string of json": lambda text: json.dumps({"log": text}).replace("/", "\\/").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip in two members": lambda text: gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()),
    "gzip of utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "xz": lambda text: lzma.compress(text.encode()),
}


def tar(members):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()
