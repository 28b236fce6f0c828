"""Adds up the JUnit reports in a folder, and fails if any test did."""

import argparse
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    if "skipped" in tags or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--failed-suites", type=int, default=0, help="a suite that crashes leaves no report"
    )
    args = parser.parse_args()

    counts = Counter(
        outcome(case)
        for report in args.folder.rglob("*.xml")
        for case in ElementTree.parse(report).iter("testcase")
    )
    failed = max(counts["failed"], args.failed_suites)
    print(f"{counts['passed']} passed, {failed} failed, {counts['skipped']} skipped")
    return 1 if failed or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
