"""Building bundles, and running them where nothing can be compiled."""

import os
from pathlib import Path
from unittest import mock

import numpy as np
from harness import CommandTest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
X = np.arange(8, dtype=np.float32)

# Written by 0.1.0, and never to be written again. It has code for x86-64 and for `resident` on an H100, of
#   calls++; y[i] = sum[i] += gain * w[i % 2] * x[i];
# with gain = 0.5, w = {2, 4} and sum = {1, ..., 1} bound, for n up to 8.
VERSION_1 = Path(__file__).resolve().parent / "version1.hotloop"
VERSION_1_RESULT = 1 + np.tile(np.float32([1, 2]), 4) * X


class BundleTest(CommandTest):
    def build(self, source, *words, **arrays):
        self.hotloop("build", source, *words, "--cpu", "native", "-o", "k.hotloop", **arrays)

    def bare(self, *words, status=0, environment=(), **arrays):
        """`run`, with no compiler and an empty cache. Gives the results, or the error."""
        hidden = {"CC": "/nowhere/cc", "PATH": "/nowhere", "HOTLOOP_CACHE": str(self.folder / "cache")}
        with mock.patch.dict(os.environ, hidden | dict(environment)):
            done = self.hotloop("run", "k.hotloop", *words, "--out", self.out, status=status, **arrays)
        return done.stderr if status else {path.stem: np.load(path) for path in self.out.iterdir()}

    def source(self, text):
        (self.folder / "k.c").write_text(text)
        return "k.c"
