"""Runs each page's examples in order, in a scratch folder that looks like the top of a built checkout.

A C or Python block is set into fixtures/PAGE.c or .py if there is one, and else into fixtures/default.c or .py.
A block marked `text` is output or a diagram. Any other example that cannot run must be in NOT_RUN.
"""

import ctypes.util
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

import numpy as np
import servers
from pages import BUILD, MANUAL, ROOT, examples

FIXTURES = Path(__file__).resolve().with_name("fixtures")
INSTALLS = "tests/install/check installs Hotloop and does this"

# In both tables, patterns match the start of the page's path and of the example.
NOT_RUN = [
    ("docs/performance.md", "", "benchmarks"),
    ("README.md", r"make (demo|test)\b", "builds and installs packages"),
    ("examples/README.md", "make example ", "a benchmark"),
    ("docs/opencl.md", ".* --device radeon", "needs that GPU"),
    ("docs/install.md", r"find_package\(hotloop|cc app.c .*pkg-config", INSTALLS),
    ("docs/python.md", "everywhere = client.scatter", INSTALLS),
]

# What the output must hold. Every example must also succeed, and the fixtures check the results of C and Python.
PRINTS = [
    ("", r"curl .*/scale/infer", r'"data": ?\[3(\.0)?, ?5(\.0)?, ?7(\.0)?\]'),
    ("", r".*hotloop bench (?!.*--server)", r"(?m)^ +auto "),
    ("docs/auto.md", ".*hotloop explain", "Calls take (serial|threads)"),
    ("docs/faults.md", "hl_kernel_open", r"solve.c:\d+: the deadline passed in this loop"),
    ("docs/kernels.md", ".*hotloop explain", r"parallel simd +proved"),
    ("docs/profile.md", ".*--profile h100", "in the profile h100"),
    ("docs/serving.md", "import .*tritonclient", r"\[3\. 5\. 7\.\]"),
    ("docs/speedup.md", "name,threads", r"(?s)serial.*omp.*cuda"),
]

# Examples are not measurements, so they get less time than the default.
SHORTER = {"bench": "--seconds 0.1", "speedup": "--budget 0.5"}

# A command that starts otherwise is never tried, since it may install something.
PROGRAMS = r"(build/)?hotloop |curl |cc "


def look_up(table, page, text):
    return [value for pages, start, value in table if re.match(pages, page) and re.match(start, text)]


def lay_out(folder):
    """The files that the pages speak of."""
    (folder / "build").symlink_to(BUILD)
    shutil.copytree(ROOT / "examples", folder / "examples")
    for kernel in *ROOT.glob("examples/*.c"), *FIXTURES.glob("kernels/*.c"):
        shutil.copy(kernel, folder)
    np.save(folder / "weights.npy", np.tile(2 * np.eye(4, dtype=np.float32), (4, 1, 1)))
    np.save(folder / "input.npy", np.float32([1, 2, 3, 4]))
    shutil.copy(ROOT / "tests/bundle/version1.hotloop", folder / "old.hotloop")
    (folder / "timings.csv").write_text("name,time\nserial,8.1\ngpu,0.85\n")
    for program in "plain", "threaded", "on_gpu":
        (folder / program).write_text("#!/bin/sh\n")
        (folder / program).chmod(0o755)
    (folder / ".curlrc").write_text('fail\nnoproxy = "*"\n')


