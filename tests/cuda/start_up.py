"""What weir adds to a program's life from exec to its first result: python3 -m tests.cuda.start_up

That covers `weir run`, loading both libraries, joining the daemon and its first grant.
"""

import argparse
import statistics
import subprocess
import time
from contextlib import closing

from tests.cuda.support import TENANT, Cuda
from tests.support import WEIR
from tests.support.node import Node


def lifetime(node: Node, command: list[str]) -> float:
    script = b"primary main 0; launch null; sync\n"
    start = time.monotonic()
    subprocess.run(command, input=script, env=node.env, capture_output=True, check=True)
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true", help="use the real driver, not the fake")
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    with closing(Node()) as node:
        Cuda(node, real=options.gpu)
        node.start_daemon()
        commands = [[str(TENANT)], [str(WEIR), "run", "--", str(TENANT)]]
        runs = [[lifetime(node, command) for command in commands] for _ in range(options.runs)]
    native, under_weir = (statistics.median(times) * 1e3 for times in zip(*runs, strict=True))
    print(f"a run takes {native:.1f} ms, and weir adds {under_weir - native:.1f} ms")


if __name__ == "__main__":
    main()
