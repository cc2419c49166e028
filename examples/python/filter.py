"""Smooths a noisy tone with examples/fir.c."""

from pathlib import Path

import hotloop
import numpy as np

h = np.full(32, 1 / 32, np.float32)
fir = hotloop.load(Path(__file__).parent.parent / "fir.c", bind={"h": h})

x = (np.sin(np.arange(100_000) / 500) + np.random.default_rng(1).normal(0, 0.3, 100_000)).astype(np.float32)
y = fir(x=x)

np.testing.assert_allclose(y, np.correlate(x, h), atol=1e-5)
print(f"{len(y)} samples on {fir.route}")
