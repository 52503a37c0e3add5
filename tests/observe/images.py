"""Draws docs/images/top.svg and timeline.svg from the files that gpu_check.py left in a folder."""

import argparse
import itertools
import json
from html import escape
from pathlib import Path

import pyte

from tests.observe.gpu_check import TOP_SIZE
from tests.observe.support import tracks
from tests.support import ROOT

GROUND, TEXT, FAINT, RULE = "#16181d", "#d8dce3", "#8b93a1", "#30343c"
# By pyte's names.
COLOURS = {"green": "#5fc27e", "brown": "#e2b04a", "blue": "#5aa7f0", "red": "#ef6b6b"}
CELL, LINE, MARGIN = 8, 19, 14


def svg(width: float, height: float, parts: list[str]) -> str:
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-size="13.3"'
        ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace">'
    )
    ground = f'<rect width="{width}" height="{height}" rx="6" fill="{GROUND}"/>'
    return "\n".join([head, ground, *parts, "</svg>\n"])


def text(x: float, y: float, words: str, colour: str = TEXT, more: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" fill="{colour}"{more}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:g}" width="{width:.1f}" height="{height:g}" fill="{colour}"/>'


def draw_top(capture: bytes) -> str:
    capture = capture.replace(f"{ROOT}/".encode(), b"")
    screen = pyte.Screen(*TOP_SIZE)
    # pyte keeps no track of dim text, so italics stand in for it.
    pyte.ByteStream(screen).feed(capture.replace(b";2m", b";3m").replace(b"[2m", b"[3m"))
    # The last line only names the keys.
    lines = "\n".join(line.rstrip() for line in screen.display[:-1]).rstrip().split("\n")
    parts = []
    for row, line in enumerate(lines):
        y = MARGIN + (row + 0.75) * LINE
        cells = screen.buffer[row]
        looks = [(cells[at].data == " ", cells[at][1:]) for at in range(len(line))]
        for (blank, _), run in itertools.groupby(range(len(line)), looks.__getitem__):
            columns = list(run)
            first = cells[columns[0]]
            colour = FAINT if first.italics else COLOURS.get(first.fg, TEXT)
            word = line[columns[0] : columns[-1] + 1]
            weight = ' font-weight="bold"' if first.bold else ""
            if not blank:
                parts.append(text(MARGIN + columns[0] * CELL, y, word, colour, weight))
    return svg(2 * MARGIN + max(map(len, lines)) * CELL, 2 * MARGIN + len(lines) * LINE, parts)


def draw_timeline(trace: Path, window_ms: int) -> str:
    left, width, pitch = 200, 900, 34
    slices = tracks(trace)
    active = [name for name, track in slices.items() if any(s["cat"] == "busy" for s in track)]
    times = [event["ts"] for name in active for event in slices[name]]
    start = (min(times) + max(times)) / 2 - window_ms * 500
    events = json.loads(trace.read_text())["traceEvents"]
    device = next(event["args"]["name"] for event in events if event["name"] == "process_name")

    top = MARGIN + 2 * LINE
    bottom = top + pitch * len(active)
    parts = [text(MARGIN, MARGIN + 14, device.split(" (")[0], more=' font-weight="bold"')]
    for tick in range(0, window_ms + 1, window_ms // 10):
        x = left + width * tick / window_ms
        parts.append(box(x, top - 4, 1, bottom - top + 4, RULE))
        parts.append(text(x, bottom + 16, f"{tick} ms", FAINT, ' text-anchor="middle"'))
    legend = {}
    for row, name in enumerate(sorted(active)):
        y = top + row * pitch
        parts.append(text(MARGIN, y + 17, name))
        for event in slices[name]:
            ends = (event["ts"], event["ts"] + event["dur"])
            begin, end = (min(max((at - start) / window_ms / 1e3, 0), 1) for at in ends)
            if end > begin:
                colour = COLOURS["green" if event["cat"] == "busy" else "brown"]
                legend[event["name"].removesuffix(" (coarse)")] = colour
                parts.append(box(left + begin * width, y, (end - begin) * width, 24, colour))
    x = left
    for words, colour in sorted(legend.items()):
        parts += [box(x, bottom + 32, 12, 12, colour), text(x + 18, bottom + 43, words)]
        x += 42 + len(words) * CELL
    return svg(left + width + 40, bottom + 60, parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--window-ms", type=int, default=100, help="of the trace, from its middle")
    options = parser.parse_args()
    images = ROOT / "docs/images"
    (images / "top.svg").write_text(draw_top((options.folder / "top.ansi").read_bytes()))
    timeline = draw_timeline(options.folder / "trace.json", options.window_ms)
    (images / "timeline.svg").write_text(timeline)


if __name__ == "__main__":
    main()
