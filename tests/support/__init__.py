"""What the end-to-end tests share. They run the shipped tree in dist/, as a user would."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WEIR = ROOT / "dist/bin/weir"
INTERPOSER = ROOT / "dist/lib/weir/libweir.so"
PROGRAMS = ROOT / "build/tests"
