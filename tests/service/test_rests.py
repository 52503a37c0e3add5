"""A job beneath a server rests while NVML says that power or heat has lowered the clock."""

import shutil
from pathlib import Path

import pytest

from tests.cuda.conftest import cuda  # noqa: F401 - a fixture
from tests.cuda.support import BACKGROUND, FOREGROUND
from tests.support import PROGRAMS
from tests.support.process import eventually

pytestmark = [pytest.mark.cuda, pytest.mark.fake_only]

POWER_CAP, HEAT, SET_BY_OPERATOR = 0x4, 0x20, 0x2


class Card:
    """A server and a job, on a card whose clock the test sets."""

    def __init__(self, cuda, **env):  # noqa: F811
        node = self.node = cuda.node
        shutil.copy(PROGRAMS / "observe/libnvidia-ml.so.1", node.folder)
        self.file = node.folder / "clock"
        config = node.folder / "weir.toml"
        config.write_text('rest = "50%"')
        before = dict(node.env)
        node.env |= {"LD_LIBRARY_PATH": str(node.folder), "FAKE_NVML_CLOCK": str(self.file), **env}
        node.start_daemon("--config", config)
        node.env = before
        self.job = cuda.joined(terms=BACKGROUND)
        self.job.begin("repeat 0; launch null work 100 500; sync")
        self.job.advances()
        assert "libnvidia-ml" not in Path(f"/proc/{node.daemon.pid}/maps").read_text()
        server = cuda.joined(terms=FOREGROUND)
        server.begin("repeat 0; launch null; sync; pause 100000")

    def set(self, clock, reasons):
        self.file.write_text(f"{clock} {reasons}")

    def is_resting(self):
        """A job that rests does so for a third of the time."""
        looks = (self.node.tenant(self.job.process) for _ in range(40))
        return any("resting" in look["reason"] for look in looks)


def test_a_job_rests_only_while_the_card_is_throttled(cuda):  # noqa: F811
    card = Card(cuda)
    for throttled, free in [
        ((1500, POWER_CAP), (1990, POWER_CAP)),
        ((1500, HEAT), (1500, SET_BY_OPERATOR)),
    ]:
        card.set(*throttled)
        eventually(card.is_resting, "a rest")
        card.job.advances(by=100)
        card.set(*free)
        eventually(lambda: not card.is_resting(), "the rests to end")
    card.job.ask("stop")
    card.job.completes()


def test_a_daemon_that_cannot_ask_says_so_and_goes_on(cuda):  # noqa: F811
    card = Card(cuda, FAKE_NVML_INIT="4")
    card.set(1500, POWER_CAP)
    eventually(lambda: "no job will rest" in card.node.daemon.stderr, "the complaint")
    assert not card.is_resting()
    card.job.advances(by=100)
