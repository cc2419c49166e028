"""The Python package, as a user sees it."""

import array
import copy
import gc
import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import tracemalloc
import unittest
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import hotloop
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
X = np.arange(8, dtype=np.float32)

SOURCE = """
#include <complex.h>
typedef struct { struct { float x, y; } at; short tags[2]; } point;
long calls;
int offset = 3;
double total(int n, const float x[n], float sum[n], float last[n]) {
    double all = 0;
    for (int i = 0; i < n; i++) { all += sum[i] += x[i]; last[i] = x[i]; }
    calls++;
    return all;
}
point shift(int n, point points[n], point by) {
    for (int i = 0; i < n; i++) points[i].at.x += by.at.y;
    return points[0];
}
double complex turn(double complex z, float by) { return z * I * by; }
unsigned long long same(unsigned long long u, signed char c) { return u + c; }
void maybe_in_place(int n, float *x, float *y) {
    if (!y) y = x;
    for (int i = 0; i < n; i++) y[i] = -x[i];
}
float pick(const float *table, int at) { return table[at + offset]; }
void spread(const int *to, float *y) { y[to[0]] = 1; }
static int one(void) { static int count; return ++count; }
static int ten(void) { static int count; return count += 10; }
int counters(void) { return one() + ten(); }
static int tick(void) { static int by; return ++by; }
int shadow(int by) { return tick() + by; }
float third(const float x[3]) { return x[2]; }
float ends(int n, int m, const float a[n], const float b[m]) { return a[n - 1] + b[m - 1]; }
void copy_if(int n, const float *x, float y[n]) { if (x) for (int i = 0; i < n; i++) y[i] = x[i]; }
void fall_back(float *y, float spare[1]) { if (y) *y = 1; else *spare = 2; }
int first(const char *text, _Bool flag) { return flag * text[0]; }
typedef struct __attribute__((aligned(256))) { float v; } line;
void widen(int n, const float x[n], line y[n]) { for (int i = 0; i < n; i++) y[i] = (line){x[i]}; }
int spin(volatile const int *go) { while (!*go) {} return 1; }
"""

# Blocks until a Python thread answers, so it returns only if the call lets other threads run.
ECHO = """
#include <unistd.h>
int echo(int out, int in) { char c = 7; return write(out, &c, 1) + read(in, &c, 1) + c; }
"""


def load(function, **options):
    return hotloop.load_source(SOURCE, function=function, route="serial", **options)


def scale(**options):
    return hotloop.load(EXAMPLES / "scale.c", **{"route": "serial", **options})


class OnlyDLPack:
    def __init__(self, value):
        self.value = value

    def __dlpack__(self, **options):
        return self.value.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.value.__dlpack_device__()


class CopiesUnlessForbidden(OnlyDLPack):
    def __dlpack__(self, **options):
        return (self.value if options.get("copy") is False else self.value.copy()).__dlpack__(**options)


class Test(unittest.TestCase):
    def refuses(self, kind, cause, call, /, *values, **named):
        with self.assertRaises(kind) as caught:
            call(*values, **named)
        self.assertIn(cause, str(caught.exception))


