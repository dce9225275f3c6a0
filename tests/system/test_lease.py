"""A kernel that ktinspect has stopped runs on, whatever becomes of ktinspect."""
import tempfile
import time
from pathlib import Path

import pytest
from harness import ARCHES, Client, Kernel

LEASE_MS = 300


@pytest.fixture(scope="module")
def kernel():
    with tempfile.TemporaryDirectory() as folder:
        booted = Kernel(Path(folder), ARCHES["x86_64"], "idle", "--cpus", "2")
        booted.wait_for("scenario: idle")
        yield booted
        booted.stop()


def test_the_stub_ends_only_a_leased_stop_and_then_refuses_to_mix_two_moments(kernel):
    client, counter = Client(kernel), f"{kernel.address('demo_counter'):x},8"

    def moves_in_silence():
        before = client.word(f"m{counter}")
        time.sleep(3 * LEASE_MS / 1000)
        return client.word(f"m{counter}") != before

    assert not moves_in_silence()
    assert "kt-lease+" in client.ask(f"qSupported:kt-lease={LEASE_MS:x}")
    assert moves_in_silence()
    assert client.ask(f"x{counter}") == client.ask("qKt:notes:0:") == "E.lease"
    assert moves_in_silence()  # the stop that those late requests made
    client.ask("qSupported:swbreak+")
    assert not moves_in_silence() and client.ask(f"x{counter}").startswith("b")
    client.ask("D")
    client.close()
