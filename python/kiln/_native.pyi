from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, SupportsIndex, TypeAlias, TypeVar

_Tensor = TypeVar("_Tensor")
_File: TypeAlias = str | PathLike[str]
_Dim3: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Work: TypeAlias = Callable[[], object]

__version__: str

class Error(RuntimeError): ...
class ArgumentError(Error, ValueError): ...
class NotCachedError(Error): ...
class UnavailableError(Error): ...
class VersionError(Error): ...

class CompileError(Error):
    log: str

class CudaError(Error):
    code: int

def device_count() -> int: ...
def counters() -> dict[str, float]: ...
def search_packages(folders: Sequence[_File]) -> None: ...

class Binary:
    cubin: bytes
    log: str
    target: str
    nvrtc_version: tuple[int, int]
    from_cache: bool
    cache_file: Path | None

class Resources:
    registers: int
    static_shared_bytes: int
    local_bytes: int
    max_block_size: int

class _Launchable:
    def launch(
        self,
        *arguments: object,
        grid: _Dim3,
        block: _Dim3,
        shared_bytes: SupportsIndex = 0,
        stream: object = None,
        cluster: _Dim3 = 1,
        cooperative: bool = False,
        programmatic: bool = False,
    ) -> None: ...

class Variant(_Launchable):
    expression: str
    def compile(self, target: str) -> Binary: ...
    def explain_miss(self, target: str) -> list[str]: ...
    def load(self) -> None: ...
    def resources(self) -> Resources: ...
    def blocks_per_multiprocessor(self, block: int, shared_bytes: int = 0) -> int: ...
    def best_block_size(self, shared_bytes: int = 0) -> int: ...
    def variable(self, name: str, dtype: object = "uint8") -> Any: ...

class Kernel(_Launchable):
    def __call__(self, *template_arguments: object) -> Variant: ...

class Program:
    def __init__(
        self,
        source: str,
        *,
        name: str = "kernel.cu",
        headers: Mapping[str, str] = ...,
        include_dirs: Sequence[_File] = (),
        options: Sequence[str] = (),
        arch_specific: bool = False,
    ) -> None: ...
    @staticmethod
    def from_file(
        file: _File,
        *,
        headers: Mapping[str, str] = ...,
        include_dirs: Sequence[_File] = (),
        options: Sequence[str] = (),
        arch_specific: bool = False,
    ) -> Program: ...
    def kernel(self, name: str) -> Kernel: ...

class Candidate:
    arguments: tuple[Any, ...]
    block: tuple[int, int, int]
    tile: tuple[int, int, int]
    shared_bytes: int
    cluster: tuple[int, int, int]
    def __init__(
        self, *arguments: object, block: _Dim3, tile: _Dim3 = 1, shared_bytes: SupportsIndex = 0, cluster: _Dim3 = 1
    ) -> None: ...

class Attempt:
    candidate: Candidate
    microseconds: float
    problem: str

class Choice:
    kernel: str
    device: int
    key: tuple[int, ...]
    candidate: Candidate
    origin: Literal["tuned", "stored", "untuned"]
    attempts: list[Attempt]

class _Tunable:
    def launch(
        self,
        *arguments: object,
        size: _Dim3,
        key: SupportsIndex | Sequence[SupportsIndex] | None = None,
        shared_bytes: SupportsIndex | Callable[[Candidate], SupportsIndex] | None = None,
        stream: object = None,
        cooperative: bool = False,
        programmatic: bool = False,
        reset: _Work | None = None,
        check: _Work | None = None,
    ) -> None: ...

class TunedVariant(_Tunable):
    expression: str

class Tuner(_Tunable):
    def __init__(
        self, kernel: Kernel, candidates: Iterable[Candidate], *, default: Candidate | None = None
    ) -> None: ...
    def __call__(self, *template_arguments: object) -> TunedVariant: ...
    def choices(self) -> list[Choice]: ...

def together(variants: Sequence[Variant]) -> list[Variant]: ...
def maximum_path(value: _Tensor, /, *in_the_order_of_ops_cpp: object) -> _Tensor | None: ...
def add(x: object, y: object, out: object, may_be_recorded: bool, /) -> Any: ...
def square(x: _Tensor, out: _Tensor | None, may_be_recorded: bool, /) -> _Tensor | None: ...
def elementwise(op: Elementwise, operands: dict[str, object], may_be_recorded: bool, /) -> Any: ...
def promoted(tensors: Sequence[object], zero_dimensional: Sequence[object], scalars: Sequence[object]) -> str: ...
def gated_gemv(gate: _Tensor, /, *in_the_public_order: object) -> _Tensor | None: ...
def kthvalue(x: _Tensor, /, *in_the_public_order: object) -> tuple[_Tensor, _Tensor] | None: ...
def median(x: _Tensor, /, *in_the_public_order: object) -> tuple[_Tensor, _Tensor] | None: ...
def sparse_gemv(x: _Tensor, /, *in_the_public_order: object) -> _Tensor | None: ...
def timestep_embedding(t: _Tensor, /, *in_the_public_order: object) -> _Tensor | None: ...

class Elementwise:
    dtypes: list[str]
    def __init__(self, text: str, outputs: Sequence[str], dtypes: Sequence[object]) -> None: ...

class Timing:
    mode: str
    cold_l2: bool
    median: float
    mean: float
    min: float
    max: float
    quantiles: dict[float, float]
    spread: float
    host: float
    samples: int
    calls_per_sample: int
    unstable: bool
    stepped_aside: bool
    note: str

def measure(work: _Work, /, *options: object) -> Timing: ...
def summarize(times: Sequence[float], *, mode: str = "host", quantiles: Sequence[float] = (0.2, 0.8)) -> Timing: ...
def memory_floor(*, read: int = 0, written: int = 0, mode: str = "gpu", cold_l2: bool = True) -> Timing: ...

class KernelTime:
    pattern: str
    names: list[str]
    count: int
    mean: float
    per_call: float

class Profile:
    kernels: list[KernelTime]
    stepped_aside: bool
    note: str

def profile(work: _Work, /, *options: object) -> Profile: ...

class Layout:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    order: tuple[int, ...]
    steps: tuple[int, ...]
    storage_size: int

def fuzz_layouts(
    seed: int,
    count: int,
    *,
    operands: int = 1,
    rank_weights: Sequence[float] = (0.3, 0.4, 0.3),
    min_elements: int = 4096,
    max_elements: int = 33554432,
    min_size: int | None = None,
    max_storage: int | None = None,
) -> list[list[Layout]]: ...
def labels_of(layouts: Sequence[Layout]) -> dict[str, str]: ...

class Row:
    op: str
    case: str
    provider: str
    timing: Timing
    floor: float
    bytes: int
    labels: dict[str, str]
    problem: str
    def __init__(
        self,
        op: str,
        case: str,
        provider: str,
        timing: Timing | None = None,
        *,
        floor: float | None = None,
        bytes: int = 0,
        labels: Mapping[str, str] = ...,
        problem: str = "",
    ) -> None: ...

class Report:
    machine: dict[str, str]
    rows: list[Row]
    def __init__(self, rows: Sequence[Row], machine: Mapping[str, str] = ...) -> None: ...
    @staticmethod
    def read(file: _File) -> Report: ...
    def table(self, *, markdown: bool = False) -> str: ...
    def differences(self, provider: str, other: str, *, count: int = 10, markdown: bool = False) -> str: ...
    def json(self) -> str: ...
    def csv(self) -> str: ...
