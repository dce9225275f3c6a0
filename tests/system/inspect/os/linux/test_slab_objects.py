"""What `whatis` says of a slab object, and of the kernel's poisons."""
import struct

import pytest
from dumps import Copy
from harness import ktinspect, parse, row, rows
from lab import INCIDENTS, PLANTED, lab

LEAKY = "ktfaulty_session"


def slab_rows(found):
    return [fact for fact in found if fact["kind"] == "slab"]


def test_an_objects_state_is_what_a_walk_of_its_whole_cache_gives(incident):
    expected = {}
    # That walk begins with the objects that CPUs hold, on their lists or in sheaves.
    for cache in (LEAKY, "dentry", "kmalloc-192"):
        free = [found["address"] for found in incident.rows(f"objects --free {cache}")]
        expected.update(dict.fromkeys(free[:4] + free[-2:], "free"))
    expected.update({found["address"]: "allocated" for found in incident.rows(f"objects {LEAKY} | head 6")})
    expected.update({thread["address"]: "allocated" for thread in incident.rows("threads | where tid | head 4")})
    found = slab_rows(incident.rows("-c", ";".join(f"whatis {address} + 8" for address in expected)))
    assert {fact["start"]: fact["state"] for fact in found} == expected
    assert {(fact["allocated_by"], fact["freed_by"]) for fact in found} == {(None, None)}


def test_an_object_beside_a_broken_list_of_free_ones_has_no_state(tmp_path):
    copy = Copy(INCIDENTS[0], tmp_path / "core")
    slab = row("--no-debuginfo", copy.original,
               f'walk slab_cache | where name == "{LEAKY}" | walk slab_partial | where objects - inuse > 1 | head 1'
               " | print first=freelist link=freelist+slab_cache->offset")
    for offset in copy.offsets(int(slab["link"], 16)):
        copy.write_at(offset, struct.pack("<Q", 0x4141414141414141))
    first = int(slab["first"], 16)
    neighbour = first + 704 if first % 4096 < 2048 else first - 704
    done = ktinspect("--json", "--no-debuginfo", copy.path, "-c", f"whatis {first:#x}; whatis {neighbour:#x}")
    copy.path.unlink()
    assert done.returncode == 3 and [fact["state"] for fact in slab_rows(parse(done.stdout))] == ["free", None]


@pytest.mark.parametrize("value, expected", [
    (0xdead000000000108, [("LIST_POISON1", 8)]), (0xdead0000000000f0, [("LIST_POISON1", -16)]),
    (0xdead000000000122, [("LIST_POISON2", 0)]), (0xdead00000000012a, [("LIST_POISON2", 8)]),
    (0x6b6b6b6b6b6b6b83, [("POISON_FREE", 0x18)]), (0xa56b6b6b6b6b6b6b, [("POISON_FREE", 0)]),
    (0x6b6b6b6b00000000, []), (0x122, [])])
def test_a_poison_is_named_also_as_the_base_of_an_address(value, expected):
    found = rows("--no-debuginfo", lab(INCIDENTS[0]) / "core.elf", "whatis", hex(value))
    assert [(fact["name"], fact["offset"]) for fact in found if fact["kind"] == "poison"] == expected


@pytest.mark.parametrize("name", [name for name in PLANTED if "freed" in name and "poison" in name])
def test_slubs_tracks_say_who_allocated_and_freed_an_object(name):
    view = "--no-debuginfo", lab(name) / "core.elf"
    panic = rows(*view, "panic", "--full")[0]
    (address,) = {panic["registers"][reg] for reg, named in panic["points_to"].items()
                  if (named["state"], named["offset"]) == ("free", 0)}
    (found,) = slab_rows(rows(*view, "whatis", address))
    assert (found["allocated_by"][0]["function"], found["freed_by"][0]["function"]) == ("ktlab_open", "ktlab_close")
    assert "vfs_write" in {frame["function"] for frame in found["freed_by"]}
    assert found["allocated_tid"] == found["freed_tid"] == panic["tid"]
    assert found["freed_age_ns"] <= found["allocated_age_ns"] < 10 ** 10
