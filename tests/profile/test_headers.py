"""`--calls` knows every function of the Khronos headers."""

import os
import re
from pathlib import Path

from tests.opencl.test_headers import DECLARATION, HOOKED
from tests.support import ROOT

PROFILED = set(
    re.findall(r"ROW\((cl\w+)", (ROOT / "interposer/profile/opencl_calls.h").read_text())
)

# For other systems, for loaders and layers, and one whose header needs libva's.
NOT_FOR_PROGRAMS_HERE = re.compile(r".*(D3D1|DX9|APPLE|VA_?API|Layer|clIcd).*")


def test_every_function_has_a_row():
    folder = os.environ["WEIR_OPENCL_HEADERS"]
    text = "".join(header.read_text() for header in Path(folder).glob("*.h"))
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)
    declared = {name for name, _ in DECLARATION.findall(text)}
    assert len(declared) > 200
    missing = declared - HOOKED - PROFILED
    assert {name for name in missing if not NOT_FOR_PROGRAMS_HERE.fullmatch(name)} == set()
