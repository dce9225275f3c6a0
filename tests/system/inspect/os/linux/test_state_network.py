"""`interfaces` and `sockets`, against ip, ss and /proc/net."""
import re
import struct
from collections import Counter

import pytest
from dumps import PAGE, Copy
from harness import ktinspect, parse, row, rows
from lab import INCIDENTS

JUNK = struct.pack("<Q", 0xdead000000000100)
COMPARED = ("protocol", "state", "receive_queue", "send_queue", "local", "remote", "inode", "peer", "pid", "process", "fd")


def namespaces(incident):
    """The first namespace, and the other that has sockets."""
    numbers = dict(re.findall(r"/proc/(\d+)/ns/net' -> 'net:\[(\d+)\]", incident.truth("task-fds")))
    return [int(numbers[str(pid)]) for pid in incident.pids("tenant-sockets")]


def ip_address(text):
    for block in re.split(r"\n(?=\d)", text):
        index, name, flags, mtu = re.match(r"(\d+): (\S+): <(\S+)> mtu (\d+)", block).groups()
        yield {"index": int(index), "name": name, "up": "UP" in flags.split(","), "mtu": int(mtu),
               "hardware_address": re.search(r"link/\w+ (\S+)", block)[1], "addresses": re.findall(r"inet6? (\S+)", block)}


def test_interfaces_are_those_of_ip_address(incident):
    found = incident.rows("interfaces")
    for netns, record in zip(namespaces(incident), ("addresses", "addresses-inner"), strict=True):
        truth = list(ip_address(incident.truth(record)))
        assert [{key: one[key] for key in truth[0]} for one in found if one["netns"] == netns] == truth
    assert {one["netns"] for one in found} == set(map(int, re.findall(r"ns/net' -> 'net:\[(\d+)", incident.truth("task-fds"))))
    assert {(one["name"], one["state"], one["driver"], one["master"]) for one in found if one["name"] != "lo"} == {
        ("dummy0", "DOWN", "dummy", None), ("dummy1", "UNKNOWN", "dummy", None),
        ("port0", "UNKNOWN", "dummy", "bridge0"), ("bridge0", "UP", "bridge", None)}


def test_counters_are_those_of_proc_net_dev(incident):
    first = namespaces(incident)[0]
    found = {one["name"]: one["counters"] for one in incident.rows("interfaces") if one["netns"] == first}
    for line in incident.files("net")["/proc/net/dev"][2:]:
        name, *words = line.replace(":", " ").split()
        counters = found.pop(name)
        if name == "bridge0" and "-5.10-" in incident.folder.name:  # That bridge has counters of its own.
            assert counters is None
            continue
        # Window probes, retransmitted SYN-ACKs and router solicitations go on until the crash.
        for key, at, slack in ("rx_bytes", 0, 4000), ("rx_packets", 1, 40), ("tx_bytes", 8, 4000), ("tx_packets", 9, 40):
            assert int(words[at]) <= counters[key] <= int(words[at]) + (slack if int(words[at]) else 0), (name, key)
    assert not found


def ss(text):
    """Each socket with the keys in COMPARED. ss does not name a Unix socket's peer."""
    lines = [line.split() for line in text.splitlines()[1:]]
    names = {words[5]: words[4] for words in lines if words[0].startswith("u_")}
    for words in lines:
        line, queues = " ".join(words), (int(words[2]), int(words[3]))
        owner = re.search(r'users:\(\("([^"]+)",pid=(\d+),fd=(\d+)\)\)', line)
        owner = (int(owner[2]), owner[1], int(owner[3])) if owner else (None, None, None)
        if not words[0].startswith("u_"):
            yield words[0], words[1], *queues, words[4], words[5], int(re.search(r"ino:(\d+)", line)[1]), None, *owner
            continue
        listener = next((other[4] for other in lines if other[-2:] == ["peers:", words[5]]), None)
        peer = int(words[7]) or (0 if listener else None)
        yield "unix", words[1], *queues, words[4], listener or names.get(words[7], "*"), int(words[5]), peer, *owner


