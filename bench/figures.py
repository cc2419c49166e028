#!/usr/bin/env python3
"""Measures every figure in docs/performance.md again, by running that page's own commands."""

import argparse
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def commands(page: str) -> Iterator[tuple[str, str]]:
    """Each line that runs a benchmark in a shell block, with the heading that it is under."""
    for heading, text in re.findall(r"(?ms)^#{2,} (.*?)\n(.*?)(?=^#{2,} |\Z)", page):
        for block in re.findall(r"(?ms)^```sh\n(.*?)^```", text):
            yield from ((heading, line) for line in block.splitlines() if line.startswith("bench/"))


def shell_line(line: str, build: Path) -> str:
    script = line.split()[0]
    if script.endswith(".py"):
        return f"{shlex.quote(sys.executable)} -u {line} --build {shlex.quote(str(build))}"
    return line.replace("build/hotloop", shlex.quote(str(build / "hotloop")))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help="words of the headings to measure; the default is all")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--list", action="store_true", help="print the commands, and run none")
    options = parser.parse_args()
    found = list(commands((ROOT / "docs/performance.md").read_text()))
    words = [word.lower() for word in options.sections]
    if unknown := [word for word in words if not any(word in heading.lower() for heading, _ in found)]:
        parser.error(f"no heading with commands has the word {unknown[0]}")

    failed = []
    for heading, line in found:
        if words and not any(word in heading.lower() for word in words):
            continue
        print(f"==== {heading}: {line}", flush=True)
        if not options.list and subprocess.call(shell_line(line, options.build.resolve()), shell=True, cwd=ROOT):
            failed.append(line)
    for line in failed:
        print(f"failed: {line}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
