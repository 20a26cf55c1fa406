"""The elementwise ops. As those of _ops, they go to an operator of _torch_ops while PyTorch records a call."""

from __future__ import annotations

from sys import modules

from . import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, TypeVar

    Tensor = TypeVar("Tensor")


def _is_compiling(operands: Any) -> bool:
    torch = modules.get("torch")
    return (
        torch is not None
        and torch.compiler.is_dynamo_compiling()
        and any(isinstance(operand, torch.Tensor) for operand in operands)
    )


def _recorded(text: str, outputs: list[str], dtypes: list[str], operands: dict[str, Any]) -> Any:
    from . import _torch_ops

    return _torch_ops.elementwise(text, outputs, dtypes, operands)


class Elementwise:
    """What `kiln.elementwise` returns."""

    def __init__(self, text: str, outputs: Sequence[str], dtypes: Sequence[object]) -> None:
        self._op = _native.Elementwise(text, outputs, dtypes)
        self._text, self._outputs, self._dtypes = text, list(outputs), self._op.dtypes

    def __call__(self, /, **operands: Any) -> Any:
        """Takes the inputs by name, and any outputs that exist already. Returns the output, or a tuple of several."""
        result = None if _is_compiling(operands.values()) else _native.elementwise(self._op, operands, True)
        return _recorded(self._text, self._outputs, self._dtypes, operands) if result is None else result

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Elementwise, (self._text, self._outputs, [dtype or None for dtype in self._dtypes])

    def __repr__(self) -> str:
        return f"kiln.elementwise({self._text!r}, outputs={self._outputs!r})"


def elementwise(text: str, outputs: str | Sequence[str] = "out", dtype: Any = None) -> Elementwise:
    """An op that applies CUDA C++ to each element of tensors that broadcast together.

    `text` is an expression, such as "a * x + y", or statements that assign to `outputs`. Its inputs are the tensors and
    numbers that a call names: `op(a=2.0, x=x, y=y)`. New outputs have `dtype`, which may be a list with one for each,
    or else the inputs' common one.
    """
    names = [outputs] if isinstance(outputs, str) else outputs
    return Elementwise(text, names, dtype if isinstance(dtype, list | tuple) else [dtype] * len(names))


def add(x: Any, y: Any, *, out: Any = None) -> Any:
    """x + y, equal to PyTorch's to the bit. One of the two may be a number."""
    result = None if _is_compiling((x, y)) else _native.add(x, y, out, True)
    return _recorded("add", [], [""], {"x": x, "y": y, "out": out}) if result is None else result


def square(x: Tensor, *, out: Tensor | None = None) -> Tensor:
    """x * x, equal to PyTorch's `square` to the bit."""
    result = None if _is_compiling((x,)) else _native.square(x, out, True)
    squared: Tensor = _recorded("square", [], [""], {"x": x, "out": out}) if result is None else result
    return squared
