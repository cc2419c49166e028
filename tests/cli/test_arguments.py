"""The command line of `hotloop run`."""

import unittest

import numpy as np
from harness import OUTSIDE, CommandTest, kernel

SCALE = kernel("arrays", "scale")
ECHO = kernel("arrays", "echo")
ACCUMULATE = kernel("arrays", "accumulate")
X = np.arange(5, dtype="f4")


class Usage(CommandTest):
    def test_help_and_version(self):
        self.assertIn("hotloop bench", self.hotloop("--help").stdout)
        self.assertIn("--calls", self.hotloop("run", "-h").stdout)
        self.assertRegex(self.hotloop("--version").stdout, r"^hotloop \d+\.\d+\.\d+\n$")

    def test_mistakes_are_named(self):
        for words, cause in [
            ([], "give a command"),
            (["rnu"], "did you mean run?"),
            (["run"], "C file"),
            (["run", "n=4"], "C file"),
            (["run", *SCALE, "--thraeds", "2"], "did you mean --threads?"),
            (["run", *SCALE, "-q"], "no option -q"),
            (["run", *SCALE, "--out"], "--out needs a value"),
            (["run", *SCALE, "--no-fma=1"], "--no-fma takes no value"),
            (["run", *SCALE, "--calls", "0"], "--calls: 0"),
            (["run", *SCALE, "--rate", "5"], "--rate is an option of bench, explain and serve, not of run"),
            (["run", *SCALE, "--route", "warp"], "warp"),
            (["run", *SCALE, "--route", "serial,threads"], "one route"),
            (["bench", *SCALE, "--seconds", "nan"], "--seconds"),
            (["run", *SCALE, "gain"], "name=value"),
        ]:
            with self.subTest(words):
                self.assertIn(cause, self.hotloop(*words, status=2).stderr)

    def test_a_missing_source_fails(self):
        self.assertIn("absent.c", self.hotloop("run", "absent.c", status=1).stderr)

    def test_a_route_that_does_not_apply_is_status_3(self):
        done = self.hotloop("run", *kernel("loops", "fibonacci"), "n=5", "--route", "resident", status=3)
        self.assertRegex(done.stderr, "resident does not apply: .*recursive")

    def test_json_is_alone_on_standard_output(self):
        done = self.hotloop("run", *OUTSIDE, "value=20", "--json")
        self.assertRegex(done.stdout, r'^\{.*"return": 41.*\}\n$')
        self.assertEqual(done.stderr, "value is 20\n")

    def test_json_numbers_are_short_and_exact(self):
        for value in ("0.1", "0.30000000000000004"):
            done = self.hotloop("run", *kernel("arrays", "same"), f"value={value}", "--json")
            self.assertIn(f'"return": {value}}}', done.stdout)
        self.assertEqual(self.json("run", *kernel("arrays", "same"), "value=-inf")["return"], "-inf")

    def test_json_holds_failures(self):
        self.assertIn("gain", self.json("run", *SCALE, status=2, samples=X)["error"])
        self.assertIn("--bogus", self.json("run", "--bogus", status=2)["error"])
        self.assertIn("caf?.c", self.json("run", b"caf\xe9.c", status=1)["error"])

    def test_json_names_the_route_and_the_files(self):
        report = self.json("run", *SCALE, "gain=1", "--route=threads", "--threads=2", "--out=a/b", samples=X)
        self.assertEqual(report["route"], "threads")
        self.assertEqual(report["outputs"], [{"name": "y", "type": "f32", "shape": [5], "file": "a/b/y.npy"}])
        self.assert_same(np.load(self.folder / "a/b/y.npy"), X)

    def test_summary(self):
        self.assertRegex(self.hotloop("run", *SCALE, "gain=0.5", samples=X).stdout, r"y +f32\[5\] +0 0.5 1 1.5 2\n")
        long = np.append(np.arange(99), np.nan).astype("f4")
        self.assertIn(
            "0 1 2 3 ... nan  (min 0, max 98, 1 NaN)", self.hotloop("run", *SCALE, "gain=1", samples=long).stdout
        )


