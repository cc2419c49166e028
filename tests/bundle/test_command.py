"""hotloop build, and its bundles on the CPU."""

import platform
import subprocess
import unittest

import numpy as np
from bundles import EXAMPLES, VERSION_1, VERSION_1_RESULT, BundleTest, X
from harness import KERNELS

SCALE = EXAMPLES / "scale.c"
ON_X86 = unittest.skipUnless(platform.machine() == "x86_64", "it is built for x86-64")

BIAS = "void add(int n, float x[n], const float *bias) { for (int i = 0; i < n; i++) x[i] += bias ? bias[i] : 1; }"
RECURSIVE = "static int fall(int n) { return n ? n * fall(n - 1) : 1; }\nint product(int n) { return fall(n); }"
STRUCTS = (
    "struct pair { int a, b; };\nlong mix(struct pair new, int n, const short class[n]) { return new.a + *class; }"
)


class Command(BundleTest):
    def test_any_size_on_any_cpu_route(self):
        self.build(EXAMPLES / "fir.c", "n=100", "--bind", "taps,h", h=X[:3])
        for words in [], ["--route=serial"], ["--route=threads", "--threads=2"], ["--deadline=60"]:
            for x in X, np.tile(X, 10_000):
                self.assert_same(self.bare(*words, x=x)["y"], np.correlate(x, X[:3]))

    def test_weights_can_be_replaced_but_not_numbers(self):
        self.build(EXAMPLES / "fir.c", "n=100", "--bind", "taps,h", h=X[:3])
        self.assert_same(self.bare(x=X, h=X[3:6])["y"], np.correlate(X, X[3:6]))
        self.assertIn("another value of 'taps'", self.bare("taps=2", x=X, status=1))
        self.assertIn("no binding of 'n'", self.bare("--bind=n", x=X, status=1))
        self.assertIn("fused multiply-add", self.bare("--no-fma", x=X, status=2))
        self.assertIn("no GPU code", self.bare("--route=resident", x=X, status=3))
        self.assert_same(self.results("k.hotloop", "--recompile", "taps=2", x=X)["y"], np.correlate(X, X[:2]))

    def test_a_longer_array_is_not_cut_to_a_bound_size(self):
        self.build(SCALE, "n=4", "--bind", "n")
        self.assert_same(self.bare(x=X[:4])["y"], 2 * X[:4] + 1)
        self.assertIn("'x' has 8 elements, and only 4 would be used, with n = 4", self.bare(x=X, status=1))

    def test_a_private_bundle_stays_private(self):
        bundle = self.folder / "k.hotloop"
        bundle.touch(0o600)
        self.build(SCALE, "n=4")
        self.assertEqual(bundle.stat().st_mode & 0o777, 0o600)
        self.assert_same(self.bare(x=X)["y"], 2 * X + 1)

    def test_nulls_are_those_of_the_sample(self):
        self.build(self.source(BIAS), "n=8", "bias=null")
        self.assert_same(self.bare("bias=null", x=X)["x"], X + 1)
        self.assertIn("NULL as 'bias'", self.bare(x=X, bias=X, status=1))

    def test_a_function_that_runs_from_the_original_file(self):
        self.build(self.source(RECURSIVE), "n=1", "--function=product")
        for words in ["--route=serial"], ["--route=threads", "--deadline=60"]:
            self.assertEqual(self.bare("n=5", *words)["return"], 120)

    def test_the_header_lets_c_and_cpp_check_the_call(self):
        self.build(self.source(STRUCTS), "n=1", "new=zeros")
        for compiler, language in ("cc", "c"), ("g++", "c++"):
            for element, accepted in ("short", True), ("float", False):
                caller = f"""struct pair {{ int a, b; }};
                    #include "k_entry.h"
                    int call(mix_entry *mix, struct pair p, const {element} *x, int64_t *y)
                    {{ return mix(0, p, 1, x, y); }}"""
                words = ["-Wall", "-Wextra", "-Werror", "-fsyntax-only", f"-I{EXAMPLES}/../include", "-x", language]
                done = subprocess.run([compiler, *words, "-"], input=caller.encode(), cwd=self.folder, stderr=-1)
                self.assertEqual(done.returncode == 0, accepted, done.stderr)

    def test_mistakes(self):
        for status, cause, words in [
            (2, "-o BUNDLE", [SCALE, "n=8"]),
            (2, "is the source", [self.source(BIAS), "n=8", "-o", "k.c"]),
            (2, "--gpu h100", [SCALE, "n=8", "--route=resident", "-ok"]),
            (2, "knows no processor 'abacus'", [SCALE, "n=8", "--cpu=abacus", "-ok"]),
            (2, "not the name of a processor", [SCALE, "n=8", "--cpu=native -O0", "-ok"]),
            (2, "such as sm_90:132", [SCALE, "n=8", "--gpu=sm_90", "-ok"]),
            (2, "h=FILE.npy", [EXAMPLES / "fir.c", "n=8", "taps=2", "--bind=h", "-ok"]),
            (2, "cannot link", [SCALE, "n=8", "--link", KERNELS / "twice.c", "-ok"]),
            (1, "cannot write", [SCALE, "n=8", "--cpu=native", "-o", "nowhere/k"]),
        ]:
            self.assertIn(cause, self.hotloop("build", *words, status=status).stderr)
        self.assertEqual([path.name for path in self.folder.iterdir()], ["k.c"])

    def test_the_header_never_replaces_the_bundle(self):
        words = ["build", SCALE, "n=8", "--cpu=native", "-o", "k.hotloop", "--header=./k.hotloop"]
        self.assertIn("cannot both be", self.hotloop(*words, status=2).stderr)
        self.assert_same(self.bare(x=X)["y"], 2 * X + 1)

    def test_a_bundle_that_has_lost_its_start_is_not_taken_for_c(self):
        for contents, cause in (b"", "is empty"), (b"hotl", "not a bundle"), (bytes(4096), "not a bundle"):
            (self.folder / "k.hotloop").write_bytes(contents)
            self.assertIn(cause, self.bare(status=1))

    def test_another_format_is_refused_by_name(self):
        (self.folder / "k.hotloop").write_bytes(VERSION_1.read_bytes().replace(b"bundle 1", b"bundle 12", 1))
        self.assertIn("format version 12", self.bare(status=1))

    @ON_X86
    def test_the_usual_targets_run_here(self):
        self.hotloop("build", SCALE, "n=8", "-o", "k.hotloop")
        self.assert_same(self.bare(x=X)["y"], 2 * X + 1)

    @ON_X86
    def test_version_1_opens_whole(self):
        results = self.results(VERSION_1, x=X)
        self.assert_same(results["y"], VERSION_1_RESULT)
        self.assert_same(results["sum"], VERSION_1_RESULT)


if __name__ == "__main__":
    unittest.main()
