"""examples/scale.c in JAX. It returns a new array, which is not copied to the caller's within the time."""

import jax
import numpy as np
from python_methods import Call
from workload import Arrays


def start() -> None:
    jax.devices("gpu")


def scale(args: Arrays, variant: list[str]) -> Call:
    x, memory = args["x"], "pinned_host" if "pinned" in variant else "device"
    sharding = jax.sharding.SingleDeviceSharding(jax.devices("gpu")[0], memory_kind=memory)
    function = jax.jit(lambda x: 2 * x + 1, out_shardings=sharding)
    if "compiled" in variant:
        function = function.lower(x).compile()
    return lambda: np.asarray(function(x))
