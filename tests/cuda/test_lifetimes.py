"""Streams, threads and contexts come and go, and weir keeps no stale handle and leaks nothing."""

import re
import time
from pathlib import Path

import pytest

from tests.cuda.support import WATCH
from tests.support.process import eventually

pytestmark = pytest.mark.cuda

USE_ALL = "stream s; launch s; sync s; launch per-thread; launch legacy"


@pytest.mark.parametrize(
    ("make", "end"),
    [
        ("primary main 0", "reset 0"),
        ("primary main 0", "release 0"),
        ("create main 0", "end main"),
        ("create main 0 old", "end main"),
    ],
)
def test_a_context_ends_and_the_next_is_scheduled(cuda, node, make, end):
    tenant = cuda.joined(f"{make}; {USE_ALL}")
    tenant.completes()
    tenant.do(f"{end}; {make}; stream s")
    for stream in ("s", "per-thread", "legacy"):
        cuda.holds_next_launch(tenant, stream)
    tenant.do(end)
    assert len(node.tenants(tenant.process)) == 1
    node.tenant(tenant.process, launches=6, state="idle")
    tenant.finish()


# A real driver need not finish the work of a context that it ends.
@pytest.mark.fake_only
@pytest.mark.parametrize("end", ["reset 0", "release 0"])
def test_a_context_that_ends_while_held_runs_nothing_until_the_release(cuda, node, end):
    tenant = cuda.joined("primary main 0; stream s")
    with cuda.held(tenant.pid):
        tenant.begin(f"launch s work 40; {end}")
        time.sleep(3 * WATCH)
        assert tenant.tally().started == 0
    assert tenant.completes() == 40
    node.tenant(tenant.process, state="idle")


def test_a_release_that_is_not_the_last_keeps_the_context(cuda, node):
    tenant = cuda.joined("primary main 0; primary main 0; stream s; launch s; sync; release 0")
    cuda.holds_next_launch(tenant, "s")


def test_several_contexts_on_a_device_are_one_tenant(cuda, node):
    tenant = cuda.joined("primary main 0; create second 0; create third 0; stream s")
    assert len(node.tenants(tenant.process)) == 1
    for context in ("main", "second", "third"):
        tenant.do(f"use {context}")
        cuda.holds_next_launch(tenant)
    tenant.do("use second; end second; use third")
    cuda.holds_next_launch(tenant, "s")


@pytest.mark.parametrize(
    "drop",
    [
        "stream s; launch s work 40; destroy s",
        "spawn; use main; launch per-thread work 40",
    ],
    ids=["destroyed", "thread ended"],
)
def test_the_work_of_a_dropped_stream_stays_held_and_then_runs(cuda, node, drop):
    tenant = cuda.joined()
    with cuda.held(tenant.pid):
        cuda.submit_held(tenant, drop)
        # It is likely to get the dropped one's handle.
        cuda.submit_held(tenant, "stream s; launch s next 5")
        time.sleep(WATCH)
        assert tenant.tally().started == tenant.tally("next").started == 0
    assert (tenant.completes(), tenant.completes("next")) == (40, 5)
    node.tenant(tenant.process, launches=45, state="idle")


def footprint(pid):
    """Threads other than the fake device's, and private memory in KiB."""
    tasks = Path(f"/proc/{pid}/task")

    def names():
        try:
            return [(task / "comm").read_text() for task in tasks.iterdir()]
        except OSError:
            return None

    threads = sum(name != "fake-stream\n" for name in eventually(names, "the list of threads"))
    sizes = re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return threads, sum(map(int, sizes))


@pytest.mark.fake_only
@pytest.mark.parametrize(
    ("launches", "streams"),
    [
        (100_000, 2_000),
        pytest.param(10_000_000, 10_000, marks=[pytest.mark.slow, pytest.mark.timeout(1200)]),
    ],
)
def test_memory_and_threads_stay_flat(cuda, node, record_property, launches, streams):
    # With glibc's arena for each thread, the fake's short-lived threads would be all that shows.
    tenant = cuda.joined(env={"MALLOC_ARENA_MAX": "1"})

    def churn(share):
        for _ in range(share * launches // 10 // 10_000):
            tenant.do("launch null work 10000")
        count = share * streams // 10
        tenant.do(f"sync; repeat {count}; stream s; launch s work 3; sync s; destroy s")
        tenant.do(f"repeat {count}; stream s; launch s; destroy s; sync")
        tenant.do(f"repeat {count // 4}; spawn; use main; launch per-thread; sync")
        tenant.do(f"repeat {count // 10}; sync; create c 0; stream s; launch s; end c; use main")
        node.tenant(tenant.process, launches=tenant.completes(), state="idle")
        return footprint(tenant.pid)

    threads, memory = churn(1)
    later_threads, later_memory = churn(10)
    record_property("footprint", f"{threads} -> {later_threads}, {memory} -> {later_memory} KiB")
    assert later_threads <= threads
    assert later_memory - memory < 256
    cuda.holds_next_launch(tenant)


@pytest.mark.fake_only
@pytest.mark.parametrize("ending", ["launch free work 40", "wait-flag free never"])
def test_a_tenant_whose_kernel_faulted_does_not_stay_busy(cuda, node, ending):
    fault = node.folder / "fault"
    tenant = cuda.joined("primary main 0; stream free", env={"FAKE_CUDA_FAULT": str(fault)})
    # The device gets no further, so it never reaches the gates and seals behind this point.
    tenant.do(f"wait-flag free never; launch free work 40; {ending}")
    node.tenant(tenant.process, state="running")
    fault.touch()
    node.tenant(tenant.process, state="idle")