class Calls(Test):
    def test_sizes_follow_shapes(self):
        h = np.array([1, 2, 3], np.float32)
        fir = hotloop.load(EXAMPLES / "fir.c", bind={"h": h})
        for length in 8, 8, 3, 2, 5:
            assert_array_equal(fir(x=X[:length]), np.correlate(X[:length], h) if length > 2 else [])
        self.assertEqual(fir.read("taps"), 3)
        self.assertIn(fir.route, ("serial", "threads"))

    def test_results_are_new_unless_passed(self):
        kernel, y = scale(), np.zeros(8, np.float32)
        first, second = kernel(x=X), kernel(x=-X)
        assert_array_equal([first, second], [2 * X + 1, 1 - 2 * X])
        self.assertIs(kernel(x=X, y=y), y)
        assert_array_equal(y, first)
        assert_array_equal(kernel(x=y, y=y), 2 * first + 1)

    def test_a_given_size_uses_the_start(self):
        kernel = scale()
        for n in 3, np.int64(5):
            assert_array_equal(kernel(n=n, x=X), 2 * X[:n] + 1)
        self.refuses(ValueError, "disagree about n", kernel, x=X, y=np.zeros(9, np.float32))
        self.refuses(ValueError, "'x'", kernel, n=9, x=X)

    def test_a_fixed_size_takes_the_whole_array(self):
        self.refuses(ValueError, "'x' has 8 elements, and only 3 would be used", load("third"), x=X)
        ends = load("ends", bind={"m": 4})
        self.assertEqual(ends(a=X, b=X[:4]), 10)
        for b in X, X.reshape(2, 4):
            self.refuses(ValueError, "only 4 would be used, with m = 4", ends, a=X, b=b)

    def test_written_arrays_come_before_the_value(self):
        running = np.ones(8, np.float32)
        given, last, value = load("total")(x=X, sum=running)
        self.assertIs(given, running)
        assert_array_equal([running, last], [X + 1, X])
        self.assertEqual(value, 36)

    def test_numbers(self):
        same = load("same")
        self.assertEqual(same(u=2**64 - 1, c=np.int8(-1)), 2**64 - 2)
        self.assertEqual(same(u=True, c=2.0), 3)
        for u, c in (2**64, 0), (-1, 0), (0, 128), (0.5, 0):
            self.refuses(ValueError, "'c'" if c else "'u'", same, u=u, c=c)
        for u in "1", None, X, 1j, np.complex64(1), np.datetime64("2000-01-01"):
            self.refuses(TypeError, "'u' needs a real number", same, u=u, c=0)
        self.assertEqual(load("turn")(z=1 + 2j, by=np.float32(2)), -4 + 2j)

    def test_structs(self):
        shift = load("shift")
        nested = np.dtype([("at", [("x", "f4"), ("y", "f4")]), ("tags", "i2", 2)])
        for dtype in nested, shift.parameters["points"].dtype:
            points = np.zeros(2, dtype)
            _, first = shift(points=points, by=(0, 5, (0, 0)))
            self.assertEqual(first["at.x"], 5)
            shift(points=points, by=np.array(((0, 2), (0, 0)), nested)[()])
            assert_array_equal(points.view(nested)["at"]["x"], [7, 7])
        swapped = np.dtype([("at", [("y", "f4"), ("x", "f4")]), ("tags", "i2", 2)])
        self.refuses(TypeError, "'points' needs elements of", shift, points=np.zeros(2, swapped), by=first)

    def test_a_tuple_is_never_altered_to_fit(self):
        shift = load("shift")
        points = np.zeros(1, shift.parameters["points"].dtype)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            for by in (0, 0, (0.5, 0)), (0, 0, (0, 1 << 20)), (0, None, (0, 0)), ("1", 0, (0, 0)):
                self.refuses(ValueError, "'by", shift, points=points, by=by)
        self.refuses(TypeError, "tuple of ('at.x', 'at.y', 'tags')", shift, points=points, by=(0, 0))

    def test_results_are_aligned_as_c_asks(self):
        widen = load("widen")
        results = [widen(x=X[:length]) for length in range(9)]
        assert_array_equal(results[-1]["v"], X)

    def test_options(self):
        self.assertIn("as the reference", scale(reference=True).fallback)
        local = "float f(int n) { float t[n]; for (int i = 0; i < n; i++) t[i] = i; return t[n / 2]; }"
        self.refuses(ValueError, "limit of 1024", hotloop.load_source(local, local_bytes=1024, device=0), n=1 << 20)
        self.refuses(ValueError, "cannot be -1", scale, staging_bytes=-1)

    def test_mistakes(self):
        kernel = scale()
        self.refuses(TypeError, "by name", kernel, X)
        self.refuses(TypeError, "no parameter or global 'z'; it has n, x, y", kernel, z=X)
        self.refuses(TypeError, "missing 'x'", kernel)
        self.refuses(TypeError, "first contents may matter", load("total"), x=X)
        self.refuses(TypeError, "missing 'y'", load("spread"), to=np.zeros(1, np.int32))
        self.refuses(TypeError, "'n' is bound", scale(bind={"n": 8}), n=8, x=X)
        assert_array_equal(kernel(x=X), 2 * X + 1)
        with kernel:
            pass
        self.refuses(ValueError, "closed", kernel, x=X)

    def test_failures_are_exceptions(self):
        self.refuses(FileNotFoundError, "nowhere.c", hotloop.load, "nowhere.c")
        self.refuses(hotloop.SourceError, "mine.c:1", hotloop.load_source, "void f(int n) { n = ; }", name="mine.c")
        self.refuses(ValueError, "no route 'warp'", scale, route="warp")
        self.refuses(TypeError, "rout", scale, rout="serial")
        self.refuses(TypeError, "needs a list", scale, preprocessor="-DA")
        self.refuses(hotloop.CheckError, "source.c:", load("pick"), table=X, at=5)
        self.refuses(
            hotloop.RouteError, "only on the CPU", hotloop.load_source(ECHO, route="launch"), out=0, **{"in": 0}
        )
        endless = hotloop.load_source(SOURCE, function="spin", route="serial", deadline_seconds=0.05)
        self.refuses(TimeoutError, "deadline", endless, go=np.zeros(1, np.int32))

    def test_a_kernel_is_an_ordinary_object(self):
        kernel = scale()
        has_vectorcall = 1 << 11
        self.assertTrue(type(kernel.clone()).__flags__ & has_vectorcall)
        self.assertIn("A C function", hotloop.Kernel.__doc__)
        kernel.itself, gone = kernel, weakref.ref(kernel)
        del kernel
        gc.collect()
        self.assertIsNone(gone())

    def test_nothing_is_kept(self):
        kernel, bound, x, y = scale(), scale(), X.copy(), X.copy()

        def call_many_ways():
            for _ in range(300):
                kernel(x=x, y=y), kernel(x=x[::2]), bound.bind(x=x)
                self.refuses(TypeError, "'z'", bound.bind, x=x, z=y)
                self.refuses(TypeError, "'y'", kernel, x=x, y="")
            gc.collect()
            sys._clear_type_cache()

        call_many_ways()
        counts = sys.getrefcount(x), sys.getrefcount(y)
        tracemalloc.start()
        call_many_ways()
        kept, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        self.assertEqual(counts, (sys.getrefcount(x), sys.getrefcount(y)))
        self.assertLess(kept, 300 * 16)


