"""What DLPack leaves to each framework. The native module calls all of this; nothing here imports a framework."""

from __future__ import annotations

import sys

from . import _native

# Importing typing would double the time that importing kiln takes.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

NO_BACKWARD = "requires grad, but the op has no backward pass; detach it, or use torch.no_grad()"
# In the terms of __dlpack__.
_LEGACY_STREAM = 1
_NO_WAIT = -1
_CUDA_DEVICES = (2, 13)
# As NumPy and PyTorch read them.
_PYTHON_DTYPES = {int: "int64", float: "float64"}


class Framework:
    """Any that has __dlpack__. Its current stream is unknown, so it is asked to make its tensors safe on ours."""

    def export(self, tensor: Any, stream: int) -> object:
        on_gpu = tensor.__dlpack_device__()[0] in _CUDA_DEVICES
        ours = (stream or _LEGACY_STREAM) if on_gpu else None
        try:
            return tensor.__dlpack__(stream=ours, max_version=(1, 3))
        except TypeError:
            # It predates DLPack 1.0.
            return tensor.__dlpack__(stream=ours)

    def current_stream(self, device: int) -> int:
        return 0

    def empty(self, like: Any, shape: tuple[int, ...], strides: tuple[int, ...], dtype: str, device: int) -> object:
        """None if it has no way of its own."""
        return None

    def after_writing(self, tensor: Any) -> None:
        """Called for an op's `out`."""

    def shortcuts(self, kind: type) -> dict[str, object]:
        """What the native module may call directly for tensors of this type."""
        return {}


class Torch(Framework):
    """Before release 2.10 it has no C exchange API, and needs `export` and `current_stream`."""

    def __init__(self, torch: Any) -> None:
        self.torch = torch

    def export(self, tensor: Any, stream: int) -> object:
        return self.torch.utils.dlpack.to_dlpack(tensor)

    def current_stream(self, device: int | None) -> int:
        return int(self.torch.cuda.current_stream(device).cuda_stream)

    def empty(self, like: Any, shape: tuple[int, ...], strides: tuple[int, ...], dtype: str, device: int) -> object:
        # A tensor from the exchange API's allocator would ignore record_stream, and could not be resized or shared.
        return like.new_empty_strided(shape, strides, dtype=getattr(self.torch, dtype))

    def objection_to(self, tensor: Any, may_lose_derivative: bool) -> str | None:
        if may_lose_derivative and tensor.requires_grad and self.torch.is_grad_enabled():
            return NO_BACKWARD
        if may_lose_derivative and self.torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
            return "has a tangent, but the op has no derivative; detach it"
        return "is a lazily negated view; call resolve_neg()" if tensor.is_neg() else None

    def after_writing(self, tensor: Any) -> None:
        # Autograd then notices if it had saved the old values.
        self.torch.autograd.graph.increment_version(tensor)

    def shortcuts(self, kind: Any) -> dict[str, object]:
        torch = self.torch
        found = {
            "dtypes": torch,
            "count_modes": torch._C._len_torch_dispatch_stack,
            "forward_ad": torch.autograd.forward_ad,
            "dispatches_itself": kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__,
        }
        if kind in (torch.Tensor, torch.nn.Parameter):
            # This is how PyTorch's own compiled code allocates, in a third of the time of `empty`. It is private.
            found["empty_strided"] = getattr(torch._C._dynamo.guards, "_empty_strided_cuda", None)
        return found


class CuPy(Framework):
    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy

    def export(self, tensor: Any, stream: int) -> object:
        return tensor.__dlpack__(stream=_NO_WAIT)

    def current_stream(self, device: int) -> int:
        return int(self.cupy.cuda.get_current_stream(device).ptr)

    def empty(self, like: Any, shape: tuple[int, ...], strides: tuple[int, ...], dtype: str, device: int) -> object:
        if dtype == "bfloat16" and "ml_dtypes" not in sys.modules:
            raise _native.ArgumentError("dtype: CuPy has bfloat16 only once ml_dtypes is imported")
        if self.cupy.cuda.runtime.getDevice() != device:
            with like.device:
                return self.empty(like, shape, strides, dtype, device)
        if len(shape) < 2 or list(strides) == sorted(strides, reverse=True):
            return self.cupy.ndarray(shape, dtype)
        order = sorted(range(len(shape)), key=strides.__getitem__, reverse=True)
        dense = self.cupy.ndarray([shape[axis] for axis in order], dtype)
        return dense.transpose([order.index(axis) for axis in range(len(shape))])


_ANY = Framework()
_known: dict[str, Framework] = {}


def framework_for(kind: type) -> Framework | None:
    """None for a type that is no tensor."""
    for name, tensor_type, make in (("torch", "Tensor", Torch), ("cupy", "ndarray", CuPy)):
        module = sys.modules.get(name)
        if issubclass(kind, getattr(module, tensor_type, ())):
            return _known.get(name) or _known.setdefault(name, make(module))
    is_scalar = issubclass(kind, getattr(sys.modules.get("numpy"), "generic", ()))
    return _ANY if hasattr(kind, "__dlpack__") and not is_scalar else None


def active_torch() -> Any:
    """PyTorch, if the process is using it on a GPU."""
    torch = sys.modules.get("torch")
    return torch if torch is not None and torch.cuda.is_initialized() else None


def active_cupy() -> Any:
    cupy = sys.modules.get("cupy")
    return cupy if cupy is not None and _native.device_count() > 0 else None


def ambient_stream() -> int:
    """For work that has no tensor to go by."""
    torch, cupy = active_torch(), active_cupy()
    return (torch and Torch(torch).current_stream(None)) or (cupy and CuPy(cupy).current_stream(-1)) or 0


def stream_address(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    for attribute in ("cuda_stream", "native_handle", "ptr"):
        if hasattr(stream, attribute):
            return int(getattr(stream, attribute))
    raise TypeError(f"stream must be a framework's stream or its address, not {type(stream).__name__}")


def dtype_name(value: object) -> str | None:
    """None for what is no dtype."""
    if isinstance(value, str):
        return value
    if isinstance(value, type):
        numpy: Any = sys.modules.get("numpy")
        is_numpys = issubclass(value, getattr(numpy, "generic", ()))
        return str(numpy.dtype(value)) if is_numpys else _PYTHON_DTYPES.get(value, value.__name__)
    is_dtype = any(base.__name__ == "dtype" for base in type(value).__mro__)
    return str(value).removeprefix("torch.") if is_dtype else None


def plain_value(value: Any) -> object:
    """A scalar of NumPy or ctypes as a number, a struct as bytes, and an address in a tuple. None for anything else."""
    ctypes: Any = sys.modules.get("ctypes")
    if ctypes is not None:
        if isinstance(value, ctypes.c_void_p):
            return (value.value or 0,)
        if isinstance(value, ctypes.Structure | ctypes.Union):
            return bytes(value)
        if isinstance(value, ctypes._SimpleCData) and isinstance(value.value, int | float):
            return value.value
    if isinstance(value, getattr(sys.modules.get("numpy"), "generic", ())):
        scalar: Any = value
        number = scalar.tobytes() if scalar.dtype.names else scalar.item()
        return number if isinstance(number, int | float | bytes) else None
    return value.__index__() if hasattr(value, "__index__") else None
