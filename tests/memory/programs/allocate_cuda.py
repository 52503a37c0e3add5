"""Allocates through the CUDA driver API. Evaluates each line of its input, and prints the value."""

import ctypes
import sys
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p

MIB = 1 << 20
FLOAT = 0x20
cuda = ctypes.CDLL("libcuda.so.1")


class Shape(ctypes.Structure):
    _fields_ = (
        *[(name, c_size_t) for name in ("width", "height", "depth")],
        *[(name, c_uint) for name in ("format", "channels", "flags")],
    )


def call(name, *arguments):
    result = getattr(cuda, name)(*arguments)
    assert result == 0, f"{name} returned {result}"


def start():
    context = c_void_p()
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)


def total():
    size = c_size_t()
    call("cuDeviceTotalMem_v2", byref(size), 0)
    return size.value // MIB


def info():
    free, size = c_size_t(), c_size_t()
    call("cuMemGetInfo_v2", byref(free), byref(size))
    return free.value // MIB, size.value // MIB


def allocate(kind, mib):
    """Returns the driver's result, and keeps the allocation for `free`."""
    made, size = c_void_p(), c_size_t(mib * MIB)
    pinned_on_device = (c_int * 8)(1, 0, 1, 0)
    maker, freer, *arguments = {
        "plain": ("cuMemAlloc_v2", "cuMemFree_v2", size),
        "managed": ("cuMemAllocManaged", "cuMemFree_v2", size, 1),
        "pitched": (
            *("cuMemAllocPitch_v2", "cuMemFree_v2", byref(c_size_t())),
            *(c_size_t(1000), c_size_t(mib * 1024), 4),
        ),
        "array": ("cuArray3DCreate_v2", "cuArrayDestroy", byref(Shape(256, 256, mib, FLOAT, 4))),
        "pooled": ("cuMemAllocAsync", "cuMemFreeAsync", size, None),
        "virtual": ("cuMemCreate", "cuMemRelease", size, pinned_on_device, c_size_t()),
    }[kind]
    result = getattr(cuda, maker)(byref(made), *arguments)
    if result == 0:
        kept.append((freer, made, None) if kind == "pooled" else (freer, made))
    return result


def free():
    call(*kept.pop())


def map_last(mib):
    """The next `free` releases the handle, and the one after unmaps it."""
    address, size, zero = c_void_p(), c_size_t(mib * MIB), c_size_t()
    call("cuMemAddressReserve", byref(address), size, zero, zero, zero)
    call("cuMemMap", address, size, zero, kept[-1][1], zero)
    kept.insert(-1, ("cuMemUnmap", address, size))


kept = []
call("cuInit", 0)
for line in sys.stdin:
    print(eval(line), flush=True)
