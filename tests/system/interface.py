"""What programs may rely on, one name a line. Run it to add the new names to tests/data/interface.txt."""
import lzma
import re
import tempfile

from harness import KTINSPECT, ROOT, ktinspect, must, parse, rows
from lab import lab

LISTED = ROOT / "tests/data/interface.txt"
HEADERS = {*ROOT.glob("stub/include/kt/*.h"), *ROOT.glob("stub/include/kt/arch/*.h"), *ROOT.glob("ports/include/kt/*.h"),
           ROOT / "inspect/include/ktinspect.h"} - {ROOT / "stub/include/kt/args.h"}
FUNCTION = r"^(?:static inline |typedef )?([a-zA-Z][^#;(){}=]*?)\b((?:kt|ktinspect)_\w*[^_\W])\(([^;{]*?)\)\s*[;{K]"
OPTION = r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-zA-Z]\b)"

COMMON = ["summary", "panic --locals --full", "log", "threads", "bt --locals --full", "stacks", "waits", "account",
          "account --by cpu", "sysctl", "print 1", "walk", "help bt", "frame"]
ON_LIBKT = [*COMMON, "trace", "trace --latency", "profile", "stackshot", "corpses", "sym kt_tracing", "memory kt_tracing",
            "memory --words kt_tracing", "type struct kt_ring", "whatis kt_tracing", "search -n 1 0", "save -o /dev/null",
            "report -o /dev/null"]
ON_LINUX = [*COMMON, "trace -n 1", "modules", "translate init_task", "walk task | count"]


def declarations():
    """Each function with its types, each member of a structure, and each other public name."""
    for header in HEADERS:
        text = re.sub(r"/\* ---- The rest is libkt's own.*", "", header.read_text(), flags=re.S)
        text = re.sub(r"(?m)^.*; +/\* libkt's own.*$|(?s:\t/\* libkt's own\. \*/.*?(?=^}))", "", text)
        text = re.sub(r"(?sm)(Its members are libkt's own\. \*/\n).*?^}", r"\1", text)
        text = re.sub(r"(?s)/\*.*?\*/|KT_(BEGIN|END)_DECLS", "", text)
        for result, name, parameters in re.findall(FUNCTION, text, re.M):
            types = [re.sub(r"(?<=[ *])\w+(?=$|\[)", "", each.strip()).strip() for each in parameters.split(",")]
            yield " ".join(f"function {name} {result}({', '.join(types)})".split())
        for tag, body in re.findall(r"^struct (kt_\w+) {(.*?)^}", text, re.S | re.M):
            for names in re.findall(r"\(\*(\w+)\)\([^;]*;|(\w+)(?:\[[^]]*\])?[,;]", body):
                yield f"member {tag}.{''.join(names)}"
        # What a macro expands to is not shown to its user.
        text = re.sub(r"(?m)^(#define \w+)(?:.*\\\n)*.*", r"\1", text)
        for name in re.findall(r"\b(?:KT|KTINSPECT|kt_command)_\w*[^_\W]\b(?<!_H)", text):
            yield f"name {name}"


def commands():
    yield from (f"option {option}" for option in re.findall(OPTION, must(KTINSPECT, "--help").split("Exit status")[0]))
    for listed in rows("help"):
        (command,) = rows("help", listed["name"])
        yield from (f"command {name}" for name in (command["name"], command["alias"]) if name)
        yield from (f"key {command['name']}.{column['name']}" for column in command["columns"] or [])
        words = [command["usage"], command["details"], *(text for each in command["options"] for text in each.values())]
        yield from (f"option {command['name']} {option}" for option in re.findall(OPTION, " ".join(map(str, words))))


def keys(found, path):
    """Other nested keys are the kernel's own names."""
    for key, inner in found.items():
        yield f"key {path}.{key}"
        if key in ("frames", "levels", "hints", "members") and inner:
            yield from keys(inner[0], f"{path}.{key}")


def answers():
    with tempfile.NamedTemporaryFile() as core:
        core.write(lzma.decompress((ROOT / "tests/data/v1/core.vmcore.xz").read_bytes()))
        core.flush()
        for target, lines in ((core.name, ON_LIBKT), (lab("amd64-6.1-kdump-oops") / "core.elf", ON_LINUX)):
            for row in parse(ktinspect("--json", "--no-debuginfo", target, "-c", ";".join(lines)).stdout):
                yield from keys(row, row["command"])
    for row in rows("triage", ROOT / "tests/logs/freebsd.log"):
        yield from keys(row, "triage")


def interface():
    """A key is public only once the manual shows it."""
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    shown = set(re.findall(r'[`"](\w+)[`"]', manual))
    return {line for line in (*declarations(), *commands(), *answers())
            if not line.startswith("key ") or line.rpartition(".")[2] in shown}


if __name__ == "__main__":
    LISTED.write_text("".join(f"{line}\n" for line in sorted(interface() | set(LISTED.read_text().splitlines()))))
