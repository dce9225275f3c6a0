"""`meminfo`, its owners, `zones`, `vmalloc`, `page` and `objects`, against the kernel's own reports."""
import re
import struct
from collections import Counter

import pytest
from dumps import KDUMP, PAGE, Copy
from harness import ktinspect, parse, row, rows
from lab import INCIDENTS, has_option, lab

KIB, MIB = 1 << 10, 1 << 20
# After its reports the guest runs a few more small processes. What they free may stay on a CPU's lists.
DRIFT, FREE_DRIFT = MIB, 8 * MIB
MOVING = re.compile(r"Active|Inactive|Anon.*Pages|Mapped|Dirty|Writeback$|KRecl|Slab|S.*eclaim|KernelStack|PageTables|"
                    r"Committed_AS|VmallocUsed")
JUNK = 0xdead000000000100


def meminfo(incident):
    lines = map(str.split, incident.truth("meminfo").splitlines())
    return {name[:-1]: int(number) * (KIB if unit else 1) for name, number, *unit in lines}


def by_owner(owners):
    return {(owner["kind"], owner["name"]): owner["bytes"] for owner in owners}


def of_kind(owners, *kinds):
    return sum(owner["bytes"] for owner in owners if owner["kind"] in kinds)


def test_meminfo_has_the_lines_of_proc_in_their_order(incident):
    truth, lines = meminfo(incident), incident.rows("meminfo")
    assert [line["name"] for line in lines] == list(truth)
    for line in lines:
        name, found = line["name"], line["bytes"] if line["count"] is None else line["count"]
        bound = FREE_DRIFT if name in ("MemFree", "MemAvailable", "CmaFree") else DRIFT if MOVING.match(name) else 0
        assert abs(found - truth[name]) <= (0 if name == "AnonHugePages" else bound), name
    found = {line["name"]: line["bytes"] for line in lines}
    assert abs(found["MemAvailable"] - found["MemFree"] - truth["MemAvailable"] + truth["MemFree"]) <= DRIFT
    assert found["HugePages_Total"] == truth["Hugetlb"] and truth["AnonHugePages"]


def test_owners_add_up_to_the_total_and_each_kind_to_its_counter(incident):
    truth, owners = meminfo(incident), incident.rows("meminfo", "--owners")
    sizes = [owner["bytes"] for owner in owners]
    assert sum(sizes) == truth["MemTotal"] and sizes == sorted(sizes, reverse=True)
    assert of_kind(owners, "tmpfs") == truth["Shmem"] and of_kind(owners, "hugetlb") == truth.get("Hugetlb", 0)
    mapped = ("vmalloc", *["kernel_stacks"] * has_option(incident.folder.name, "VMAP_STACK"))
    for kinds, name in (("process",), "AnonPages"), (("slab",), "Slab"), (mapped, "VmallocUsed"):
        assert abs(of_kind(owners, *kinds) - truth[name]) <= DRIFT, name
    assert abs(of_kind(owners, "kernel_stacks") - truth["KernelStack"]) <= DRIFT / 4
    assert of_kind(owners, "anonymous") <= DRIFT / 4 and ("tmpfs", "of no known file") not in by_owner(owners)


def test_each_leak_has_its_owner_and_leaked_pages_are_the_remainder(incident):
    owners = incident.rows("meminfo", "--owners")
    sizes = by_owner(owners)
    assert sizes["tmpfs", "/scratch/deleted.log (deleted)"] == 24 * MIB and sizes["tmpfs", "/scratch/hog"] == 10 * MIB
    assert sizes["vmalloc", "ktfaulty_leak_vmalloc [ktfaulty]"] == 16 * MIB
    assert 20 * MIB < sizes["slab", "ktfaulty_session"] < 21 * MIB and 4 * MIB <= sizes["slab", "large kmallocs"] < 7 * MIB
    assert 37 * MIB <= sizes["process", "tenant-memory"] < 38 * MIB
    assert [owner["pid"] for owner in owners if owner["name"] == "tenant-memory"] == incident.pids("tenant-memory")
    # A healthy guest's drivers have up to 2% too.
    assert 0 <= of_kind(owners, "unaccounted") - 48 * MIB < sum(sizes.values()) / 50
    table = incident.text("meminfo", "--owners").splitlines()
    assert len(table) == 23 and f"{len(owners) - 21} more" in table[-1] and "unaccounted" in "".join(table[:5])
    assert len(incident.text(f"meminfo --owners | head {len(owners)}").splitlines()) == len(owners) + 1


