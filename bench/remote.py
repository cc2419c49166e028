"""Methods whose function runs in a server, in another process. Each client polls for its reply."""

import asyncio
import ctypes as c
import json
import multiprocessing
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from methods import Method, Route, Timed, Unavailable
from servers import Server, StartFailed, connect, tune_tcp
from timing import Caller, CallFailed, Pace, timer

DECLINED = 3
HTTP_HEAD_BYTES = 4096
SERVER_TIMES_KEPT = 4096


class BenchPeer(c.Structure):
    _fields_ = (
        ("socket", c.c_int),
        ("input", c.c_size_t),
        ("bytes", c.c_size_t),
        ("client", c.c_void_p),
        ("sends_count", c.c_bool),
        ("buffer", c.c_void_p),
        ("head_bytes", c.c_size_t),
        ("server_us", c.c_void_p),
        ("kept", c.c_size_t),
        ("calls", c.c_size_t),
    )


def peer_for(caller: Caller, connection: socket.socket | None = None) -> BenchPeer:
    return BenchPeer(connection.fileno() if connection else -1, len(caller.values) - 2, caller.values["x"].nbytes)


def time_http(caller: Caller, connection: socket.socket, path: str, preamble: bytes = b"") -> np.ndarray:
    """The body is the preamble and then the input."""
    peer = peer_for(caller, connection)
    lines = [f"POST {path} HTTP/1.1", "Host: 127.0.0.1", f"Content-Length: {len(preamble) + peer.bytes}"]
    lines += [f"Inference-Header-Content-Length: {len(preamble)}"] if preamble else []
    head = "\r\n".join([*lines, "", ""]).encode() + preamble
    buffer = c.create_string_buffer(head, len(head) + 2 * peer.bytes + HTTP_HEAD_BYTES)
    peer.buffer, peer.head_bytes = c.addressof(buffer), len(head)
    return caller.time(timer(caller.parts).bench_call_http, c.addressof(peer))


@dataclass(frozen=True)
class Served(Route):
    """`hotloop serve`."""

    transport: str = "tcp"

    def start(self, caller: Caller) -> Server:
        case = self.workload.case
        words: list[object] = [case.path, "--route", self.route, f"n={caller.values['n']}"]
        for name in case.bound:
            np.save(self.workload.folder / f"{name}.npy", caller.values[name])
            words += ["--bind", name] + [f"{name}={self.workload.folder / name}.npy"] * (name != "n")
        try:
            return Server(caller.parts.parent / "hotloop", words)
        except StartFailed as failure:
            raise (Unavailable if failure.status == DECLINED else CallFailed)(str(failure)) from None

    def time_binary(self, caller: Caller, url: str) -> Timed:
        hotloop, client, peer = timer(caller.parts), c.c_void_p(), peer_for(caller)
        server_us = np.zeros(SERVER_TIMES_KEPT)
        peer.server_us, peer.kept = server_us.ctypes.data, len(server_us)
        try:
            if hotloop.hl_client_open(url.encode(), None, None, c.byref(client)):
                raise CallFailed
            peer.client, peer.sends_count = client.value, "n" not in self.workload.case.bound
            samples = caller.time(hotloop.bench_call_hotloop, c.addressof(peer))
            return Timed(samples, self.route, server_us=float(np.median(server_us[: peer.calls])))
        except CallFailed:
            raise CallFailed(hotloop.hl_last_error().decode()) from None
        finally:
            hotloop.hl_client_close(client)

    def time_tensors(self, caller: Caller, url: str) -> Timed:
        """As tritonclient writes the request."""
        x = caller.values["x"]
        tensor = {"name": "x", "shape": x.shape, "datatype": "FP32", "parameters": {"binary_data_size": x.nbytes}}
        preamble = json.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}}, separators=(",", ":"))
        with connect(url) as connection:
            path = f"/v2/models/{self.workload.case.function}/infer"
            return Timed(time_http(caller, connection, path, preamble.encode()), self.route)

    def time(self, caller: Caller) -> Timed:
        with self.start(caller) as server:
            timed = self.time_tensors if self.transport == "http" else self.time_binary
            return timed(caller, server.urls[self.transport])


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
            return time_http(caller, connection, "/")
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
