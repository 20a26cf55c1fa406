"""python -m benchmarks.peers [SUITE...] [--json FILE] [--seed N]"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import cupy
import torch
import triton

from kiln import bench

from . import elementwise, gemv, maximum_path, median, permutations, runtime, timestep_embedding, tuning

SUITES: dict[str, Callable[[int], Iterator[bench.Row]]] = {
    "runtime": lambda _: runtime.rows(),
    "elementwise": elementwise.rows,
    "permutations": permutations.rows,
    "gemv": lambda _: gemv.rows(),
    "maximum_path": lambda _: maximum_path.rows(),
    "median": median.rows,
    "timestep_embedding": lambda _: timestep_embedding.rows(),
    "tuning": lambda _: tuning.rows(),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="of the fuzzed layouts (default: 1)")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - SUITES.keys():
        parser.error(f"there is no suite {unknown.pop()}")
    rows = [
        row
        for name, rows_of in SUITES.items()
        if name in (arguments.suites or SUITES)
        for row in rows_of(arguments.seed)
    ]
    report = bench.Report(rows, {peer.__name__: peer.__version__ for peer in (torch, cupy, triton)})
    print(report.table(), end="")
    for line in (*elementwise.summary(rows), *permutations.summary(rows), *median.summary(rows)):
        print(line)
    if arguments.json:
        arguments.json.write_text(report.json(), "utf-8")
    return 1 if any(row.problem for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
