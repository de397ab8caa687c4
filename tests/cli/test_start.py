import os
import signal

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows cannot send these signals")

STUBBORN = """
import time
from eliza_core import Plugin, Service

class Stubborn(Service):
    service_type = "stubborn"

    async def stop(self):
        print("blocking the loop", flush=True)
        time.sleep(3600)

plugin = Plugin(name="stubborn", services=[Stubborn])
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def test_a_signal_stops_the_services_in_reverse(command, number):
    with command.spawn("start", "--plugin", "probe") as running:
        running.wait_for("Eliza is running")
        assert running.finish(number) == 0
    lines = running.output.splitlines()
    assert lines[:2] == ["worker started", "listener started"]
    assert lines[3:] == ["listener stopped", "worker stopped"]


def test_a_second_signal_ends_a_stop_that_is_stuck(command, site):
    with command.spawn("start", "--plugin", site.write("stubborn.py", STUBBORN)) as running:
        running.wait_for("Eliza is running")
        running.process.send_signal(signal.SIGTERM)
        running.wait_for("blocking the loop")
        assert running.finish(signal.SIGINT) == 130
    assert "no connector or server is active" in running.output
    assert "Traceback" not in running.output
