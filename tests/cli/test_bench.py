"""What `hotloop bench` reports. Nothing here depends on how fast anything is."""

import unittest

import numpy as np
from harness import OUTSIDE, CommandTest, kernel

BENCH = ["bench", "--seconds", "0.02"]
LAYERS = [*BENCH, *kernel("loops", "layers"), "n=16", "--bind", "n,w"]
GATHER = [*BENCH, *kernel("arrays", "gather"), "--route", "serial", "m=3"]


def names(rows):
    return [row["route"] for row in rows]


class Bench(CommandTest):
    def test_every_route_is_timed_or_says_why_not(self):
        report = self.json(*LAYERS)
        self.assertEqual(names(report["routes"]), ["serial", "threads", "auto"])
        self.assertEqual(names(report["declined"]), ["resident", "launch", "pipeline", "packed", "opencl"])
        self.assertTrue(all(row["reason"] for row in report["declined"]))
        self.assertIn(report["routes"][-1]["chose"], ["serial", "threads"])
        for row in report["routes"]:
            self.assertTrue(0 < row["p50_us"] <= row["p99_us"] <= row["max_us"], row)
            self.assertEqual(row["p999_us"] is None, row["calls"] < 1000)
            self.assertTrue(row["first_call_us"] > 0 and row["prepare_us"] > 0)
            self.assertEqual((row["bytes_to_gpu"], row["bytes_from_gpu"], row["staging_bytes"]), (0, 0, 0))

    def test_table(self):
        text = self.hotloop(*LAYERS).stdout
        self.assertIn("layers(n=16): 64 B in, 64 B out, 1 KiB bound", text)
        self.assertRegex(text, r"route +p50 +vs serial +p99 +p99.9 +max +calls +first +prepare\n +serial .* 1.0x ")
        self.assertRegex(text, r"auto \((serial|threads)\)")
        self.assertNotIn("\033", text)

    def test_a_list_of_routes(self):
        self.assertEqual(names(self.json(*LAYERS, "--route", "auto,serial")["routes"]), ["auto", "serial"])
        report = self.json(*LAYERS, "--route", "gpu-serial,serial", status=3)
        self.assertEqual((names(report["routes"]), names(report["declined"])), (["serial"], ["gpu-serial"]))

    def test_a_rate_bounds_the_calls(self):
        (row,) = self.json(*LAYERS, "--route", "serial", "--rate", "100", "--seconds", "0.2")["routes"]
        self.assertTrue(3 <= row["calls"] <= 20, row)

    def test_a_route_that_differs_is_not_timed(self):
        words = [*BENCH, *kernel("loops", "ill_conditioned"), "n=100000", "--route", "threads", "--threads", "2"]
        report = self.json(*words, status=1)
        self.assertEqual(report["routes"], [])
        self.assertIn("the returned value", report["failed"][0]["reason"])
        self.assertEqual(names(self.json(*words, "--tolerance", "0.01")["routes"]), ["threads"])

    def test_steering_integers_are_asked_for_and_checked(self):
        self.assertIn("key=FILE.npy", self.hotloop(*GATHER, "n=50", status=2).stderr)
        key = np.arange(50, dtype="i4") % 3
        self.assertEqual(names(self.json(*GATHER, key=key)["routes"]), ["serial"])
        self.assertIn("arrays.c:", self.hotloop(*GATHER, status=1, key=key << 28).stderr)

    def test_missing_scalars_are_asked_for(self):
        message = self.hotloop(*BENCH, *kernel("arrays", "scale"), status=2).stderr
        self.assertRegex(message, r"give\n  n=NUMBER \(i32\)\n  gain=NUMBER \(f32\)\n$")

    def test_arrays_are_restored_between_calls(self):
        report = self.json(*BENCH, *kernel("loops", "count_down"), "--route", "serial", left=np.ones(4, "i4"))
        self.assertGreaterEqual(report["routes"][0]["calls"], 3)

    def test_state_starts_the_same_on_every_route(self):
        words = [*BENCH, *kernel("arrays", "accumulate"), "--bind", "total", "--route", "serial,threads"]
        self.assertEqual(names(self.json(*words, x=np.ones(9, "i4"))["routes"]), ["serial", "threads"])

    def test_effects_need_consent(self):
        done = self.hotloop(*BENCH, *OUTSIDE, "value=1", status=1)
        self.assertIn("--allow-effects", done.stderr)
        self.assertEqual(done.stdout, "")
        done = self.hotloop(*BENCH, *OUTSIDE, "value=1", "--allow-effects", "--route", "serial")
        self.assertIn("the times include that", done.stdout)


if __name__ == "__main__":
    unittest.main()
