"""Serving from the fake GPU."""

import unittest

from harness import SCALE, ServerTest, floats, kernel, outputs, servers

RESIDENT = 3
GPU = {"CUDA_VISIBLE_DEVICES": "0"}


class Gpu(ServerTest):
    def test_streams_keep_their_state_on_the_gpu(self):
        served = [word if word != "serial" else "resident" for word in kernel("total", "sum=zeros:2", "--bind", "sum")]
        self.serve(*served, "--deadline", 60, **GPU)
        peers = [self.peer("total"), self.peer("total")]
        replies = [peer.call(None, floats(number, 1), step=step) for step in range(2) for number, peer in enumerate(peers)]
        self.assertEqual([outputs(reply) for reply in replies], [[1], [2], [2], [4]])
        self.assertEqual({reply.route for reply in replies}, {RESIDENT})

    def test_a_failed_gpu_restarts_the_worker(self):
        """Each worker's driver fails at its 30th launch."""
        failing = {"FAKE_CUDA_FAIL_CALL": "cuGraphLaunch", "FAKE_CUDA_FAIL_AT": "30"}
        self.serve(*SCALE[:2], "--route", "launch", "--deadline", 60, **GPU, **failing)
        replies = (self.post("scale", {"x": [1, 2, 3, 4]}) for _ in range(100))
        self.assertEqual(next(status for status, _ in replies if status != 200), 500)
        servers.wait_for(lambda: "serving again" in self.server.log.read_text())
        self.assertEqual(self.infer("scale", {"x": [1, 2, 3, 4]}), {"y": [3, 5, 7, 9]})


if __name__ == "__main__":
    unittest.main()
