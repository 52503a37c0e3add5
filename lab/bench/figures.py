"""Turns the tenants' timestamps into latency, throughput and harvest."""

import bisect
import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .suites import GAPS

# The seconds within which a handover between two lower tenants is usually over.
HANDOVER = 0.0012


@dataclass(frozen=True)
class Sample:
    """What one tenant did in one round. `times` is its answer to `serve` or to `work`."""

    workload: str
    start: float
    end: float
    times: list[Any]

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def requests(self) -> list[list[float]]:
        """Those that ran while every server of the case was still serving."""
        return [request for request in self.times if request[-1] <= self.end]

    def latencies(self) -> dict[str, list[float]]:
        spans = [[b - a for a, b in itertools.pairwise(request)] for request in self.requests()]
        first = [parts[0] for parts in spans]
        later = [span for parts in spans for span in parts[1:]]
        return {"first token": first, "per token": later} if later else {"request": first}

    def steps_by(self, moment: float) -> float:
        """Counts a step that is under way in proportion."""
        done = bisect.bisect(self.times, moment)
        if done in (0, len(self.times)):
            return max(done - 1, 0)
        before, after = self.times[done - 1 : done + 1]
        return done - 1 + float((moment - before) / (after - before))


@dataclass(frozen=True)
class Run:
    samples: list[Sample]
    # The part of a core that the scheduler used: the daemon, and then inside each tenant.
    overhead: list[float]


def percentile(values: Sequence[float], rank: float) -> float:
    return sorted(values)[math.ceil(len(values) * rank / 100) - 1]


def median_and_interval(values: Sequence[float]) -> list[float]:
    """The 95% interval is by the sign test."""
    ranked = sorted(values)
    outside = max(int(len(ranked) / 2 - 0.98 * math.sqrt(len(ranked))) - 1, 0)
    return [statistics.median(ranked), ranked[outside], ranked[-1 - outside]]


def throughput(samples: Sequence[Sample]) -> float:
    steps = sum(sample.steps_by(sample.end) - sample.steps_by(sample.start) for sample in samples)
    return steps / sum(sample.seconds for sample in samples)


def busy_share(samples: Sequence[Sample]) -> float:
    busy = sum(request[-1] - request[0] for sample in samples for request in sample.requests())
    return busy / sum(sample.seconds for sample in samples)


def paired_ratio(shared: Sequence[Sample], alone: Sequence[Sample], part: str) -> list[float]:
    """The median over rounds of a round's p50 over that of the same round alone, and its
    interval. Unlike a pooled ratio it is not moved by a few slow rounds."""
    rounds = [
        (a.latencies().get(part), b.latencies()[part]) for a, b in zip(shared, alone, strict=True)
    ]
    return median_and_interval([percentile(a, 50) / percentile(b, 50) for a, b in rounds if a])


def server_figures(shared: Sequence[Sample], alone: Sequence[Sample], slot: int) -> list[Any]:
    rows = []
    for part in alone[0].latencies():
        rounds = [values for sample in shared if (values := sample.latencies().get(part))]
        values = list(itertools.chain(*rounds))
        base = [value for sample in alone for value in sample.latencies()[part]]
        row: dict[str, Any] = {"tenant": slot, "part": part, "count": len(values)}
        for rank in (50, 90, 99):
            row[f"p{rank}_ms"] = percentile(values, rank) * 1e3
            row[f"p{rank}_alone_ms"] = percentile(base, rank) * 1e3
            row[f"p{rank}_ratio"] = percentile(values, rank) / percentile(base, rank)
        row["p99_ratio_by_round"] = [percentile(r, 99) / percentile(base, 99) for r in rounds]
        row["p50_ratio_by_round"] = [percentile(r, 50) / percentile(base, 50) for r in rounds]
        row["p50_ratio_paired"] = paired_ratio(shared, alone, part)
        rows.append(row)
    return rows


def tails_by_handover(rounds: Sequence[Run], alone_ms: float) -> dict[str, float]:
    """The first tenant's p99 ratio over requests that began just after one of the second tenant's
    began or ended, when the device is changing hands beneath it; and over the rest."""
    groups: dict[str, list[float]] = defaultdict(list)
    for run in rounds:
        first, second = run.samples[:2]
        edges = [-math.inf, *(time for times in second.times for time in (times[0], times[-1]))]
        for begun, *_, ended in first.requests():
            since = begun - edges[bisect.bisect(edges, begun) - 1]
            groups["handover" if since < HANDOVER else "clear"].append(ended - begun)
    return {name: percentile(values, 99) * 1e3 / alone_ms for name, values in groups.items()}


def figures(rounds: Sequence[Run], alone: Mapping[str, Sequence[Sample]]) -> dict[str, Any]:
    """Harvest is the backgrounds' throughput, each over its own alone, divided by the share of the
    time that the foregrounds leave free when each runs alone."""
    servers: list[Any] = []
    workers: list[Any] = []
    free = 1.0
    for slot, samples in enumerate(zip(*(run.samples for run in rounds), strict=True)):
        base = alone[samples[0].workload]
        if samples[0].workload in GAPS:
            servers += server_figures(samples, base, slot)
            free -= busy_share(base)
        else:
            workers.append(
                {
                    "tenant": slot,
                    "steps_per_s": throughput(samples),
                    "alone_steps_per_s": throughput(base),
                    "ratio": throughput(samples) / throughput(base),
                    "ratio_by_round": [throughput([s]) / throughput(base) for s in samples],
                }
            )
    total = sum(worker["ratio"] for worker in workers)
    overheads = zip(*(run.overhead for run in rounds), strict=True)
    return {
        "servers": servers,
        "workers": workers,
        "throughput": total if workers else None,
        "harvest": total / free if workers and servers else None,
        "scheduler_cpu": [statistics.mean(values) for values in overheads],
    }
