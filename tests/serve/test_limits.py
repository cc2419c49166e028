"""What is past a limit is refused, and the other clients are served."""

import json
import subprocess
import time
import unittest

import numpy as np
from harness import CALL, HOTLOOP, SCALE, TOTAL, ServerTest, floats, frame, kernel, outputs, servers

HEAD = "POST /v2/models/scale/infer HTTP/1.1\r\nContent-Length: {}\r\n\r\n"


def bench_command(served, url, *words):
    served = [word for word in served if word not in ("--route", "serial")]
    return [HOTLOOP, "bench", *served, "--server", url, *map(str, words), "--json"]


class Limits(ServerTest):
    def assert_serves(self):
        self.assertEqual(outputs(self.peer("scale").call(None, floats(1), None)), [[3]])

    def test_request_size(self):
        self.serve(*SCALE, "--max-request", 4096)
        for transport in ("tcp", "udp"):
            peer = self.peer("scale", transport)
            self.assert_refused(peer.call(None, np.zeros(2000, np.float32), None), "too_large", "--max-request")
            self.assertEqual(outputs(peer.call(None, floats(1), None)), [[3]])
        self.assert_refused(self.peer().ask(frame(CALL, size=2**32 - 16)), "too_large", "4294967280")
        self.assertEqual(servers.fetch(self.server.urls["http"], "/v2/models/scale/infer", bytes(1 << 20))[0], 413)
        promiser = self.peer(transport="http")
        promiser.send(HEAD.format(10**12).encode())
        self.assertIn(b"413", promiser.file.readline())

    def test_slow_clients(self):
        self.serve(*SCALE, *kernel("iota", "n=1"), "--deadline", 1)
        binary, web, deaf = self.peer("scale"), self.peer(transport="http"), self.peer("iota")
        deaf.send(deaf.request(8_000_000, None))
        binary.send(frame(CALL, size=1 << 16))
        web.send(HEAD.format(1 << 16).encode())
        while self.server.metric('requests_total{kernel="",status="too_slow"}') < 2:
            for peer in (binary, web):
                peer.send(b" ")
            self.assertEqual(self.infer("scale", {"x": [1]}), {"y": [3]})
            time.sleep(0.1)
        self.assert_refused(binary.receive(), "too_slow", "within 1.00 s")
        self.assertIn(b"408", web.file.readline())
        servers.wait_for(lambda: self.server.metric("held_bytes") < 1000)

    def test_memory_of_unfinished_requests(self):
        self.serve(*SCALE, *kernel("iota", "n=1"), "--max-request", 1 << 20, "--deadline", 60)
        for _ in range(4):
            self.peer().send(frame(CALL, bytes(1_000_000), size=1 << 20))
        servers.wait_for(lambda: self.server.metric("held_bytes") > 4_000_000)
        self.assert_refused(self.peer().call(None, np.zeros(10**5, np.float32), None), "busy", "4 MiB")
        self.assert_refused(self.fetch("/v2/models/scale/infer", bytes(400_000)), 503, "4 MiB")
        self.assert_serves()
        self.assertEqual(self.peer("iota").call(200_000, None).status, "ok")

    def test_a_client_that_reads_nothing_leaves_memory_for_others(self):
        self.serve(*SCALE, *kernel("iota", "n=1"), "--max-request", 8 << 20, "--deadline", 60)
        deaf = self.peer("iota", "unix")
        deaf.send(deaf.request(1_000_000, None) * 20)
        servers.wait_for(lambda: self.server.metric('requests_total{kernel="iota",status="busy"}'))
        self.assertEqual(self.peer("scale").call(None, np.zeros(2_000_000, np.float32), None).status, "ok")
        self.assertLess(self.server.metric("held_bytes"), 9 << 20)

    def test_local_arrays(self):
        self.serve(*kernel("spread", "n=2", "step=0"))
        peer = self.peer("spread")
        self.assert_refused(peer.call(10_000, 1, floats(5)), "argument", "limit of 268435456 bytes")
        self.assertEqual(outputs(peer.call(1000, 1, floats(5))), [6])

    def test_largest_sizes(self):
        self.serve(*SCALE, "--largest", "n=8")
        peer = self.peer("scale")
        self.assert_refused(peer.call(None, floats(*range(9)), None), "too_large", "'n' is 9, and the limit is 8")
        self.assertEqual(peer.call(None, floats(*range(8)), None).status, "ok")

    def test_clients_take_turns(self):
        self.serve(*SCALE, *kernel("gate"), "--deadline", 60)
        greedy, modest = self.peer("gate"), self.peer("scale")
        fifos, requests = zip(*(self.gate(greedy, step=step) for step in range(4)), strict=True)
        greedy.send(b"".join(requests))
        with fifos[0].open("w"):
            modest.send(modest.request(None, floats(1), None))
            time.sleep(0.01)
        with fifos[1].open("w"):
            time.sleep(0.01)
        self.assertEqual(outputs(modest.receive()), [[3]])
        for fifo in fifos[2:]:
            fifo.write_text("")

    def test_streams_end_although_the_queue_is_never_empty(self):
        slow = kernel("matvec", "gain=2", "w=random:2000,2000", "--bind", "w")
        self.serve(*TOTAL, *slow, "--deadline", 1, "--stream-idle", 0.1)
        command = bench_command(slow, self.server.urls["tcp"], "--connections", 8, "--seconds", 600)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as load:
            try:
                servers.wait_for(lambda: self.server.metric("queued_requests"))
                servers.wait_for(
                    lambda: self.post("total", {"x": [1, 2]}, sequence_id=1, sequence_start=True)[0] == 200
                )
                servers.wait_for(lambda: self.server.metric("streams") == 0)
            finally:
                load.kill()
        self.assert_refused(self.post("total", {"x": [1, 2]}, sequence_id=1), 409, "idle")

    def test_copies_of_an_unanswered_datagram_do_not_run(self):
        self.serve(*SCALE, *kernel("gate"), "--deadline", 60)
        running, waiting = self.peer("gate", "udp"), self.peer("scale", "udp")
        fifo, slow = self.gate(running, id=7)
        running.send(slow)
        with fifo.open("w"):
            for _ in range(3):
                running.send(slow)
                waiting.send(waiting.request(None, floats(1), None, id=7))
            time.sleep(0.01)
        for peer in (running, waiting):
            self.assertEqual([peer.receive().id, peer.call(id=8).id], [7, 8])

    def test_connections(self):
        self.serve(*SCALE, *TOTAL, "--connections", 2, "--deadline", 1)
        idle, streaming = self.peer("scale"), self.peer("total")
        streaming.call(None, floats(1, 2))
        self.assert_refused(self.peer().hello(), "busy", "limit of 2 connections")
        while (reply := self.fetch("/v2/health/ready"))[0] != 200:
            self.assert_refused(reply, 503, "limit of 2 connections")
            time.sleep(0.1)
        self.assertIsNone(idle.receive())
        self.assertEqual(outputs(streaming.call(None, floats(1, 2), step=1)), [6])

    def test_one_client_cannot_fill_the_queue(self):
        self.serve(*SCALE, *kernel("gate"), "--queue", 8, "--deadline", 60)
        for transport in ("tcp", "udp"):
            greedy, modest = self.peer("scale", transport), self.peer("scale")
            requests = [greedy.request(None, floats(i), None, id=i + 1) for i in range(20)]
            with self.held_up():
                for data in requests if greedy.is_datagram else [b"".join(requests)]:
                    greedy.send(data)
                modest.send(modest.request(None, floats(1), None))
            self.assertEqual(outputs(modest.receive()), [[3]])
            replies = sorted((greedy.receive() for _ in requests), key=lambda reply: reply.id)
            self.assertEqual([outputs(reply) for reply in replies[:4]], [[[1]], [[3]], [[5]], [[7]]])
            self.assertEqual({reply.status for reply in replies}, {"ok", "busy"})

    def test_a_request_that_waits_too_long_does_not_run(self):
        self.serve(*TOTAL)
        peer = self.peer("total")
        self.assert_refused(peer.call(None, floats(1, 2), nanoseconds=1), "expired", "deadline of 1 ns")
        self.assertEqual(outputs(peer.call(None, floats(1, 2))), [3])
        self.assert_refused(
            self.post("total", {"x": [1, 2]}, sequence_id=1, sequence_start=True, timeout=1e-3), 503, "waited"
        )

    def test_a_call_that_never_ends_is_stopped_without_a_restart(self):
        self.serve(*SCALE, *kernel("collatz", "x=6"), "--deadline", 0.3)
        self.assert_refused(self.peer("collatz").call(0), "deadline", "served.c")
        self.assert_refused(self.post("collatz", {"x": 0}), 504, "deadline")
        self.assert_serves()
        self.assertEqual(self.server.metric("restarts_total"), 0)

    def test_streams(self):
        self.serve(*TOTAL, "--streams", 2, "--stream-idle", 0.2)
        first, second = self.peer("total"), self.peer("total")
        for stream in (0, 1):
            first.call(None, floats(1, 2), stream=stream)
        self.assert_refused(second.call(None, floats(1, 2)), "busy", "limit of 2 streams")
        first.close()
        servers.wait_for(lambda: self.server.metric("streams") == 0)
        self.assertEqual(outputs(second.call(None, floats(1, 2))), [3])
        self.infer("total", {"x": [1, 2]}, sequence_id=1, sequence_start=True)
        servers.wait_for(lambda: self.server.metric("streams") == 1)
        self.assert_refused(self.post("total", {"x": [1, 2]}, sequence_id=1), 409, "idle")
        self.assertEqual(outputs(second.call(None, floats(1, 2), step=1)), [6])

    def test_token(self):
        token = self.folder() / "token"
        token.write_bytes(b"sesame\r\n")
        self.serve(*SCALE, "--token-file", token)
        for transport in ("tcp", "udp", "unix"):
            self.assert_refused(self.peer(transport=transport).hello("scale", "sesam"), "denied", "wrong")
            intruder = self.peer(transport=transport)
            if intruder.is_datagram:
                intruder.hello("scale")
            self.assertIn(intruder.call(None, floats(1), None).status, ("denied", "session"))
            peer = self.peer(transport=transport)
            peer.hello("scale", "sesame")
            self.assertEqual(outputs(peer.call(None, floats(1), None)), [[3]])
        self.assert_refused(self.post("scale", {"x": [1]}), 401, "Bearer")
        self.assert_refused(self.fetch("/metrics", headers={"Authorization": "Bearer sesamf"}), 401, "wrong")
        self.assertEqual(self.fetch("/v2/models/scale", headers={"Authorization": "Bearer sesame"})[0], 200)
        self.assertEqual(self.fetch("/v2/health/ready")[0], 200)


