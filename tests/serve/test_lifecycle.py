"""Starting, restarting and stopping."""

import os
import shutil
import signal
import subprocess
import time
import unittest
from pathlib import Path

import numpy as np
from harness import HOTLOOP, ROOT, SCALE, TOTAL, ServerTest, floats, kernel, outputs, servers


class Lifecycle(ServerTest):
    def wait_until_restarted(self, times=1):
        servers.wait_for(lambda: self.server.log.read_text().count("serving again") == times)

    def test_what_cannot_be_served_is_refused_at_the_start(self):
        taken = self.serve(*SCALE).urls
        for words, status, cause in [
            ([*SCALE, "--tcp", "0.0.0.0:0"], 2, "--no-token"),
            ([*SCALE, "--udp", "[::]:0"], 2, "--no-token"),
            ([*SCALE, "--http", "localhost"], 2, "HOST:PORT"),
            ([*SCALE, "--http", taken["http"]], 1, "in use"),
            ([*SCALE, "--unix", taken["unix"].removeprefix("unix:")], 1, "in use"),
            ([*SCALE, "--token-file", "/dev/null"], 1, "no line of text"),
            ([*SCALE, *SCALE], 2, "two kernels are called scale"),
            (kernel("matvec", "rows=2", "cols=2", "--bind", "w"), 2, "w=FILE.npy"),
            (kernel("matvec", "--bind", "gain"), 2, "gain=NUMBER"),
            (kernel("iota", "--largest", "n=9"), 2, "needs a sample"),
            ([ROOT / "missing.c"], 1, "cannot read"),
            ([*SCALE[:2], "--route", "opencl"], 3, "opencl does not apply"),
        ]:
            with self.subTest(cause), self.assertRaises(servers.StartFailed) as caught:
                self.serve(*words)
            self.assertEqual(caught.exception.status, status, caught.exception)
            self.assertIn(cause, str(caught.exception))

    def test_a_killed_server_leaves_nothing_in_the_way(self):
        path = self.folder() / "socket"
        for _ in range(2):
            with subprocess.Popen(
                [HOTLOOP, "serve", *SCALE, "--unix", path], stdout=subprocess.PIPE, text=True
            ) as server:
                lines = [server.stdout.readline(), server.stdout.readline()]
                server.kill()
                self.assertEqual(server.stdout.read(), "")
            self.assertEqual(lines, ["scale is ready on serial\n", f"listening on unix:{path}\n"])
            time.sleep(0.1)

    def test_it_sleeps_when_idle(self):
        peer = self.serve(*SCALE) and self.peer("scale")
        stat = Path(f"/proc/{self.server.worker()}/stat")
        for _ in range(2):
            for _ in range(10):
                self.assertEqual(outputs(peer.call(None, floats(1), None)), [[3]])
            servers.wait_for(lambda: stat.read_text().split()[2] == "S")

    def test_a_crash_is_answered_and_health_shows_the_restart(self):
        """The weights come through a FIFO, so a worker cannot start until the test lets it."""
        folder = self.folder()
        np.save(folder / "w.npy", np.ones((1, 2), np.float32))
        weights = (folder / "w.npy").read_bytes()
        self.serve(*kernel("misbehave", "how=0"), *kernel("matvec", f"w={folder}/w.npy", "--bind", "w"), *TOTAL)
        self.infer("total", {"x": [1, 2]}, sequence_id=1, sequence_start=True)
        (folder / "w.npy").unlink()
        os.mkfifo(folder / "w.npy")

        self.assert_refused(self.post("misbehave", {"how": 1}), 500, "crashed")
        with (folder / "w.npy").open("wb") as fifo:
            self.assert_refused(self.fetch("/v2/health/ready"), 503, "restarting")
            self.assertEqual(self.fetch("/v2/health/live")[0], 200)
            self.assert_refused(self.post("matvec", {}), 503, "restarting")
            self.assert_refused(self.peer().hello("matvec"), "unavailable", "restarting")
            self.assertEqual((self.server.metric("ready"), self.server.metric("restarts_total")), (0, 1))
            fifo.write(weights)
        self.wait_until_restarted()
        self.assertEqual(self.infer("matvec", {"gain": 1, "x": [2, 3]}), {"y": [5]})
        self.assert_refused(self.post("total", {"x": [1, 2]}, sequence_id=1), 409, "restart")
        self.assert_refused(self.peer("misbehave").call(1), "failed", "crashed")
        (folder / "w.npy").write_bytes(weights)
        self.wait_until_restarted(2)

    def test_a_stuck_worker_is_replaced(self):
        self.serve(*kernel("misbehave", "how=0"), "--deadline", 0.2)
        self.assertIsNone(self.peer("misbehave").call(2))
        self.wait_until_restarted()
        self.assertIn("stuck past its deadline", self.server.log.read_text())
        self.assertEqual(self.fetch("/v2/health/ready")[0], 200)

    def test_a_late_call_that_cannot_be_interrupted_is_answered(self):
        self.serve(*kernel("collatz", "x=6"), "--deadline", 0.2, "--no-interrupt")
        self.assert_refused(self.post("collatz", {"x": 0}), 504, "stuck")
        self.wait_until_restarted()

    def test_a_restart_that_fails_is_tried_again(self):
        source = Path(shutil.copy(SCALE[0], self.folder()))
        self.serve(source, *SCALE[1:])
        source.rename(source.with_suffix(".away"))
        os.kill(self.server.worker(), signal.SIGKILL)
        servers.wait_for(lambda: "cannot read" in self.server.log.read_text())
        self.assertEqual(self.fetch("/v2/health/ready")[0], 503)
        source.with_suffix(".away").rename(source)
        self.wait_until_restarted()
        self.assertEqual(self.infer("scale", {"x": [1]}), {"y": [3]})

    def test_sigterm_finishes_what_was_accepted(self):
        self.serve(*SCALE, *kernel("gate"), "--deadline", 60)
        waiting, halfway = self.peer("scale"), self.peer("scale")
        request = halfway.request(None, floats(2), None)
        with self.held_up():
            waiting.send(waiting.request(None, floats(1), None) * 50)
            halfway.send(request[:60])
            self.server.process.terminate()
        self.assertEqual([outputs(waiting.receive()) for _ in range(50)], [[[3]]] * 50)
        servers.wait_for(lambda: waiting.call(None, floats(1), None).status == "unavailable")
        self.assert_refused(self.fetch("/v2/health/ready"), 503, "stopping")
        self.assertEqual(outputs(halfway.ask(request[60:])), [[5]])
        self.assertEqual(self.server.process.wait(servers.PATIENCE_SECONDS), 0)
        self.assertFalse(Path(self.server.urls["unix"].removeprefix("unix:")).exists())


if __name__ == "__main__":
    unittest.main()
