"""`disks` and `requests`, against /sys, debugfs and what the lab's driver logged."""
import re
import struct
from collections import Counter

import pytest
from dumps import Copy
from harness import ktinspect, parse, rows
from lab import INCIDENTS

JUNK = struct.pack("<Q", 0xdead000000000100)
SECOND = 10**9


def by_name(disks):
    return {disk["name"]: disk for disk in disks}


def test_disks_are_those_of_sysfs(incident):
    found, files = by_name(incident.rows("disks")), incident.files("disks")
    assert set(found) == {path.split("/")[4] for path in files if path.startswith("/sys/class/")}
    for name, disk in found.items():
        size, device, in_flight = (files[f"/sys/class/block/{name}/{file}"][0] for file in ("size", "dev", "inflight"))
        # Newer kernels have no such file for a disk that cannot have a scheduler.
        (schedulers,) = files.get(f"/sys/block/{disk['partition_of'] or name}/queue/scheduler", ["none"])
        assert (disk["size"], disk["device"]) == (int(size) * 512, device)
        assert disk["scheduler"] == (re.findall(r"\[(.*)\]", schedulers) or ["none"])[0]
        assert [disk[key] for key in ("frozen", "quiesced", "stopped")] == [False] * 3
        # Newer kernels count only accounted requests there. The next test has the others.
        if name not in ("ktfaulty2", "ktfaulty3"):
            assert disk["in_flight"] == sum(map(int, in_flight.split())), name
    assert [found["ktfaulty2p1"][key] for key in ("partition_of", "start", "in_flight")] == ["ktfaulty2", 2048, 1]
    assert [found["dm-0"][key] for key in ("below", "in_flight")] == [["ktfaulty3"], 1]
    # Without its debug information, the types of a module of Linux 5.10 are not known.
    if "-5.10-" not in incident.folder.name or found["dm-0"]["volume"]:
        assert [found["dm-0"][key] for key in ("volume", "suspended")] == ["tenant-volume", False]


def test_requests_are_those_of_debugfs(incident):
    found, disks, truth = incident.rows("requests"), by_name(incident.rows("disks")), Counter()
    for path, lines in incident.files("requests").items():
        disk, *_, file = path.split("/")[5:]
        state = "in_flight" if file == "busy" else "dispatch" if "/hctx" in path else "queued"
        for operation, tag in re.findall(r"op=(\w+),.* \.tag=(-?\d+)", "\n".join(lines)):
            truth[disk, operation.lower(), state, None if tag == "-1" else int(tag)] += 1
    # debugfs shows neither what waits for a flush, nor what BFQ holds.
    hidden = [one for one in found if one["state"] == "flush_wait" or (one["disk"], one["state"]) == ("ktfaulty4", "queued")]
    assert Counter((one["disk"], one["operation"], one["state"], one["tag"]) for one in found if one not in hidden) == truth
    assert [(one["disk"], one["operation"]) for one in found if one["state"] == "flush_wait"] == [("ktfaulty2", "flush")] * 2
    # That queue has only two tags, for which a third request waits.
    assert [one["sector"] for one in found if one["disk"] == "ktfaulty4"] == [7000, 8000]
    assert [one["sector"] for one in found if one["partition"] == "ktfaulty2p1"] == [2048 + 4000]
    for name in (f"ktfaulty{number}" for number in range(5)):
        own = [one for one in found if one["disk"] == name]
        in_flight = sum(one["state"] == "in_flight" for one in own)
        assert [disks[name][key] for key in ("in_flight", "waiting", "oldest_ns")] == [
            in_flight, len(own) - in_flight, own[0]["age_ns"]]
    assert sorted(one["at"] for one in incident.rows("walk request | print at=(void *)this")) == sorted(
        one["address"] for one in found)
    assert sorted(one["disk_name"] for one in incident.rows("walk disk")) == sorted(set(disks) - {"ktfaulty2p1"})


def test_ages_agree_with_the_drivers_log(incident):
    found, log = incident.rows("requests"), (incident.folder / "console.log").read_text(errors="replace")
    crashed = float(re.search(r"([\d.]+)\] Kernel panic", log)[1])
    held = re.findall(r"([\d.]+)\] ktfaulty: (\w+) holds a (\w+) of (\d+) bytes at sector (\d+)", log)
    in_flight = [one for one in found if one["state"] == "in_flight"]
    assert len(held) >= 9
    for (logged, disk, operation, size, sector), one in zip(held, in_flight, strict=True):
        assert (one["disk"], one["operation"], one["bytes"], one["sector"]) == (
            disk, operation, int(size), None if operation == "flush" else int(sector))
        # The ages end at the last tick, and an emulated CPU can lose a while at any point.
        assert abs(one["age_ns"] - (crashed - float(logged)) * SECOND) < SECOND
        assert (one["age_since"] == "submitted") == (disk != "ktfaulty3") and one["timeout_ns"] == 3600 * SECOND
    assert [one["age_ns"] for one in found] == sorted((one["age_ns"] for one in found), reverse=True)


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    made = Copy(INCIDENTS[0], tmp_path_factory.mktemp("disks") / "core")
    yield made
    made.path.unlink()


@pytest.fixture
def edit(copy):
    """Writes bytes at the address that an expression yields, until the test ends."""
    undo = []

    def write(place, data):
        address = copy.address(place)
        undo.append((address, copy.read_at(copy.offsets(address)[0], len(data))))
        copy.write(address, data)

    yield write
    for address, old in reversed(undo):
        copy.write(address, old)


