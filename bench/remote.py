"""Methods whose function runs in a server, in another process. Each client polls for its reply."""

import asyncio
import ctypes as c
import json
import math
import multiprocessing
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from command import failure_for, saved_words
from methods import AT_ONCE, MIB, BenchChecked, Method, Route, Timed, Unavailable
from python_methods import time_from_python
from servers import Server, StartFailed, connect, fetch, tune_tcp
from timing import Caller, CallFailed, Pace, timer
from workload import Workload

HTTP_ROOM = 64 << 10
SERVER_TIMES_KEPT = 4096
JSON_NUMBER_BYTES = 26
# The limits in docs/serving.md.
MOST_REQUEST_BYTES, MOST_DATAGRAM_BYTES, MOST_JSON_BYTES, MOST_JSON_NUMBERS = 1024 * MIB, 65504, 8 * MIB, 1 << 20


class BenchPeer(c.Structure):
    _fields_ = (("socket", c.c_int), ("input", c.c_size_t), ("bytes", c.c_size_t))


class BenchClient(c.Structure):
    _fields_ = (("call", BenchChecked), ("server_us", c.c_void_p), ("kept", c.c_size_t), ("calls", c.c_size_t))


class Iovec(c.Structure):
    _fields_ = (("data", c.c_void_p), ("bytes", c.c_size_t))


class BenchHttp(c.Structure):
    _fields_ = (
        ("socket", c.c_int),
        ("request", c.POINTER(Iovec)),
        ("outputs", c.POINTER(Iovec)),
        ("request_count", c.c_size_t),
        ("output_count", c.c_size_t),
        ("start_flag", c.c_void_p),
        ("reply", c.c_void_p),
        ("room", c.c_size_t),
        ("reply_bytes", c.c_size_t),
    )


def peer_for(caller: Caller, connection: socket.socket) -> BenchPeer:
    return BenchPeer(connection.fileno(), len(caller.values) - 2, caller.values["x"].nbytes)


def iovecs(arrays: Sequence[np.ndarray]) -> Any:
    return (Iovec * len(arrays))(*(Iovec(array.ctypes.data, array.nbytes) for array in arrays))


class Poster:
    """Posts to one path. The end of each reply goes to `outputs`, and the rest must fit in `room`."""

    def __init__(self, connection: socket.socket, path: str, outputs: Sequence[np.ndarray], room: int = HTTP_ROOM):
        self.path, self.reply = path, np.zeros(room, np.uint8)
        self.http = BenchHttp(connection.fileno(), outputs=iovecs(outputs), output_count=len(outputs))
        self.http.reply, self.http.room = self.reply.ctypes.data, room

    def compose(self, request: object, inputs: Sequence[np.ndarray] = ()) -> None:
        """The body is any request, in JSON, and then the inputs as they are at each call."""
        text = json.dumps(request, separators=(",", ":")) if request else ""
        text = text.replace('"sequence_start":true', '"sequence_start":true ')
        length = len(text) + sum(array.nbytes for array in inputs)
        lines = [f"POST {self.path} HTTP/1.1", "Host: 127.0.0.1", f"Content-Length: {length}"]
        lines += [f"Inference-Header-Content-Length: {len(text)}"] if text and inputs else []
        head = bytearray("\r\n".join([*lines, "", text]).encode())
        self.head = np.frombuffer(head, np.uint8)
        self.http.request, self.http.request_count = iovecs([self.head, *inputs]), 1 + len(inputs)
        self.http.start_flag = self.head.ctypes.data + head.index(b"true ") if b"true " in head else None

    def body(self) -> bytes:
        return self.reply[: self.http.reply_bytes].tobytes().partition(b"\r\n\r\n")[2]

    def post(self, caller: Caller) -> None:
        if timer(caller.parts).bench_call_http(c.byref(self.http), None):
            raise CallFailed(self.body().decode(errors="replace"))

    def time(self, caller: Caller) -> np.ndarray:
        try:
            return caller.time(timer(caller.parts).bench_call_http, c.addressof(self.http))
        except CallFailed:
            raise CallFailed(self.body().decode(errors="replace")) from None


# Those that a method has left running for the next.
running: dict[tuple[Workload, str], Server] = {}


