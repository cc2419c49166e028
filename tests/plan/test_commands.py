"""`hotloop probe`, and what `hotloop explain` says of plans and predictions."""

import os
import unittest
from pathlib import Path
from unittest import mock

from harness import OUTSIDE, CommandTest

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parents[1] / "examples"
RECORDED = ["--profile", HERE / "version1.json"]
SCALE = ["explain", EXAMPLES / "scale.c", "n=1000"]
KINDS = ["dependent", "independent", "double", "branch", "cached", "uncached", "vector", "exp"]


class WithOwnCache(CommandTest):
    def setUp(self):
        super().setUp()
        self.own = self.folder / "cache" / "profile.json"
        patch = mock.patch.dict(os.environ, HOTLOOP_CACHE=str(self.own.parent))
        patch.start()
        self.addCleanup(patch.stop)

    def predicted(self, *words):
        return {row["route"]: row["predicted"] for row in self.json(*words)["routes"]}


class Commands(WithOwnCache):
    def test_a_probe_is_kept_and_used(self):
        self.assertIn("has not been probed", self.json(*SCALE)["set_aside"])
        profile = self.json("probe")
        self.assertEqual(profile["hotloop_profile"], 1)
        for kind in KINDS:
            self.assertGreater(profile["routes"]["serial"][f"{kind}_ns"], 0)
        self.assertIn("There is no GPU to use", self.hotloop("probe", "--profile", self.own).stdout)

        report = self.json(*SCALE)
        self.assertEqual((report["profile"], report["set_aside"], report["cached"]), (None, None, False))
        self.assertIn("Predictions, for this machine", self.hotloop(*SCALE).stdout)

        self.own.write_text(self.own.read_text()[:100])
        self.assertRegex(self.hotloop(*SCALE).stdout, "run hotloop probe: .*profile.json is not a usable profile")

    def test_a_recording_is_shown_as_one_and_is_not_kept(self):
        text = self.hotloop("probe", *RECORDED).stdout
        self.assertIn("Nothing was measured now", text)
        self.assertRegex(text, r"dependent arithmetic +0.967 +3.98")
        self.assertFalse(self.own.exists())

    def test_the_h100_answers_on_any_machine(self):
        light, medium, heavy = self.json("probe", "--profile", "h100")["predicted_break_even"]
        self.assertIsNone(light["value"])
        self.assertGreater(min(medium["value"], heavy["value"]), 256)
        self.assertRegex(self.hotloop("probe", "--profile", "h100").stdout, r"vectorisable loops .* 505x")

        self.assertIn("The GPU is predicted never to win, whatever n is.", self.hotloop(*SCALE).stdout)
        report = self.json("explain", EXAMPLES / "fir.c", "n=100", "taps=4096", "--bind", "taps,h")
        point = report["predicted_break_even"]
        self.assertEqual((report["profile"], point["number"]), ("h100", "n"))
        self.assertAlmostEqual(point["bytes"], 4 * (2 * point["value"] + 4095), delta=8)

    def test_a_plan_is_cached_until_it_is_remeasured(self):
        first, second, third = self.json(*SCALE), self.json(*SCALE), self.json(*SCALE, "--remeasure")
        self.assertEqual([report["cached"] for report in (first, second, third)], [False, True, False])
        self.assertEqual(first["thresholds"], second["thresholds"])
        self.assertIsNone(first["thresholds"][-1]["up_to_bytes"])

    def test_a_prediction_is_the_sum_of_its_parts(self):
        time = self.predicted("explain", EXAMPLES / "amdahl.c", "chain=1e4", "n=10", "work=3", "seed=1", *RECORDED)
        parts = [time["serial"][f"{part}_us"] for part in ("call", "data", "parallel", "serial")]
        self.assertAlmostEqual(sum(parts), time["serial"]["total_us"])
        self.assertEqual(max(parts), parts[-1])
        self.assertIsNone(time["launch"])

    def test_a_loop_that_may_end_early_makes_it_rough(self):
        sizes = ["bits=4", "checks=2", "limit=3", "first=zeros", "socket=zeros"]
        self.assertTrue(self.predicted("explain", EXAMPLES / "decoder.c", *sizes, *RECORDED)["serial"]["rough"])
        self.assertFalse(self.predicted(*SCALE, *RECORDED)["serial"]["rough"])

    def test_the_original_file_has_no_predictions(self):
        self.assertIn("work cannot be counted", self.hotloop("explain", *OUTSIDE, "value=1", *RECORDED).stdout)

    def test_mistakes_are_named(self):
        for words, status, cause in [
            (["probe", "x.c"], 2, "probe takes no file"),
            (["probe", "--rate", "5"], 2, "not of probe"),
            (["probe", "--profile", "none.json"], 1, "none.json: No such file"),
            ([*SCALE, "--profile", EXAMPLES / "scale.c"], 1, "not a usable profile"),
            ([*SCALE, "--largest", "x=5"], 2, "'x=5' is not name=value for an unbound number"),
            ([*SCALE, "--largest", "n=1e12"], 1, "in the largest call"),
            ([*SCALE, "--max-cores", "0"], 2, "--max-cores"),
        ]:
            self.assertIn(cause, self.hotloop(*words, status=status).stderr)


class ProbeOnFakeGpu(WithOwnCache):
    @unittest.skipUnless("fake_cuda" in os.environ.get("LD_LIBRARY_PATH", ""), "it needs the fake GPU")
    def test_every_gpu_figure_is_measured(self):
        profile = self.json("probe")
        self.assertEqual(profile["machine"]["gpu"], "Fake GPU")
        self.assertGreater(min(profile["machine"]["to_gpu_gb_s"], profile["machine"]["from_gpu_gb_s"]), 0)
        self.assertEqual(set(profile["routes"]["gpu-serial"]), {f"{kind}_ns" for kind in KINDS})
        self.assertEqual(len(profile["predicted_break_even"]), 3)
        times = self.predicted(*SCALE)
        for route in "resident", "launch", "pipeline", "packed", "gpu-serial":
            self.assertGreater(times[route]["total_us"], 0)


if __name__ == "__main__":
    unittest.main()
