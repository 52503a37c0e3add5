"""Copies, memsets and prefetches wait out a hold as launches do."""

import time

import pytest

from tests.cuda.support import WATCH
from tests.support import PROGRAMS

pytestmark = pytest.mark.cuda


@pytest.mark.parametrize("family", ["Memcpy", "Memset", "Prefetch"])
@pytest.mark.parametrize(
    ("route", "per_thread", "stream"),
    [
        ("proc", False, "free"),
        ("proc", True, "null"),
        pytest.param("linked", False, "null", marks=pytest.mark.slow),
        pytest.param("linked", True, "free", marks=pytest.mark.slow),
        pytest.param("dlsym", False, "per-thread", marks=pytest.mark.slow),
    ],
)
def test_every_kind_is_held(cuda, node, family, route, per_thread, stream):
    setup = f"primary main 0; stream free; buffers {'managed' if family == 'Prefetch' else ''}"
    copier = cuda.joined(
        setup, program=PROGRAMS / "cuda/copier", route=route, per_thread=per_thread
    )
    kinds = [kind for kind in copier.ask("kinds").split() if family in kind]
    assert len(kinds) >= 4
    for kind in kinds:
        on = stream if "Async" in kind else "null"
        # The legacy stream takes no batches. NVIDIA's 580 driver also refuses the null stream in
        # the per-thread cuMemcpy3DBatchAsync_v2.
        if "Batch" in kind and on == "null" and (cuda.real or not per_thread):
            on = "free"
        copier.do("erase")
        with cuda.held(copier.pid):
            # Nothing else is in the stream, so only a gate before this call can make the wait last.
            copier.begin(f"move {kind} {on}; sync {on}")
            time.sleep(WATCH / 3)
            assert (copier.ask("pending"), copier.ask("landed")) == ("1", "no"), f"{kind} ran"
        copier.do(f"verify {kind}")
    assert node.tenant(copier.process, state="idle")["launches"] == 0
    copier.finish()