def test_pages_that_a_fork_left_shared_are_counted_once(incident):
    (forks,) = incident.rows('meminfo --owners | where name == "tenant-forks"')
    assert forks["count"] == 3 and 16 * MIB <= forks["bytes"] < 16.5 * MIB


def test_a_healthy_machine_has_little_unaccounted_and_no_hint():
    view = ("--no-debuginfo", lab(KDUMP) / "core.d31.zlib")
    owners = rows(*view, "meminfo", "--owners")
    assert of_kind(owners, "unaccounted") < sum(owner["bytes"] for owner in owners) / 50
    assert "low_memory" not in [hint["kind"] for hint in row(*view, "summary")["hints"]]


def test_the_summary_names_who_had_the_memory_when_it_ran_out():
    summary = row("--no-debuginfo", lab("amd64-6.1-qemu-oom+history") / "core.elf", "summary")
    assert 'process "tail" had' in {hint["kind"]: hint["text"] for hint in summary["hints"]}["low_memory"]


def test_zones_are_as_zoneinfo_and_buddyinfo_have_them(incident):
    truth = {}
    for node, name, text in re.findall(r"^Node (\d+), zone +(\w+)\n((?: .*\n)+)", incident.truth("zoneinfo"), re.M):
        pages = {key: PAGE * int(number) for key, number in re.findall(r"^ +(?:pages )?(\w+):? +(\d+)$", text, re.M)[::-1]}
        if pages["present"]:
            truth[int(node), name] = {**pages, "count": PAGE * sum(map(int, re.findall(r"count: +(\d+)", text)))}
    zones, buddyinfo = incident.rows("zones"), incident.truth("buddyinfo").splitlines()
    assert [(zone["node"], zone["name"]) for zone in zones] == list(truth)
    for zone, own, line in zip(zones, truth.values(), buddyinfo, strict=True):
        assert all(zone[key] == own[key] for key in ("min", "low", "high", "spanned", "present", "managed"))
        assert int(zone["start"], 16) == own["start_pfn"] and len(zone["free_blocks"]) == len(line.split()) - 4
        assert abs(zone["free"] + zone["free_on_cpus"] - own["free"] - own["count"]) <= 2 * DRIFT
        assert abs(sum(PAGE * count << order for order, count in enumerate(zone["free_blocks"])) - zone["free"]) <= DRIFT
    counted = sum((Counter(dict(enumerate(zone["free_blocks"]))) for zone in zones), Counter())
    assert Counter(block["order"] for block in incident.rows("walk zone | walk free_block")) == counted


def test_vmalloc_has_the_areas_of_vmallocinfo(incident):
    truth = Counter()
    lines = re.findall(r"^\S+ +(\d+) ([\w.]+)\+\S+( \[\w+\])?(.*)", incident.truth("vmallocinfo"), re.M)
    for size, function, module, rest in lines:
        facts = dict(re.findall(r"(pages|phys)=(\w+)", rest))
        kind = next((word for word in rest.split() if word in ("ioremap", "vmalloc", "vmap")), None)
        truth[function + module, int(size), PAGE * int(facts.get("pages", 0)), kind, int(facts.get("phys", "0"), 16)] += 1
    areas = incident.rows("vmalloc", "--areas")
    found = Counter((area["caller"], area["size"], area["bytes"], area["kind"], int(area["physical"] or "0", 16))
                    for area in areas)
    # Only threads' stacks come and go.
    assert set(found) == set(truth) and {key[2] for key in found if found[key] != truth[key]} <= {4 * PAGE}
    callers = incident.rows("vmalloc")
    assert callers[0] == {"bytes": 16 * MIB, "size": 16 * (MIB + PAGE), "areas": 16, "caller": "ktfaulty_leak_vmalloc [ktfaulty]"}
    assert Counter(area["caller"] for area in areas) == {caller["caller"]: caller["areas"] for caller in callers}


