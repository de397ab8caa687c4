"""Fixtures for the tests that run the `eliza` command."""

import io
import json
import subprocess
import sys

import pytest

from eliza_core._cli.hosting import child
from eliza_core._cli.main import run
from tests.support.command import Command
from tests.support.site import Site

PROBE = '''
import anyio
from eliza_core import Action, ModelError, Plugin, Service

async def model(runtime, request):
    if request.messages[-1].text == "fail":
        raise ModelError("the model is away", remedy="Call it back.")
    return " | ".join(message.text for message in request.messages if message.role == "user")

async def wait(ctx):
    """Wait for ever."""
    print("waiting now", flush=True)
    await anyio.sleep_forever()

class Worker(Service):
    service_type = "worker"

    async def start(self):
        print(self.service_type, "started", flush=True)

    async def stop(self):
        print(self.service_type, "stopped", flush=True)

class Listener(Worker):
    service_type = "listener"
    listens = True

plugin = Plugin(
    name="probe", actions=[Action(wait)], services=[Worker, Listener], models={"TEXT_LARGE": model}
)
'''


@pytest.fixture
def site(tmp_path):
    """Holds `probe`, whose model repeats the room's user messages, and whose services print."""
    site = Site(tmp_path / "site")
    site.install("eliza-plugin-probe", source=PROBE)
    return site


@pytest.fixture
def command(scratch_home, site):
    return Command(scratch_home, site=site)


def in_this_process(job, arguments):
    return json.loads(json.dumps(job(**json.loads(json.dumps(arguments))))), []


@pytest.fixture
def eliza(site, scratch_home, monkeypatch, capsys):
    """Like `command.run`, but in this process, which is much quicker.

    That goes for the trials of `doctor` and `why` too, so a plugin that crashes needs `command`.
    """
    monkeypatch.setattr(child, "survive", in_this_process)

    def call(*arguments, env=None, input="", status=0):
        with site.active(), monkeypatch.context() as patch:
            patch.chdir(scratch_home)
            patch.setattr(sys, "stdin", io.StringIO(input))
            for key, value in (env or {}).items():
                patch.setenv(key, value)
            returned = run([str(argument) for argument in arguments])
        result = subprocess.CompletedProcess(arguments, returned, *capsys.readouterr())
        assert returned == status, result
        return result

    return call
