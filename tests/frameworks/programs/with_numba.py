import numpy as np
from rounds import serve

# numba-cuda still names this function, which NumPy 2.5 removed.
if not hasattr(np, "row_stack"):
    np.row_stack = lambda tup: np.vstack(tup)

from numba import cuda  # noqa: E402


@cuda.jit
def mix(state, value):
    i = cuda.grid(1)
    state[i] = (state[i] * 31 + value + i) % 1009


def one_round():
    state = cuda.to_device(np.arange(256 * 256))
    results = []
    for stream in (cuda.default_stream(), cuda.stream(), cuda.per_thread_default_stream()):
        for index in range(30):
            mix[256, 256, stream](state, index)
        stream.synchronize()
        results.append(state.copy_to_host())
    return results


serve(one_round)
