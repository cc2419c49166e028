"""Puts servers under load, and counts what comes back."""

import http.client
import json
import re
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from servers import Server, haproxy, http_connection, wait_for

CLIENTS = 8


@dataclass(frozen=True)
class Overload:
    sustainable_hz: float
    report: dict[str, Any]  # of `hotloop bench --server`
    resident_mb: list[float]  # of the worker, ten times a second


def resident_mb(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000


def drive(hotloop: Path, words: Sequence[object], worker: int) -> tuple[dict[str, Any], list[float]]:
    memory = []
    with subprocess.Popen([hotloop, "bench", *map(str, words), "--json"], stdout=subprocess.PIPE) as bench:
        while bench.poll() is None:
            memory.append(resident_mb(worker))
            time.sleep(0.1)
        report = json.loads(bench.communicate()[0])
    if "error" in report:
        raise RuntimeError(report["error"])
    return report, memory


def overload(hotloop: Path, kernel: Sequence[object], connections: int, requests: int, seconds: float) -> Overload:
    """The sustainable rate is what the server answers, for `seconds`, while its queue is never empty."""
    with Server(hotloop, [*kernel, "--route", "serial"]) as server:
        words, worker = [*kernel, "--server", server.urls["tcp"]], server.worker()
        rate = drive(hotloop, [*words, "--connections", 64, "--seconds", seconds], worker)[0]["answered_hz"]
        words += ["--connections", connections, "--rate", 2 * rate, "--seconds", (requests - 0.5) / (2 * rate)]
        return Overload(rate, *drive(hotloop, words, worker))


def ask_scale(connection: http.client.HTTPConnection, x: list[int]) -> str:
    try:
        connection.request("POST", "/v2/models/scale/infer", json.dumps({"inputs": {"x": x}}).encode())
        reply = connection.getresponse()
        body = reply.read()
    except (OSError, http.client.HTTPException):
        connection.close()
        return "lost"
    if reply.status != 200:
        return "lost"
    return "right" if json.loads(body)["outputs"][0]["data"] == [2 * value + 1 for value in x] else "wrong"


def kill_a_replica(hotloop: Path, examples: Path, requests: int) -> Counter[str]:
    """Counts "right", "wrong" and "lost". The replica is killed once it has answered a sixth of the requests."""
    numbers = count()

    def client(url: str) -> Counter[str]:
        outcomes = Counter[str]()
        with closing(http_connection(url)) as connection:
            while (number := next(numbers)) < requests:
                outcomes[ask_scale(connection, [number, -number, 7])] += 1
        return outcomes

    with ExitStack() as stack:
        words = [examples / "scale.c", "n=3", "--route", "serial", "--spin", "0"]
        replicas = [stack.enter_context(Server(hotloop, words)) for _ in range(3)]
        urls = stack.enter_context(haproxy(examples / "haproxy.cfg", replicas))
        pool = stack.enter_context(ThreadPoolExecutor(CLIENTS))
        clients = [pool.submit(client, urls["http"]) for _ in range(CLIENTS)]
        wait_for(lambda: replicas[0].metric('request_seconds_count{kernel="scale"}') >= requests / 6)
        replicas[0].process.kill()
        return sum((each.result() for each in clients), Counter[str]())
