"""The main loop of a framework's program, which knows nothing of weir."""

import hashlib
import sys

import numpy as np


def whole_numbers(seed, *shape):
    """Sums and products of these are exact, whichever kernel an autotuner picks."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


def serve(one_round):
    """For each line of input, runs a round and prints a digest of the arrays that it returns."""
    for _ in sys.stdin:
        digest = hashlib.sha256()
        for array in map(np.asarray, one_round()):
            assert np.isfinite(array).all() and array.any(), array
            digest.update(array.tobytes())
        print("result", digest.hexdigest()[:16], flush=True)
