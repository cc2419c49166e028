"""NVIDIA's own client, unchanged."""

import unittest

import numpy as np
import tritonclient.http as triton
from harness import SCALE, TOTAL, ServerTest, floats, kernel
from tritonclient.utils import InferenceServerException, np_to_triton_dtype


def given(name, value, binary=True):
    return triton.InferInput(name, list(value.shape), np_to_triton_dtype(value.dtype)).set_data_from_numpy(
        value, binary
    )


class Triton(ServerTest):
    WORDS = (*SCALE, *TOTAL, *kernel("matvec"))

    def setUp(self):
        self.client = triton.InferenceServerClient(self.server.urls["http"].removeprefix("http://"), concurrency=4)
        self.addCleanup(self.client.close)

    def test_health_and_metadata(self):
        self.assertTrue(self.client.is_server_live() and self.client.is_server_ready())
        self.assertTrue(self.client.is_model_ready("scale", "1"))
        self.assertFalse(self.client.is_model_ready("other"))
        self.assertIn("binary_tensor_data", self.client.get_server_metadata()["extensions"])
        self.assertEqual(self.client.get_model_metadata("scale")["outputs"][0]["name"], "y")

    def test_json_and_binary_tensors_mix(self):
        w, x = np.arange(6, dtype=np.float32).reshape(2, 3), floats(1, 0, 1)
        for binary in (False, True):
            inputs = [given("x", x, binary), given("gain", floats(2), not binary), given("w", w, binary)]
            for wanted in (None, [triton.InferRequestedOutput("y", binary_data=binary)]):
                result = self.client.infer("matvec", inputs, outputs=wanted, request_id="r1", timeout=10**7)
                np.testing.assert_array_equal(result.as_numpy("y"), 2 * w @ x)
                self.assertEqual(result.get_response()["id"], "r1")

    def test_concurrent_requests(self):
        pending = [self.client.async_infer("scale", [given("x", floats(i, i))]) for i in range(8)]
        self.assertEqual([each.get_result().as_numpy("y")[0] for each in pending], [2 * i + 1 for i in range(8)])

    def test_sequences(self):
        x, totals = [given("x", floats(1, 2))], []
        for step in range(3):
            for name in (1, "other"):
                result = self.client.infer(
                    "total", x, sequence_id=name, sequence_start=step == 0, sequence_end=step == 2
                )
                totals += result.as_numpy("return").tolist()
        self.assertEqual(totals, [3, 3, 6, 6, 9, 9])

    def test_errors_reach_the_caller(self):
        with self.assertRaisesRegex(InferenceServerException, "has the datatype FP32"):
            self.client.infer("scale", [given("x", np.ones(2))])


if __name__ == "__main__":
    unittest.main()
