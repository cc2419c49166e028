""".npy files, as NumPy reads and writes them."""

import io
import os
import pickle
import resource
import signal
import subprocess
import unittest

import numpy as np
from harness import HOTLOOP, CommandTest, kernel

SCALE = [*kernel("arrays", "scale"), "gain=2"]
MOVE = kernel("structs", "move")
X = np.arange(6, dtype="f4")
POINT = [("x", "f4"), ("y", "f4")]
BODY = [("kind", "u1"), ("position", POINT), ("weights", "f8", (2,)), ("age", "i2")]
BY = np.array((1, 2), POINT)


def encoded(value, save=np.save):
    buffer = io.BytesIO()
    save(buffer, value)
    return buffer.getvalue()


class Reading(CommandTest):
    def test_every_version_order_and_byte_order(self):
        x = np.random.default_rng(1).random((2, 3, 4))
        for version in (1, 2, 3):
            for order in "CF":
                for dtype in ("<f8", ">f8"):
                    with self.subTest(version=version, order=order, dtype=dtype):
                        with open(self.folder / "a=b c", "wb") as file:
                            np.lib.format.write_array(file, x.astype(dtype, order), (version, 0))
                        self.assert_same(self.results(*kernel("arrays", "cube"), "x=a=b c")["y"], x + np.arange(4))

    def test_bool(self):
        self.assert_same(self.results(*kernel("arrays", "count"), flags=X > 1)["return"], np.array(4, "i8"))

    def test_empty(self):
        self.assert_same(self.results(*SCALE, samples=X[:0])["y"], X[:0])
        self.assert_same(self.results(*kernel("arrays", "cube"), x=np.zeros((2, 0, 3)))["y"], np.zeros((2, 0, 3)))

    def test_a_pipe(self):
        command = [HOTLOOP, "run", *SCALE, "--route", "serial", "samples=/dev/stdin"]
        self.assertIn(b"0 2 4 6 8 10", subprocess.run(command, input=encoded(X), capture_output=True).stdout)
        self.assertIn(b"truncated", subprocess.run(command, input=encoded(X)[:-1], capture_output=True).stderr)

    def test_past_2_gib(self):
        if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 6 << 30:
            self.skipTest("needs a machine with 6 GiB of memory")
        flags = np.lib.format.open_memmap(self.folder / "flags.npy", "w+", "?", (2**31 + 5,))
        flags[[0, 2**31, -1]] = True
        flags.flush()
        self.assertEqual(self.results(*kernel("arrays", "count"), "flags=flags.npy")["return"], 3)

    def test_unusable_files_are_named(self):
        whole = encoded(X)
        for content, cause in [
            (b"", "empty"),
            (b"1,2,3\n", "not a .npy file"),
            (whole[:4], "truncated"),
            (whole[:40], "truncated"),
            (whole[:-1], "truncated"),
            (whole + whole, "more data"),
            (whole.replace(b"(6,), }" + b" " * 14, b"(999999999999999,), }"), "truncated"),
            (whole.replace(b"shape", b"sh@pe"), "damaged"),
            (whole[:6] + b"\4" + whole[7:], "version"),
            (encoded(X, np.savez), ".npz"),
            (pickle.dumps(X), "pickle"),
            (encoded(X.astype(object)), "Python objects"),
            (encoded(X.astype("f2")), "float16"),
            (encoded(X.astype("U3")), "text"),
            (encoded(X.astype("f8")), "astype(np.float32)"),
            (encoded(X.astype("i4")), "int32"),
        ]:
            with self.subTest(cause):
                (self.folder / "bad.npy").write_bytes(content)
                self.refused(1, ["samples=bad.npy", cause], *SCALE, "samples=bad.npy")
        self.refused(1, ["absent.npy", "No such file"], *SCALE, "samples=absent.npy")
        self.refused(1, ["directory"], *SCALE, "samples=.")

    def test_wrong_length(self):
        self.refused(1, ["samples"], *SCALE, "n=7", samples=X)


