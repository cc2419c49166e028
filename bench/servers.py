"""Starts `hotloop serve` and HAProxy on free ports of loopback."""

import ctypes
import http.client
import json
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PATIENCE_SECONDS = 60
PR_SET_PDEATHSIG = 1
HAPROXY = shutil.which("haproxy", path=os.environ.get("PATH", "") + ":/usr/sbin")
OLDEST_HAPROXY = (2, 5)


class StartFailed(Exception):
    def __init__(self, message: str, status: int):
        super().__init__(message)
        self.status = status


def die_with_parent() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("waited in vain")
        time.sleep(0.01)


def port_of(url: str) -> int:
    return int(url.rpartition(":")[2])


def tune_tcp(unconnected: socket.socket) -> None:
    """The options that Hotloop sets on loopback. A listener's connections inherit them."""
    unconnected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    unconnected.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"reno")


def connect(url: str) -> socket.socket:
    """To an address as `hotloop serve` prints it."""
    scheme, _, rest = url.partition(":")
    family, kind = socket.AF_UNIX if scheme == "unix" else socket.AF_INET, socket.SOCK_STREAM
    connection = socket.socket(family, socket.SOCK_DGRAM if scheme == "udp" else kind)
    if scheme in ("tcp", "http"):
        tune_tcp(connection)
    connection.connect(rest if scheme == "unix" else ("127.0.0.1", port_of(url)))
    return connection


def http_connection(url: str) -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", port_of(url), timeout=PATIENCE_SECONDS)


def fetch(url: str, path: str, body: bytes | None = None, headers: Mapping[str, str] = {}) -> tuple[int, bytes]:
    connection = http_connection(url)
    try:
        connection.request("GET" if body is None else "POST", path, body, dict(headers))
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()


class Server:
    """Listens on every transport, whose addresses are in `urls`. It is ready once made; use it in a `with`."""

    def __init__(self, hotloop: Path, words: Sequence[object], environment: Mapping[str, str] = {}):
        self.folder = tempfile.TemporaryDirectory(prefix="hotloop-")
        self.log = Path(self.folder.name) / "log"
        places = ["--http", "0", "--tcp", "0", "--udp", "0", "--unix", f"{self.folder.name}/socket"]
        with self.log.open("w") as log:
            command = [str(hotloop), "serve", *map(str, words), *places, "--json"]
            self.process = subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, **environment},
                preexec_fn=die_with_parent,
            )
        assert self.process.stdout
        with self.process.stdout as output:
            self.about = json.loads(output.readline() or '{"error": "it crashed"}')
        if "error" in self.about:
            status = self.process.wait()
            self.folder.cleanup()
            raise StartFailed(self.about["error"], status)
        self.urls: dict[str, str] = {url.partition(":")[0]: url for url in self.about["addresses"]}

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self.folder.cleanup()

    def stop(self) -> None:
        """As leaving the `with`, but waits for the worker too, which takes a while to leave a GPU."""
        with ExitStack() as stack:
            with suppress(LookupError, OSError):
                worker = os.pidfd_open(self.worker())
                stack.callback(os.close, worker)
                stack.callback(select.select, [worker], [], [], PATIENCE_SECONDS)
            self.__exit__()

    def worker(self) -> int:
        """Its process id, while it is serving."""
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == self.process.pid:
                    return int(stat.parent.name)
        raise LookupError("there is no worker")

    def metric(self, name: str) -> float:
        text = fetch(self.urls["http"], "/metrics")[1].decode()
        return float(re.findall(f"^hotloop_{re.escape(name)} (.*)$", text, re.MULTILINE)[0])


def why_no_haproxy() -> str:
    """Empty if there is one that can read examples/haproxy.cfg."""
    if not HAPROXY:
        return "HAProxy is not installed"
    about = subprocess.run([HAPROXY, "-v"], capture_output=True, text=True, check=False).stdout
    version = re.search(r"version (\d+)\.(\d+)", about)
    if version and tuple(map(int, version.groups())) < OLDEST_HAPROXY:
        return "HAProxy is {}.{}, and the configuration needs {}.{}".format(*version.groups(), *OLDEST_HAPROXY)
    return ""


@contextmanager
def haproxy(config: Path, replicas: Sequence[Server]) -> Iterator[dict[str, str]]:
    """Gives the proxy's addresses, once it finds a replica ready."""
    assert HAPROXY, "HAProxy is not installed"
    with ExitStack() as stack:
        fronts = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))) for name in ("http", "tcp")}
        variables = {f"HOTLOOP_{name.upper()}": f"fd@{front.fileno()}" for name, front in fronts.items()}
        for number, replica in enumerate(replicas, 1):
            variables[f"REPLICA{number}"] = "127.0.0.1"
            variables |= {f"REPLICA{number}_{name.upper()}": str(port_of(replica.urls[name])) for name in fronts}
        descriptors = [front.fileno() for front in fronts.values()]
        process = subprocess.Popen(
            [HAPROXY, "-q", "-f", config], env=os.environ | variables, pass_fds=descriptors, preexec_fn=die_with_parent
        )
        stack.callback(process.wait)
        stack.callback(process.kill)
        urls = {name: f"{name}://127.0.0.1:{front.getsockname()[1]}" for name, front in fronts.items()}
        for front in fronts.values():
            front.close()
        wait_for(lambda: fetch(urls["http"], "/v2/health/ready")[0] == 200)
        yield urls
