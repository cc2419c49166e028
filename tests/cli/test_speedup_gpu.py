"""The GPU's part in `hotloop speedup`. It runs on the fake GPU."""

import unittest

import numpy as np
from harness import CommandTest, kernel


class Gpu(CommandTest):
    def test_every_gpu_contestant_is_checked_and_timed(self):
        """count_down fails unless its array is restored before each call, on the GPU too."""
        words = ["speedup", "--budget", "0.5", "--max-cores", "1", *kernel("loops", "count_down"), "--html", "r.html"]
        report = self.json(*words, left=np.ones(8, "i4"))
        timed = {row["name"]: row["on"] for row in report["times"]}
        for route in ("resident", "launch"):
            self.assertEqual(timed[f"GPU end to end, {route}"], "gpu")
            self.assertEqual(timed[f"GPU kernel alone, {route}"], "gpu kernel alone")
        self.assertIn("one GPU thread", [row["name"] for row in report["times"] + report["not_timed"]])
        self.assertEqual([report["headline"][side]["on"] for side in ("baseline", "contender")], ["cpu", "gpu"])
        self.assertEqual(report["flattering"]["kernel_only"]["contender"]["on"], "gpu kernel alone")
        self.assertIn("the kernel alone", (self.folder / "r.html").read_text())


if __name__ == "__main__":
    unittest.main()
