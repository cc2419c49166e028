"""Has the hotloop command report on a kernel."""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hotloop._errors import Error, RouteError

PROGRAM = Path(__file__).parent / "bin" / "hotloop"
EXCEPTIONS: dict[int, type[Exception]] = {2: ValueError, 3: RouteError}

# The others are in the bundle.
OPTIONS = {
    "route": "--route",
    "device": "--device",
    "threads": "--threads",
    "max_cores": "--max-cores",
    "deadline_seconds": "--deadline",
    "no_resident": "--no-resident",
    "p99": "--p99",
    "recompile": "--recompile",
}


def spell_options(options: Mapping[str, Any]) -> list[str]:
    given = {flag: options[name] for name, flag in OPTIONS.items() if options.get(name) and options[name] != "auto"}
    words = [flag if value is True else f"{flag}={value}" for flag, value in given.items()]
    words += [word if word.startswith("-") else f"--link={word}" for word in options["link"]]
    return words + [word for word in options["preprocessor"] if not word.startswith("-U")]


def report(
    command: str, name: str, bundle: bytes, options: Sequence[str], arguments: Mapping[str, NDArray[Any] | None]
) -> str:
    with tempfile.TemporaryDirectory(prefix="hotloop-") as folder:
        Path(folder, "kernel").write_bytes(bundle)
        words = [str(PROGRAM), command, f"{folder}/kernel", *options]
        for number, (parameter, value) in enumerate(arguments.items()):
            if value is not None:
                np.save(f"{folder}/{number}.npy", value)
            words.append(f"{parameter}=null" if value is None else f"{parameter}={folder}/{number}.npy")
        done = subprocess.run(words, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        message = done.stderr.strip().removeprefix("hotloop: ") or f"hotloop ended with status {done.returncode}"
        raise EXCEPTIONS.get(done.returncode, Error)(message.replace(f"{folder}/kernel", name))
    return done.stdout.replace(f"{folder}/kernel", name)