class Arrays(Test):
    def unusual(self):
        """Each holds X."""
        misaligned = np.frombuffer(bytearray(b"\0" + X.tobytes()), np.float32, offset=1)
        return {
            "not contiguous": np.repeat(X, 2)[::2],
            "read-only": np.frombuffer(X.tobytes(), np.float32),
            "not aligned": misaligned,
            "byte order": X.astype(X.dtype.newbyteorder()),
        }

    def test_any_layout_is_read(self):
        kernel = scale()
        for x in *self.unusual().values(), array.array("f", X), memoryview(X), OnlyDLPack(X):
            assert_array_equal(kernel(x=x), 2 * X + 1)
        matvec = hotloop.load_source("float corner(int r, int c, const float w[r][c]) { return w[0][c - 1]; }")
        self.assertEqual(matvec(w=X.reshape(2, 4).T), 4)

    def test_a_write_is_never_lost(self):
        kernel = scale()
        for cause, y in self.unusual().items():
            self.refuses(ValueError, cause, kernel, x=X, y=y)
        buffer = array.array("f", [0] * 8)
        kernel(x=X, y=buffer)
        assert_array_equal(buffer, 2 * X + 1)

    def test_dlpack_is_written_or_refused(self):
        y = np.zeros(8, np.float32)
        if np.from_dlpack(y).flags.writeable:
            scale()(x=X, y=CopiesUnlessForbidden(y))
            assert_array_equal(y, 2 * X + 1)
        else:
            self.refuses(ValueError, "read-only", scale(), x=X, y=OnlyDLPack(y))

    def test_null_may_make_an_input_written(self):
        kernel, x = load("maybe_in_place"), X.copy()
        kernel(n=8, x=x, y=None)
        assert_array_equal(x, -X)
        self.refuses(ValueError, "not contiguous", kernel, n=4, x=x[::2], y=None)

    def test_null_may_leave_a_result_unwritten(self):
        for kernel, given in (load("copy_if"), {"x": None}), (load("copy_if", bind={"x": None}), {}):
            for each in kernel, kernel.clone():
                each(n=8, **given)[:] = 7  # NumPy hands this memory out again
                assert_array_equal(each(n=8, **given), 0)

    def test_null_may_make_an_unused_array_written(self):
        kernel, spare = load("fall_back"), np.zeros(1, np.float32)
        self.refuses(TypeError, "missing 'spare'", kernel, y=None)
        kernel(y=None, spare=spare)
        self.assertEqual(spare, 2)
        kernel.bind(spare=-spare)
        kernel(y=None)
        self.assertEqual(kernel.state, {"spare": 2})

    def test_bytes_are_chars(self):
        first = load("first", bind={"flag": np.True_})
        self.assertEqual([first(text=b"a"), first(text=bytearray(b"b"))], [97, 98])
        self.assertIs(first.read("flag"), True)

    def test_nothing_is_converted(self):
        kernel = scale()
        self.refuses(TypeError, "float32, and was given float64", kernel, x=np.zeros(8))
        self.refuses(TypeError, "was given list", kernel, x=[1.0])
        self.refuses(TypeError, "mask", kernel, x=np.ma.array(X))
        self.refuses(ValueError, "8 axes", kernel, x=X.reshape([1] * 8 + [8]))


