"""The manual's pages, and their fenced blocks."""

import os
import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HOTLOOP_BUILD", ROOT / "build")).resolve()
FENCE = re.compile(r"^ *```(\S*).*\n((?:.*\n)*?) *```$", re.MULTILINE)


def find(*patterns):
    return sorted(str(path.relative_to(ROOT)) for pattern in patterns for path in ROOT.glob(pattern))


MANUAL = find("README.md", "docs/*.md", "examples/README.md")


def read(page):
    return (ROOT / page).read_text()


def prose(page):
    return FENCE.sub("", read(page))


def examples(page):
    """The language and text of each block. Each command of a shell block is an example of its own."""
    for language, text in FENCE.findall(read(page)):
        if language == "sh":
            lines = (line.strip() for line in text.replace("\\\n", "").splitlines())
            yield from ((language, line) for line in lines if line and not line.startswith("#"))
        else:
            yield language, textwrap.dedent(text)