def test_the_objects_of_a_cache_are_those_that_its_driver_kept(incident):
    ids = sorted(int(found["first_word"], 16) for found in incident.rows("objects", "ktfaulty_session"))
    assert ids == [number for number in range(30000) if number % 3]
    (cache,) = incident.rows('slabs | where name == "ktfaulty_session"')
    assert incident.rows("objects --free ktfaulty_session | count")[0]["count"] == cache["total"] - len(ids)


def test_a_sample_of_pages_has_each_kind_as_often_as_meminfo_says(incident):
    step, truth = 127, meminfo(incident)
    sample = incident.rows(f"walk page | where pfn % {step} == 0")
    pages = incident.rows(*(word for page in sample for word in ("-c", f"page {page['address']}")))
    assert [page["pfn"] for page in pages] == [page["pfn"] for page in sample]
    sizes = Counter()
    for page in pages:
        sizes[page["kind"].replace("large_kmalloc", "slab")] += step * PAGE
    free = of_kind(incident.rows("meminfo", "--owners"), "free")
    expected = {"free": free, "anonymous": truth["AnonPages"], "tmpfs": truth["Shmem"], "slab": truth["Slab"],
                "vmalloc": truth["VmallocUsed"], "hugetlb": truth.get("Hugetlb", 0)}
    for kind, size in expected.items():
        assert abs(sizes[kind] - size) <= 3 * (size * step * PAGE) ** 0.5, kind  # three standard deviations
    assert {("tmpfs", "/scratch/deleted.log (deleted)"), ("slab", "ktfaulty_session"),
            ("vmalloc", "ktfaulty_leak_vmalloc [ktfaulty]")} <= {(page["kind"], page["owner"]) for page in pages}
    assert all({"lru", "swapbacked"} <= set(page["flags"]) and page["refcount"] == 1 and page["index"] < 24 * MIB / PAGE
               for page in pages if page["owner"] == "/scratch/deleted.log (deleted)")