def test_sockets_are_those_of_ss(incident):
    found = incident.rows("sockets")
    assert {one["netns"] for one in found} == set(namespaces(incident))
    waited = incident.rows("summary")[0]["uptime_ns"] / 1e9 - float(incident.truth("date").split()[1])
    for netns, record in zip(namespaces(incident), ("ss", "ss-inner"), strict=True):
        # ss leaves out a Unix connection until it is accepted.
        ours = Counter(tuple(one[key] for key in COMPARED) for one in found
                       if one["netns"] == netns and (one["inode"] or one["protocol"] != "unix"))
        truth = Counter(ss(incident.truth(record)))
        expired = sum(int(left) <= waited for left in re.findall(r"timewait,(\d+)", incident.truth(record)))
        missing = [socket[1] for socket in (truth - ours).elements()]
        assert list(ours - truth) == []
        assert missing == ["TIME-WAIT"] * len(missing) and len(missing) <= expired
        assert {"LISTEN", "SYN-RECV", "FIN-WAIT-2", "CLOSE-WAIT", "UNCONN"} <= {socket[1] for socket in ours}


def test_unix_sockets_are_those_of_proc_net_unix(incident):
    first, types = namespaces(incident)[0], {"0001": "stream", "0002": "dgram"}
    lines = map(str.split, incident.files("net")["/proc/net/unix"][1:])
    assert sorted((one["inode"], one["type"], one["local"]) for one in incident.rows("sockets")
                  if one["netns"] == first and one["protocol"] == "unix") == sorted(
        (int(words[6]), types[words[4]], (words + ["*"])[7]) for words in lines)


def test_full_sockets_come_first_and_unowned_ones_say_why(incident):
    found = incident.rows("sockets")
    # Each namespace has three streams that were filled, and three that were never accepted.
    assert Counter(one["note"] for one in found[:12]) == {"send queue full": 6, "receive queue full": 6}
    assert [one["full"] for one in found] == [True] * 12 + [False] * (len(found) - 12)
    assert all(one[one["note"].split()[0] + "_queue"] > 10000 for one in found[:12])
    assert Counter((one["note"], one["pid"]) for one in found[12:] if one["note"]) == {("not accepted", None): 6}
    assert all(one["owners"] == [{key: one[key] for key in ("pid", "process", "fd")}] * bool(one["pid"]) for one in found)
    walked = [one["at"] for kind in ("tcp", "udp", "unix")
              for one in incident.rows(f"walk {kind}_socket | print at=(void *)this")]
    assert sorted(walked) == sorted(one["address"] for one in found)


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    made = Copy(INCIDENTS[0], tmp_path_factory.mktemp("network") / "core")
    yield made
    made.path.unlink()


def edited(copy, place, data, command):
    """The status and the rows, by address, while those bytes are at the place."""
    address = place if isinstance(place, int) else copy.address(place)
    old = copy.read_at(copy.offsets(address)[0], len(data))
    copy.write(address, data)
    done = ktinspect("--json", "--no-debuginfo", copy.path, command)
    copy.write(address, old)
    return done.returncode, {one["address"]: one for one in parse(done.stdout)}


def sound(copy, command):
    return {one["address"]: one for one in rows("--no-debuginfo", copy.original, command)}


def first(sockets, **wanted):
    return next(address for address, one in sockets.items() if wanted.items() <= one.items())


@pytest.mark.parametrize("wanted, member, limit, note", [
    ({"protocol": "tcp", "state": "LISTEN", "receive_queue": 1}, "sk_max_ack_backlog", 0, "backlog full"),
    ({"protocol": "unix", "state": "LISTEN"}, "sk_max_ack_backlog", 0, "backlog full"),
    ({"protocol": "udp", "state": "UNCONN"}, "sk_rcvbuf", 4000, "receive queue full"),
    ({"local": "@tenant"}, "sk_max_ack_backlog", 4, "receive queue full"),
])
def test_a_socket_at_its_limit_is_full(copy, wanted, member, limit, note):
    address = first(sound(copy, "sockets"), **wanted)
    status, found = edited(copy, f"&((struct sock *){address})->{member}", struct.pack("<I", limit), "sockets")
    assert (status, found[address]["full"], found[address]["note"]) == (0, True, note)


