"""The two GEMV ops beside torch.matmul, over activations of relu(uniform - i / 10)."""

from collections.abc import Callable, Iterator
from functools import partial

import torch

import kiln
from kiln import bench

# Batch, K, N, and the values of i.
SWEEPS = [(1, 11008, 4096, range(10))] + [
    (*sizes, (0, 9))
    for sizes in [
        (1, 13824, 5120),
        (1, 28672, 8192),
        (1, 3072, 768),
        (1, 1024, 256),
        (1, 11008, 4095),
        (8, 11008, 4096),
    ]
]
# What each timing mode adds to a provider's name.
SUFFIXES = {"gpu": "", "host_synchronized": ", wall time"}


def gated_matmul(gate: torch.Tensor, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return gate * torch.matmul(x, weight.T)


def rows_of(
    op: Callable[..., torch.Tensor], peer: Callable[..., torch.Tensor], tenths: int, *operands: torch.Tensor
) -> Iterator[bench.Row]:
    activations, weight = operands[0], operands[-1]
    size = int(activations.any(0).sum()) * weight[0].nbytes
    case = f"{len(activations)}x{weight.shape[0]}x{weight.shape[1]} {10 * tenths}%"
    exact = peer(*(operand.double() for operand in operands))
    floors = {mode: bench.read_floor(size, mode=mode).median for mode in SUFFIXES}
    for provider, function in (("kiln", op), ("torch.matmul", peer)):
        error = ((function(*operands) - exact).abs().max() / exact.abs().max()).item()
        problem = "" if error <= 2**-7 else f"the output is off by {error:.1e} of its largest value"
        for mode, suffix in SUFFIXES.items():
            timing = None if problem else bench.measure(partial(function, *operands), mode=mode)
            yield bench.Row(
                op.__name__, case, provider + suffix, timing, floor=floors[mode], bytes=size, problem=problem
            )


def rows() -> Iterator[bench.Row]:
    torch.manual_seed(0)
    for batch, k, n, all_tenths in SWEEPS:
        weight = torch.randn(k, n, device="cuda", dtype=torch.bfloat16)
        x = torch.randn(batch, n, device="cuda", dtype=torch.bfloat16)
        for tenths in all_tenths:
            activations = (torch.rand(batch, k, device="cuda") - tenths / 10).relu().bfloat16()
            yield from rows_of(kiln.sparse_gemv, torch.matmul, tenths, activations, weight)
            yield from rows_of(kiln.gated_gemv, gated_matmul, tenths, activations, x, weight)
