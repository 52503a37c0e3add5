"""Runs kernels under PyTorch's profiler, and writes its trace to the file that is named.

A sleep kernel marks each end of the part to compare.
"""

import sys
import time

import torch
from torch.profiler import ProfilerActivity, profile

torch.manual_seed(0)
big = torch.rand(8192, 8192, device="cuda")
matrix = torch.rand(4096, 4096, device="cuda", dtype=torch.bfloat16)
model = torch.nn.Sequential(
    torch.nn.Conv2d(64, 128, 3, padding=1),
    torch.nn.BatchNorm2d(128),
    torch.nn.ReLU(),
    torch.nn.Conv2d(128, 64, 3, padding=1),
).cuda()
images = torch.rand(64, 64, 112, 112, device="cuda")
side = torch.cuda.Stream()


def step():
    model(images).square().mean().backward()
    return matrix @ matrix


def from_idle(work):
    torch.cuda.synchronize()
    time.sleep(0.002)
    work()
    torch.cuda.synchronize()


step()
torch.cuda.synchronize()
with profile(activities=[ProfilerActivity.CUDA]) as profiler:
    from_idle(lambda: torch.cuda._sleep(1000))
    for _ in range(3):
        step()
    # In the first round, most of these kernels have yet to be loaded.
    for _ in range(3):
        for work in (big.sin, big.erf, big.sqrt, big.tanh, lambda: big.softmax(1)):
            from_idle(work)
        with torch.cuda.stream(side):
            from_idle(lambda: big + big)
        from_idle(lambda: matrix @ matrix)
    from_idle(lambda: torch.cuda._sleep(1000))
profiler.export_chrome_trace(sys.argv[1])

graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    big.add_(1)
before = big[0, 0].item()
for _ in range(4):
    graph.replay()
print(round(big[0, 0].item() - before))