def test_a_broken_queue_costs_only_its_own_counts(copy):
    whole = sound(copy, "sockets")
    address = first(whole, protocol="unix", note="receive queue full")
    status, found = edited(copy, f"&((struct sock *){address})->sk_receive_queue.next->next", JUNK, "sockets")
    lost = ("receive_queue", "send_queue", "full", "note")
    assert status == 3 and set(found[address].pop("unknown")) == set(lost)
    assert found == {**whole, address: {**whole[address], **dict.fromkeys(lost)}}


def test_a_listener_for_both_versions_of_ip_is_shown_as_ss_shows_it(copy):
    address = first(sound(copy, "sockets"), local="[::1]:8443", state="LISTEN")
    flags = copy.address(f"&((struct sock *){address})->__sk_common.skc_state") + 1  # skc_ipv6only is among them.
    status, found = edited(copy, flags, bytes(1), "sockets")
    assert (status, found[address]["local"], found[address]["remote"]) == (0, "[::1]:8443", "*:*")


def test_a_chain_that_loops_ends(copy):
    whole = sound(copy, "sockets")
    node = copy.address(f"&((struct sock *){first(whole, protocol='tcp', state='CLOSE-WAIT')})->__sk_common.skc_node")
    status, found = edited(copy, node, struct.pack("<Q", node), "sockets")
    assert status == 3 and found.items() <= whole.items() and len(found) >= len(whole) - 2


def test_a_wiped_page_of_connections_is_damage(copy):
    whole = sound(copy, "sockets")
    address = first(whole, protocol="tcp", state="CLOSE-WAIT")
    bucket = copy.address(f"&tcp_hashinfo.ehash[((struct sock *){address})->__sk_common.skc_hash & tcp_hashinfo.ehash_mask]")
    status, found = edited(copy, bucket // PAGE * PAGE, bytes(PAGE), "sockets")
    assert status == 3 and address not in found and found.items() <= whole.items() and len(found) > len(whole) * 3 // 4


@pytest.mark.parametrize("place, mask, is_kept", [
    ("&udp_table.mask", (1 << 28) - 1, lambda one: one["protocol"] != "udp"),
    ("&tcp_hashinfo.ehash_mask", 0x12345, lambda one: one["protocol"] != "tcp" or one["state"] == "LISTEN"),
    ("&tcp_hashinfo.ehash_mask", (1 << 28) - 1, lambda one: True),
])
def test_a_corrupt_size_of_one_table_spares_the_others(copy, place, mask, is_kept):
    kept = {address: one for address, one in sound(copy, "sockets").items() if is_kept(one)}
    assert edited(copy, place, struct.pack("<I", mask), "sockets") == (3, kept)


def test_counters_that_a_driver_keeps_itself_are_not_guessed(copy):
    whole = sound(copy, "interfaces")
    address, unknown = first(whole, name="dummy1"), row(copy.original, "sym", "dev_get_stats")["address"]
    status, found = edited(copy, f"&((struct net_device *){address})->netdev_ops->ndo_get_stats64",
                           struct.pack("<Q", int(unknown, 16)), "interfaces")
    assert (status, found[address]["counters"], list(found[address]["unknown"])) == (0, None, ["counters"])


def test_a_broken_list_of_addresses_costs_only_the_later_ones(copy):
    whole = sound(copy, "interfaces")
    address = first(whole, name="dummy1")
    status, found = edited(copy, f"&((struct net_device *){address})->ip_ptr->ifa_list->ifa_next", JUNK, "interfaces")
    whole[address]["addresses"].remove("198.51.100.9/28")
    assert status == 3 and found == whole
