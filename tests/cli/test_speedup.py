"""What `hotloop speedup` reports about kernels and commands. Nothing here depends on how fast anything is."""

import unittest

from harness import OUTSIDE, CommandTest, kernel

SPEEDUP = ["speedup", "--budget", "0.1", "--max-cores", "2"]
CAUSES = {"serial code", "fork-join cost", "imbalance", "memory bandwidth", "clock speed", "not determined"}


def names(rows):
    return list(dict.fromkeys(row["name"] for row in rows))


class Kernels(CommandTest):
    def test_every_cpu_contestant_is_timed(self):
        report = self.json(*SPEEDUP, *kernel("loops", "layers"), "n=64", "--bind", "w", "--html", "r.html")
        wanted = ["serial C", "OpenMP", "OpenMP -ffast-math", "Hotloop serial", "Hotloop threads"]
        self.assertEqual(names(report["times"]), wanted)
        for row in report["times"]:
            self.assertTrue(0 < row["interval_us"][0] <= row["time_us"] <= row["interval_us"][1], row)
        headline = report["headline"]
        ratio = headline["baseline"]["time_us"] / headline["contender"]["time_us"]
        self.assertAlmostEqual(headline["speedup"] / ratio, 1, places=4)
        self.assertEqual(headline["baseline"]["threads"], 1)
        self.assertLessEqual({limit["cause"] for limit in report["limits"]}, CAUSES)
        self.assertIn("-march=native", report["setup"]["OpenMP"])
        self.assertRegex(report["setup"]["compiler"], r"\d+\.\d+")
        self.assertIn("Latency distribution", (self.folder / "r.html").read_text())

    def test_a_wrong_result_is_not_timed(self):
        report = self.json(*SPEEDUP, *kernel("loops", "ill_conditioned"), "n=100000", status=1)
        self.assertIn("differs from the reference", report["error"])
        self.assertIn("Hotloop serial", names(row for row in report["not_timed"] if row["failed"]))

    def test_fast_math_may_disagree(self):
        report = self.json(*SPEEDUP, *kernel("loops", "absorb"), "n=64")
        self.assertEqual(names(report["not_timed"]), ["OpenMP -ffast-math"])

    def test_effects_and_bad_ranges_are_refused(self):
        self.assertIn("--allow-effects", self.hotloop(*SPEEDUP, *OUTSIDE, "value=1", status=1).stderr)
        for size in ("n=9..3", "n=0..8", "n=1..x"):
            self.assertIn(size, self.hotloop(*SPEEDUP, *kernel("loops", "layers"), size, status=2).stderr)

    def test_a_sweep(self):
        report = self.json("speedup", "--budget", "0.3", "--max-cores", "1", *kernel("loops", "layers"), "n=2..4")
        self.assertEqual([size["size"] for size in report["sweep"]["sizes"]][:2], [2, 3])


class Commands(CommandTest):
    def test_warm_up_threads_and_sizes(self):
        log = "echo {} $n $OMP_NUM_THREADS >> log"
        commands = [f"--command={name}={log.format(name)}" for name in ("serial", "openmp", "cuda")]
        report = self.json(*SPEEDUP, *commands, "n=7")
        runs = (self.folder / "log").read_text().splitlines()
        self.assertEqual(names(report["times"]), ["serial", "openmp", "cuda"])
        for row in report["times"]:
            line = f"{row['name']} 7 {row['threads'] or ''}".strip()
            self.assertEqual(sum(run.startswith(line) for run in runs), row["calls"] + 1)
        self.assertEqual(report["headline"]["contender"]["on"], "gpu")

    def test_a_failing_command_is_reported_and_not_timed(self):
        report = self.json(
            *SPEEDUP,
            "--command=a=true",
            "--command=b=true",
            "--command=cuda=echo no device >&2; exit 3",
            "--command=late=test ! -e ran && touch ran",
            "--command=killed=kill -TERM $$",
            status=1,
        )
        self.assertEqual(names(report["times"]), ["a", "b"])
        reasons = [row["reason"] for row in report["not_timed"]]
        self.assertEqual(reasons, ["exit status 3: no device", "exit status 1", "Terminated"])

    def test_all_commands_fail(self):
        text = self.hotloop(*SPEEDUP, "--command=a=false", "--command=b=false", "--html", "r.html", status=1).stdout
        self.assertIn("Not determined", text)

    def test_wrong_usage(self):
        for words, cause in [
            (["--command", "./a.out"], "NAME=LINE"),
            (["--command", "a=true"], "two commands"),
            (["--command", "a=true", "--command", "a=false"], "given twice"),
            (["--command", "a=sleep", "1"], "in quotes"),
        ]:
            self.assertIn(cause, self.hotloop(*SPEEDUP, *words, status=2).stderr)


if __name__ == "__main__":
    unittest.main()
