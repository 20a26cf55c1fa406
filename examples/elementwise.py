"""Fused expressions on operands that are transposed, broadcast and of mixed dtypes."""

import torch

import kiln

x = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)
y = torch.randn_like(x).T
bias = torch.randn(4096, device="cuda")

swiglu = kiln.elementwise("float t = x + bias; out = scale * t / (1 + __expf(-t)) * y;", dtype=torch.bfloat16)


def fused() -> torch.Tensor:
    result: torch.Tensor = swiglu(x=x, bias=bias, y=y, scale=0.5)
    return result


def eager() -> torch.Tensor:
    return (0.5 * torch.nn.functional.silu(x + bias) * y).bfloat16()


torch.testing.assert_close(fused(), eager())
print("The result is right")
print("PyTorch:", kiln.bench.measure(eager))
print("Kiln:   ", kiln.bench.measure(fused))
