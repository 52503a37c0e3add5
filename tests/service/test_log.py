"""The daemon's log cannot stop it."""

import os
import struct
from contextlib import suppress

from tests.service import wire
from tests.support import WEIR
from tests.support.process import eventually


def test_it_schedules_while_nobody_reads_its_log(site):
    log = site.folder / "log"
    os.mkfifo(log)
    with open(log, "r+b", buffering=0) as pipe:
        site.start("sh", "-c", f'exec "$0" daemon --config /dev/null 2>{log}', WEIR)
        assert b"listening" in pipe.readline()
        os.set_blocking(pipe.fileno(), False)
        with suppress(BlockingIOError):
            while True:
                os.write(pipe.fileno(), b"\n")

        too_long = wire.frame(wire.DATA, struct.pack(">BI", 0, 1 << 30), 1)
        site.client().write(wire.headers(wire.ATTEND) + too_long)
        assert site.join().reply()
        assert len(site.status()["tenants"]) == 1
        eventually(lambda: b"more than 64 KiB" in (pipe.read() or b""), "the refusal in the log")
