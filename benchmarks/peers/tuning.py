"""The RMSNorm of the examples beside Triton's, each tuned over 16 candidates.

Run as a module, it times one provider's first call in a process of its own.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial

import torch

from examples import rms_norm as example
from kiln import bench

from . import launchers, runtime

RmsNorm = Callable[[torch.Tensor, torch.Tensor, torch.Tensor | None], torch.Tensor]
# Rows, dim, dtype and whether there is a residual.
CASES = (
    (8192, 4096, "bfloat16", True),
    (8192, 4096, "bfloat16", False),
    (8192, 4096, "float32", False),
    (81920, 4096, "bfloat16", False),
    (4099, 5120, "float16", True),
    (30011, 768, "bfloat16", False),
    (262144, 128, "bfloat16", False),
    (1024, 16384, "bfloat16", False),
    (256, 4096, "bfloat16", True),
    (1, 4096, "bfloat16", True),
)


def with_triton(x: torch.Tensor, weight: torch.Tensor, residual: torch.Tensor | None) -> torch.Tensor:
    from .triton_kernels import rms_norm

    rows, dim = x.shape
    out = torch.empty_like(x)
    launch = rms_norm[lambda config: (-(-rows // config["tile"]),)]
    launch(out, x, residual, weight, rows, 1e-6, dim, 1 << (dim - 1).bit_length())
    return out


def with_pytorch(x: torch.Tensor, weight: torch.Tensor, residual: torch.Tensor | None) -> torch.Tensor:
    return torch.rms_norm(x if residual is None else x + residual, weight.shape, weight, 1e-6)


PROVIDERS: dict[str, RmsNorm] = {"kiln": example.rms_norm, "Triton": with_triton, "PyTorch": with_pytorch}


def operands(
    rows: int, dim: int, dtype: str, has_residual: bool
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
    x = torch.randn(rows, dim, device="cuda", dtype=getattr(torch, dtype))
    return x, torch.rand_like(x[0]), torch.randn_like(x) if has_residual else None


def first_calls(provider: str) -> Iterator[bench.Row]:
    with tempfile.TemporaryDirectory() as cache:
        for case in ("empty cache", "warm disk"):
            times = runtime.in_new_process("-m", __name__, provider, **runtime.with_caches_in(cache))
            yield bench.Row("tuning", case, provider, bench.summarize(times))


def hot_calls() -> Iterator[bench.Row]:
    x, weight, _ = operands(1, 4096, "bfloat16", False)
    out = example.rms_norm(x, weight)
    threads, tile = example.tuner.choices()[-1].candidate.arguments
    tuner, kernel, block = example.tuner, example.kernel, (threads, tile)
    arguments = (out, x, None, weight, 1, 1e-6)
    calls: dict[str, Callable[[], object]] = {
        "kiln": lambda: tuner(x.dtype, 4096, False).launch(*arguments, size=1),
        "kiln, plain": lambda: kernel(x.dtype, 4096, False, threads, tile).launch(*arguments, grid=1, block=block),
    }
    return runtime.hot_calls("tuned kernel", calls)


def rows() -> Iterator[bench.Row]:
    for provider in ("kiln", "Triton"):
        yield from first_calls(provider)
    yield from hot_calls()
    for count, dim, dtype, has_residual in CASES:
        x, weight, residual = operands(count, dim, dtype, has_residual)
        expected = with_pytorch(x.float(), weight.float(), residual).to(x.dtype)
        floor = bench.memory_floor(read=(1 + has_residual) * x.nbytes + weight.nbytes, written=x.nbytes).median
        case = f"{dtype} {count}x{dim}" + " with residual" * has_residual
        # Triton would tune again for each further case.
        for provider in PROVIDERS if (count, dim, dtype, has_residual) == CASES[0] else ("kiln", "PyTorch"):
            call = partial(PROVIDERS[provider], x, weight, residual)
            problem = "" if torch.allclose(call(), expected, 0.02, 0.02) else "the results differ"
            yield bench.Row("rms_norm", case, provider, bench.measure(call), floor=floor, problem=problem)


if __name__ == "__main__":
    # Another kernel comes first, so that the provider's own start does not count.
    launchers.LAUNCHERS[sys.argv[1]](*launchers.operands())()
    tensors = operands(*CASES[0])
    torch.cuda.synchronize()
    start = time.perf_counter()
    PROVIDERS[sys.argv[1]](*tensors)
    print(json.dumps([(time.perf_counter() - start) * 1e6]))
