"""Runs a suite in short interleaved rounds, so that drift touches every mode alike."""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from .crew import Crew, ask_card
from .figures import Run, Sample, figures, tails_by_handover
from .suites import GAPS, Case, Suite

# Lets the backgrounds reach their stride before the clock starts.
LEAD_IN = 0.12
# Time for a server's first request of a round, which is not counted.
WARM_UP = 0.02
CLOCK_SECONDS = 1.5
LONGEST_ALONE = 60

# A cast: a crew for each mode. The crew "driver" also gives the figures alone.
Crews = Mapping[str, Crew]


@dataclass(frozen=True)
class Plan:
    rounds: int
    # For each foreground over all rounds, and for a case with no foreground.
    requests: int
    seconds: float
    # A mode other than weir is cut off after this part of the time that the foreground took alone.
    peer_time: float


@dataclass
class Round:
    alone: dict[str, Sample] = field(default_factory=dict)
    runs: dict[tuple[Case, str], Run] = field(default_factory=dict)


def run_case(crew: Crew, case: Mapping[int, str], plan: Plan, seed: int, limit: float) -> Run:
    """Runs one round, with a workload for each of the crew's tenants that takes part."""
    tenants = {slot: crew.tenants[slot] for slot in case}
    servers = [slot for slot in case if case[slot] in GAPS]
    workers = [slot for slot in case if slot not in servers]
    before, counted_from = crew.overhead(), time.monotonic()
    for slot in workers:
        tenants[slot].send("work", workload=case[slot])
    start = time.monotonic() + (LEAD_IN if workers else WARM_UP)
    for slot in servers:
        requests = max(1, plan.requests // plan.rounds)
        order = {"requests": requests, "gap": GAPS[case[slot]], "seed": seed * 10 + slot}
        tenants[slot].send("serve", workload=case[slot], start=start, end=start + limit, **order)
    times = {slot: tenants[slot].receive() for slot in servers}
    if not servers:
        time.sleep(LEAD_IN + plan.seconds / plan.rounds)
    end = min((times[slot][-1][-1] for slot in servers), default=time.monotonic())
    elapsed = time.monotonic() - counted_from
    overhead = [(b - a) / elapsed for a, b in zip(before, crew.overhead(), strict=True)]
    for slot in workers:
        tenants[slot].send()
    times |= {slot: tenants[slot].receive() for slot in workers}
    return Run([Sample(case[slot], start, end, times[slot]) for slot in case], overhead)


def load(casts: Sequence[Crews], suite: Suite, on_own_stream: Collection[str]) -> Any:
    """Loads every workload in every crew. Returns the device's and PyTorch's names."""
    orders = [
        (tenant, workload, mode in on_own_stream)
        for crews in casts
        for mode, crew in crews.items()
        for slot, tenant in enumerate(crew.tenants)
        for workload in dict.fromkeys(case[slot] for case in suite.cases if slot < len(case))
    ]
    for tenant, workload, own_stream in orders:
        tenant.send("load", workload=workload, own_stream=own_stream)
    return [tenant.receive() for tenant, *_ in orders][0]


def same_results(crews: Crews, workload: str) -> bool:
    for crew in crews.values():
        crew.tenants[0].send("digest", workload=workload)
    return len({crew.tenants[0].receive() for crew in crews.values()}) == 1


def clock_during(crew: Crew, case: Case, plan: Plan) -> float:
    """The cores' median clock in MHz. Asking disturbs the device, so this is a run of its own."""
    with ThreadPoolExecutor() as pool:
        endless = replace(plan, requests=1 << 30)
        run = pool.submit(run_case, crew, dict(enumerate(case)), endless, 0, CLOCK_SECONDS)
        readings = [float(ask_card("clocks.sm"))]
        while not run.done():
            readings.append(float(ask_card("clocks.sm")))
        run.result()
    return statistics.median(readings)


def run_round(suite: Suite, crews: Crews, plan: Plan, turn: int) -> Round:
    modes = [mode for mode in crews if suite.has_peers or mode == "weir"]
    # Whoever runs later finds the device warmer, so the order alternates.
    modes = modes[:: -1 if turn % 2 else 1]
    done = Round()

    def run_alone(case: Case) -> None:
        for slot, workload in enumerate(case):
            if workload not in done.alone:
                run = run_case(crews["driver"], {slot: workload}, plan, turn, LONGEST_ALONE)
                (done.alone[workload],) = run.samples

    for case in suite.cases:
        if len(case) > 1 or turn % 2:
            run_alone(case)
        for mode in modes:
            alone = done.alone.get(case[0])
            part = 3 if mode == "weir" else plan.peer_time
            limit = alone.seconds * part if alone else LONGEST_ALONE
            done.runs[case, mode] = run_case(crews[mode], dict(enumerate(case)), plan, turn, limit)
        run_alone(case)
    return done


def run_rounds(name: str, suite: Suite, casts: Sequence[Crews], plan: Plan) -> Iterator[Round]:
    """The casts take turns, each for two rounds, which is one in either order."""
    # A server alone is bound by its CPU, whose speed wanders by more than the effect sought.
    fine = tuple(case for case in suite.cases if len(case) == 1 and case[0] in GAPS)
    coarse = tuple(case for case in suite.cases if case not in fine)
    for cases, rounds in ((fine, max(plan.rounds, plan.requests // 10)), (coarse, plan.rounds)):
        for turn in range(rounds if cases else 0):
            if turn * plan.rounds % rounds < plan.rounds:
                print(f"{name}: round {turn + 1} of {rounds}", file=sys.stderr, flush=True)
            crews = casts[turn // 2 % len(casts)]
            yield run_round(replace(suite, cases=cases), crews, replace(plan, rounds=rounds), turn)


def summarize(name: str, rounds: Sequence[Round]) -> list[Any]:
    """Returns a row for each case and mode."""
    alone: dict[str, list[Sample]] = defaultdict(list)
    shared: dict[tuple[Case, str], list[Run]] = defaultdict(list)
    for done in rounds:
        for workload, sample in done.alone.items():
            alone[workload].append(sample)
        for key, run in done.runs.items():
            shared[key].append(run)
    rows = []
    for (case, mode), runs in shared.items():
        row: Any = {"suite": name, "case": list(case), "mode": mode, **figures(runs, alone)}
        if name == "tiers" and mode == "weir":
            row["p99_ratio_when"] = tails_by_handover(runs, row["servers"][0]["p99_alone_ms"])
        rows.append(row)
    return rows


def annotate(row: Any, crews: Crews, plan: Plan) -> None:
    """Adds the figures that take a run of their own."""
    if row["suite"] == "alone":
        row["same_results"] = same_results(crews, row["case"][0])
    if (row["suite"], row["mode"], row["case"][0]) == ("pairs", "weir", "graph"):
        row["clock_mhz"] = clock_during(crews["weir"], row["case"], plan)
    if row["suite"] == "cap":
        # A device at its power limit runs faster in bursts, so throughput overstates device time.
        native = crews["driver"].tenants[0]
        native.send("rested", workload=row["case"][0], duty=0.3)
        row["device_time"] = row["workers"][0]["steps_per_s"] / native.receive()
