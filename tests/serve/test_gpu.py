"""Serving from the fake GPU."""

import unittest

from harness import SCALE, ServerTest, floats, kernel, outputs, servers, tensors

RESIDENT, LAUNCH = 3, 4
GPU = {"CUDA_VISIBLE_DEVICES": "0"}


class Gpu(ServerTest):
    def serve_on(self, route, *words):
        self.serve(*(word if word != "serial" else route for word in kernel(*words)), "--deadline", 60, **GPU)

    def test_huge_local_arrays_are_refused_and_do_not_cost_the_gpu(self):
        self.serve_on("auto", "spread", "n=2", "step=0", "--remeasure")
        peer = self.peer("spread")
        self.assert_refused(peer.call(2**20, 1, floats(5)), "argument", "local arrays")
        reply = peer.call(2, 1, floats(5))
        self.assertEqual((outputs(reply), reply.route), ([6], LAUNCH))

    def test_the_padding_of_structs_shows_nothing_of_other_requests(self):
        self.serve_on("resident", "label", "n=64", "whole=zeros", "parts=zeros")
        self.peer("label").call(None, floats(*[1.1] * 64), None, None)
        reply = self.peer("label").call(None, floats(0), None, None)
        self.assertEqual([data for _, _, data in tensors(reply)], [bytes([0, 0, 0, 0, 1, 0, 0, 0])] * 3)

    def test_streams_keep_their_state_on_the_gpu(self):
        self.serve_on("resident", "total", "sum=zeros:2", "--bind", "sum")
        peers = [self.peer("total"), self.peer("total")]
        replies = [
            peer.call(None, floats(number, 1), step=step) for step in range(2) for number, peer in enumerate(peers)
        ]
        self.assertEqual([outputs(reply) for reply in replies], [[1], [2], [2], [4]])
        self.assertEqual({reply.route for reply in replies}, {RESIDENT})

    def last_answer_of_a_failing_gpu(self, *words):
        """Each worker's driver fails at its 30th launch."""
        failing = {"FAKE_CUDA_FAIL_CALL": "cuGraphLaunch", "FAKE_CUDA_FAIL_AT": "30"}
        self.serve(*SCALE[:2], *words, "--deadline", 60, **GPU, **failing)
        peer = self.peer("scale")
        replies = (peer.call(None, floats(1, 2, 3, 4), None) for _ in range(100))
        last = next(reply for reply in replies if reply.route != LAUNCH)
        servers.wait_for(lambda: "serving again" in self.server.log.read_text())
        self.assertIn("the GPU failed", self.server.log.read_text())
        self.assertEqual(self.peer("scale").call(None, floats(1, 2, 3, 4), None).route, LAUNCH)
        return last

    def test_a_failed_gpu_restarts_the_worker(self):
        self.assert_refused(self.last_answer_of_a_failing_gpu("--route", "launch"), "failed", "CUDA error")

    def test_auto_answers_from_the_cpu_before_the_restart(self):
        self.assertEqual(outputs(self.last_answer_of_a_failing_gpu("--remeasure")), [[3, 5, 7, 9]])


if __name__ == "__main__":
    unittest.main()