class Structs(CommandTest):
    def test_every_layout_comes_back_as_it_went_in(self):
        packed = np.dtype(BODY)
        for dtype in (packed, np.dtype(BODY, align=True), np.dtype(BODY[::-1]), packed.newbyteorder(">")):
            with self.subTest(dtype):
                bodies = np.zeros(3, dtype)
                bodies["kind"], bodies["age"], bodies["weights"] = [1, 2, 3], 300, [0.5, 4]
                wanted = bodies.astype(dtype.newbyteorder("="))
                wanted["position"], wanted["age"], wanted["weights"][:, 1] = BY, 301, [5, 6, 7]
                self.assert_same(self.results(*MOVE, by=BY, bodies=bodies)["bodies"], wanted)

    def test_a_struct_with_no_file_is_written_in_c_layout(self):
        bodies = self.results(*MOVE, "n=2", "bodies=zeros", by=BY)["bodies"]
        self.assertEqual(bodies.itemsize, np.dtype(BODY, align=True).itemsize)
        self.assert_same(bodies.astype(BODY), np.array([(0, (1, 2), (0, 0), 1)] * 2, BODY))

    def test_wrong_fields_are_named(self):
        for dtype, causes in [
            (BODY[:-1], ["lacks", "'age'"]),
            ([*BODY[:-1], ("aeg", "i2")], ["'aeg'", "did you mean age?"]),
            ([*BODY[:-1], ("age", "i4")], ["'age' is i32", "i16"]),
            ([*BODY[:-1], ("age", "i2", (2,))], ["'age' is i16[2]"]),
            ("f4", ["structured dtype"]),
        ]:
            with self.subTest(dtype):
                self.refused(1, ["bodies=", *causes], *MOVE, by=BY, bodies=np.zeros(2, dtype))


class Writing(CommandTest):
    ACCUMULATE = ("run", *kernel("arrays", "accumulate"), "--route", "serial", "--out", ".")

    def test_an_input_is_replaced_by_its_own_result_or_left_whole(self):
        ones = np.ones(4, "i4")
        self.hotloop(*self.ACCUMULATE, status=1, total=ones, x=ones - 1)
        self.assert_same(np.load(self.folder / "total.npy"), ones)
        (self.folder / "total.npy").chmod(0o600)
        self.hotloop(*self.ACCUMULATE, "total=total.npy", x=ones)
        self.assert_same(np.load(self.folder / "total.npy"), ones + 1)
        self.assertEqual((self.folder / "total.npy").stat().st_mode & 0o777, 0o600)

    def test_another_arguments_input_is_never_replaced(self):
        np.save(self.folder / "y.npy", X)
        self.assertIn("input for samples", self.hotloop("run", *SCALE, "samples=y.npy", "--out", ".", status=2).stderr)
        self.assert_same(np.load(self.folder / "y.npy"), X)

    def test_one_unwritable_result_stops_them_all(self):
        (self.folder / "return.npy").mkdir()
        self.assertIn("return.npy", self.hotloop(*self.ACCUMULATE, "total=zeros", status=1, x=np.ones(4, "i4")).stderr)
        self.assertEqual(sorted(os.listdir(self.folder)), ["return.npy", "x.npy"])

    def test_a_write_that_fails_or_is_interrupted_leaves_nothing(self):
        command = [HOTLOOP, "run", *SCALE, "samples=zeros:4e6", "--route", "serial", "--out", self.out]
        for action, status in [(signal.SIG_IGN, 1), (signal.SIG_DFL, -signal.SIGXFSZ)]:

            def limit(action=action):
                resource.setrlimit(resource.RLIMIT_FSIZE, (8 << 20, 8 << 20))
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                signal.signal(signal.SIGXFSZ, action)

            self.assertEqual(subprocess.run(command, preexec_fn=limit, capture_output=True).returncode, status)
            self.assertEqual(os.listdir(self.out), [])


if __name__ == "__main__":
    unittest.main()