class Bench(ServerTest):
    WEIGHTED = kernel("matvec", "gain=2", "w=random:8,8", "--bind", "w")
    WORDS = (*WEIGHTED, *TOTAL, "--queue", 4)

    def bench(self, served, transport, *words):
        command = bench_command(served, self.server.urls[transport], *words)
        return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)

    def test_a_rate_sets_the_count_and_each_is_answered_or_refused(self):
        report = self.bench(self.WEIGHTED, "tcp", "--rate", 1e6, "--seconds", 0.005, "--connections", 50)
        self.assertEqual((report["sent"], report["checked"] + report["refused"], report["lost"]), (5000, 5000, 0))
        self.assertGreater(report["routes"][0]["p50_us"], report["in_server"]["p50_us"])

    def test_time_counts_from_when_a_request_was_due(self):
        """All are due in the first microsecond, so the last answer's latency is the length of the run."""
        self.serve(*SCALE)
        report = self.bench(SCALE, "unix", "--rate", 4e8, "--seconds", 1e-6)
        self.assertAlmostEqual(
            report["routes"][0]["max_us"], 1e6 * report["answered"] / report["answered_hz"], delta=1.1
        )

    def test_streams_run_back_to_back(self):
        report = self.bench(TOTAL, "udp", "--seconds", 0.05, "--connections", 2)
        self.assertEqual((report["answered"], report["checked"]), (report["sent"], 2))

    def test_a_wrong_answer_is_a_failure(self):
        self.assertIn("differs from the reference", self.bench(self.WEIGHTED, "tcp", "--seed", 2)["error"])


if __name__ == "__main__":
    unittest.main()
