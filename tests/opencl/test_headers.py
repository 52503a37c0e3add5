"""A new version of the Khronos headers cannot open a way past weir unnoticed."""

import os
import re
import tomllib
from pathlib import Path

from tests.support import ROOT

# A prototype, or a typedef with the call's name and a suffix.
DECLARATION = re.compile(r"CL_API_CALL\s*\*?\s*(cl[A-Z]\w*?)(?:_t|_fn)?\s*\)?\s*\(([^;]*);")

HOOKED = set(re.findall(r"ROW\((cl\w+),", (ROOT / "interposer/opencl/calls.h").read_text()))
GROUPS = tomllib.loads(Path(__file__).with_name("harmless.toml").read_text())["harmless"]
HARMLESS = {call for group in GROUPS if group["reason"] for call in group["calls"]}


def queue_calls(folder):
    """The calls that take or return a queue or a command buffer."""
    text = "".join(header.read_text() for header in Path(folder).glob("*.h"))
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)
    return {
        name
        for name, parameters in DECLARATION.findall(text)
        if re.search(r"cl_command_(queue|buffer_khr)\b|Enqueue|CreateCommand", name + parameters)
    }


def test_every_call_on_a_queue_is_hooked_or_harmless():
    calls = queue_calls(os.environ["WEIR_OPENCL_HEADERS"])
    assert {"clEnqueueNDRangeKernel", "clEnqueueSVMFreeARM", "clCommandCopyBufferKHR"} < calls
    assert calls - HOOKED - HARMLESS == set()


def test_no_call_is_both():
    assert set() == HOOKED & HARMLESS
