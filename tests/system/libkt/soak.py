"""`make soak`: everything that stops the world, over and over on four CPUs. CI does not run it."""
import os
import random
import re
import time
from collections import Counter

from harness import KTINSPECT, Client, must, printed, thread_of

BOOTS, SECONDS = int(os.environ.get("SOAK_BOOTS", 20)), float(os.environ.get("SOAK_SECONDS", 15))


def assert_all_answer(client):
    threads = client.ask("qXfer:threads:read::0,ffb")
    assert sorted(re.findall(r"running on CPU (\d)", threads)) == list("0123"), threads


def attached(kernel, counts):
    counts["attaches"] += 1
    return Client(kernel)


def leave(client, chance):
    """Half of the clients vanish, and leave the world stopped."""
    if chance.random() < 0.5:
        assert client.ask("D") == "OK"
    client.close()


def stops(kernel, chance, counts):
    client = attached(kernel, counts)
    for _ in range(20):
        client.send("vCont;c")
        time.sleep(chance.random() / 200)
        assert client.interrupt().startswith("T02")
        assert_all_answer(client)
        counts["stops"] += 1
    leave(client, chance)


def steps(kernel, chance, counts):
    client = attached(kernel, counts)
    thread = client.run_to(kernel.address(chance.choice(["demo_tick", "mutex_unlock", "thread_sleep"])))
    for _ in range(40):
        before = client.pc()
        reply = client.ask(f"vCont;s:{thread}" + chance.choice(["", ";c"]))
        if reply == "E01":  # The thread has come to code that libkt needs.
            break
        assert thread_of(reply) == thread and reply.startswith("T05"), (reply, before)
        counts["steps"] += 1
    assert_all_answer(client)
    leave(client, chance)


def conditions(kernel, chance, counts):
    hits = chance.randrange(200, 400)
    output = kernel.gdb(f"set $goal = demo_counter + {hits + 2}", 'eval "break *demo_tick if n == %lu", $goal', "continue",
                        "print $goal - demo_counter", "info threads")
    assert printed(output) == ["1"] and output.count("running on CPU") == 4, output
    counts.update({"attaches": 1, "conditions": 1, "false hits": hits})


def watchpoints(kernel, chance, counts):
    if kernel.arch.is_riscv:
        return
    watched = chance.choice(["demo_counter", "demo_bank.transfers"])
    output = kernel.gdb(f"watch {watched}", *10 * ["continue"])
    values = list(map(int, re.findall(r"New value = (\d+)", output)))
    assert values == list(range(values[0], values[0] + 10)), output
    counts.update({"attaches": 1, "watchpoint hits": 10})


def probes(kernel, chance, counts):
    """Every function has a probe, those that stopped CPUs run included."""
    output = must(KTINSPECT, f"remote:{kernel.socket}", "probe", "-q", "-n",
                  'fbt:::entry, fbt:::return { n++; } tick-50ms { printf("%d\\n", n); exit(0); }')
    assert int(output.split()[0]) > 0
    counts.update({"attaches": 1, "probe scripts": 1})


def test_soak(boot, arch, capsys):
    counts, chance = Counter(), random.Random(arch.name)
    try:
        for _ in range(BOOTS):
            kernel = boot()
            deadline, jobs = time.monotonic() + SECONDS, [conditions]
            while jobs:
                jobs.pop()(kernel, chance, counts)
                if not jobs and time.monotonic() < deadline:
                    jobs = chance.sample([stops, steps, conditions, watchpoints, probes], 5)
            kernel.stop()
            assert "panic" not in kernel.console()
            counts["boots"] += 1
    finally:
        with capsys.disabled():
            print(f"\n{arch.name}: " + ", ".join(f"{count} {what}" for what, count in sorted(counts.items())))
