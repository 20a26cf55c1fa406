"""A JIT kernel runtime for CUDA, for PyTorch and CuPy tensors."""

import sys

from . import _native, bench
from ._elementwise import Elementwise, add, elementwise, square
from ._native import (
    ArgumentError,
    Attempt,
    Binary,
    Candidate,
    Choice,
    CompileError,
    CudaError,
    Error,
    Kernel,
    NotCachedError,
    Program,
    Resources,
    TunedVariant,
    Tuner,
    UnavailableError,
    Variant,
    VersionError,
    __version__,
    counters,
    device_count,
    together,
)
from ._ops import (
    Selected,
    gated_gemv,
    kthvalue,
    maximum_path,
    maximum_path_durations,
    median,
    sparse_gemv,
    timestep_embedding,
)

__all__ = [
    "ArgumentError",
    "Attempt",
    "Binary",
    "Candidate",
    "Choice",
    "CompileError",
    "CudaError",
    "Elementwise",
    "Error",
    "Kernel",
    "NotCachedError",
    "Program",
    "Resources",
    "Selected",
    "TunedVariant",
    "Tuner",
    "UnavailableError",
    "Variant",
    "VersionError",
    "__version__",
    "add",
    "bench",
    "counters",
    "device_count",
    "elementwise",
    "gated_gemv",
    "kthvalue",
    "maximum_path",
    "maximum_path_durations",
    "median",
    "sparse_gemv",
    "square",
    "timestep_embedding",
    "together",
]

_native.search_packages([folder for folder in sys.path if isinstance(folder, str) and folder])
