import os
import shutil
import threading

import pytest

from tests.scheduler.conftest import join  # noqa: F401 - a fixture
from tests.support import WEIR


@pytest.fixture
def play(bare_node):
    """Keeps scripted tenants busy: `steady` ones without a pause, `bursty` ones half the time."""
    done = threading.Event()
    threads = []

    def run(steady, bursty):
        beat = 0
        while not done.wait(0.02):
            beat += 1
            for tenant in (*steady, *bursty):
                counts = f"launches: {beat * 10} memory_bytes: {3 << 20}"
                tenant.report(tenant in steady or beat % 2 == 0, counts)

    def start(steady=(), bursty=()):
        threads.append(threading.Thread(target=run, args=(steady, bursty)))
        threads[-1].start()

    yield start
    done.set()
    for thread in threads:
        thread.join()


@pytest.fixture
def pair(join, play):  # noqa: F811
    """Starts a server, and a trainer beneath it."""

    def start():
        server = join({"class": "realtime", "deadline": "1ms"}, name="server")
        trainer = join({"class": "background"}, name="trainer")
        play(steady=[trainer], bursty=[server])
        return server, trainer

    return start


@pytest.fixture
def strangers_weir(bare_node):
    """The words that start `weir` as a user with no rights."""
    if os.getuid() != 0:
        pytest.skip("only root can be two users")
    bare_node.folder.chmod(0o755)
    program = shutil.copy(WEIR, bare_node.folder)
    return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", program]