def bare(core, command, status=0):
    return rows("--no-debuginfo", core, command, status=status)


def gendisk(copy, name):
    return f"((struct gendisk *){by_name(bare(copy.original, 'disks'))[name]['address']})"


def request(one):
    return f"((struct request *){one['address']})"


def test_a_request_that_has_no_stamp_is_aged_by_its_timer(copy, edit):
    whole = bare(copy.original, "requests")
    oldest, waiting = whole[0], next(one for one in whole if one["state"] == "queued")
    for one in oldest, waiting:
        edit(f"&{request(one)}->part", bytes(8))
        edit(f"&{request(one)}->io_start_time_ns", bytes(8))
        edit(f"&{request(one)}->start_time_ns", struct.pack("<Q", 1))  # As left by an earlier use.
    found = {one["address"]: one for one in bare(copy.path, "requests")}
    timed, untimed = found[oldest["address"]], found[waiting["address"]]
    assert timed["age_since"] == "timer" and abs(timed["age_ns"] - oldest["age_ns"]) < SECOND / 2
    assert (untimed["age_ns"], list(untimed["unknown"])) == (None, ["age_ns"])


def test_a_request_that_has_ended_is_not_shown(copy, edit):
    oldest, *others = bare(copy.original, "requests")
    edit(f"&{request(oldest)}->ref", bytes(4))
    assert bare(copy.path, "requests") == others


def test_the_summary_names_a_request_only_if_it_is_very_old(copy, edit):
    def hints():
        return [(hint["text"], hint["count"]) for hint in bare(copy.path, "summary")[0]["hints"] if hint["kind"] == "stuck_io"]

    whole, now = bare(copy.original, "requests"), bare(copy.original, "summary")[0]["uptime_ns"]
    edit("&last_jiffies_update", struct.pack("<Q", now + 100 * SECOND))
    ((text, count),) = hints()
    assert text == f"a read request to ktfaulty0 has not completed in {whole[0]['age_ns'] // SECOND + 100} s"
    assert count >= sum(one["age_since"] != "timer" for one in whole)
    edit("&last_jiffies_update", struct.pack("<Q", now))
    for one in whole:
        for stamp in "start_time_ns", "io_start_time_ns":
            edit(f"&{request(one)}->{stamp}", struct.pack("<Q", now - 5 * SECOND))
        edit(f"&{request(one)}->deadline", bytes(8))
    assert hints() == []


@pytest.mark.parametrize("name, place, key", [
    ("ktfaulty1", "&{}->queue->mq_freeze_depth", "frozen"),
    ("ktfaulty1", "&{}->queue->quiesce_depth", "quiesced"),
    ("ktfaulty1", "&((struct blk_mq_hw_ctx *){}->queue->hctx_table.xa_head)->state", "stopped"),
    ("dm-0", "&((struct mapped_device *){}->private_data)->flags", "suspended"),
])
def test_a_queue_that_is_held_up_says_how(copy, edit, name, place, key):
    whole = by_name(bare(copy.original, "disks"))
    edit(place.format(gendisk(copy, name)), b"\1")
    assert by_name(bare(copy.path, "disks")) == {**whole, name: {**whole[name], key: True}}


def test_the_requests_of_a_disk_that_is_being_removed_are_shown(copy, edit):
    node = f"{gendisk(copy, 'ktfaulty0')}->part0->bd_device.p->knode_class.n_node"
    edit(f"&{node}.prev->next", struct.pack("<Q", copy.address(f"{node}.next")))
    edit(f"&{node}.next->prev", struct.pack("<Q", copy.address(f"{node}.prev")))
    assert "ktfaulty0" not in by_name(bare(copy.path, "disks"))
    assert bare(copy.path, "requests") == bare(copy.original, "requests")


@pytest.mark.parametrize("member, data", [
    ("tags[0]->static_rqs", JUNK), ("tags[0]->bitmap_tags.sb.map", JUNK),
    ("tags[0]->bitmap_tags.sb.depth", b"\xff" * 4), ("tags[0]->bitmap_tags.sb.shift", b"\x28"),
])
def test_damaged_tags_cost_only_their_own_disks_requests(copy, edit, member, data):
    disks, requests = by_name(bare(copy.original, "disks")), bare(copy.original, "requests")
    edit(f"&{gendisk(copy, 'ktfaulty0')}->queue->tag_set->{member}", data)
    assert bare(copy.path, "requests", 3) == [one for one in requests if one["disk"] != "ktfaulty0"]
    found, lost = by_name(bare(copy.path, "disks", 3)), ("in_flight", "waiting", "oldest_ns")
    assert set(found["ktfaulty0"].pop("unknown")) == set(lost)
    assert found == {**disks, "ktfaulty0": {**disks["ktfaulty0"], **dict.fromkeys(lost)}}
    assert ktinspect("--no-debuginfo", copy.path, "summary").returncode == 0


def test_a_disk_whose_queue_is_lost_keeps_its_name_and_size(copy, edit):
    whole = by_name(bare(copy.original, "disks"))
    edit(f"&{gendisk(copy, 'ktfaulty1')}->queue", JUNK)
    done = ktinspect("--json", "--no-debuginfo", copy.path, "disks")
    found = by_name(parse(done.stdout))
    damaged, sound = found.pop("ktfaulty1"), whole.pop("ktfaulty1")
    assert (done.returncode, found) == (3, whole)
    assert (damaged["size"], damaged["in_flight"], damaged["scheduler"]) == (sound["size"], None, None)
    assert {"in_flight", "scheduler"} <= set(damaged["unknown"])
