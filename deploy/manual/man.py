"""A page for `weir`, and one for each of its commands."""

import os
import re
import time
from collections.abc import Iterator
from itertools import groupby

from deploy.manual.usage import Command, Manual, Row

HEADINGS = {
    "subcommands": "commands",
    "positionals": "arguments",
    "positional arguments": "arguments",
}

FILES = [
    Row("/etc/weir/weir.toml", "The daemon's config. With none, the defaults serve."),
    Row("/run/weir/weir.sock", "The daemon's socket."),
    Row("/usr/lib/weir/libweir.so", "The interposer, for LD_PRELOAD."),
    Row("/usr/share/doc/weir/", "The full manual."),
]


def escape(text: str) -> str:
    for plain, roff in (("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ('"', r"\(dq")):
        text = text.replace(plain, roff)
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)
    text = re.sub(r"[^\x00-\x7f]", lambda letter: rf"\[u{ord(letter[0]):04X}]", text)
    return rf"\&{text}" if text.startswith(".") else text


def tagged(row: Row) -> Iterator[str]:
    yield ".TP"
    if row.flags:
        flags = ", ".join(rf"\fB{escape(flag)}\fR" for flag in row.flags)
        yield " ".join([flags, *(rf"\fI{escape(value)}\fR" for value in row.values)])
    else:
        yield rf"\fB{escape(row.name)}\fR"
    remarks = [f"(default {value})" for value in re.findall(r"=(\S+)", row.label)]
    if row.flags and "REQUIRED" in row.label:
        remarks.append("(required)")
    yield escape(" ".join([row.text, *remarks]).strip()) or r"\&"


def prose(paragraphs: list[list[str]]) -> Iterator[str]:
    """Indented lines are examples, and keep their layout."""
    for number, lines in enumerate(paragraphs):
        if number:
            yield ".PP"
        for example, run in groupby(lines, lambda line: line.startswith(" ")):
            text = [escape(line) for line in run]
            yield from [".RS 2", ".nf", *text, ".fi", ".RE"] if example else text


def page(manual: Manual, title: str, command: Command, related: list[str]) -> Iterator[str]:
    day = time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH", time.time())))
    yield f'.TH {title.upper()} 1 {time.strftime("%Y-%m-%d", day)} "{manual.version}" "weir manual"'
    yield from (".nh", ".ad l", ".SH NAME", rf"{title} \- {escape(command.summary)}")
    usage = command.usage
    if command.runs_a_program and " -- " not in usage:
        usage += " -- COMMAND..."
    yield from (".SH SYNOPSIS", escape(usage), ".SH DESCRIPTION")
    yield from prose(command.paragraphs or [[command.summary]])
    for heading, rows in (command.lists | ({"files": FILES} if title == "weir" else {})).items():
        yield f".SH {HEADINGS.get(heading, heading).upper()}"
        for row in rows:
            yield from tagged(row)
    yield ".SH SEE ALSO"
    yield ",\n".join(f".BR {name} (1)" for name in related)


def pages(manual: Manual) -> dict[str, str]:
    commands = {f"weir-{command.name}": command for command in manual.commands}
    made = {title: page(manual, title, command, ["weir"]) for title, command in commands.items()}
    made["weir"] = page(manual, "weir", manual.weir, list(commands))
    return {title: "\n".join(lines) + "\n" for title, lines in made.items()}
