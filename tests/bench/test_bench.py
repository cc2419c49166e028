"""The benchmarks run, and refuse to time a wrong answer. Nothing here depends on how fast anything is."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench"))
import tenant  # noqa: E402

RUNNING_TOTAL = """// call: total -> f64
// args: n:i32=100 gain:f32=0.5 sum:f64[100] x:i16[100]
// bind: n,sum
static double total(int n, float gain, double sum[n], const short x[n])
{
    double all = 0;
    #pragma omp target teams distribute parallel for map(tofrom: sum[:n]) \\
        reduction(+:all)
    for (int i = 0; i < n; i++)
        all += sum[i] += gain * x[i];
    return all;
}
"""

DIFFERS_UNDER = """// call: copy
// args: x:f32[8] y:f32[8]
void copy(const float x[8], float y[8])
{
    for (int i = 0; i < 8; i++)
        y[i] = x[i];
#ifdef MACRO
    y[7] += 0.01f;
#endif
}
"""


def run(script, *words, seconds=0.01, environment=None):
    words = [*words, "--seconds", str(seconds)] if seconds else words
    with tempfile.NamedTemporaryFile("r") as report:
        command = [sys.executable, ROOT / "bench" / script, *words, "--build", BUILD, "--json", report.name]
        done = subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, check=False)
        return done, json.loads(report.read() or "null")


def compare(source, routes=""):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "case.c"
        path.write_text(source)
        done, report = run("compare.py", path, "--routes", routes)
    assert report, done.stderr
    return done, report["results"]["case"]["methods"]


def measured(report, row):
    return {figure["what"]: figure["measured"] for figure in report["results"][row]}


class FromPython(unittest.TestCase):
    def test_the_package_is_timed_beside_c(self):
        if not (Path(BUILD) / "python/hotloop").exists():
            self.skipTest("the Python package is not built")
        done, report = run("from_python.py", "serial")
        self.assertEqual(done.returncode, 0, done.stderr)
        figure = report["results"]["serial"]["figures"][0]
        self.assertEqual(figure["what"], "Python - C")
        self.assertIsNotNone(figure["measured"])


class Interfaces(unittest.TestCase):
    def test_every_interface_gives_right_results_or_its_limit(self):
        if not (Path(BUILD) / "python/hotloop").exists():
            self.skipTest("the Python package is not built")
        done, report = run("interfaces.py", "size-4k", "kernel-equaliser", "route-serial-4k", "--quick")
        self.assertEqual(done.returncode, 0, done.stderr)
        rows = {name: row["methods"] for name, row in report["results"].items()}
        self.assertIn("over the limit", rows["kernel-equaliser"].pop("UDP"))
        self.assertEqual([len(methods) for methods in rows.values()], [12, 11, 6])
        for methods in rows.values():
            for result in methods.values():
                self.assertGreater(result["samples"], 0)


class Safety(unittest.TestCase):
    def on_fake_gpu(self):
        folder = Path(BUILD) / "fake_cuda"
        if not folder.exists():
            self.skipTest("there is no fake GPU")
        return os.environ | {"LD_LIBRARY_PATH": str(folder)}

    def test_soak_finds_nothing_wrong(self):
        words = ["--calls", "300", "--handles", "3", "--kinds", "small", "relayed"]
        done, report = run("soak.py", *words, seconds=300, environment=self.on_fake_gpu())
        self.assertEqual(done.returncode, 0, done.stderr)
        for route in ("resident", "threads"):
            figures = measured(report, route)
            self.assertGreaterEqual(figures["calls"], 300)
            self.assertGreater(figures["rebindings"], 0)

    def test_soak_notices_wrong_replies_and_steps(self):
        source = (ROOT / "bench/kernels/safety/step.c").read_text()
        for right, wrong, count in [
            ("x[i] ^", "x[i] ^ (i == 9) ^", "wrong"),
            ("++steps[0]", "(steps[0] += 2)", "missteps"),
        ]:
            with tempfile.NamedTemporaryFile("w", suffix=".c") as file, mock.patch("tenant.KERNEL", Path(file.name)):
                Path(file.name).write_text(source.replace(right, wrong))
                handle = tenant.Tenant(Path(BUILD), "threads", tenant.Habits(*tenant.KINDS["small"]))
                handle.call(20)
                counts = handle.finish(1)
            self.assertEqual([name for name in ("wrong", "missteps", "lost") if counts[name]], [count])
            self.assertTrue(handle.failure)

    def test_neighbours_are_timed(self):
        done, report = run("neighbours.py", "driver", seconds=None, environment=self.on_fake_gpu())
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual([len(measured(report, row)) for row in ("driver", "idle")], [4, 2])


class Benchmarks(unittest.TestCase):
    def test_cpu_rows_are_measured(self):
        done, report = run("latency.py", "empty", "serial", "startup")
        self.assertEqual(done.returncode, 0, done.stderr)
        figures = [figure["measured"] for row in report["results"].values() for figure in row["figures"]]
        self.assertEqual(len(figures), 6)
        self.assertNotIn(None, figures)

    def test_choices_are_compared_at_unseen_sizes(self):
        done, report = run("choice.py", "examples/scale.c", "--most-mib", "1", "--step", "32", "--rates", "0")
        self.assertEqual(done.returncode, 0, done.stderr)
        cells = report["results"]["cells"]
        self.assertEqual([cell["items"] for cell in cells], [11, 362, 11585, 92682])
        for cell in cells:
            self.assertGreater(cell["rematch"]["auto"]["p50_us"], 0)
            self.assertGreater(cell["predicted_us"]["serial"], 0)

    def test_repeated_data_agrees_with_the_whole(self):
        done, report = run("large.py", "fir", "trigger", "--rounds", "1")
        self.assertEqual(done.returncode, 0, done.stderr)
        for row in report["results"].values():
            self.assertGreater(row["methods"]["OpenMP"]["samples"], 0)

    def test_servers_are_measured(self):
        done, report = run("serving.py", "small", "--quick")
        self.assertEqual(done.returncode, 0, done.stderr)
        figures = [figure["measured"] for figure in report["results"]["small"]["figures"]]
        self.assertEqual(len(figures), 4)
        self.assertNotIn(None, figures)

    def test_state_and_result_are_carried_through(self):
        done, methods = compare(RUNNING_TOTAL, "serial,threads")
        self.assertEqual(done.returncode, 0, done.stderr)
        for name in ("serial", "threads", "OpenMP"):
            self.assertGreater(methods[name]["samples"], 0)

    def test_wrong_result_is_a_failure(self):
        done, methods = compare(DIFFERS_UNDER.replace("MACRO", "_OPENMP"))
        self.assertEqual(done.returncode, 1)
        self.assertIn("'y' is wrong", done.stderr)
        self.assertIsInstance(methods["OpenMP"], str)

    def test_fast_math_counts_only_where_it_agrees(self):
        done, methods = compare(DIFFERS_UNDER.replace("MACRO", "__FAST_MATH__"))
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("fast-math", methods["OpenMP"]["how"])


if __name__ == "__main__":
    BUILD = sys.argv.pop(1)
    unittest.main()
