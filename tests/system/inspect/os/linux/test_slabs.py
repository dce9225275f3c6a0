"""`slabs` and the walkers of a cache, against /proc/slabinfo and /sys/kernel/slab."""
import re
import struct
from collections import defaultdict

import pytest
from dumps import PAGE, Copy
from harness import ktinspect, parse, row
from lab import INCIDENTS

LEAKY = 'walk slab_cache | where name == "ktfaulty_session"'
LEAKED = 20000  # The driver allocates 30,000 objects and frees every third.


def by_name(caches):
    return {cache["name"]: cache for cache in caches}


def slabinfo(incident):
    keys = {"active": 1, "total": 2, "stride": 3, "pages": 5, "slabs": 14}
    lines = map(str.split, incident.truth("slabinfo").splitlines()[2:])
    return {words[0]: {key: int(words[at]) for key, at in keys.items()} for words in lines}


def test_caches_are_counted_as_proc_slabinfo_counts_them(incident):
    caches, truth = incident.rows("slabs"), slabinfo(incident)
    assert sorted((cache["name"], cache["stride"]) for cache in caches) == sorted((name, truth[name]["stride"]) for name in truth)
    counts = {name: (own["active"], own["total"], own["slabs"], own["slabs"] * own["pages"] * PAGE)
              for name, own in truth.items()}
    differing = {cache["name"] for cache in caches
                 if (cache["active"], cache["total"], cache["slabs"], cache["bytes"]) != counts[cache["name"]]}
    # The guest opens a few more files, and starts a few more processes, before it crashes.
    assert len(differing) <= len(caches) // 20 and "ktfaulty_session" not in differing
    assert [cache["bytes"] for cache in caches] == sorted((cache["bytes"] for cache in caches), reverse=True)


def test_a_leak_comes_first_with_the_exact_number_of_its_objects(incident):
    first = incident.rows("slabs")[0]
    assert (first["name"], first["object_size"], first["in_use"]) == ("ktfaulty_session", 696, LEAKED)
    assert re.match(r"ktfaulty_session +20\.\d MiB +696 +20000 ", incident.text("slabs").splitlines()[1])


def test_merged_caches_are_named_as_sysfs_links_them(incident):
    groups = defaultdict(set)
    for name, target in re.findall(r"slab/(\S+)' -> '(\S+)'", incident.truth("slab-caches")):
        groups[target].add(name)
    found = {frozenset([cache["name"], *cache["merged"]]) for cache in incident.rows("slabs") if cache["merged"]}
    assert found and found == {frozenset(names) for names in groups.values() if len(names) > 1}


def test_the_walkers_find_each_free_object_once(incident):
    caches = incident.rows("slabs")
    free = [found["at"] for found in incident.rows("walk slab_cache | walk slab_free | print at=(void *)this")]
    assert len(free) == len(set(free)) == sum(cache["total"] - cache["in_use"] for cache in caches)
    leaky = slabinfo(incident)["ktfaulty_session"]
    partial = incident.rows(f"{LEAKY} | walk slab_partial | print objects inuse")
    assert sum(slab["objects"] - slab["inuse"] for slab in partial) == leaky["total"] - leaky["active"]
    assert incident.rows(f"{LEAKY} | walk slab_node | print n=total_objects.counter")[0]["n"] == leaky["total"]


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    made = Copy(INCIDENTS[0], tmp_path_factory.mktemp("slabs") / "core")
    yield made
    made.path.unlink()


@pytest.mark.parametrize("stages, lost", [
    ("walk slab_partial | head 1 | print at=&slab_cache", {"active", "in_use"}),
    ("walk slab_partial | head 1 | print at=&slab_list.next", {"active", "in_use"}),
    ("print at=&cpu_slab", {"in_use"}),
    ("print at=&node[0]", {"active", "in_use", "total", "slabs", "bytes"}),
])
def test_damage_to_a_cache_costs_only_the_counts_that_depend_on_it(copy, stages, lost):
    whole = by_name(parse(ktinspect("--json", "--no-debuginfo", copy.original, "slabs").stdout))
    address = int(row("--no-debuginfo", copy.original, f"{LEAKY} | {stages}")["at"], 16)
    old = copy.read_at(copy.offsets(address)[0], 8)
    copy.write(address, struct.pack("<Q", 0xdead000000000100))
    done = ktinspect("--json", "--no-debuginfo", copy.path, "slabs")
    copy.write(address, old)
    found = by_name(parse(done.stdout))
    damaged, sound = found.pop("ktfaulty_session"), whole.pop("ktfaulty_session")
    assert done.returncode == 3 and found == whole
    assert set(damaged.pop("unknown")) == lost and damaged == {**sound, **dict.fromkeys(lost)}
