"""Other code in the process, which uses the CUDA driver directly in the first GPU's primary context."""

import ctypes as c
import mmap

from methods import Unavailable
from timing import CallFailed

MIB = 1 << 20


class Driver:
    """For the thread that made it."""

    def __init__(self) -> None:
        try:
            self.library = c.CDLL("libcuda.so.1")
            self.call("cuInit", 0)
        except (OSError, CallFailed) as reason:
            raise Unavailable(str(reason)) from reason
        context, self.stream = c.c_void_p(), c.c_void_p()
        self.call("cuDevicePrimaryCtxRetain", c.byref(context), 0)
        self.call("cuCtxPushCurrent_v2", context)
        self.call("cuStreamCreate", c.byref(self.stream), 1)
        self.scratch = self.allocate()
        self.pages = mmap.mmap(-1, MIB)

    def call(self, name: str, *arguments: object) -> None:
        if error := self.library[name](*arguments):
            raise CallFailed(f"CUDA error {error} from {name}")

    def allocate(self) -> c.c_uint64:
        memory = c.c_uint64()
        self.call("cuMemAlloc_v2", c.byref(memory), c.c_size_t(4 * MIB))
        return memory

    def allocate_and_free(self) -> None:
        self.call("cuMemFree_v2", self.allocate())

    def synchronise(self) -> None:
        self.call("cuCtxSynchronize")

    def register_memory(self) -> None:
        start = c.byref(c.c_char.from_buffer(self.pages))
        self.call("cuMemHostRegister_v2", start, c.c_size_t(MIB), 0)
        self.call("cuMemHostUnregister", start)

    def fill_memory(self) -> None:
        self.call("cuMemsetD8Async", self.scratch, 1, c.c_size_t(MIB), self.stream)
        self.call("cuStreamSynchronize", self.stream)

    def used_mib(self) -> float:
        unused, total = c.c_size_t(), c.c_size_t()
        self.call("cuMemGetInfo_v2", c.byref(unused), c.byref(total))
        return (total.value - unused.value) / MIB
