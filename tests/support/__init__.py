"""What the end-to-end tests share. They run the shipped tree in dist/, as a user would."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# `./dev sanitize` builds both trees again, elsewhere.
BUILT = ROOT / os.environ.get("WEIR_BUILT", "")
WEIR = BUILT / "dist/bin/weir"
INTERPOSER = BUILT / "dist/lib/weir/libweir.so"
PROGRAMS = BUILT / "build/tests"
