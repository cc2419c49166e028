"""examples/scale.c in CuPy, with a hand-written kernel."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cupy
import cupyx
import numpy as np
from python_methods import Call
from workload import Arrays

THREADS = 256
KERNEL = cupy.RawKernel(
    """extern "C" __global__ void scale(int quads, const float4 *x, float4 *y)
    {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < quads) {
            float4 v = x[i];
            y[i] = make_float4(2 * v.x + 1, 2 * v.y + 1, 2 * v.z + 1, 2 * v.w + 1);
        }
    }""",
    "scale",
)


def start() -> None:
    KERNEL.compile()


def launcher(count: int, source: int, target: int) -> Callable[[], None]:
    """For `count` floats, a multiple of four, at these addresses."""
    quads = count // 4
    arguments = np.int32(quads), np.uint64(source), np.uint64(target)
    return partial(KERNEL, (-(-quads // THREADS),), (min(quads, THREADS),), arguments)


def staged(x: np.ndarray, y: np.ndarray, variant: list[str]) -> Call:
    """Through pinned memory, which the kernel uses in place if it is "mapped"."""
    stream, host = cupy.cuda.Stream(non_blocking=True), cupyx.empty_pinned((2, x.size), x.dtype)
    (host_in, host_out), device = host, cupy.empty(host.shape, x.dtype)
    source, target = host_in.ctypes.data, host_out.ctypes.data
    steps = [launcher(x.size, source, target)]
    if "mapped" not in variant:
        runtime, near_in, near_out = cupy.cuda.runtime, device[0].data.ptr, device[1].data.ptr
        steps = [
            partial(runtime.memcpyAsync, near_in, source, x.nbytes, runtime.memcpyHostToDevice, stream.ptr),
            launcher(x.size, near_in, near_out),
            partial(runtime.memcpyAsync, target, near_out, x.nbytes, runtime.memcpyDeviceToHost, stream.ptr),
        ]
    stream.use()
    if "graph" in variant:
        stream.begin_capture()
        for step in steps:
            step()
        steps = [partial(stream.end_capture().launch, stream)]

    # The steps hold only addresses, so the call must hold the device's memory.
    def call(_keep: object = device) -> None:
        if "chunks" in variant:
            stream.use()
        host_in[...] = x
        for step in steps:
            step()
        stream.synchronize()
        y[...] = host_out

    return call


def scale(args: Arrays, variant: list[str]) -> Call:
    x, y = args["x"], args["y"]
    if "chunks" in variant:
        count = int(variant[0])
        parts = [staged(*pair, variant) for pair in zip(np.split(x, count), np.split(y, count), strict=True)]
        pool = ThreadPoolExecutor(count)

        def overlapped() -> None:
            for job in [pool.submit(part) for part in parts]:
                job.result()

        return overlapped
    if "pageable" not in variant:
        return staged(x, y, variant)

    cupy.cuda.Stream.null.use()
    near = cupy.empty_like(cupy.asarray(x))
    launch = launcher(x.size, near.data.ptr, near.data.ptr)

    def call() -> None:
        near.set(x)
        launch()
        near.get(out=y)

    return call
