"""Prints `passed|failed|skipped NAME` for each test case in the JUnit reports given."""

import sys
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def main() -> None:
    for report in map(Path, sys.argv[1:]):
        if not report.exists():
            print("failed", report)
            continue
        for case in ElementTree.parse(report).iter("testcase"):
            print(outcome(case), f"{case.get('classname')}.{case.get('name')}")


if __name__ == "__main__":
    main()
