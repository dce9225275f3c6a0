"""The report, as Chromium shows it. Every page must also make no request and leave no complaint."""
import os
import re
import shutil
import time

import pytest
from apple import record, saved, stackshot, task, thread, version_2, waits
from browser import DRAWN, Browser
from harness import KTINSPECT, ROOT, ktinspect, must, row, rows
from lab import INCIDENTS, lab

MUTEX, CONDITION, SWITCH = 1, 13, 0x1400000
MARKUP = "</script><img src=x onerror=alert(1)><!--<script>&amp;"
OOPS = """[    1.500000] Kernel panic - not syncing: {message}
[    1.500001] CPU: 0 PID: 1 Comm: init Not tainted 6.1.0 #1
[    1.500002] Call Trace:
[    1.500003]  do_exit+0x10/0x20 {place}
[    1.500004] ---[ end Kernel panic - not syncing: {message} ]---
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def report(browser, tmp_path):
    def show(target, *options, status=0, **view):
        done = ktinspect(target, "report", "-o", tmp_path / "report.html", *options, cwd=ROOT)
        assert done.returncode == status, done.stderr
        browser.open(tmp_path / "report.html", **view)
        return browser

    yield show
    assert browser.requests() == [(tmp_path / "report.html").as_uri()] and not browser.complaints()


def sections(page):
    return " ".join(page.each("section", "it.id"))


def first_number(page, selector):
    return int(page.texts(selector)[0].split()[0].replace(",", ""))


def test_a_core_has_every_section_and_they_agree_with_the_commands(report, tour):
    page, panic = report(tour, "--source", ROOT), row(tour, "panic")
    assert sections(page).replace(" waits", "") == "cause cpus timeline stacks account flame sysctls log"
    assert page.texts("h1") == [panic["message"]] and not page.texts("#warnings")
    assert page.texts("#cause .place") == [f"{frame['file']}:{frame['line']}" for frame in panic["frames"]]
    caller = panic["frames"][1]
    assert page.texts("#cause .here .code") == [(ROOT / caller["file"]).read_text().split("\n")[caller["line"] - 1]]
    assert page.texts("#cpus .lead") == page.texts("#account .usage:first-child td:first-child") == [f"CPU {n}" for n in range(4)]
    assert first_number(page, "#stacks .count") == len(rows(tour, "threads"))
    assert first_number(page, "#timeline .count") == len(rows(tour, "trace"))
    assert first_number(page, "#flame .legend") == rows(tour, "profile")[0]["total"]

    page.type("#sysctls input", "kern.host")
    assert page.texts("#sysctls td")[:2] == ["kern.hostname", "example"]

    def width_of(name):
        return page.each("#flame g", f"it.textContent.startsWith('{name} ') * it.querySelector('rect').width.baseVal.value")

    assert max(width_of("scenario_main")) < max(width_of("all"))
    page.each("#flame g", "it.textContent.startsWith('scenario_main ') && it.classList.add('wanted')")
    page.click("#flame .wanted rect")
    assert max(width_of("scenario_main")) == max(width_of("all")) > 1000
    page.click("#flame .tool")
    assert max(width_of("scenario_main")) < max(width_of("all")) and page.texts("#flame .count") == ["All samples"]

    page.each(".flame", "it.focus()")
    page.press("ArrowUp", "ArrowUp", "ArrowDown", "ArrowUp")
    (box,) = page.texts("#flame .readout")
    page.press("Enter")
    assert not box.startswith("all ") and page.texts("#flame .count") == [f"Zoomed to {box}"]
    page.press("Escape")
    assert page.texts("#flame .count") == ["All samples"] and page.each(".flame:focus", "1")


def test_a_deadlocks_page_leads_from_the_finding_to_the_line_where_a_thread_blocks(report, crashed):
    core = crashed("deadlock") / "core.vmcore"
    page, findings = report(core, "--source", ROOT), rows(core, "why")
    assert page.texts(".findings .text") == [finding["text"] for finding in findings]
    assert page.texts(".findings .evidence") == findings[0]["evidence"] and "Waits" in page.texts(".findings a")

    wait = next(wait for wait in rows(core, "waits") if wait["deadlock"])
    frames = row(core, "bt", wait["tid"])["frames"]
    page.click(".cycle .node")
    assert page.texts(".cycle .place") == [f"{frame['file']}:{frame['line']}" for frame in frames]
    (line,) = page.texts(".cycle .here .code")
    blocked = frames[[frame["function"] for frame in frames].index("mutex_lock") + 1]
    assert line == (ROOT / blocked["file"]).read_text().split("\n")[blocked["line"] - 1]
    page.press("Enter")
    assert not page.texts(".cycle .place")

    caller = next(frame for frame in frames if frame["function"] == "mutex_lock")
    for text in (f"mutex_lock+{caller['offset']:#x} ", f"mutex_lock+{caller['offset']:#x}/0x200", caller["pc"], wait["object"],
                 f"{caller['file']}:{caller['line']}", wait["symbol"], f"{wait['name']} ({wait['tid']})",
                 "schedule ‹ mutex_lock", "state:D", "state:blocked"):
        page.type("#stacks input", text)
        assert 0 < first_number(page, "#stacks .count") < len(rows(core, "threads")), text
        assert f"{wait['name']} ({wait['tid']})" in " ".join(page.texts("#stacks .who")), text

    page.drag("#stacks .activity", 0.01, 0.2)
    assert page.evaluate("String(getSelection())") and not page.texts("#stacks [open]")


def test_a_linux_page_has_the_host_the_date_and_the_owners_of_memory(report):
    core = lab(INCIDENTS[0]) / "core.d31.lzo"
    page, system = report(core, "--no-debuginfo", "--events", 1), row(core, "--no-debuginfo", "system")
    facts = dict(zip(page.texts("header dt"), page.texts("header dd")))
    assert facts["Host"] == system["hostname"]
    assert facts["Crashed"] == time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(system["crashed_at"]))

    owners = rows(core, "--no-debuginfo", "meminfo", "--owners")[:10]
    shown = page.each("#memory .usage:last-child tbody tr", "[it.firstChild.textContent, it.lastChild.firstChild.data]")
    assert shown == [[f"{owner['bytes'] / 2 ** 20:.1f} MiB", owner["name"]] for owner in owners]
    assert f"add up to {system['memory_total'] / 2 ** 20:.1f} MiB" in page.texts("#memory .legend")[0]


def test_a_fault_has_its_instruction_and_is_listed_once(report, core):
    page = report(core)
    assert page.texts(".instruction code") == [row(core, "panic")["instruction"]["text"]] and not page.texts("#cause h3")


def test_a_note_gives_no_advice_that_needs_the_command_line(report, tour, tmp_path):
    def notes(page):
        page.each("footer details", "it.open = true")
        page.evaluate(DRAWN)
        return " ".join(page.texts(".notes, footer dd"))

    trace = saved(tmp_path, version_2([record(1000, 0x1000004)]))
    assert "--codes" in ktinspect(trace, "trace").stderr
    text = notes(report(trace))
    assert "events have no names" in text and "--" not in text and "`" not in text
    text = notes(report(tour, "--no-debuginfo"))
    assert "made without the kernel image" in text and "other instances: " in text and "--" not in text


def test_a_narrow_dark_page_fits_its_window(report, tour):
    page = report(tour, "--source", ROOT, width=360, scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.each("body", "getComputedStyle(it).backgroundColor.match(/\\d+/g).every(part => part < 64)") == [True]


def test_a_linux_dump_has_its_changed_sysctls_and_a_log_to_search(report):
    core = lab("amd64-6.1-qemu-irq") / "core.elf"
    page, log = report(core), [line["text"] for line in rows(core, "log")]
    assert sections(page).replace(" waits", "") == "cause cpus memory timeline stacks account sysctls log"
    page.each("#sysctls .more:not([hidden])", "it.click()")
    names = page.texts("#sysctls td:first-child")
    assert "vm.swappiness" in names and not {"kernel.threads-max", "net.ipv4.tcp_mem", "vm.min_free_kbytes"} & set(names)
    page.type("#sysctls input", "threads-max ")
    assert page.texts("#sysctls details td:first-child") == ["kernel.threads-max"]
    page.type("#sysctls input", " ")
    assert first_number(page, "#sysctls .count") == len(rows(core, "sysctl", "--changed"))
    assert page.texts("#log .code")[-1] == log[-1]

    page.type("#log input[type=search]", "[MEM 0x")
    found = [line for line in log if "[mem 0x" in line.lower()]
    assert page.texts("#log .code") == found and set(page.texts("#log mark")) == {"[mem 0x"}
    page.each("#log .line:first-child", "it.click()")
    assert page.texts("#log .here .code, #log .here + .line .code") == log[log.index(found[0]):][:2]

    page.click("#log .tool")
    assert page.texts("#log .code") == found
    query = "Kernel command line:"
    page.type("#log input[type=search]", query)
    page.drag("#log .code", 0.05, 0.5)
    assert page.evaluate("String(getSelection())") and len(page.texts("#log .line")) == 1
    page.click("#log .index")
    (box,) = page.each("#log .here:focus", "it.getBoundingClientRect().toJSON()")
    assert page.evaluate(f"!!document.elementFromPoint({box['x'] + 50}, {box['y'] + 5})?.closest('.here')")
    assert page.each("#log input[type=search]", "it.value") == [query] and len(page.texts("#log .line")) > 100
    page.each("#log .more", "(it.focus(), it.click())")
    assert page.each("#log .line:focus", "1") == [1]


def test_source_that_was_built_elsewhere_is_found_and_is_marked_if_newer(report, tmp_path):
    core = lab("amd64-6.1-qemu-irq") / "core.elf"
    frame = rows(core, "panic")[0]["frames"][0]
    assert frame["file"].startswith("/") and frame["module"] == "ktlab"
    (tmp_path / "ktlab").mkdir()
    (tmp_path / "ktlab/ktlab.c").write_text("".join(f"line {n}\n" for n in range(1, 1000)))
    page = report(core, "--source", tmp_path, "--events", 1)
    assert page.texts("#cause .code") == [f"line {frame['line'] + n}" for n in range(-5, 6)]
    assert "newer than the kernel image" in page.texts(".source .notice")[0]


def test_the_timeline_zooms_and_keeps_times_exact(report, tmp_path):
    start = 2 ** 55 + 1
    events = [record(start + 1000 * n, 0x1000004, args=[n], cpu=n % 2) for n in range(6000)]
    page = report(saved(tmp_path, version_2(events)), "--timebase", "1/1", "--events", 1001)
    assert sections(page) == "timeline" and "last 1,001 events" in page.texts("#timeline .legend")[0]
    assert page.texts("#timeline td")[0].replace(".", "") == str(start + 5999000)

    (whole,) = page.each("canvas", "it.toDataURL()")
    page.click("[title='Zoom in']")
    assert page.texts("#timeline .count") == ["501 events in 500 µs"] and page.each("canvas", "it.toDataURL()") != [whole]
    page.drag("canvas", 0.3, 0.4)
    assert 50 <= first_number(page, "#timeline .count") <= 56
    assert start + 5680000 < int(page.texts("#timeline td")[0].replace(".", "")) < start + 5700000
    page.click("[title='Show all']")
    assert page.texts("#timeline .count") == ["1,001 events in 1 ms"]


def test_a_thread_has_a_bar_only_where_the_events_bear_it_out(report, tmp_path):
    """The switch from 9 to 7 is missing."""
    events = [record(1000, SWITCH, 7, [0, 8]), record(2000, SWITCH, 8, [0, 9]), record(3000, SWITCH, 7, [0, 8])]
    page = report(saved(tmp_path, version_2(events)), "--timebase", "1/1")
    page.drag("canvas", 0.25, 0.25)
    assert page.texts("#timeline .readout") == ["(8) for 1 µs"]
    page.drag("canvas", 0.75, 0.75)
    assert page.texts("#timeline .readout") == [""]


def test_five_thousand_threads_stay_quick_and_can_all_be_found(report, tmp_path):
    """Threads 1 and 2 are deadlocked, and each of the rest waits for the one before."""
    threads = [thread(tid, name=f"worker-{tid}", kernel=[0x1000 + tid, 0x2000]) for tid in range(1, 5001)]
    chain = waits(*((tid, MUTEX, 0x100 * tid, tid - 1 or 2) for tid in range(1, 5001)))
    began = time.monotonic()
    page = report(saved(tmp_path, stackshot(task(1, "many", *threads, chain))))
    assert time.monotonic() - began < 20 and page.evaluate("document.querySelectorAll('*').length") < 2000
    assert sections(page) == "waits stacks account"
    assert page.texts(".cycle .node:not(.object)") == ["worker-1 (1)", "worker-2 (2)"]
    assert page.texts(".tree .node:not(.object)")[:2] == ["worker-3 (3)", "worker-4 (4)"]

    assert page.texts("#stacks .count") == ["5,000 threads in 5,000 groups"]
    page.click("#stacks .more")
    assert len(page.texts("#stacks summary")) > 50 and page.each("#stacks details:nth-child(13) > :focus", "1")
    page.type("#stacks input", "4321")
    assert page.texts("#stacks .who") == ["worker-4321 (4321)"]


def test_a_tid_is_found_before_a_name_and_the_longest_chain_comes_first(report, tmp_path):
    """Two threads wait for 1. Only one waits for 2500, but it is the first of a chain of three."""
    threads = [thread(tid, name="job" if tid == 2500 else f"job-2500-{tid}", kernel=[0x1000 + tid])
               for tid in (*range(1, 7), 2500)]
    chains = waits(*((tid, MUTEX, 0x100 * owner, owner) for tid, owner in {2: 1, 3: 1, 4: 2500, 5: 4, 6: 5}.items()))
    page = report(saved(tmp_path, stackshot(task(1, "p", *threads, chains))))
    assert page.texts(".graph > .node") == ["job (2500)", "job-2500-1 (1)"]
    assert [text.split("holds up ")[1] for text in page.texts(".graph > span.faint")] == ["3 threads", "2 threads"]
    page.type("#stacks input", "2500")
    assert page.texts("#stacks .who")[:2] == ["job (2500)", "job-2500-1 (1)"]


def test_one_user_address_in_two_processes_is_two_objects(report, tmp_path):
    tasks = [task(pid, "p", thread(pid), thread(pid + 1), waits((pid, CONDITION, 0x7000, 0), (pid + 1, CONDITION, 0x7000, 0)))
             for pid in (10, 20)]
    page = report(saved(tmp_path, stackshot(*tasks)))
    assert page.each("#waits .object", "it.parentNode.querySelectorAll('li').length") == [2, 2]


def test_text_from_a_log_stays_text(report, tmp_path):
    text = OOPS.format(message=MARKUP + "BAD\u202e", place="").encode().replace(b"BAD", b"\xff\xc0")
    page = report(saved(tmp_path, text))
    assert sections(page) == "cause cpus"
    assert page.texts("h1") == [f"Kernel panic - not syncing: {MARKUP}\ufffd\ufffd\\u202e"]
    assert MARKUP in page.texts("#data-text")[0] and not page.texts("img")


def test_text_from_a_core_and_its_image_stays_text(report, tour, tmp_path):
    data, memory = tour.read_bytes(), int(re.search(r"LOAD +(\w+)", must("readelf", "-lW", tour))[1], 16)
    saved(tmp_path, (tour.parent / "kernel.elf").read_bytes().replace(b"scenario_main", b"</template><i"), "kernel.elf")
    page = report(saved(tmp_path, data[:memory] + data[memory:].replace(b"online", b"<img/>")))
    for section in ("cause", "stacks", "flame"):
        assert "</template><i" in page.texts(f"#{section}")[0]
    assert "cpu 0 is <img/>" in page.texts("#log .code") and not page.texts("img")


def test_the_name_of_a_thread_stays_text(report, tmp_path):
    threads = [thread(tid, name=MARKUP, kernel=[0x1000]) for tid in (1, 2)]
    page = report(saved(tmp_path, stackshot(task(1, "p", *threads, waits((1, MUTEX, 0x100, 2))))))
    assert page.each("section", f"it.textContent.includes('{MARKUP}')") == [True] * 3 and not page.texts("img")


def test_the_policy_would_stop_markup_that_got_in(browser, tmp_path):
    ktinspect(saved(tmp_path, stackshot()), "report", "-o", tmp_path / "report.html")
    saved(tmp_path, b"window.ran = true", "other.js")
    with open(tmp_path / "report.html", "a") as file:
        file.write('<script>window.ran = true</script><script src="other.js"></script><img src=x onerror="window.ran = true">')
    browser.open(tmp_path / "report.html")
    assert browser.texts("h1") == ["Stackshot"] and not browser.evaluate("window.ran")
    assert {each["entry"]["source"] for each in browser.complaints()} == {"security"}


def test_a_partial_answer_says_what_is_missing(report, tour, tmp_path):
    cut = saved(tmp_path, tour.read_bytes()[:tour.stat().st_size // 8])
    page = report(cut, status=3)
    assert page.texts("h1") == ["the tour is over"] and "This report is partial" in page.texts("#warnings")[0]
    assert ktinspect(cut, "trace").stderr.splitlines()[-1].removeprefix("ktinspect: ") in page.texts("#timeline .notice")[0]


def test_the_page_warns_of_an_image_that_was_forced(report, tour, tmp_path):
    build_id = bytes.fromhex(row(tour, "summary")["build_id"])
    other = saved(tmp_path, (tour.parent / "kernel.elf").read_bytes().replace(build_id, build_id[::-1]))
    assert "of another build" in report(tour, "-k", other, "--force").texts("#warnings")[0]


def test_a_page_that_is_cut_short_still_has_the_summary(report, tour, tmp_path):
    page, path = report(tour), tmp_path / "report.html"
    assert "needs JavaScript" not in page.evaluate("document.body.innerText")
    for size in (path.stat().st_size - 100, path.stat().st_size - 20000):
        os.truncate(path, size)
        page.open(path)
        assert "the whole of this file" in page.evaluate("document.body.innerText") and not sections(page)
        assert "Panic    the tour is over" in page.evaluate("document.body.innerText")


def test_source_comes_only_from_regular_source_files_in_a_tree_that_was_named(tour, tmp_path):
    def is_quoted(target, *options, source=("--source", ".")):
        done = ktinspect(target, "report", "-o", "-", *options, *source, cwd=tree)
        assert done.returncode == 0, done.stderr
        return "SECRET" in done.stdout

    tree, secret = tmp_path / "tree", "SECRET\n" * 1000
    source = tree / row(tour, "panic")["frames"][1]["file"]
    source.parent.mkdir(parents=True)
    source.write_text(secret)
    assert is_quoted(tour) and is_quoted(tour.parent / "console.log", "-k", tour.parent / "kernel.elf")
    assert not any(is_quoted(tour, source=words) for words in ([], ["--no-source"], ["--source", ROOT]))

    log = saved(tmp_path, OOPS.format(message="no", place=f"{source.relative_to(tree)}:5").encode())
    assert row(log, "panic")["frames"][0]["line"] == 5 and not is_quoted(log)

    for other in (tmp_path / "tree-beside.c", tree / "id_rsa", tree / ".hidden.c"):
        shutil.move(source.resolve(), other)
        source.unlink(missing_ok=True)
        source.symlink_to(other)
        assert not is_quoted(tour)
    source.unlink()
    source.write_text(secret * 2000)
    assert not is_quoted(tour)
    source.unlink()
    os.mkfifo(source)
    assert not is_quoted(tour)


def test_a_linux_page_has_no_root_only_sysctl_and_no_secret_of_the_boot_line_or_of_init(tmp_path):
    data = (lab("amd64-6.1-qemu-irq") / "core.elf").read_bytes()
    for old, new in {b"console=ttyS0 panic=0 sysrq_always_enabled": b"panic=30 site=tangerine db.pw=mango -- fig",
                     b"sysrq always enabled.": b"dracut site=tangerine", b"BIOS-provided physical": b"logging in with mango:",
                     b"TERM=linux": b"DB=papayas"}.items():
        assert len(old) == len(new) and old in data
        data = data.replace(old, new)
    core = saved(tmp_path, data)
    words = ["-k", lab("amd64-6.1-qemu-irq") / "vmlinux", core, "report", "--events", 1, "-o", "-"]
    page, whole = must(KTINSPECT, *words), must(KTINSPECT, *words, "--with-secrets")
    for secret in ("tangerine", "mango", "-- fig", "papayas", '"net.core.bpf_jit_limit","value":"5'):
        assert secret in whole and secret not in page
    assert "Command line: panic=30 site=[hidden] db.pw=[hidden] -- [hidden]" in page and '"vm.swappiness","value":"17"' in page


def test_a_password_is_hidden_in_a_panics_message_and_in_the_summarys_text(tmp_path):
    log = saved(tmp_path, OOPS.format(message="cannot mount smb://ann:mango@nas with password=papaya", place="").encode())
    page = must(KTINSPECT, log, "report", "-o", "-")
    assert "smb://[hidden]@nas with password=[hidden]" in page and not re.search("mango|papaya", page)


@pytest.mark.parametrize("words", [[], ["-o", "-", "--source", "/no/such"], ["-o", "-", "--events", "x"], ["-o", "-", "more"]])
def test_bad_usage_writes_nothing(tour, words):
    done = ktinspect(tour, "report", *words)
    assert (done.returncode, done.stdout) == (2, "")
