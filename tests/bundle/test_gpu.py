"""Bundles on the fake GPU, which has four multiprocessors."""

import os
import unittest
from pathlib import Path

import numpy as np
from bundles import EXAMPLES, VERSION_1, VERSION_1_RESULT, BundleTest, X

SCALE = EXAMPLES / "scale.c"


class Gpu(BundleTest):
    def setUp(self):
        super().setUp()
        # A real NVRTC may still be found, but the fake driver cannot run its code.
        (self.folder / "libcuda.so.1").symlink_to(Path(os.environ["LD_LIBRARY_PATH"], "libcuda.so.1"))

    def bare(self, *words, status=0, x=X, **fake):
        environment = {f"FAKE_CUDA_{name.upper()}": str(value) for name, value in fake.items()}
        environment["LD_LIBRARY_PATH"] = str(self.folder)
        return super().bare(*words, status=status, environment=environment, x=x)

    def test_every_route_up_to_the_largest(self):
        self.build(SCALE, "n=1000", "--largest=n=20000", "--gpu=sm_90:4")
        for route in "resident", "launch", "pipeline", "packed":
            for x in X, np.tile(X, 2500):
                self.assert_same(self.bare(f"--route={route}", x=x)["y"], 2 * x + 1)
        self.assert_same(self.bare("--route=resident", "--deadline=60")["y"], 2 * X + 1)
        larger = np.tile(X, 2501)
        self.assertIn("--largest", self.bare("--route=resident", x=larger, status=3))
        self.assert_same(self.bare(x=larger)["y"], 2 * larger + 1)

    def test_other_gpus_are_refused_by_name(self):
        self.build(SCALE, "n=8", "--gpu=sm_80:2,native", "--route=launch")
        for fake in {"multiprocessors": 5}, {"architecture": 80, "multiprocessors": 2}:
            self.assert_same(self.bare("--route=launch", **fake)["y"], 2 * X + 1)
        self.assertIn("this GPU is sm_90:3", self.bare("--route=launch", multiprocessors=3, status=3))
        self.assertIn("built for sm_80:2", self.bare("--route=launch", architecture=75, status=3))
        self.assertIn("built with NVRTC 13", self.bare("--route=launch", version=12040, status=3))
        self.assertIn("no code for this route", self.bare("--route=resident", status=3))
        self.assert_same(self.bare(architecture=75)["y"], 2 * X + 1)

    def test_version_1_can_be_built_again(self):
        self.hotloop("build", VERSION_1, "-o", "k.hotloop")
        for route in "serial", "resident":
            self.assert_same(self.bare(f"--route={route}", multiprocessors=132)["sum"], VERSION_1_RESULT)


if __name__ == "__main__":
    unittest.main()
