"""x + y with a permuted y, beside PyTorch's. The floor is Kiln's own add of a contiguous y."""

import math
import random
from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

import torch

import kiln
from kiln import bench

DTYPES = ("float32", "bfloat16", "int8")
COUNT = 25


def draw(seed: int) -> Iterator[tuple[list[int], list[int]]]:
    """Shapes of 4 to 40 million elements in 2 to 4 dimensions, and an order for them."""
    generator = random.Random(seed)
    while True:
        shape = [int(2 ** generator.uniform(1.2, 12)) for _ in range(generator.randint(2, 4))]
        order = generator.sample(range(len(shape)), len(shape))
        if 4e6 < math.prod(shape) < 4e7 and order != sorted(order):
            yield shape, order


def rows(seed: int) -> Iterator[bench.Row]:
    measure = partial(bench.measure, warmups=1, samples=11)
    for _, (shape, order) in zip(range(COUNT), draw(seed), strict=False):
        for dtype in DTYPES:
            y = (torch.randn(shape, device="cuda") * 20).to(getattr(torch, dtype)).permute(order)
            x = y.contiguous()
            floor = measure(partial(kiln.add, x, x.clone())).median
            problem = "" if torch.equal(kiln.add(x, y), x + y) else "the results differ"
            for provider, add in (("kiln", kiln.add), ("PyTorch", torch.add)):
                timing = measure(partial(add, x, y))
                yield bench.Row("permuted", f"{dtype} {shape} {order}", provider, timing, floor=floor, problem=problem)


def summary(all_rows: list[bench.Row]) -> Iterator[str]:
    for dtype in DTYPES:
        own = [row for row in all_rows if row.op == "permuted" and row.case.startswith(dtype)]
        ours, theirs = own[::2], own[1::2]
        if not own:
            return
        slowdowns = [row.timing.median / row.floor for row in ours]
        speed_ups = [peer.timing.median / row.timing.median for row, peer in zip(ours, theirs, strict=True)]
        yield (
            f"permuted {dtype}: {geometric_mean(slowdowns):.2f} times as long as contiguous, and {max(slowdowns):.2f} "
            f"at most; {geometric_mean(speed_ups):.2f} times as fast as PyTorch, and {min(speed_ups):.2f} at least"
        )