def test_every_name_of_a_page_leads_to_it(incident):
    task = "init_task.tasks.next"
    (page,), (walk,) = incident.rows("page", task), incident.rows("translate", task)
    assert (page["kind"], page["owner"], page["pfn"]) == ("slab", "task_struct", int(walk["physical"], 16) // PAGE)
    names = [page["page"], f"--pfn {page['pfn']}", f"--physical {walk['physical']}", f"pfn_to_page(page_to_pfn({page['page']}))",
             f"page_to_virt(virt_to_page({task}))", f"phys_to_virt(virt_to_phys({task}))", f"*virt_to_page({task})"]
    assert [other["page"] for other in incident.rows(*(word for name in names for word in ("-c", f"page {name}")))] == [
        page["page"]] * len(names)
    virtual, physical = incident.rows("-c", f"x {task} 16", "-c", f"x --physical {walk['physical']} 16")
    assert virtual["bytes"] == physical["bytes"]


@pytest.mark.parametrize("words, message", [
    ("page 0", "no physical address"), ("page --pfn 0xfffffffffffff000", "no struct page"),
    ("print page_to_pfn(&init_task)", "not the address of a struct page"), ("objects none", "there is no cache none"),
])
def test_what_is_no_page_or_cache_gets_an_error(words, message):
    done = ktinspect("--no-debuginfo", lab(INCIDENTS[0]) / "core.elf", *words.split())
    assert done.returncode == 1 and message in done.stderr and not done.stdout


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    made = Copy(INCIDENTS[0], tmp_path_factory.mktemp("memory") / "core")
    yield made
    made.path.unlink()


def damaged(copy, place, word, *command, status=3):
    """The command's rows before and after a word is changed. `place` is a pipeline that prints `at`."""
    offsets = copy.offsets(int(rows("--no-debuginfo", copy.original, place)[-1]["at"], 16))
    old = copy.read_at(offsets[0], 8)
    for offset in offsets:
        copy.write_at(offset, struct.pack("<Q", word))
    done = ktinspect("--json", "--no-debuginfo", copy.path, *command, timeout=20)
    for offset in offsets:
        copy.write_at(offset, old)
    assert done.returncode == status, done.stderr
    return rows("--no-debuginfo", copy.original, *command), parse(done.stdout)


def test_a_page_that_waits_in_a_pipe_is_not_taken_for_a_leak(copy):
    buffer = 'walk process | where comm == "tenant-files" | walk file | where fd == 5 | print at=&f_inode->i_pipe->bufs[3]'
    ops = int(rows("--no-debuginfo", copy.original, "print (void *)&anon_pipe_buf_ops")[0]["value"], 16)
    page = int(rows("--no-debuginfo", copy.original, f"{buffer}.page")[0]["at"], 16)
    copy.write(page, struct.pack("<Q", JUNK))
    before, after = ({owner["kind"]: owner["bytes"] for owner in owners if owner["kind"] in ("pipes", "unaccounted")}
                     for owners in damaged(copy, f"{buffer}.ops", ops, "meminfo", "--owners", status=0))
    copy.write(page, bytes(8))
    assert after == {"pipes": before.get("pipes", 0) + 4096, "unaccounted": before["unaccounted"] - 4096}


UNREAD = "(with owners that cannot be read)"


@pytest.mark.parametrize("place, lost, changed", [
    ('walk slab_cache | where name == "ktfaulty_session" | print at=&node[0]', "ktfaulty_session", {UNREAD, "large kmallocs"}),
    ('walk task | where comm == "tenant-memory" | print at=&mm', "tenant-memory", {UNREAD, "of no known process"}),
    ('walk vmap | where vm && vm->nr_pages == 256 | print at=&vm', None, {"ktfaulty_leak_vmalloc [ktfaulty]"}),
])
def test_damage_to_an_owner_costs_only_that_and_never_passes_for_a_leak(copy, place, lost, changed):
    before, after = map(by_owner, damaged(copy, place, JUNK, "meminfo", "--owners"))
    differing = {key for key in {*before, *after} if before.get(key) != after.get(key)}
    (unaccounted,) = (key for key in before if key[0] == "unaccounted")
    assert {name for kind, name in differing if kind not in ("unaccounted", "page_tables")} <= {lost, *changed}
    if lost:
        assert lost not in [name for _, name in after] and sum(after.values()) == sum(before.values())
        assert after[unaccounted] - before[unaccounted] <= 8 * PAGE  # a lost process's upper page tables
    else:
        assert after[unaccounted] is None


def test_what_sockets_hold_comes_out_of_the_remainder(copy):
    place = "walk zone | head 1 | print at=(void *)&tcp_memory_allocated"
    before, after = damaged(copy, place, 16 * MIB // PAGE, "meminfo", "--owners", status=0)
    assert 15 * MIB < of_kind(after, "sockets") <= 17 * MIB
    assert of_kind(after, "sockets", "unaccounted") == of_kind(before, "sockets", "unaccounted")


def test_damage_costs_meminfo_only_the_lines_that_depend_on_it(copy):
    place = "walk zone | head 1 | print at=&zone_pgdat->nr_zones"
    before, after = damaged(copy, place, 1 << 30, "meminfo")
    assert [(new["name"], new["bytes"]) for old, new in zip(before, after, strict=True) if old != new] == [("MemAvailable", None)]


def test_a_mapping_with_a_corrupt_end_does_not_make_the_walk_long(copy):
    place = 'walk task | where comm == "tenant-forks" | walk vma | where anon_vma | head 1 | print at=&vm_end'
    before, after = map(by_owner, damaged(copy, place, 1 << 63, "meminfo", "--owners"))
    assert before["process", "tenant-memory"] == after["process", "tenant-memory"]


def test_pages_are_found_though_an_older_vmcoreinfo_lacks_the_size_of_a_section(copy):
    notes, words = copy.read_at(0, 2 * PAGE), ("-c", "page init_task.tasks.next", "-c", "meminfo --owners")
    copy.edit_notes(rb"SECTION_SIZE_BITS", b"SOMETHING_ELSE___")
    found = rows("--no-debuginfo", copy.path, *words)
    copy.write_at(0, notes)
    assert found == rows("--no-debuginfo", copy.original, *words)