@dataclass(frozen=True)
class Served(Route):
    """`hotloop serve`."""

    transport: str = "tcp"  # or "udp", "unix", "http" with binary tensors, or "json"
    leaves_running: bool = False

    def check_limits(self) -> None:
        """Spares making a request that is sure to be refused. An array that is not written must go in."""
        case, written = self.workload.case, self.workload.data().expected
        outputs = [a for a in case.arguments if a.name in written]
        inputs = [a for a in case.arguments if a.name in case.fresh and a.name not in written]
        most = MOST_DATAGRAM_BYTES if self.transport == "udp" else MOST_REQUEST_BYTES
        if max(sum(math.prod(a.shape) * a.dtype.itemsize for a in side) for side in (inputs, outputs)) >= most:
            self.decline(f"over the limit of {most} bytes, with the header")
        numbers_in, numbers_out = (sum(math.prod(a.shape) for a in side) for side in (inputs, outputs))
        if self.transport == "json" and (2 * numbers_in > MOST_JSON_BYTES or numbers_out > MOST_JSON_NUMBERS):
            self.decline(f"over the limit of {MOST_JSON_BYTES} bytes in, or {MOST_JSON_NUMBERS} numbers out")

    def decline(self, reason: str) -> NoReturn:
        self.finish()
        raise Unavailable(reason)

    def finish(self) -> None:
        if not self.leaves_running and (server := running.pop((self.workload, self.route), None)):
            server.stop()

    def start(self, caller: Caller, *options: object) -> Server:
        with tempfile.TemporaryDirectory(dir=self.workload.folder) as folder:
            words = [*saved_words(self, caller, Path(folder)), *options, "--max-request", MOST_REQUEST_BYTES]
            try:
                return Server(caller.parts.parent / "hotloop", words)
            except StartFailed as failure:
                raise failure_for(failure.status, str(failure)) from None

    def warm(self, caller: Caller) -> None:
        self.check_limits()
        self.start(caller, "--budget", AT_ONCE).stop()

    def time_binary(self, caller: Caller, url: str) -> Timed:
        hotloop, handle = timer(caller.parts), c.c_void_p()
        server_us = np.zeros(SERVER_TIMES_KEPT)
        try:
            if hotloop.hl_client_open(url.encode(), None, None, c.byref(handle)):
                raise CallFailed
            client = BenchClient(self.checked_call(caller, handle.value), server_us.ctypes.data, len(server_us))
            samples = caller.time(hotloop.bench_call_hotloop, c.addressof(client))
            return Timed(samples, self.route, server_us=float(np.median(server_us[: client.calls])))
        except CallFailed:
            cause = hotloop.hl_last_error().decode()
            raise (Unavailable if "over the limit" in cause else CallFailed)(cause) from None
        finally:
            hotloop.hl_client_close(handle)

    def time_http(self, caller: Caller, url: str) -> Timed:
        """As tritonclient writes the request."""
        model = f"/v2/models/{self.workload.case.function}"
        about, values = json.loads(fetch(url, model)[1]), caller.values
        given = [each for each in about["inputs"] if values[each["name"]].ndim or not each.get("optional")]
        inputs, outputs = ([values[each["name"]] for each in side] for side in (given, about["outputs"]))
        tensors = [each | {"shape": values[each["name"]].shape or [1]} for each in given]
        # A bare pointer takes a flat array.
        for tensor, each in zip(tensors, given, strict=True):
            if len(tensor["shape"]) != len(each["shape"]):
                tensor["shape"] = [values[each["name"]].size]
        sequence = {"sequence_id": self.name, "sequence_start": True} if about["parameters"]["stateful"] else {}

        with connect(url) as connection:
            if self.transport == "json":
                room = HTTP_ROOM + JSON_NUMBER_BYTES * sum(output.size for output in outputs)
                poster = Poster(connection, f"{model}/infer", [], room)
                return Timed(time_json(caller, poster, tensors, sequence), self.route)
            for tensor, array in zip(tensors, inputs, strict=True):
                tensor["parameters"] = {"binary_data_size": array.nbytes}
            poster = Poster(connection, f"{model}/infer", outputs)
            poster.compose({"inputs": tensors, "parameters": sequence | {"binary_data_output": True}}, inputs)
            return Timed(poster.time(caller), self.route)

    def time(self, caller: Caller) -> Timed:
        key = (self.workload, self.route)
        try:
            if key not in running:
                running[key] = self.start(caller)
            if self.transport in ("http", "json"):
                return self.time_http(caller, running[key].urls["http"])
            return self.time_binary(caller, running[key].urls[self.transport])
        finally:
            self.finish()


def time_json(caller: Caller, poster: Poster, tensors: list[dict[str, Any]], sequence: dict[str, Any]) -> np.ndarray:
    """The time leaves out the client's own writing and reading of JSON."""
    caller.pace = replace(caller.pace, least_samples=1)

    def write() -> None:
        inputs = [tensor | {"data": caller.values[tensor["name"]].ravel().tolist()} for tensor in tensors]
        poster.compose({"inputs": inputs, "parameters": sequence})
        sequence.pop("sequence_start", None)
        if poster.head.size > MOST_JSON_BYTES:
            raise Unavailable(f"over the limit of {MOST_JSON_BYTES} bytes")

    def read(_: None) -> None:
        for output in json.loads(poster.body())["outputs"]:
            array = caller.values[output["name"]]
            array[...] = np.array(output["data"], array.dtype).reshape(array.shape)

    return time_from_python(caller, lambda: poster.post(caller), write, read)


# ---- The rivals' side ----


