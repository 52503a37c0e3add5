import torch
import triton
import triton.language as tl
from rounds import serve, whole_numbers


@triton.jit
def step(state, weights, bias, SIDE: tl.constexpr):
    cells = tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
    product = tl.dot(tl.load(state + cells), tl.load(weights + cells))
    tl.store(state + cells, ((product + bias).to(tl.int32) & 7).to(tl.float32))


def one_round():
    state, weights = (torch.from_numpy(whole_numbers(seed, 32, 32)).cuda() for seed in range(2))
    results = []
    for index in range(100):
        step[(1,)](state, weights, float(index), SIDE=32)
        if index % 10 == 9:
            results.append(state.cpu())
    return results


serve(one_round)
