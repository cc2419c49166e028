"""Bundles, served with no compiler."""

import subprocess
import unittest

from harness import HOTLOOP, ROOT, TOTAL, ServerTest, floats, outputs


class Bundles(ServerTest):
    def test_two_at_once_with_their_state(self):
        folder = self.folder()
        for name, words in {"scale": [ROOT / "examples/scale.c", "n=4"], "total": TOTAL}.items():
            command = [HOTLOOP, "build", *words, "--cpu", "native", "-o", folder / name]
            subprocess.run(command, check=True, capture_output=True)
        self.serve(folder / "scale", folder / "total", CC="/nowhere/cc", HOTLOOP_CACHE=str(folder / "cache"))

        self.assertEqual(self.infer("scale", {"x": [1, 2, 3, 4, 5]}), {"y": [3, 5, 7, 9, 11]})
        first, second = self.peer("total"), self.peer("total")
        calls = (first, 0), (first, 1), (second, 0)
        answers = [outputs(peer.call(None, floats(1, 2), step=step)) for peer, step in calls]
        self.assertEqual(answers, [[3], [6], [3]])


if __name__ == "__main__":
    unittest.main()