class Examples(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="hotloop-docs-")
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)
        lay_out(Path.cwd())
        self.ports = {}
        # `probe` saves a profile, which must not reach other tests through their cache.
        self.environment = {
            "HOTLOOP_CACHE": f"{folder.name}/cache",
            "CUDA_VISIBLE_DEVICES": "",
            "CURL_HOME": folder.name,
            "no_proxy": "*",
            "PATH": f"{BUILD}:{os.environ['PATH']}",
            "PYTHONPATH": str(BUILD / "python"),
        }

    def execute(self, *words):
        done = subprocess.run(
            words, env=os.environ | self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def serve(self, words):
        """Listens on free ports, which stand for the page's own from here on."""
        places = {}
        for option in "--http", "--tcp", "--udp":
            while option in words:
                at = words.index(option)
                places[words[at + 1].rpartition(":")[2]] = option[2:]
                del words[at : at + 2]
        server = servers.Server(BUILD / "hotloop", words, self.environment)
        self.addCleanup(server.__exit__)
        for port, transport in (places or {"8000": "http"}).items():
            self.ports[port] = servers.port_of(server.urls[transport])
        return ""

    def with_free_ports(self, text):
        def replace(address):
            self.assertIn(address[1], self.ports, "the page has started no server on this port")
            return f"127.0.0.1:{self.ports[address[1]]}"

        text = re.sub(r"(?:localhost|127\.0\.0\.1):(\d+)", replace, text)
        self.assertNotRegex(text, r"://(?!127\.0\.0\.1:)|^curl (?!.*127\.0\.0\.1:)", "it calls another machine")
        return text

    def in_fixture(self, page, suffix, text):
        own = FIXTURES / (Path(page).stem + suffix)
        fixture = (own if own.exists() else FIXTURES / f"default{suffix}").read_text()
        before, indent, after = re.split(r"(?m)^( *)(?://|#) The block goes here\.$", fixture)
        return before + textwrap.indent(self.with_free_ports(text), indent) + after

    def run_sh(self, _page, line):
        self.assertRegex(line, f"^({PROGRAMS})", "this is neither run nor listed in NOT_RUN")
        words = shlex.split(line, comments=True)
        if words[1] == "serve":
            return self.serve([word for word in words[2:] if word != "&"])
        if re.search(r"--gpu |old\.hotloop", line) and not ctypes.util.find_library("nvrtc"):
            line = f"LD_LIBRARY_PATH={shlex.quote(str(BUILD / 'fake_cuda'))} {line}"  # for its NVRTC
        if words[1] in SHORTER:
            line = line.replace(f"hotloop {words[1]}", f"hotloop {words[1]} {SHORTER[words[1]]}", 1)
        output = self.execute("sh", "-ec", self.with_free_ports(line))
        for name in re.findall(r"(?:# writes|# and|--html| -o) (\S+\.\w+)", line):
            self.assertTrue(Path(name).is_file(), f"it did not write {name}")
        return output

    def run_c(self, page, text):
        compiler = ["cc", "-Wall", "-Werror", "-fopenmp"]
        if "hl_" not in text:  # a kernel, whose file is named after its last function
            file = Path(re.findall(r"(?m)^\w.*?(\w+)\(", text)[-1] + ".c")
            file.write_text(text)
            return self.execute(*compiler, "-c", file)
        if "int main(" not in text:
            includes = re.compile(r"(?m)^#include.*\n")
            text = "".join(includes.findall(text)) + self.in_fixture(page, ".c", includes.sub("", text))
        Path("block.c").write_text(text)
        self.execute(*compiler, "block.c", f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lhotloop")
        return self.execute("./a.out")

    def run_python(self, page, text):
        python, needed = sys.executable, BUILD / "python/hotloop/_native.abi3.so"
        if "tritonclient" in text:
            python = needed = BUILD / "test-tools/bin/python"
        if not needed.exists():
            self.skipTest(f"there is no {needed}, which `make tests` makes")
        return self.execute(python, "-B", "-c", self.in_fixture(page, ".py", text))

    def run_csv(self, _page, text):
        Path("block.csv").write_text(text)
        return self.execute("hotloop", "speedup", "block.csv")

    def check_page(self, page):
        for language, text in examples(page):
            if language == "text" or look_up(NOT_RUN, page, text):
                continue
            with self.subTest(text.partition("\n")[0]):
                run = getattr(self, f"run_{language}", None)
                self.assertTrue(run, f"a block of '{language}' is neither run, marked as text, nor listed in NOT_RUN")
                output = run(page, text)
                for pattern in look_up(PRINTS, page, text):
                    self.assertRegex(output, pattern)


class Tables(unittest.TestCase):
    def test_every_row_matches_an_example(self):
        for row in NOT_RUN + PRINTS:
            with self.subTest(row):
                self.assertTrue(any(look_up([row], page, text) for page in MANUAL for _, text in examples(page)))


for each in MANUAL:
    if any(examples(each)):
        setattr(Examples, "test_" + re.sub(r"\W", "_", each), lambda self, page=each: self.check_page(page))

if __name__ == "__main__":
    unittest.main()
