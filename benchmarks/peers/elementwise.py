"""add and square beside PyTorch's, over 100 fuzzed layouts each in three dtypes."""

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

import torch

import kiln
from kiln import bench

DTYPES = ("float32", "int32", "bfloat16")
OPS = ((kiln.square, torch.square, 1), (kiln.add, torch.add, 2))


def rows(seed: int) -> Iterator[bench.Row]:
    for op, peer, operand_count in OPS:
        for number, layouts in enumerate(bench.fuzz_layouts(seed, 100, operands=operand_count)):
            for dtype in DTYPES:
                operands = [
                    torch.empty_strided(layout.shape, layout.strides, device="cuda", dtype=getattr(torch, dtype))
                    for layout in layouts
                ]
                for operand in operands:
                    operand.copy_(torch.randn(operand.shape, device="cuda") * 1000)
                problem = "" if torch.equal(op(*operands), peer(*operands)) else "the results differ"
                for provider, function in (("kiln", op), ("PyTorch", peer)):
                    timing = bench.measure(partial(function, *operands), warmups=1, samples=21)
                    labels = bench.labels_of(layouts)
                    yield bench.Row(op.__name__, f"{dtype} {number}", provider, timing, labels=labels, problem=problem)


def summary(all_rows: list[bench.Row]) -> Iterator[str]:
    """The speed-ups' geometric means and worst cases, and float32 against int32."""
    for op, _, _ in OPS:
        own = [row for row in all_rows if row.op == op.__name__]
        times = {(row.case, row.provider): row.timing.median for row in own}
        speed_ups = {row: times[row.case, "PyTorch"] / row.timing.median for row in own if row.provider == "kiln"}
        if not speed_ups:
            continue
        yield f"\n{op.__name__}, times as fast as PyTorch:"
        for dtype in DTYPES:
            mean = geometric_mean(ratio for row, ratio in speed_ups.items() if row.case.startswith(dtype))
            yield f"  {dtype}: {mean:.2f} in the geometric mean"
        for row in sorted(speed_ups, key=speed_ups.__getitem__)[:10]:
            yield f"  {speed_ups[row]:.3f}  {row.timing.median:7.2f} us  {row.case}  {row.labels}"
        ratios = [times[f"float32 {number}", "kiln"] / times[f"int32 {number}", "kiln"] for number in range(100)]
        yield f"  float32 over int32: {geometric_mean(ratios):.3f}, from {min(ratios):.3f} to {max(ratios):.3f}"
