"""What weir adds to the life of a program of one launch: python3 -m tests.cuda.start_up

That covers `weir run`, loading both libraries, joining the daemon and its first grant.
"""

import argparse
import statistics
import subprocess
import time
from contextlib import closing

from lab.bench.figures import median_and_interval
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
        cuda = Cuda(node, real=options.gpu)
        node.start_daemon()
        # Without a context on it, a card can be set up anew for each process.
        cuda.tenant(terms=None)
        commands = [[str(TENANT)], [str(WEIR), "run", "--", str(TENANT)]]
        runs = [[lifetime(node, command) for command in commands] for _ in range(options.runs)]
    native = statistics.median(without for without, _ in runs) * 1e3
    added, least, most = median_and_interval([(ours - without) * 1e3 for without, ours in runs])
    print(f"a run takes {native:.1f} ms, and weir adds {added:.1f} ms ({least:.1f} to {most:.1f})")


if __name__ == "__main__":
    main()
