"""The benchmarks run, and refuse to time a wrong answer. Nothing here depends on how fast anything is."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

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


def run(script, *words):
    with tempfile.NamedTemporaryFile("r") as report:
        command = [sys.executable, ROOT / "bench" / script, *words, "--build", BUILD, "--json", report.name]
        done = subprocess.run([*command, "--seconds", "0.01"], cwd=ROOT, capture_output=True, text=True, check=False)
        return done, json.loads(report.read() or "null")


def compare(source, routes=""):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "case.c"
        path.write_text(source)
        done, report = run("compare.py", path, "--routes", routes)
    assert report, done.stderr
    return done, report["results"]["case"]["methods"]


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