class Names(CommandTest):
    def test_sizes_and_outputs_may_be_left_out(self):
        results = self.results(*SCALE, "gain=2", samples=X)
        self.assertEqual(list(results), ["y"])
        self.assert_same(results["y"], 2 * X)

    def test_shapes_must_agree_unless_the_size_is_given(self):
        longer = np.full(7, 9, "f4")
        self.refused(1, ["disagree about n", "samples is f32[5]", "y is f32[7]"], *SCALE, "gain=1", samples=X, y=longer)
        self.assert_same(self.results(*SCALE, "gain=1", "n=5", samples=X, y=longer)["y"], np.append(X, longer[5:]))

    def test_misspelt_repeated_and_missing(self):
        self.refused(2, ["'gian'", "did you mean gain?"], *SCALE, "gian=2", samples=X)
        self.refused(2, ["--bind", "did you mean samples?"], *SCALE, "gain=2", "--bind", "sample", samples=X)
        self.refused(2, ["gain is given twice"], *SCALE, "gain=2", "gain=3", samples=X)
        self.refused(2, ["gain=NUMBER", "samples=FILE.npy"], *SCALE, "n=5")

    def test_an_array_that_may_be_read_is_asked_for(self):
        x = np.ones(3, "i4")
        self.refused(2, ["total=zeros"], *ACCUMULATE, x=x)
        self.assert_same(self.results(*ACCUMULATE, "total=zeros", x=x)["total"], x)

    def test_bare_pointers_need_a_length_and_may_be_null(self):
        add_bias = [*kernel("arrays", "add_bias"), "n=5"]
        self.refused(2, ["y=zeros:LENGTH"], *kernel("arrays", "mark"), "y=zeros", at=np.array([2], "i4"))
        self.assert_same(self.results(*add_bias, "bias=null", "y=zeros:5")["y"], np.full(5, 7, "f4"))
        self.assert_same(self.results(*add_bias, bias=X, y=X)["y"], 2 * X)

    def test_random_arrays_follow_the_seed(self):
        a, b, c = (self.results(*SCALE, "gain=1", "samples=random:999", "--seed", seed)["y"] for seed in "112")
        self.assert_same(a, b)
        self.assertFalse((a == c).any())
        self.assertTrue(-1 <= a.min() < -0.9 and 0.9 < a.max() <= 1)

    def test_globals(self):
        shift = kernel("arrays", "shift")
        self.refused(2, ["did you mean offset?"], *shift, "ofset=2", x=X)
        self.assert_same(self.results(*shift, x=X)["y"], X + 1)
        self.assert_same(self.results(*shift, "offset=0.25", x=X)["y"], X + 0.25)


class Scalars(CommandTest):
    def test_as_typed(self):
        results = self.results(
            *ECHO, "word=0xffffffffffffffff", "small=-1e1", "negate=true", "real=0.1", "wide=zeros:1"
        )
        self.assert_same(results["return"], np.array(2**64 - 11, "u8"))
        self.assert_same(results["wide"], np.array([-np.float32(0.1)], "f8"))

    def test_from_files(self):
        results = self.results(*ECHO, word=np.array(2**63 + 1, ">u8"), small=3, negate=False, real=np.inf, wide=0.0)
        self.assert_same(results["return"], np.array(2**63 + 4, "u8"))
        self.assert_same(results["wide"], np.array(np.inf))

    def test_complex(self):
        z = np.array([1, 1j], "c8")
        self.assert_same(self.results(*kernel("arrays", "rotate"), "by=1+2j", z=z.astype(">c8"))["z"], z * (1 + 2j))

    def test_wrong_values_are_named(self):
        good = {"word": "1", "small": "1", "negate": "0", "real": "1", "wide": "zeros:1"}
        for name, text, status in [
            ("word", "-1", 1),
            ("small", "128", 1),
            ("small", "2.5", 2),
            ("small", "", 2),
            ("small", "null", 2),
            ("real", "1e39", 2),
            ("real", "absent.npy", 1),
            ("wide", "3", 2),
        ]:
            with self.subTest(name=name, text=text):
                self.refused(status, [name], *ECHO, *(f"{k}={v}" for k, v in (good | {name: text}).items()))
        self.refused(1, ["gain", "one value"], *SCALE, gain=X, samples=X)


class Recordings(CommandTest):
    def test_results_stack_and_state_carries_over(self):
        for calls in (3, 1):
            x = np.arange(1, 2 * calls + 1, dtype="i4").reshape(calls, 2)
            results = self.results(*ACCUMULATE, "--calls", str(calls), "--bind", "n,total", "total=zeros", x=x)
            totals = x.cumsum(0, "i4")
            self.assert_same(results["total"], totals[-1])
            self.assert_same(results["y"], totals // x)
            self.assert_same(results["return"], totals[:, 0])

    def test_the_leading_axis_must_match(self):
        self.refused(1, ["samples", "--calls 4"], *SCALE, "gain=1", "--calls", "4", samples=np.zeros((3, 4), "f4"))

    def test_a_deadline_ends_a_call(self):
        fibonacci = kernel("loops", "fibonacci")
        self.refused(1, ["deadline"], *fibonacci, "n=90", "--deadline", "0.02")
        self.refused(2, ["positive"], *fibonacci, "n=9", "--deadline", "0")
        self.assertEqual(self.results(*fibonacci, "n=9", "--deadline", "100")["return"], 34)

    def test_a_late_failure_writes_nothing(self):
        x = np.array([[1], [1], [0]], "i4")
        self.refused(1, ["arrays.c:", "slice 2"], *ACCUMULATE, "--calls", "3", "total=zeros", x=x)


if __name__ == "__main__":
    unittest.main()
