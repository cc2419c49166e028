"""What the pages name exists: links, files, make targets, options and the library's names. And they leave none out."""

import os
import re
import subprocess
import unittest

from pages import BUILD, MANUAL, ROOT, examples, find, prose, read

EVERY_PAGE = MANUAL + find("CHANGELOG.md", "bench/README.md", "tests/README.md", "tests/*/README.md")
FOLDERS = "bench|cli|cmake|docs|examples|include|protocol|python|scripts|server|src|tests"


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def links(page):
    """The file and anchor of each link within the checkout."""
    for target in re.findall(r"\]\(([^):]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield os.path.normpath(os.path.join(os.path.dirname(page), path)) if path else page, anchor


def code(page):
    """Its shell commands, and what it has between backquotes."""
    return re.findall(r"`([^`]+)`", prose(page)) + [text for language, text in examples(page) if language == "sh"]


def named(pattern, pages):
    return {(page, name) for page in pages for text in code(page) for name in re.findall(pattern, text)}


class References(unittest.TestCase):
    def assert_none(self, faults):
        self.assertFalse(faults, "".join(f"\n  {fault}" for fault in faults))

    def assert_known(self, pattern, pages, is_known):
        found = named(pattern, pages)
        self.assertTrue(found)
        self.assert_none(sorted(f"{page}: {name}" for page, name in found if not is_known(name)))

    def test_links(self):
        self.assert_none(
            [
                f"{page}: {path}#{anchor}"
                for page in EVERY_PAGE
                for path, anchor in links(page)
                if not (ROOT / path).exists() or (anchor and anchor not in anchors(path))
            ]
        )

    def test_every_page_can_be_reached_from_the_readme(self):
        reached = ["README.md"]
        for page in reached:
            reached += {path for path, _ in links(page) if path in EVERY_PAGE and path not in reached}
        self.assert_none(set(MANUAL) - set(reached))

    def test_files(self):
        self.assert_known(rf"(?<![\w/.-])(?:{FOLDERS})/[\w./*-]*", EVERY_PAGE, find)

    def test_scripts_can_be_started(self):
        commands = [text for page in EVERY_PAGE for language, text in examples(page) if language == "sh"]
        scripts = {command.split()[0] for command in commands if re.match(f"({FOLDERS})/", command)}
        self.assertTrue(scripts)
        self.assert_none([script for script in scripts if not os.access(ROOT / script, os.X_OK)])

    def test_make_targets(self):
        targets = re.findall(r"(?m)^([\w-]+):", read("Makefile"))
        self.assert_known(r"\bmake ([a-z][\w-]*)", EVERY_PAGE, targets.__contains__)

    def test_cmake_targets(self):
        lists = "".join(map(read, find("*/CMakeLists.txt", "tests/*/CMakeLists.txt")))
        self.assert_known(r"--target (\w+)", EVERY_PAGE, lambda target: f"({target} " in lists)

    def test_options(self):
        usage = subprocess.run([BUILD / "hotloop", "--help"], capture_output=True, text=True, check=True).stdout
        options = set(re.findall(r"(?m)^  (--[\w-]+)", usage))
        pattern = r"(?<![\w-])--[\w-]+"
        self.assert_none(options - {name for _, name in named(pattern, MANUAL)})
        # These pages also have the options of other programs.
        others = "README.md", "docs/install.md", "docs/jitter.md", "docs/performance.md"
        self.assert_known(pattern, set(MANUAL) - set(others), options.__contains__)

    def test_the_librarys_names(self):
        header = read("include/hotloop.h")
        names = set(re.findall(r"\w+", header))
        pattern = r"\b(?:hl|HL)_\w*[^\W_]\b"
        self.assert_known(pattern, set(MANUAL) - {"docs/architecture.md", "docs/primitives.md"}, names.__contains__)
        calls = set(re.findall(r"(?m)^HL_API [^(]*\b(hl_\w+)\(", header))
        self.assert_none(calls - {name for _, name in named(pattern, MANUAL)})

    def test_the_architecture_has_every_folder(self):
        folders = {f"{path}/" for path in find("src/*") if (ROOT / path).is_dir()}
        self.assert_none(folders - set(code("docs/architecture.md")))


if __name__ == "__main__":
    unittest.main()
