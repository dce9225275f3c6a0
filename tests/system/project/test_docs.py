"""The documentation's examples, run as they are written."""
import os
import re
import sys

from harness import BUILD, LIMIT, ROOT, must
from lab import lab

ENVIRONMENT = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}", "KT": str(ROOT), "MAKEFLAGS": "-j2"}


def blocks(page):
    """Each block of code, with its language and the text before it."""
    return re.findall(r"(.*?)^```(\w*)\n(.*?)^```$", (ROOT / page).read_text(), re.S | re.M)


def words(line):
    """Less the numbers and folders, which differ from run to run."""
    return re.sub(r"0x\w+|\d+|\S*/", "", line).split()


def follow(page, folder):
    """Save its files and run its commands. Each line of output that it shows must be among theirs."""
    output, shown = "", 0
    for before, language, text in blocks(page):
        if name := re.search(r"Save this\s+as\s+`(.*?)`:\s*$", before):
            (folder / name[1]).write_text(text)
        elif language == "sh":
            output = must("timeout", LIMIT, "bash", "-ec", text, cwd=folder, env=ENVIRONMENT, timeout=2 * LIMIT)
        else:
            assert [line for line in text.splitlines() if words(line) not in map(words, output.splitlines())] == [], output
            shown += 1
    assert shown


def test_the_tutorial_of_a_port(tmp_path):
    follow("docs/tutorial-port.md", tmp_path)


def test_the_tutorial_of_a_vmcore(tmp_path):
    for name in ("core.d31.zlib", "vmlinux", "ktlab.ko"):
        (tmp_path / name).symlink_to(lab("amd64-6.1-kdump-oops") / name)
    follow("docs/tutorial-vmcore.md", tmp_path)
    assert "ktlab_complete" in (tmp_path / "crash.html").read_text()


def test_the_readmes_commands_on_a_core_a_log_and_a_vmcore(core, tmp_path):
    (tmp_path / "build").mkdir()
    for name, real in {"build/ktinspect": BUILD / "ktinspect", "build/demo": core.parent,
                       "vmcore": lab("amd64-6.1-kdump-sysrq+incidents") / "core.d31.zlib",
                       "vmlinux": lab("amd64-6.1-kdump-sysrq+incidents") / "vmlinux"}.items():
        (tmp_path / name).symlink_to(real)
    lines = [line for _, language, text in blocks("README.md") if language == "sh" for line in text.splitlines()
             if re.match(r"build/ktinspect (build/demo|vm)(?!core gdb)", line)]
    assert len(lines) > 5 and all(must("bash", "-c", line, cwd=tmp_path) for line in lines)


def test_the_librarys_examples(core, tmp_path):
    examples = {language: text for _, language, text in blocks("docs/library.md")}
    must("gcc", "-xc", "-", f"-I{ROOT}/inspect/include", "-xnone", BUILD / "libktinspect.so.1", f"-Wl,-rpath,{BUILD}", "-o",
         tmp_path / "example", input=examples["c"])
    assert "demo_null_deref" in must(tmp_path / "example", core)
    paths = {"PYTHONPATH": ROOT / "macros", "KTINSPECT_LIBRARY": BUILD / "libktinspect.so.1"}
    assert must(sys.executable, "-B", "-c", examples["python"], core, env=paths).startswith("8\n1 idle/0\n")


def test_every_link_leads_somewhere():
    def anchors(path):
        return {re.sub(r"[^\w\- ]", "", title).replace(" ", "-").lower()
                for title in re.findall(r"^#+ (.*)", path.read_text(), re.M)}

    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(page, (page.parent / path) if path else page, anchor) for page in pages
             for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)",
                                            re.sub(r"(?s)```.*?```", "", page.read_text()))]
    assert [link for link in links if not link[1].exists() or (link[2] and link[2] not in anchors(link[1]))] == []
    assert set(pages[1:]) <= {to for page, to, _ in links if page == pages[0]}
