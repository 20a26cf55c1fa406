"""One token through a gated feed-forward layer of LLaMA-7B's size, in a CUDA graph, beside the dense layer."""

from collections.abc import Callable

import torch
from torch.nn import functional

import kiln

WIDTH, HIDDEN = 4096, 11008
# The gates are near a standard normal here, so this closes nine in ten, as a sparse model's ReLU does.
THRESHOLD = 1.28125

torch.manual_seed(0)
torch.set_grad_enabled(False)


def weight(outputs: int, inputs: int) -> torch.Tensor:
    """In nn.Linear's order."""
    return (torch.randn(outputs, inputs, device="cuda") * inputs**-0.5).bfloat16()


gate, up, down = weight(HIDDEN, WIDTH), weight(HIDDEN, WIDTH), weight(WIDTH, HIDDEN)
down_by_rows = down.t().contiguous()
all_open = torch.ones(HIDDEN, device="cuda", dtype=torch.bfloat16)
x = torch.randn(WIDTH, device="cuda", dtype=torch.bfloat16)


def dense_gates() -> torch.Tensor:
    return kiln.gated_gemv(all_open, x, gate)


def sparse_layer() -> torch.Tensor:
    return kiln.sparse_gemv(kiln.gated_gemv(dense_gates(), x, up, THRESHOLD), down_by_rows)


def dense_rest(gates: torch.Tensor) -> torch.Tensor:
    return functional.linear(functional.threshold(gates, THRESHOLD, 0) * functional.linear(x, up), down)


def dense_layer() -> torch.Tensor:
    return dense_rest(functional.linear(x, gate))


def captured(layer: Callable[[], torch.Tensor]) -> tuple[torch.cuda.CUDAGraph, torch.Tensor]:
    layer()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        return graph, layer()


sparse_graph, y = captured(sparse_layer)
dense_graph, _ = captured(dense_layer)

x.normal_()
sparse_graph.replay()
# In two steps, since a gate that rounds the other way at the threshold would change every output.
torch.testing.assert_close(dense_gates(), functional.linear(x, gate), rtol=0.01, atol=0.01)
torch.testing.assert_close(y, dense_rest(dense_gates()), rtol=0.01, atol=0.01)
print(f"The layers agree, with {(dense_gates() <= THRESHOLD).float().mean():.0%} of the gates closed")
print("dense: ", kiln.bench.measure(dense_graph.replay, mode="events"))
print("sparse:", kiln.bench.measure(sparse_graph.replay, mode="events"))
