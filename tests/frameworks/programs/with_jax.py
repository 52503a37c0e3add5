import jax
import jax.numpy as jnp
import numpy as np
from rounds import serve, whole_numbers


@jax.jit
def steps(state, weights):
    """Enough kernels that XLA makes a graph of them."""
    for index in range(8):
        state = jnp.remainder(state @ weights + index, 7)
    return state


def one_round():
    assert jax.default_backend() == "gpu", jax.devices()
    state, weights = (jnp.asarray(whole_numbers(seed, 64, 64)) for seed in range(2))
    results = []
    for _ in range(20):
        state = steps(state, weights) + 1
        results.append(np.asarray(state))
    return results


serve(one_round)
