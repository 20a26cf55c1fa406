"""Time on the host: importing, first launches and hot calls."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial

import cupy
import torch

import kiln
from kiln import bench

from . import launchers
from .timestep_embedding import with_pytorch

CACHE_VARIABLES = ("KILN_CACHE_DIR", "CUPY_CACHE_DIR", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")


def in_new_process(*arguments: str, **environment: str) -> list[float]:
    command = [sys.executable, *arguments]
    output = subprocess.run(command, env=os.environ | environment, stdout=subprocess.PIPE, check=True).stdout
    return [float(value) for value in json.loads(output)]


def with_caches_in(folder: str) -> dict[str, str]:
    # The first turns off the cache of NVRTC's own.
    return dict.fromkeys(CACHE_VARIABLES, folder) | {
        "CUDA_CACHE_DISABLE": "1",
        "KILN_CACHE_PATH": "",
        "KILN_COMPILE": "allow",
    }


def imports() -> Iterator[bench.Row]:
    for provider in ("kiln", "CuPy", "Triton"):
        script = f"from time import perf_counter as t; s = t(); import {provider.lower()}; print([(t() - s) * 1e6])"
        times = [in_new_process("-c", script)[0] for _ in range(3)]
        yield bench.Row("start", "import", provider, bench.summarize(times))


def first_launches(provider: str) -> Iterator[bench.Row]:
    with tempfile.TemporaryDirectory() as cache:
        launch = partial(in_new_process, "-m", launchers.__name__, provider, **with_caches_in(cache))
        first, *further = launch("6")
        # A peer takes so long that one process tells enough.
        warm = [launch("1")[0] for _ in range(3 if provider == "kiln" else 1)]
    for case, times in (("empty cache", [first]), ("one more variant", further), ("warm disk", warm)):
        yield bench.Row("start", case, provider, bench.summarize(times))


def hot_calls(case: str, calls: dict[str, Callable[[], object]]) -> Iterator[bench.Row]:
    """In turns, so that a change in the host's speed falls on all; and in bursts too short to fill the GPU's queue."""
    burst = range(200)
    times: dict[str, list[float]] = {provider: [] for provider in calls}
    for _ in range(101):
        for provider, call in calls.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in burst:
                call()
            times[provider].append((time.perf_counter() - start) * 1e6 / len(burst))
    for provider, samples in times.items():
        yield bench.Row("hot call", case, provider, bench.summarize(samples))


def hot_launches() -> dict[str, Callable[[], object]]:
    tensors = launchers.operands()
    calls: dict[str, Callable[[], object]] = {}
    for provider, make in launchers.LAUNCHERS.items():
        launch = make(*tensors)
        launchers.checked_launch(launch, launchers.WIDTH, *tensors)
        calls[provider] = launch
    return calls


def rows() -> Iterator[bench.Row]:
    yield from imports()
    for provider in ("kiln", "CuPy", "Triton", "torch.compile"):
        yield from first_launches(provider)

    yield from hot_calls("own kernel", hot_launches())
    # The embedding beside a framework's cheapest op.
    t, out, array = torch.ones(1, device="cuda"), torch.empty(1, 256, device="cuda"), cupy.ones(1, "float32")
    sines = torch.empty_like(t)
    for result in (kiln.timestep_embedding(t, 256, out=out), *(kiln.timestep_embedding(x, 256) for x in (t, array))):
        torch.testing.assert_close(torch.from_dlpack(result), with_pytorch(t, 256))
    yield from hot_calls("op", {"kiln": lambda: kiln.timestep_embedding(t, 256), "PyTorch": lambda: t.sin()})
    yield from hot_calls(
        "op with out",
        {"kiln": lambda: kiln.timestep_embedding(t, 256, out=out), "PyTorch": lambda: torch.sin(t, out=sines)},
    )
    yield from hot_calls(
        "op on CuPy", {"kiln": lambda: kiln.timestep_embedding(array, 256), "CuPy": lambda: cupy.sin(array)}
    )
