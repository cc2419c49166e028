"""examples/mlp.c, lstm.c, reverb.c and jacobi.c in PyTorch, each captured in a CUDA graph with its copies.

A rival takes the caller's arguments and gives the function that makes one call on them.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import torch
from workload import Arrays

Call = Callable[[], None]
SWEEPS_IN_GRAPH = 16


def on_gpu(value: np.ndarray) -> torch.Tensor:
    return torch.tensor(np.ascontiguousarray(value), device="cuda")


def pinned(value: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
    tensor = torch.tensor(value).pin_memory()
    return tensor, tensor.numpy()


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


def streamed(
    step: Callable[[torch.Tensor], torch.Tensor], state: list[torch.Tensor], given: np.ndarray, result: np.ndarray
) -> Call:
    """One array in and one out."""
    (host_in, staged_in), (host_out, staged_out) = pinned(given), pinned(result)

    def work() -> None:
        host_out.copy_(step(host_in.cuda(non_blocking=True)), non_blocking=True)

    replay = captured(work, state)

    def call() -> None:
        np.copyto(staged_in, given)
        replay()
        np.copyto(result, staged_out)

    return call


def mlp(args: Arrays) -> Call:
    layers = [on_gpu(weights) for weights in args["w"]]

    def step(x: torch.Tensor) -> torch.Tensor:
        for weights in layers:
            x = torch.mv(weights, x).relu_()
        return x

    return streamed(step, [], args["x"], args["y"])


def lstm(args: Arrays) -> Call:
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

    return streamed(step, [state], args["x"], args["forecast"])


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
