"""What `hotloop explain` reports."""

import unittest

import numpy as np
from harness import OUTSIDE, CommandTest, kernel

LAYERS = ["explain", *kernel("loops", "layers"), "--bind", "w"]
X = np.ones(16, "f4")


class Explain(CommandTest):
    def test_parameters(self):
        parameters = self.json(*LAYERS, x=X)["parameters"]
        self.assertEqual(
            [(p["name"], p["type"], p["shape"], p["bound"], p["source"]) for p in parameters],
            [
                ("n", "i32", [], False, "inferred"),
                ("w", "f32", [16, 16], True, "random"),
                ("x", "f32", [16], False, "file"),
                ("y", "f32", [16], False, "zeros"),
            ],
        )
        self.assertEqual([p["direction"] for p in parameters[1:]], ["in", "in", "out"])
        self.assertEqual(parameters[0]["value"], 16)

    def test_inlined_loops_are_folded_and_have_a_fix(self):
        outer, inner = self.json(*LAYERS, x=X)["loops"]
        self.assertEqual((outer["runs"], outer["times"], outer["depth"]), ("parallel", 2, 0))
        self.assertEqual((inner["line"], inner["runs"], inner["depth"]), (4, "serial", 1))
        self.assertIn("simd reduction", inner["fix"])

    def test_routes_and_the_choice(self):
        report = self.json(*LAYERS, x=X)
        routes = {row["route"]: row for row in report["routes"]}
        self.assertIsNone(routes[report["route"]]["declined"])
        self.assertTrue(routes["resident"]["declined"])

    def test_text(self):
        text = self.hotloop(*LAYERS, "--route", "threads", x=X).stdout
        self.assertRegex(text, r"w +f32\[16, 16\] +1 KiB +bound, copied once +random values")
        self.assertRegex(text, r"loops.c:4 +serial .*reached from 2 places")
        self.assertIn("Calls take threads: --route asks for it.", text)

    def test_the_fallback_is_named_and_effects_do_not_happen(self):
        done = self.hotloop("explain", *OUTSIDE, "value=1")
        self.assertRegex(done.stdout, r"original file.*\n.*outside.c:\d+")
        self.assertNotIn("value is", done.stdout)


if __name__ == "__main__":
    unittest.main()