class State(Test):
    def test_state_persists_and_can_be_restored(self):
        total = load("total", bind={"sum": np.zeros(8, np.float32)})
        total.prepare({"x": X})
        self.assertEqual(total(x=X)[1], 28)
        saved, clone = total.state, total.clone()
        self.assertEqual((saved.keys(), saved["calls"]), ({"sum", "calls"}, 1))
        self.assertEqual(total(x=X)[1], 56)
        total.bind(**saved)
        self.assertEqual([total(x=X)[1], clone(x=X)[1]], [56, 56])

    def test_a_new_shape_needs_its_sizes(self):
        fir = hotloop.load(EXAMPLES / "fir.c", bind={"h": X[:2]}, route="serial")
        for kernel in fir, copy.copy(fir):
            for h in X[:1], X[:3]:
                self.refuses(ValueError, "with taps = 2", kernel.bind, h=h)
            kernel.bind(h=X[:3], taps=3)
            assert_array_equal(kernel(x=X), np.correlate(X, X[:3]))

    def test_a_refused_binding_changes_nothing(self):
        ends = load("ends", bind={"a": X[:2], "b": X[:2]})
        self.refuses(ValueError, "with m = 2", ends.bind, n=8, a=X, b=X)
        self.refuses(TypeError, "float64", ends.bind, n=8, a=np.zeros(8))
        self.assertEqual(ends(), 2)

    def test_state_may_be_longer_than_its_size(self):
        total = load("total", bind={"n": 2, "sum": X})
        total.bind(**total.state)
        self.assertEqual(total(x=X[:2])[1], 2)

    def test_state_is_whole_or_refused(self):
        self.refuses(ValueError, "several variables are called 'count'", getattr, load("counters"), "state")
        self.refuses(ValueError, "several variables are called 'by'", getattr, load("shadow"), "state")
        recursive = hotloop.load_source("int calls; int f(int n) { return calls++, n ? f(n - 1) : calls; }")
        self.assertEqual((recursive.state, recursive(n=1)), ({}, 2))
        self.refuses(ValueError, "globals cannot be copied", getattr, recursive, "state")

    def test_prepare_takes_the_largest(self):
        kernel, y = scale(), np.zeros(8, np.float32)
        kernel.prepare({"x": X, "y": y}, largest={"n": 100})
        self.assertEqual((kernel.route, y.any()), ("serial", False))
        self.refuses(TypeError, "not an unbound number", kernel.prepare, {"x": X}, largest={"x": 100})

    def test_a_pickle_needs_no_file(self):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "gain.h").write_text("#define GAIN (2 * BASE)\n")
            Path(folder, "k.c").write_text('#include "gain.h"\nint k(int sum[1], int x) { return *sum += GAIN * x; }')
            kernel = hotloop.load(f"{folder}/k.c", preprocessor=["-DBASE=3"], bind={"sum": np.zeros(1, np.int32)})
        self.assertEqual(kernel(x=1), 6)
        script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(x=2))"
        done = subprocess.run([sys.executable, "-c", script], input=pickle.dumps(kernel), capture_output=True)
        self.assertEqual(done.stdout, b"18\n", done.stderr)

    def test_a_pickle_keeps_globals_and_namesakes_apart(self):
        counters = load("counters")
        self.assertEqual(counters(), 11)
        self.assertEqual(copy.deepcopy(counters)(), 22)
        self.assertEqual(copy.copy(load("pick", bind={"offset": 1}))(table=X, at=1), 2)

    def test_a_bundle_and_its_pickle_need_no_compiler(self):
        with tempfile.TemporaryDirectory() as folder:
            words = ["build", EXAMPLES / "fir.c", "n=8", "h=zeros:3", "--bind=h", "--cpu=native", f"-o{folder}/fir"]
            subprocess.run([sys.executable, "-m", "hotloop", *words], check=True, capture_output=True)
            with mock.patch.dict(os.environ, CC="/nowhere/cc"):
                for h in X[:3], X[:2], X[:5]:
                    fir = hotloop.load(f"{folder}/fir", bind={"h": h})
                    for kernel in fir, copy.copy(fir):
                        assert_array_equal(kernel(x=X), np.correlate(X, h))


