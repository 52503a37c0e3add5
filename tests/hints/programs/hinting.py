"""Makes a CUDA context when told. Evaluates each line of its input, and prints the value."""

import ctypes
import sys

import weir  # noqa: F401


def start():
    cuda = ctypes.CDLL("libcuda.so.1")
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0


for line in sys.stdin:
    print(eval(line), flush=True)
