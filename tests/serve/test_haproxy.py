"""examples/haproxy.cfg, with three replicas."""

import json
import sys
import unittest
from contextlib import ExitStack, closing

from harness import HOTLOOP, ROOT, TOTAL, Peer, floats, outputs, servers
from load import kill_a_replica

SKIPPED = 77  # for ctest


def add(url, name, starts):
    """With a binary tensor after the JSON, where the proxy must still find the id."""
    x = {"name": "x", "parameters": {"binary_data_size": 8}}
    text = json.dumps({"inputs": [x], "parameters": {"sequence_id": name, "sequence_start": starts}}).encode()
    headers = {"Inference-Header-Content-Length": str(len(text))}
    status, reply = servers.fetch(url, "/v2/models/total/infer", text + floats(1, 0).tobytes(), headers)
    return json.loads(reply)["outputs"][0]["data"][0] if status == 200 else "failed"


class Replicas(unittest.TestCase):
    def test_no_stateless_request_is_lost(self):
        self.assertEqual(kill_a_replica(HOTLOOP, ROOT / "examples", 1200), {"right": 1200})

    def test_streams_stick_and_never_restart_unnoticed(self):
        with ExitStack() as stack:
            replicas = [stack.enter_context(servers.Server(HOTLOOP, [*TOTAL, "--spin", 0])) for _ in range(3)]
            urls = stack.enter_context(servers.haproxy(ROOT / "examples/haproxy.cfg", replicas))
            names = [1, 2, 2**40, "a", "b", "0c"]
            for step in range(3):
                names.append(names.pop(0))
                self.assertEqual([add(urls["http"], name, step == 0) for name in names], [step + 1] * 6)
            self.assertEqual([replica.metric("streams") for replica in replicas], [2, 2, 2])

            peers = [stack.enter_context(closing(Peer(urls["tcp"]))) for _ in range(3)]
            for step in range(2):
                self.assertEqual(
                    [outputs(peer.call(None, floats(1, 0), step=step)) for peer in peers], [[step + 1]] * 3
                )
            self.assertEqual([replica.metric("streams") for replica in replicas], [3, 3, 3])

            replicas[0].process.terminate()
            replicas[0].process.wait()
            self.assertCountEqual([add(urls["http"], name, False) for name in names], [4] * 4 + ["failed"] * 2)


if __name__ == "__main__":
    if reason := servers.why_no_haproxy():
        print(f"skipped: {reason}")
        sys.exit(SKIPPED)
    unittest.main()
