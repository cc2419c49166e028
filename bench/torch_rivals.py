"""Some of the examples in PyTorch. All but scale.c are always captured in a CUDA graph.

A rival takes the caller's arguments and gives the function that makes one call on them. The words of a variant say how:
"pinned" copies through pinned memory, and "mapped" has kernels use that memory in place.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import torch
from workload import Arrays

Call = Callable[[], None]
SWEEPS_IN_GRAPH = 16

# From here, PyTorch's threads copy faster than NumPy's one.
THREADED_COPY_BYTES = 1 << 20


def start() -> None:
    matrix = torch.ones(8, 8, device="cuda")
    torch.mv(matrix, matrix[0]).cpu()


def on_gpu(value: np.ndarray) -> torch.Tensor:
    return torch.tensor(np.ascontiguousarray(value), device="cuda")


def pinned(value: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
    tensor = torch.tensor(value).pin_memory()
    return tensor, tensor.numpy()


def mapped(host: torch.Tensor) -> torch.Tensor:
    """Pinned floats, as a tensor on the GPU."""
    interface = {"shape": tuple(host.shape), "typestr": "<f4", "data": (host.data_ptr(), False), "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface, host=host), device="cuda")


def captured(work: Call, state: list[torch.Tensor]) -> Call:
    """Replays `work` and waits for it. The run that warms the libraries up leaves `state` as it was."""
    before, graph, stream = [tensor.clone() for tensor in state], torch.cuda.CUDAGraph(), torch.cuda.current_stream()
    work()
    for tensor, value in zip(state, before, strict=True):
        tensor.copy_(value)
    with torch.cuda.graph(graph):
        work()

    # The graph holds only addresses, so `work` must go on holding the tensors.
    def replay(_keep: Call = work) -> None:
        graph.replay()
        stream.synchronize()

    return replay


def staged(run: Call, given: np.ndarray, host_in: torch.Tensor, host_out: torch.Tensor, result: np.ndarray) -> Call:
    staged_in, staged_out = host_in.numpy(), host_out.numpy()
    source, target = torch.from_numpy(given), torch.from_numpy(result)

    def small() -> None:
        staged_in[...] = given
        run()
        result[...] = staged_out

    def large() -> None:
        host_in.copy_(source)
        run()
        target.copy_(host_out)

    return large if given.nbytes >= THREADED_COPY_BYTES else small


def streamed(
    step: Callable[[torch.Tensor], torch.Tensor],
    state: list[torch.Tensor],
    given: np.ndarray,
    result: np.ndarray,
    variant: Sequence[str] = (),
) -> Call:
    """One array in and one out."""
    (host_in, _), (host_out, _) = pinned(given), pinned(result)
    far_in, far_out = (mapped(host_in), mapped(host_out)) if "mapped" in variant else (None, None)

    def work() -> None:
        if far_in is None:
            host_out.copy_(step(host_in.cuda(non_blocking=True)), non_blocking=True)
        else:
            torch.mul(step(far_in * 1), 1, out=far_out)  # a kernel copies sooner than a copy engine

    return staged(captured(work, state), given, host_in, host_out, result)


def scale_kernel(source: torch.Tensor, target: torch.Tensor) -> Call:
    one = torch.tensor(1.0)
    return lambda: torch.add(one, source, alpha=2, out=target)


def scale_in_chunks(x: np.ndarray, y: np.ndarray, count: int) -> Call:
    """The GPU works on one chunk while the cores stage the next."""
    sources, targets = torch.from_numpy(x).chunk(count), torch.from_numpy(y).chunk(count)
    ins, outs = pinned(x)[0].chunk(count), pinned(y)[0].chunk(count)
    kernels = [scale_kernel(mapped(host_in), mapped(host_out)) for host_in, host_out in zip(ins, outs, strict=True)]
    events = [torch.cuda.Event() for _ in kernels]

    def call() -> None:
        for source, host_in, kernel, event in zip(sources, ins, kernels, events, strict=True):
            host_in.copy_(source)
            kernel()
            event.record()
        for target, host_out, event in zip(targets, outs, events, strict=True):
            event.synchronize()
            target.copy_(host_out)

    return call


def scale(args: Arrays, variant: Sequence[str]) -> Call:
    x, y = args["x"], args["y"]
    if "chunks" in variant:
        return scale_in_chunks(x, y, int(variant[0]))
    is_pageable, near, stream = "pageable" in variant, on_gpu(x), torch.cuda.current_stream()
    host_in, host_out = (torch.from_numpy(value) if is_pageable else pinned(value)[0] for value in (x, y))
    kernel = scale_kernel(mapped(host_in), mapped(host_out)) if "mapped" in variant else scale_kernel(near, near)

    def with_copies() -> None:
        near.copy_(host_in, non_blocking=True)
        kernel()
        host_out.copy_(near, non_blocking=not is_pageable)

    work = kernel if "mapped" in variant else with_copies

    def eager() -> None:
        work()
        stream.synchronize()

    return work if is_pageable else staged(captured(work, []) if "graph" in variant else eager, x, host_in, host_out, y)


def mlp(args: Arrays, variant: Sequence[str] = ()) -> Call:
    layers, bias = on_gpu(args["w"]), on_gpu(np.zeros_like(args["y"]))

    def step(x: torch.Tensor) -> torch.Tensor:
        for w in layers:
            x = torch._addmm_activation(bias, x[None], w.T)[0] if "fused" in variant else torch.mv(w, x).relu_()
        return x

    return streamed(step, [], args["x"], args["y"], variant)


def lstm(args: Arrays, variant: Sequence[str] = ()) -> Call:
    units = int(args["units"])
    layers = []
    for weights, bias in zip((args["w1"], args["w2"]), args["bias"], strict=True):
        by_gate = weights.transpose(1, 0, 2).reshape(4 * units, -1)
        parts = by_gate[:, :-units], by_gate[:, -units:], bias.T.ravel(), np.zeros(4 * units, np.float32)
        layers.append([on_gpu(part) for part in parts])
    state, readout = on_gpu(np.stack([args["h"], args["c"]], axis=1).reshape(4, units)), on_gpu(args["readout"])

    def step(x: torch.Tensor) -> torch.Tensor:
        first = torch.lstm_cell(x[None], (state[0:1], state[1:2]), *layers[0])
        second = torch.lstm_cell(first[0], (state[2:3], state[3:4]), *layers[1])
        torch.cat([*first, *second], out=state)
        return torch.mv(readout, state[2])

    return streamed(step, [state], args["x"], args["forecast"], variant)


def reverb(args: Arrays) -> Call:
    """By FFT, as conv1d is far slower for so long a response."""
    block, length, wet = int(args["block"]), int(args["length"]), float(args["wet"])
    oldest, size = (int(args["head"][0]) + block + 1) % (length + block), 1 << (length + block).bit_length()
    past = on_gpu(args["history"][:, oldest : oldest + length - 1])
    spectrum = (torch.fft.rfft(on_gpu(args["response"]), size).conj() / size).resolve_conj()
    padding = past.new_zeros(len(past), size - length + 1 - block)

    def step(dry: torch.Tensor) -> torch.Tensor:
        signal = torch.cat([past, dry, padding], dim=1)
        past.copy_(signal[:, block : block + length - 1])
        echo = torch.fft.irfft(torch.fft.rfft(signal) * spectrum, size, norm="forward")
        return torch.lerp(dry, echo[:, :block], wet)

    return streamed(step, [past], args["in"], args["out"])


def jacobi(args: Arrays) -> Call:
    """The graph makes several sweeps and keeps each, so the host can pick the first that was good enough."""
    (source, staged_source), (pressure, staged_pressure) = pinned(args["source"]), pinned(args["pressure"])
    changes, staged_changes = pinned(np.zeros(SWEEPS_IN_GRAPH, np.float32))
    grids = torch.zeros(SWEEPS_IN_GRAPH + 1, *pressure.shape, device="cuda")
    quarter = torch.zeros_like(grids[0, 1:-1, 1:-1])
    limit, enough = int(args["limit"]), args["enough"]

    def upload() -> None:
        torch.mul(source.cuda(non_blocking=True)[1:-1, 1:-1], 0.25, out=quarter)
        grids.copy_(pressure.cuda(non_blocking=True))

    def sweep() -> None:
        grids[0].copy_(grids[-1])
        for old, new in pairwise(grids):
            around = old[:-2, 1:-1] + old[2:, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:]
            torch.add(quarter, around, alpha=0.25, out=new[1:-1, 1:-1])
        changes.copy_(torch.linalg.vector_norm(grids[1:] - grids[:-1], np.inf, dim=(1, 2)), non_blocking=True)

    replay_upload, replay_sweeps = captured(upload, []), captured(sweep, [])

    def call() -> None:
        np.copyto(staged_source, args["source"])
        np.copyto(staged_pressure, args["pressure"])
        replay_upload()
        for sweeps in range(1, limit + 1):
            slot = (sweeps - 1) % SWEEPS_IN_GRAPH
            if slot == 0:
                replay_sweeps()
            if staged_changes[slot] <= enough:
                break
        pressure.copy_(grids[slot + 1])
        np.copyto(args["pressure"], staged_pressure)
        args["return"][...] = sweeps

    return call


RIVALS: dict[str, Callable[[Arrays], Call]] = {"mlp": mlp, "lstm": lstm, "reverb": reverb, "jacobi": jacobi}
