"""`--calls` knows every function of the Khronos headers."""

import re
from pathlib import Path

import pytest

from tests.opencl.test_headers import DECLARATION, FOLDERS, HOOKED
from tests.support import ROOT

TAPPED = set(re.findall(r"ROW\((cl\w+)", (ROOT / "interposer/profile/opencl_calls.h").read_text()))

# For other systems, for loaders and layers, and one whose header needs libva's.
NOT_FOR_PROGRAMS_HERE = re.compile(r".*(D3D1|DX9|APPLE|VA_?API|Layer|clIcd).*")


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.split("/")[1])
def test_every_function_has_a_row(folder):
    text = "".join(header.read_text() for header in Path(folder).glob("*.h"))
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", text, flags=re.DOTALL)
    declared = {name for name, _ in DECLARATION.findall(text)}
    assert len(declared) > 200
    missing = declared - HOOKED - TAPPED
    assert {name for name in missing if not NOT_FOR_PROGRAMS_HERE.fullmatch(name)} == set()
