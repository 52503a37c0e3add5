"""What the benchmark measures. A suite is a set of tenants, and the cases that they run."""

from dataclasses import dataclass, replace

# The foregrounds, and the mean of the exponential part of the gap before each request, in seconds.
GAPS = {"eager": 0.007, "graph": 0.004, "graph_copy": 0.004, "bert": 0.015, "llm_serve": 0.1}

# A workload for each of the suite's tenants, or for the first few.
Case = tuple[str, ...]


@dataclass(frozen=True)
class Suite:
    about: str
    # Each tenant's flags for `weir run`.
    terms: tuple[str, ...]
    cases: tuple[Case, ...]
    # Whether other ways of sharing are worth running beside weir.
    has_peers: bool = True

    def with_only(self, workload: str | None) -> "Suite":
        return replace(self, cases=tuple(c for c in self.cases if not workload or workload in c))


REALTIME, NORMAL, BACKGROUND = "--class realtime", "--class normal", "--class background"

SUITES = {
    "pairs": Suite(
        "a server beside a background job",
        (REALTIME, BACKGROUND),
        tuple((fore, back) for fore in ("eager", "graph", "bert") for back in ("train", "gemm")),
    ),
    "alone": Suite(
        "one tenant with the device to itself",
        (NORMAL,),
        (("eager",), ("graph",), ("bert",), ("train",), ("gemm",)),
        has_peers=False,
    ),
    "equals": Suite(
        "two tenants in one class",
        (NORMAL, NORMAL),
        (("train", "train"), ("graph", "train"), ("graph", "graph")),
    ),
    "weights": Suite(
        "two trainers weighted 3:1", ("--weight 3", "--weight 1"), (("train", "train"),), False
    ),
    "cap": Suite("one tenant capped at 30%", ("--cap 30%",), (("train",), ("gemm",)), False),
    "hard": Suite(
        "a server beside a whole-step graph, and beside a flood of copies",
        (REALTIME, BACKGROUND),
        (("graph", "train_graph"), ("graph_copy", "flood")),
    ),
    "crowd": Suite(
        "a server beside three trainers",
        (REALTIME, BACKGROUND, BACKGROUND, BACKGROUND),
        (("graph", "train", "train", "train"),),
    ),
    "tiers": Suite(
        "two servers in different classes beside a trainer",
        (REALTIME, NORMAL, BACKGROUND),
        (("graph", "graph", "train"),),
    ),
    "twins": Suite(
        "two servers in one class beside a trainer",
        (REALTIME, REALTIME, BACKGROUND),
        (("graph", "graph"), ("graph", "graph", "train")),
    ),
    "llm": Suite(
        "LLM serving beside batch inference and fine-tuning",
        (REALTIME, NORMAL, BACKGROUND),
        (("llm_serve", "llm_batch", "llm_tune"),),
    ),
}