class Host(Caller):
    """Where a method would time its function, this serves it to one client. The function has been called by then."""

    def __init__(self, method: Method, parts: Path, listener: socket.socket, pipe: Connection):
        super().__init__(method.workload, parts, Pace(0))
        self.listener, self.pipe = listener, pipe

    def time(self, call: Any, context: int | None = None, checked: bool = True) -> np.ndarray:
        samples = super().time(call, context, checked)
        self.serve(call, context)
        return samples

    def accept(self) -> socket.socket:
        self.pipe.send(None)
        return self.listener if self.listener.type == socket.SOCK_DGRAM else self.listener.accept()[0]

    def serve(self, call: Any, context: int | None) -> None:
        with self.accept() as connection:
            if connection.type == socket.SOCK_DGRAM:
                connection.connect(connection.recvfrom(1, socket.MSG_PEEK)[1])
            peer, function = peer_for(self, connection), c.cast(call, c.c_void_p)
            if timer(self.parts).bench_serve_blocking(c.byref(peer), function, c.c_void_p(context), self.addresses):
                raise CallFailed("the server failed")


class EchoHost(Host):
    def serve(self, call: Any, context: int | None) -> None:
        with self.accept() as connection:
            timer(self.parts).bench_serve_echo(connection.fileno(), c.c_bool(connection.type == socket.SOCK_DGRAM))


class AiohttpHost(Host):
    """aiohttp's low-level server, with no router and no log, on bare bytes."""

    def serve(self, call: Any, context: int | None) -> None:
        try:
            from aiohttp import web
        except ImportError as error:
            raise Unavailable(str(error)) from None
        x, y, opaque = self.values["x"].data.cast("B"), self.values["y"], c.c_void_p(context)

        async def answer(request: Any) -> Any:
            x[:] = await request.read()
            failed = call(opaque, self.addresses)
            return web.Response(body=y.tobytes(), status=500 if failed else 200)

        async def serve_one_client(connection: socket.socket) -> None:
            server = web.Server(answer, access_log=None)
            transport, _ = await asyncio.get_running_loop().connect_accepted_socket(server, connection)
            while not transport.is_closing():
                await asyncio.sleep(0.05)

        asyncio.run(serve_one_client(self.accept()))


def host_rivals(pipe: Connection) -> None:
    """For each job it sends None once it is listening, and then how the job ended."""
    with suppress(EOFError):
        while True:
            host_type, method, parts, listener = pipe.recv()
            try:
                with listener, host_type(method, parts, listener, pipe) as host:
                    pipe.send(method.time(host).how)
            except Exception as error:
                pipe.send(error)


@cache
def rivals_process() -> Connection:
    """One for each of the referee's workers, so that a GPU's driver starts only once."""
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=host_rivals, args=(theirs,), daemon=True).start()
    theirs.close()
    return ours


@contextmanager
def listening(transport: str) -> Iterator[tuple[socket.socket, str]]:
    family = socket.AF_UNIX if transport == "unix" else socket.AF_INET
    kind = socket.SOCK_DGRAM if transport == "udp" else socket.SOCK_STREAM
    with tempfile.TemporaryDirectory() as folder, socket.socket(family, kind) as listener:
        listener.bind(f"{folder}/socket" if transport == "unix" else ("127.0.0.1", 0))
        if transport in ("tcp", "http"):
            tune_tcp(listener)
        if transport != "udp":
            listener.listen()
        name = listener.getsockname()
        yield listener, f"unix:{name}" if transport == "unix" else f"{transport}://127.0.0.1:{name[1]}"


@dataclass(frozen=True)
class Behind(Method):
    """Another method, behind a rival's server."""

    inner: Method
    host: type[Host]
    transport: str

    @property
    def process(self) -> str:
        return self.inner.process

    @property
    def library(self) -> str | None:
        return self.inner.library

    def time_client(self, caller: Caller, connection: socket.socket) -> np.ndarray:
        if self.transport == "http":
            poster = Poster(connection, "/", [caller.values["y"]])
            poster.compose(None, [caller.values["x"]])
            return poster.time(caller)
        peer = peer_for(caller, connection)
        try:
            return caller.time(
                timer(caller.parts).bench_call_bare, c.addressof(peer), checked=self.host is not EchoHost
            )
        finally:
            if self.transport == "udp":
                connection.send(b"")

    def time(self, caller: Caller) -> Timed:
        pipe = rivals_process()
        try:
            with listening(self.transport) as (listener, url):
                pipe.send((self.host, self.inner, caller.parts, listener))
                if failure := pipe.recv():
                    raise failure
                try:
                    with connect(url) as connection:
                        samples = self.time_client(caller, connection)
                finally:
                    ending = pipe.recv()
        except (EOFError, BrokenPipeError):
            rivals_process.cache_clear()
            raise CallFailed("the server crashed") from None
        if isinstance(ending, Exception):
            raise ending
        return Timed(samples, ending)
