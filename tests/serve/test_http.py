"""The Open Inference Protocol, as people type it and as curl sends it."""

import json
import random
import re
import subprocess
import unittest

import numpy as np
from harness import SCALE, TOTAL, ServerTest, floats, kernel, servers

INFER = "/v2/models/scale/infer"
JSON_LENGTH = "Inference-Header-Content-Length"


class Http(ServerTest):
    WORDS = (*SCALE, *TOTAL, *kernel("matvec"), *kernel("kinds"), *kernel("iota", "n=1"), *kernel("count_calls"))

    def curl(self, path, *words, data=b""):
        command = ["curl", "-sS", "--noproxy", "*", "--fail", *words, self.server.urls["http"] + path]
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout

    def test_curl_with_json(self):
        body = '{"id": "a\\"é", "inputs": [{"name": "x", "shape": [2], "datatype": "FP32", "data": [1, 2.5]}]}'
        reply = json.loads(self.curl(INFER, "-d", body))
        self.assertEqual((reply["model_name"], reply["id"], reply["parameters"]["route"]), ("scale", 'a"é', "serial"))
        self.assertEqual(reply["outputs"], [{"name": "y", "datatype": "FP32", "shape": [2], "data": [3, 6]}])

    def test_curl_with_a_large_raw_tensor(self):
        x = np.arange(500_000, dtype=np.float32)
        for words in ([], ["-H", "Transfer-Encoding: chunked"]):
            reply = self.curl(INFER, "-H", f"{JSON_LENGTH}: 0", "--data-binary", "@-", *words, data=x.tobytes())
            np.testing.assert_array_equal(np.frombuffer(reply[-x.nbytes :], np.float32), 2 * x + 1)

    def test_large_arrays_in_json(self):
        x = np.arange(100_000, dtype=np.float32) / 7
        np.testing.assert_array_equal(np.float32(self.infer("scale", {"x": x.tolist()})["y"]), 2 * x + 1)

    def test_health_and_metadata(self):
        for path in ("/v2/health/ready", "/v2/models/scale/ready", "/v2/models/scale/versions/1/ready"):
            self.assertEqual(self.fetch(path), (200, {"ready": True}))
        self.assertIn(b"200", self.curl("/v2/health/live", "--head"))
        about = self.fetch("/v2/models/total")[1]
        n = {"name": "n", "datatype": "INT32", "shape": [1], "optional": True}
        self.assertEqual(about["inputs"], [n, {"name": "x", "datatype": "FP32", "shape": [2]}])
        self.assertEqual(about["outputs"], [{"name": "return", "datatype": "FP32", "shape": [1]}])
        self.assertEqual(self.fetch("/v2/models/matvec")[1]["inputs"][3]["shape"], [-1, -1])
        self.assert_refused(self.fetch("/v2/models/sacle/ready"), 404, "only scale, total")
        self.assert_refused(self.fetch("/v2/models/scale/versions/2"), 404, "version 1")
        self.assert_refused(self.fetch("/predict"), 404, "/v2/models/NAME")
        self.assert_refused(self.fetch(INFER), 405, "POST")
        self.assert_refused(self.fetch(INFER, b"{}", {"Origin": "http://localhost"}), 401, "web pages")

    def test_ways_to_write_the_same_request(self):
        rest = [{"name": "x", "data": [1, 0, 1]}, {"name": "gain", "data": 2}]
        flat, nested = [1, 2, 3, 4, 5, 6], [[1, 2, 3], [4, 5, 6]]
        for inputs in (
            {"w": nested, "x": [1, 0, 1], "gain": 2},
            {"w": flat, "x": [True, False, "1"], "gain": [2.0], "rows": 2, "cols": None},
            [{"name": "w", "data": nested, "datatype": None}, *rest],
            [{"name": "w", "data": nested, "shape": [2, 3], "datatype": "fp32"}, *rest],
            [{"name": "w", "data": flat, "shape": [-1, 3]}, *rest],
            [{"name": "w", "data": flat}, {"name": "rows", "datatype": "INT64", "shape": [1], "data": [2]}, *rest],
        ):
            self.assertEqual(self.infer("matvec", inputs), {"y": [8, 20]})
        self.assertEqual(self.fetch(INFER, '\ufeff{"inputs":\r\n{"x": [1]}}\r\n'.encode())[0], 200)
        self.assertEqual(self.infer("scale", {"x": []}), {"y": []})

    def test_numbers_survive(self):
        x = np.random.default_rng(1).standard_normal(50).astype(np.float32)
        np.testing.assert_array_equal(np.float32(self.infer("scale", {"x": x.tolist()})["y"]), 2 * x + 1)
        self.assertEqual(self.infer("scale", {"x": ["nan", "-Infinity"]}), {"y": ["nan", "-inf"]})
        sample = [*np.float32(2).tobytes(), 1, 0, 0, 0]
        inputs = {"flags": [True], "samples": [sample], "z": [[1, 3]], "small": [-128], "big": str(2**64 - 2)}
        self.assertEqual(self.infer("kinds", inputs), {"z": [2, 6], "small": [-127], "return": [str(2**64 - 1)]})
        for change, cause in [
            ({"small": [128]}, "small[0]: 128 does not fit in INT8"),
            ({"small": [1.5]}, "does not fit"),
            ({"flags": [2]}, "does not fit in BOOL"),
            ({"samples": [[0, 0, 0, 0, 2, 0, 0, 0]]}, "neither 0 nor 1"),
            ({"z": [[1, 2, 3]]}, "last axis has length 2"),
            ({"big": -1}, "does not fit"),
        ]:
            self.assert_refused(self.post("kinds", inputs | change), 400, cause)

    def test_mistakes_are_named(self):
        def x(**members):
            return json.dumps({"inputs": [{"name": "x", **members}]})

        for body, cause in [
            ("", "body is empty"),
            ('{"inputs": [', "line 1, column 12"),
            ("{'inputs': []}", "double quotes"),
            ('{"inputs": {"x": [NaN]}}', "as strings"),
            ('{"x": [1]}', 'needs "inputs"'),
            ("[1, 2]", 'needs "inputs"'),
            ('{"inputs": [1]}', '"name"'),
            ('{"inputs": {}}', "missing its argument 'x'"),
            ('{"inputs": {"z": [1]}}', "scale(n, x, y) has no input 'z'"),
            ('{"inputs": {"x": [1], "n": 2}}', "sizes disagree"),
            ('{"inputs": {"x": [1]}, "outputs": [{"name": "q"}]}', "only y"),
            (x(), 'no "data"'),
            (x(data=[1, 2], shape=[3]), "f32[3], and its data has 2 numbers"),
            (x(data=[[1, 2, 3], [4, 5, 6]], shape=[3, 2]), "nested as f32[2, 3]"),
            (x(data=[[1, 2], [3]]), "differ in length"),
            (x(data=[1, [2]]), "x[1]: it is a list"),
            (x(data=[1, None]), "x[1]: it is null"),
            (x(data=["1,5"]), "not a number"),
            (x(data=[1e39]), "does not fit in FP32"),
            (x(data=[1], shape=[-2]), "list of up to 8 lengths"),
            (x(data=[1], datatype="FP64"), "has the datatype FP32"),
            (x(parameters={"binary_data_size": 4}), "0 bytes that are left"),
            (x(parameters={"shared_memory_region": "r"}), "not supported"),
        ]:
            with self.subTest(body):
                self.assert_refused(self.fetch(INFER, body.encode()), 400, cause)
        valid = x(data=[1]).encode()
        self.assert_refused(self.fetch(INFER, valid, {JSON_LENGTH: "999"}), 400, JSON_LENGTH)
        self.assert_refused(self.fetch(INFER, valid + b"abc", {JSON_LENGTH: str(len(valid))}), 400, "3 bytes")
        self.assert_refused(self.fetch(INFER, valid, {"Content-Encoding": "gzip"}), 400, "compressed")
        self.assert_refused(self.post("total", {"sum": [1, 2]}), 400, "was bound")
        self.assert_refused(self.post("iota", {"n": 2**20 + 1}), 413, "binary_data_output")
        self.assert_refused(self.fetch(INFER, b" " * (2**23 + 1)), 413, "binary tensors")

    def test_sequences_keep_their_own_state(self):
        def add(value, name, **flags):
            return self.post("total", {"x": [value, 0]}, sequence_id=name, **flags)

        replies = [add(1, 7, sequence_start=True), add(10, "é", sequence_start=True), add(2, 7), add(20, "é")]
        self.assertEqual([reply["outputs"][0]["data"] for _, reply in replies], [[1], [10], [3], [30]])
        self.assert_refused(add(5, 7, sequence_start=True), 409, "has started already")
        self.assertEqual(add(4, 7, sequence_end=True)[1]["outputs"][0]["data"], [7])
        self.assert_refused(add(1, 7), 409, "no sequence '7'")
        self.assert_refused(add(1, 0), 400, "keeps state")
        self.assert_refused(add(1, "x" * 129), 400, "128 bytes")

    def test_hidden_state_passes_only_within_a_sequence(self):
        self.assertEqual([self.infer("count_calls", {})["return"] for _ in range(2)], [[1], [1]])
        self.infer("count_calls", {}, sequence_id=1, sequence_start=True)
        self.assertEqual(self.infer("count_calls", {}, sequence_id=1), {"return": [2]})

    def test_pipelined_requests_and_clients_that_leave(self):
        def request(value):
            body = json.dumps({"inputs": {"x": [value]}})
            return f"POST {INFER} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()

        for size in (10, 60, 1000):
            with servers.connect(self.server.urls["http"]) as leaver:
                leaver.sendall((request(1) * 2)[:size])
        peer = self.peer(transport="http")
        peer.send(request(1) + request(2) + b"nonsense\r\n\r\n")
        replies = peer.file.read()
        self.assertEqual(re.findall(rb'"data":\[(.*?)]', replies), [b"3.0", b"5.0"])
        self.assertIn(b"400 Bad Request", replies)

    def test_metrics_count_requests(self):
        names = ['requests_total{kernel="scale",status="%s"}' % status for status in ("ok", "argument")]  # noqa: UP031
        names += ['request_seconds_bucket{kernel="scale",le="+Inf"}', 'calls_total{kernel="scale",route="serial"}']
        before = [self.server.metric(name) for name in names]
        self.infer("scale", {"x": [1]})
        self.peer("scale").call(None, floats(1), None)
        self.post("scale", {})
        self.assertEqual(
            [self.server.metric(name) - old for name, old in zip(names, before, strict=True)], [2, 1, 2, 2]
        )
        text = self.curl("/metrics").decode()
        for line in text.splitlines():
            self.assertRegex(line, r'^(# (HELP|TYPE) \w+ .+|\w+(\{(\w+="[^"]*",?)+\})? [\d.]+)$')
        buckets = [int(count) for count in re.findall(r'_bucket\{kernel="scale".* (\d+)', text)]
        self.assertEqual(buckets, sorted(buckets))

    def test_mutated_bodies_are_answered_and_harm_no_one(self):
        chance, connection = random.Random(3), servers.http_connection(self.server.urls["http"])
        self.addCleanup(connection.close)
        w = {"name": "w", "shape": [1, 2], "datatype": "FP32", "parameters": {"binary_data_size": 8}}
        valid = {
            "inputs": [w, {"name": "x", "data": [1, 2]}, {"name": "gain", "data": [1]}],
            "outputs": [{"name": "y"}],
        }
        words = re.findall(r'"\w+"|\d+|.', json.dumps(valid))
        values = ["-1", "0", "4294967296", "9223372036854775807", "1e308", "null", "true", "[]", "[[]]", "{}", *words]
        for _ in range(600):
            changed = list(words)
            changed[chance.choice([i for i, word in enumerate(words) if word[-1] not in " ,:[]{}"])] = chance.choice(
                values
            )
            text = "".join(changed).encode()
            connection.request("POST", "/v2/models/matvec/infer", text + bytes(8), {JSON_LENGTH: len(text)})
            reply = connection.getresponse()
            self.assertIn(reply.status, (200, 400, 413))
            self.assertIn("outputs" if reply.status == 200 else "error", json.loads(reply.read()))
        self.assertEqual(self.server.metric("restarts_total"), 0)


if __name__ == "__main__":
    unittest.main()
