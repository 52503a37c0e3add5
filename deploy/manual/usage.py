"""Reads `--help` as CLI11 and Python's argparse lay it out."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Row:
    """A line of a list: an option, a positional argument, a command or a value."""

    label: str
    text: str

    @property
    def _parts(self) -> list[list[str]]:
        return [part.split() for part in re.split(r", ?(?=-)", self.label)]

    @property
    def flags(self) -> list[str]:
        return [part[0] for part in self._parts if part[0].startswith("-")]

    @property
    def name(self) -> str:
        return self._parts[-1][0]

    @property
    def values(self) -> list[str]:
        """The placeholders for what it takes. CLI11 appends defaults and remarks to them."""
        if not self.flags:
            return [self.name]
        words = self._parts[-1][1:]
        return [word.split("=")[0] for word in words if word not in ("REQUIRED", "...")]


@dataclass
class Command:
    name: str
    summary: str
    usage: str = ""
    paragraphs: list[list[str]] = field(default_factory=list)
    lists: dict[str, list[Row]] = field(default_factory=dict)

    @property
    def options(self) -> list[Row]:
        return [row for rows in self.lists.values() for row in rows if row.flags]

    @property
    def positionals(self) -> list[Row]:
        return self.lists.get("positionals", []) + self.lists.get("positional arguments", [])

    @property
    def runs_a_program(self) -> bool:
        lines = [self.usage, *(line for paragraph in self.paragraphs for line in paragraph)]
        return any(re.search(rf"weir {self.name} (.* )?-- ", line) for line in lines)


@dataclass
class Manual:
    version: str
    weir: Command
    commands: list[Command]


def parse_rows(lines: list[str]) -> list[Row]:
    rows: list[Row] = []
    for line in lines:
        if line.startswith("   ") and rows and not re.match(r" {3,6}--", line):
            rows[-1].text = f"{rows[-1].text} {line.strip()}".strip()
        else:
            label, _, text = line.strip().partition("  ")
            rows.append(Row(label, text.strip()))
    return rows


def parse(name: str, summary: str, text: str) -> Command:
    command = Command(name, summary)
    usage = re.search(r"^usage: (.*(\n +\S.*)*)", text, re.IGNORECASE | re.MULTILINE)
    if not usage:
        raise ValueError(f"the help of {name} has no usage line")
    command.usage = " ".join(usage[1].split())
    for block in re.split(r"\n\s*\n", text.replace(usage[0], "").strip()):
        first, *rest = block.splitlines()
        if re.fullmatch(r"[\w ]{1,24}:", first) and rest and all(r[:2] == "  " for r in rest):
            command.lists[first[:-1].lower()] = parse_rows(rest)
        else:
            command.paragraphs.append([first, *rest])
    return command


def read_manual(weir: Path) -> Manual:
    def ask(*words: str) -> str:
        # `weir bench` runs the python3 on PATH, and argparse wraps at COLUMNS.
        env = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "COLUMNS": "80"}
        return subprocess.check_output([weir, *words], env=env, encoding="utf-8", timeout=120)

    top = parse("weir", "share a GPU among programs, by priority", ask("--help"))
    commands = [parse(r.name, r.text, ask(r.name, "--help")) for r in top.lists["subcommands"]]
    return Manual(ask("--version").strip(), top, commands)
