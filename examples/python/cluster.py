"""Filters a long recording on a Dask cluster: the one at the address that is given, or else two local workers."""

import sys
from pathlib import Path

import hotloop
import numpy as np
from dask.distributed import Client, LocalCluster

BLOCK = 1 << 16


def filter_block(fir: hotloop.Kernel, block: np.ndarray) -> np.ndarray:
    y: np.ndarray = fir(x=block)
    return y


def main(client: Client) -> None:
    h = np.full(32, 1 / 32, np.float32)
    fir = hotloop.load(Path(__file__).parent.parent / "fir.c", bind={"h": h})
    x = np.random.default_rng(1).normal(size=16 * BLOCK).astype(np.float32)

    # Each worker gets the kernel once, and picks the route that suits its own hardware.
    everywhere = client.scatter(fir, broadcast=True)
    blocks = client.scatter([x[start : start + BLOCK + len(h) - 1] for start in range(0, len(x), BLOCK)])
    jobs = [client.submit(filter_block, everywhere, block) for block in blocks]
    y = np.concatenate(client.gather(jobs))

    np.testing.assert_allclose(y, np.correlate(x, h), atol=1e-5)
    workers = {worker for holders in client.who_has(jobs).values() for worker in holders}
    print(f"{len(y)} samples on {len(workers)} workers")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        with Client(sys.argv[1]) as client:
            main(client)
    else:
        options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with LocalCluster(**options) as cluster, Client(cluster) as client:
            main(client)
