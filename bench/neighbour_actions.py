"""What other CUDA code does, in each library. An action gets ready, and gives the part to be timed."""

import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from driver import MIB, Driver
from methods import Unavailable
from timing import WrongResult

Timed = Callable[[], object]
Actions = dict[str, Callable[[], Timed]]

CACHED_BLOCKS = 16
BLOCK_BYTES = 32 * MIB
UNUSED_IN_TORCH = ("sin", "cos", "tanh", "exp", "log", "floor")
ROUNDS = len(UNUSED_IN_TORCH)


def always(timed: Timed) -> Callable[[], Timed]:
    return lambda: timed


def with_driver() -> Actions:
    driver = Driver()
    return {
        "launch and wait": always(driver.fill_memory),
        "allocate and free": always(driver.allocate_and_free),
        "synchronise": always(driver.synchronise),
        "register memory": always(driver.register_memory),
    }


def with_torch() -> Actions:
    import torch

    if not torch.cuda.is_available():
        raise Unavailable("PyTorch finds no GPU")
    x, host, unused = torch.ones(1024, device="cuda"), torch.zeros(MIB), iter(UNUSED_IN_TORCH)
    runtime, stream = torch.cuda.cudart(), torch.cuda.current_stream()

    def launch(name: str) -> None:
        getattr(torch, name)(x)
        stream.synchronize()

    def fill_cache(blocks: int) -> Timed:
        held = [torch.empty(BLOCK_BYTES, dtype=torch.uint8, device="cuda") for _ in range(blocks)]
        held.clear()
        return lambda: torch.cuda.empty_cache()

    def register() -> None:
        torch.cuda.check_error(runtime.cudaHostRegister(host.data_ptr(), host.nbytes, 0))
        torch.cuda.check_error(runtime.cudaHostUnregister(host.data_ptr()))

    def capture() -> Timed:
        """A capture that lasts for several leases."""
        graph, y = torch.cuda.CUDAGraph(), torch.zeros(1, device="cuda")
        with torch.cuda.graph(graph):
            for _ in range(1000):
                y.add_(1)
        graph.replay()
        if y.item() != 1000:
            raise WrongResult("PyTorch's graph is wrong")
        return lambda: (graph.replay(), stream.synchronize())

    launch("neg")
    return {
        "launch and wait": always(partial(launch, "neg")),
        "free": partial(fill_cache, 1),
        "synchronise": always(torch.cuda.synchronize),
        "register memory": always(register),
        f"empty a cache of {CACHED_BLOCKS} blocks": partial(fill_cache, CACHED_BLOCKS),
        "launch an unused kernel": lambda: partial(launch, next(unused)),
        "replay a graph just captured": capture,
    }


def with_cupy() -> Actions:
    import cupy

    x, host, numbers = cupy.ones(1024, dtype="f4"), np.zeros(MIB, "f4"), count()
    runtime, stream = cupy.cuda.runtime, cupy.cuda.get_current_stream()
    folder = tempfile.TemporaryDirectory()
    source, architecture = Path(folder.name) / "unused.cu", f"-arch=sm_{cupy.cuda.Device().compute_capability}"
    source.write_text('extern "C" __global__ void unused(float *x) { x[0] = 1; }')
    subprocess.run(["nvcc", "-cubin", architecture, source.name], cwd=folder.name, check=True)

    def launch() -> None:
        cupy.negative(x, out=x)
        stream.synchronize()

    def fill_cache(blocks: int) -> Timed:
        held = [cupy.empty(BLOCK_BYTES, dtype="u1") for _ in range(blocks)]
        held.clear()
        return lambda: cupy.get_default_memory_pool().free_all_blocks()

    def register() -> None:
        runtime.hostRegister(host.ctypes.data, host.nbytes, 0)
        runtime.hostUnregister(host.ctypes.data)

    def copy_module() -> Timed:
        """CuPy knows a module by its path."""
        path = Path(folder.name) / f"{next(numbers)}.cubin"
        path.write_bytes(source.with_suffix(".cubin").read_bytes())
        return lambda: (cupy.RawModule(path=str(path)).get_function("unused")((1,), (1,), (x,)), stream.synchronize())

    launch()
    return {
        "launch and wait": always(launch),
        "free": partial(fill_cache, 1),
        "synchronise": always(runtime.deviceSynchronize),
        "register memory": always(register),
        f"empty a cache of {CACHED_BLOCKS} blocks": partial(fill_cache, CACHED_BLOCKS),
        "launch an unused kernel": copy_module,
    }


LIBRARIES = {"driver": with_driver, "PyTorch": with_torch, "CuPy": with_cupy}
