"""Servers for the tests, and the binary protocol as docs/serving.md gives it."""

import json
import os
import struct
import sys
import tempfile
import unittest
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench"))
import servers  # noqa: E402

HOTLOOP = Path(os.environ.get("HOTLOOP", "build/hotloop")).resolve()
SCALE = [ROOT / "examples/scale.c", "n=4", "--route", "serial"]
HELLO, CALL, END = 1, 2, 3
STATUSES = "ok malformed denied unknown argument too_large too_slow busy unavailable expired stream session check"
STATUSES = [*STATUSES.split(), "deadline", "failed"]
DTYPES = [None, "?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8", "c8", "c16"]
HEADER = struct.Struct("<2sBBIQQHHBBxxIIQ")
Reply = namedtuple(
    "Reply", "magic version kind bytes id session kernel count status route stream step nanoseconds body"
)


def kernel(function, *words):
    return [ROOT / "tests/serve/kernels/served.c", "--function", function, "--route", "serial", *words]


TOTAL = kernel("total", "sum=zeros:2", "--bind", "sum")


def floats(*values):
    return np.array(values, np.float32)


def padded(data):
    return data + bytes(-len(data) % 16)


def tensor(value):
    if value is None:
        return bytes(16)
    value = np.asarray(value)
    kind = next(number for number, dtype in enumerate(DTYPES) if dtype and value.dtype == dtype)
    head = struct.pack(f"<BBxxI{value.ndim}I", kind, value.ndim, value.nbytes, *value.shape)
    return padded(head) + padded(value.tobytes())


def frame(kind, body=b"", *, id=1, session=0, kernel=0, count=0, stream=0, step=0, nanoseconds=0, version=1, size=None):
    size = HEADER.size + len(body) if size is None else size
    return HEADER.pack(b"HL", version, kind, size, id, session, kernel, count, 0, 0, stream, step, nanoseconds) + body


def tensors(reply):
    """The type, shape and bytes of each."""
    assert reply.status == "ok", (reply.status, reply.body)
    body = reply.body
    for _ in range(reply.count):
        kind, rank, size = struct.unpack_from("<BBxxI", body)
        start = len(padded(bytes(8 + 4 * rank)))
        shape = struct.unpack_from(f"<{rank}I", body, 8)
        yield kind, shape, body[start : start + size]
        body = body[start + size + -size % 16 :]


def outputs(reply):
    return [np.frombuffer(data, DTYPES[kind]).reshape(shape).tolist() for kind, shape, data in tensors(reply)]


class Peer:
    def __init__(self, url):
        self.socket, self.is_datagram = servers.connect(url), url.startswith("udp")
        self.socket.settimeout(servers.PATIENCE_SECONDS)
        self.file = self.socket.makefile("rb")
        self.fields = {}

    def close(self):
        self.file.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def receive(self):
        """None once the server has hung up."""
        data = self.socket.recv(1 << 16) if self.is_datagram else self.file.read(HEADER.size)
        if not data:
            return None
        reply = Reply(*HEADER.unpack_from(data), data[HEADER.size :])
        body = reply.body if self.is_datagram else self.file.read(reply.bytes - HEADER.size)
        assert (reply.magic, reply.version, reply.kind, reply.bytes) == (b"HL", 1, 128, HEADER.size + len(body))
        return reply._replace(status=STATUSES[reply.status], body=body)

    def ask(self, data):
        self.send(data)
        return self.receive()

    def hello(self, name="", token=""):
        body = padded(f"{name}\0{token}\0".encode())
        reply = self.ask(frame(HELLO, body))
        if reply.status == "session":
            reply = self.ask(frame(HELLO, body, session=reply.session))
        self.fields = {"session": reply.session, "kernel": reply.kernel}
        return reply

    def request(self, *args, **fields):
        return frame(CALL, b"".join(map(tensor, args)), count=len(args), **self.fields | fields)

    def call(self, *args, **fields):
        return self.ask(self.request(*args, **fields))


class ServerTest(unittest.TestCase):
    """With WORDS, the tests of a class share one server. Every server must stop cleanly."""

    WORDS = ()

    @staticmethod
    def start(add_cleanup, words, environment):
        server = servers.Server(HOTLOOP, ["--spin", "0.001", *words], {"CUDA_VISIBLE_DEVICES": "", **environment})

        def stop():
            with server:
                server.process.terminate()
                status, log = server.process.wait(servers.PATIENCE_SECONDS), server.log.read_text()
            assert status == 0 and "Sanitizer" not in log and "runtime error" not in log, log

        add_cleanup(stop)
        return server

    @classmethod
    def setUpClass(cls):
        if cls.WORDS:
            cls.server = cls.start(cls.addClassCleanup, cls.WORDS, {})

    def serve(self, *words, **environment):
        self.server = self.start(self.addCleanup, words, environment)
        return self.server

    def folder(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def peer(self, name=None, transport="tcp"):
        peer = Peer(self.server.urls[transport])
        self.addCleanup(peer.close)
        if name is not None:
            self.assertEqual(peer.hello(name).status, "ok")
        return peer

    def fetch(self, path, body=None, headers=None):
        status, reply = servers.fetch(self.server.urls["http"], path, body, headers or {})
        return status, json.loads(reply)

    def post(self, name, inputs, **parameters):
        return self.fetch(f"/v2/models/{name}/infer", json.dumps({"inputs": inputs, "parameters": parameters}).encode())

    def infer(self, name, inputs, **parameters):
        status, reply = self.post(name, inputs, **parameters)
        self.assertEqual(status, 200, reply)
        return {output["name"]: output["data"] for output in reply["outputs"]}

    def assert_refused(self, reply, status, cause):
        """For a frame, or an HTTP status and body."""
        got, text = (
            (reply.status, reply.body.decode(errors="replace"))
            if isinstance(reply, Reply)
            else (reply[0], reply[1]["error"])
        )
        self.assertEqual(got, status, text)
        self.assertIn(cause, text)

    def gate(self, peer, **fields):
        """A FIFO, and a request that runs until it has been opened and closed."""
        fifo = self.folder() / "fifo"
        os.mkfifo(fifo)
        return fifo, peer.request(None, np.frombuffer(bytes(fifo) + b"\0", np.uint8), **fields)

    @contextmanager
    def held_up(self):
        """The server, which has the kernel `gate`, is inside a call for as long as this lasts."""
        peer = self.peer("gate")
        fifo, request = self.gate(peer)
        peer.send(request)
        with fifo.open("w"):
            yield
        self.assertEqual(outputs(peer.receive()), [0])
