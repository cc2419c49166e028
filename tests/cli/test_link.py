"""The bytes that `hotloop bench` reports as crossing the link. It runs on the fake GPU."""

import unittest

import numpy as np
from harness import CommandTest, kernel

SCALE = ["bench", "--seconds", "0.01", *kernel("arrays", "scale"), "gain=2", "--route", "serial,pipeline,packed"]
COUNT = 1 << 16
RAW = 4 * COUNT


class Link(CommandTest):
    def test_packed_sends_fewer_bytes(self):
        samples = np.random.default_rng(1).integers(256, size=COUNT).astype("f4")
        serial, pipeline, packed = self.json(*SCALE, samples=samples)["routes"]
        for key in ("bytes_to_gpu", "bytes_from_gpu"):
            self.assertEqual(serial[key], 0)
            self.assertTrue(RAW <= pipeline[key] < 1.1 * RAW, pipeline)
            self.assertTrue(RAW / 4 <= packed[key] < RAW / 3, packed)
        self.assertGreater(pipeline["staging_bytes"], 0)

    def test_table(self):
        text = self.hotloop(*SCALE, f"n={COUNT}").stdout
        self.assertRegex(text, r"prepare +to GPU +from GPU\n +serial .*s\n +pipeline .* KiB +[\d.]+ KiB\n")


if __name__ == "__main__":
    unittest.main()
