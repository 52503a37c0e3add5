"""Loads its own gRPC, Protobuf and abseil before or after it first uses the driver.

usage: grpc_host.py before|after SOCKET. For each line of input it makes one call to its own server
and one memset, and prints what they gave.
"""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes.util import find_library


def start_driver():
    cuda = ctypes.CDLL("libcuda.so.1")
    context, cell = ctypes.c_void_p(), ctypes.POINTER(ctypes.c_uint)()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemHostAlloc(ctypes.byref(cell), ctypes.c_size_t(4), 0) == 0

    def store(value):
        assert cuda.cuMemsetD32_v2(cell, value, ctypes.c_size_t(1)) == 0
        return cell[0]

    return store


def start_grpc():
    # In the global scope, where they could take the place of the link library's own copies.
    for name in ("absl_strings", "absl_synchronization", "protobuf", "grpc++"):
        ctypes.CDLL(find_library(name), ctypes.RTLD_GLOBAL)
    import grpc
    from google.protobuf.wrappers_pb2 import Int32Value

    address = f"unix:{sys.argv[2]}"
    codec = Int32Value.FromString, Int32Value.SerializeToString
    handler = grpc.unary_unary_rpc_method_handler(
        lambda n, _: Int32Value(value=2 * n.value), *codec
    )
    service = grpc.method_handlers_generic_handler("Host", {"Double": handler})
    server = grpc.server(ThreadPoolExecutor(1), [service])
    server.add_insecure_port(address)
    server.start()
    call = grpc.insecure_channel(address).unary_unary("/Host/Double", *reversed(codec))
    return server, lambda value: call(Int32Value(value=value)).value


if sys.argv[1] == "before":
    server, double = start_grpc()
    store = start_driver()
else:
    store = start_driver()
    print("joined", flush=True)
    sys.stdin.readline()
    server, double = start_grpc()
for line in sys.stdin:
    print(store(double(int(line))), flush=True)
server.stop(0).wait()
