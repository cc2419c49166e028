"""Kernels on Dask workers, which are processes of their own on loopback."""

import os
import unittest

import hotloop
import numpy as np
from dask.distributed import Client, LocalCluster

TOTAL = (
    "double total(int n, const float x[n], double sum[1]) { for (int i = 0; i < n; i++) *sum += x[i]; return *sum; }"
)
X = np.arange(5, dtype=np.float32)


class Dask(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cluster = LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        cls.client = cls.enterClassContext(Client(cls.enterClassContext(cluster)))

    def test_every_worker_gets_the_state(self):
        total = hotloop.load_source(TOTAL, bind={"sum": np.zeros(1)})
        total(x=X)
        answers = self.client.run(lambda kernel: (kernel(x=X), os.getpid()), total).values()
        self.assertEqual([value for value, _ in answers], [20, 20])
        self.assertEqual(len({os.getpid(), *(process for _, process in answers)}), 3)
        self.assertEqual(total.read("sum"), [10])

    def test_a_kernel_is_a_task(self):
        total = hotloop.load_source(TOTAL, bind={"sum": np.zeros(1)})
        self.assertEqual(self.client.submit(total, x=X).result(), 10)
        with self.assertRaisesRegex(TypeError, "float32"):
            self.client.submit(total, x=np.zeros(3)).result()


if __name__ == "__main__":
    unittest.main()
