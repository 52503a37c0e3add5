"""A library that keeps the driver's functions in variables of the same names, as cuew does."""

import subprocess
import sys

import pytest

from tests.cuda.conftest import cuda  # noqa: F401

# ruff: noqa: F811

LIBRARY = r"""
#include <dlfcn.h>
int (*cuInit)(unsigned);
int (*cuDevicePrimaryCtxRetain)(void**, int);
void* cuLaunchKernel;
void** const table[] = {&cuLaunchKernel};

int start(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context;
  cuInit = dlsym(driver, "cuInit");
  cuDevicePrimaryCtxRetain = dlsym(driver, "cuDevicePrimaryCtxRetain");
  *(*(void** volatile const*)table) = dlsym(driver, "cuLaunchKernel");
  return cuInit(0) + cuDevicePrimaryCtxRetain(&context, 0) + !cuLaunchKernel;
}
"""
HOST = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).start(), flush=True); input()"


@pytest.mark.parametrize("relro", ["relro", "norelro"])
def test_it_runs_and_is_captured(cuda, node, tmp_path, relro):
    library = tmp_path / "libloader.so"
    build = ["gcc", "-shared", "-fPIC", f"-Wl,-z,{relro}", "-xc", "-", "-o", library]
    subprocess.run(build, input=LIBRARY, text=True, check=True)
    program = node.run(sys.executable, "-c", HOST, library)
    assert program.read() == "0"
    node.tenant(program)
