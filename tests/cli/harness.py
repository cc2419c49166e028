"""Runs the hotloop binary that $HOTLOOP names, in a folder of its own for each test."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

HOTLOOP = str(Path(os.environ.get("HOTLOOP", "build/hotloop")).resolve())
KERNELS = Path(__file__).resolve().parent / "kernels"
OUTSIDE = [KERNELS / "outside.c", "--link", KERNELS / "twice.c", "-DEXTRA=1"]


def kernel(file, function):
    return [KERNELS / f"{file}.c", "--function", function]


class CommandTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="hotloop é ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.out = self.folder / "out"

    def hotloop(self, *words, status=0, **arrays):
        """Each keyword is saved as a .npy file and passed by name."""
        for name, value in arrays.items():
            np.save(self.folder / f"{name}.npy", value)
            words += (f"{name}={self.folder / name}.npy",)
        # Without a GPU the same routes apply on every machine.
        env = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        done = subprocess.run(
            [HOTLOOP, *words], capture_output=True, text=True, errors="replace", cwd=self.folder, env=env
        )
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        self.assertNotIn("Sanitizer", done.stderr)  # its exit status is 1, like an expected failure
        return done

    def json(self, *words, **arrays):
        return json.loads(self.hotloop(*words, "--json", **arrays).stdout)

    def results(self, *words, **arrays):
        self.hotloop("run", *words, "--route", "serial", "--out", self.out, **arrays)
        return {path.stem: np.load(path) for path in self.out.iterdir()}

    def refused(self, status, causes, *words, **arrays):
        message = self.hotloop("run", *words, "--route", "serial", "--out", self.out, status=status, **arrays).stderr
        for cause in causes:
            self.assertIn(cause, message)
        self.assertFalse(self.out.exists())

    def assert_same(self, got, wanted):
        self.assertEqual((got.dtype, got.shape), (wanted.dtype, wanted.shape))
        np.testing.assert_array_equal(got, wanted)
