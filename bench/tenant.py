"""Drives the checked calls in tenant.c, each handle on a thread of its own."""

import ctypes as c
import threading
from pathlib import Path

from methods import HL_ERROR_ROUTE, Unavailable
from timing import CallFailed

KERNEL = Path(__file__).resolve().parent / "kernels" / "safety" / "step.c"
ENDLESS = 2**63
COUNTS = ("calls", "wrong", "missteps", "pauses", "idle_gaps", "rebindings")

# Width, depth, and the shortest, typical and longest payload. Each kind has another grid, or way through the mailbox.
KINDS = {
    "tiny": (16, 4, 0, 32, 64),
    "small": (32, 4, 0, 256, 2048),
    "relayed": (512, 1024, 0, 256, 1024),
    "long": (512, 1024, 0, 12000, 50000),
    "fixed": (512, 1024, 256, 256, 256),
    "whole": (4096, 2048, 0, 256, 1024),
}


class Habits(c.Structure):
    _fields_ = (
        *((name, c.c_int) for name in ("width", "depth", "shortest", "typical", "longest", "threads")),
        *((name, c.c_uint32) for name in ("pause_every", "idle_every", "rebind_every")),
    )


class Progress(c.Structure):
    _fields_ = (*((name, c.c_uint64) for name in (*COUNTS, "most_calls")), ("shape", c.c_char_p))


class Tenant:
    def __init__(self, build: Path, route: str, habits: Habits, seed: int = 1):
        self.library = c.CDLL(str(build.resolve() / "bench" / "libbench_timer.so"))
        self.library.hl_last_error.restype = c.c_char_p
        self.handle = c.POINTER(Progress)()
        self.thread: threading.Thread | None = None
        self.failure = ""
        words = (bytes(KERNEL), route.encode(), c.byref(habits), c.c_uint64(seed), c.byref(self.handle))
        if status := self.library.tenant_open(*words):
            reason = self.library.hl_last_error().decode()
            self.library.tenant_close(self.handle)
            raise (Unavailable if status == HL_ERROR_ROUTE else CallFailed)(reason)
        self.progress = self.handle.contents
        self.shape: str = self.progress.shape.decode()

    def note(self, status: int) -> None:
        if status:
            self.failure = self.library.hl_last_error().decode()

    def call(self, count: int) -> None:
        self.progress.most_calls = self.progress.calls + count
        self.note(self.library.tenant_run(self.handle))

    def start(self) -> None:
        self.progress.most_calls = ENDLESS
        self.thread = threading.Thread(target=lambda: self.note(self.library.tenant_run(self.handle)), daemon=True)
        self.thread.start()

    def ask_to_stop(self) -> None:
        self.progress.most_calls = 0

    def finish(self, patience: float) -> dict[str, int]:
        """Closes the handle, unless it hangs. A call that failed or never returned is lost."""
        self.ask_to_stop()
        if self.thread:
            self.thread.join(patience)
        hangs = self.thread is not None and self.thread.is_alive()
        if hangs:
            self.failure = "a call never returned"
        elif not self.failure:
            self.note(self.library.tenant_compare_state(self.handle))
        counts = {name: getattr(self.progress, name) for name in COUNTS} | {"lost": int(bool(self.failure))}
        if not hangs:
            self.library.tenant_close(self.handle)
        if not self.failure and counts["wrong"] + counts["missteps"]:
            self.failure = f"{counts['wrong']} wrong replies and {counts['missteps']} steps not taken exactly once"
        return counts
