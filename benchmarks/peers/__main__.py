"""python -m benchmarks.peers [SUITE...] [--json FILE]"""

import argparse
import sys
from pathlib import Path

import cupy
import torch
import triton

from kiln import bench

from . import gemv, maximum_path, runtime, timestep_embedding

SUITES = {
    "runtime": runtime.rows,
    "gemv": gemv.rows,
    "maximum_path": maximum_path.rows,
    "timestep_embedding": timestep_embedding.rows,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--json", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - SUITES.keys():
        parser.error(f"there is no suite {unknown.pop()}")
    rows = [row for name, rows_of in SUITES.items() if name in (arguments.suites or SUITES) for row in rows_of()]
    report = bench.Report(rows, {peer.__name__: peer.__version__ for peer in (torch, cupy, triton)})
    print(report.table(), end="")
    if arguments.json:
        arguments.json.write_text(report.json(), "utf-8")
    return 1 if any(row.problem for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