class Threads(Test):
    def test_other_threads_run_during_a_call(self):
        echo, (asked, ask), (answered, answer) = hotloop.load_source(ECHO, deadline_seconds=60), os.pipe(), os.pipe()
        for _ in range(3):
            helper = threading.Thread(target=lambda: os.write(answer, os.read(asked, 1)))
            helper.start()
            self.assertEqual(echo(**{"out": ask, "in": answered}), 9)
            helper.join()

    def test_other_threads_run_when_a_float_or_a_struct_changes(self):
        source = """typedef struct { float limit; } rule;
            void by_float(float limit, float x[1]) { while (x[0] < limit) x[0] += x[0] < 0; }
            void by_struct(rule limit, float x[1]) { while (x[0] < limit.limit) x[0] += x[0] < 0; }"""
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)  # so that only the call lets the helper run

        def lets_helper_run(kernel, short, endless):
            x, asked, answered = np.zeros(1, np.float32), threading.Event(), threading.Event()
            helper = threading.Thread(target=lambda: asked.wait() and answered.set())
            helper.start()
            for _ in range(10):
                kernel(limit=short, x=x)
            asked.set()
            self.refuses(TimeoutError, "deadline", kernel, limit=endless, x=x)
            return answered.is_set()

        for function, *limits in ("by_float", 0.0, 1.0), ("by_struct", (0,), (1,)):
            kernel = hotloop.load_source(source, function=function, route="serial", deadline_seconds=0.1)
            self.assertTrue(any(lets_helper_run(kernel, *limits) for _ in range(100)))

    def test_a_forked_child_has_its_own_state(self):
        total = load("total", bind={"sum": np.zeros(8, np.float32)})
        total(x=X)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(int(total(x=X)[1])))
            child.start()
        child.join()
        self.assertEqual([child.exitcode, total(x=X)[1]], [56, 56])

    def test_threads_take_turns(self):
        total, x = load("total", bind={"sum": np.zeros(50_000, np.float32)}), np.ones(50_000, np.float32)
        with ThreadPoolExecutor(4) as pool:
            values = list(pool.map(lambda _: total(x=x)[1], range(100)))
        assert_allclose(sorted(values), np.arange(1, 101) * x.size)


class Reports(Test):
    def test_explain(self):
        text = hotloop.load(EXAMPLES / "fir.c", bind={"h": X[:3]}).explain("--budget=0.01", x=X)
        for part in "fir.c", "bound, copied once", "f32[6]", "fir.c:13", "Routes":
            self.assertIn(part, text)

    def test_bench(self):
        rows = scale().bench("--seconds=0.01", x=X)["routes"]
        self.assertEqual([row["route"] for row in rows], ["serial"])
        self.assertGreater(rows[0]["p50_us"], 0)
        self.refuses(ValueError, "no option --fast", scale().bench, "--fast", x=X)


if __name__ == "__main__":
    unittest.main()
