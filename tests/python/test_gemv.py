import os
from pathlib import Path

import pytest

import kiln


@pytest.fixture
def operands(torch):
    """Gate, x and weight, of small whole numbers whose sums are exact."""
    torch.manual_seed(2)
    return [torch.randint(-1, 3, shape, device="cuda").float() for shape in ((2, 3, 192), (2, 3, 64), (192, 64))]


def layer(gate, x, weight):
    return kiln.sparse_gemv(kiln.gated_gemv(gate, x, weight, 1), weight)


def dense_layer(gate, x, weight):
    hidden = (gate * (gate > 1) * (x.double() @ weight.double().T)).to(x.dtype)
    return (hidden.double() @ weight.double()).to(x.dtype)


def test_they_equal_the_dense_products(torch, operands):
    for dtype in (torch.float32, torch.float16, torch.bfloat16):
        gate, x, weight = (operand.to(dtype) for operand in operands)
        for index in (..., (0, 0), (slice(None), slice(1, None)), slice(0)):
            arguments = gate[index], x[index], weight
            torch.testing.assert_close(layer(*arguments), dense_layer(*arguments), rtol=0, atol=0)
    out = torch.empty(64, 3, device="cuda", dtype=dtype).T
    assert kiln.sparse_gemv(gate[0], weight, threshold=1, out=out) is out
    assert torch.equal(out, ((gate[0] * (gate[0] > 1)).double() @ weight.double()).to(dtype))
    shared = x[:1, :1].expand_as(x)
    assert torch.equal(layer(gate, shared, weight), dense_layer(gate, shared, weight))


def test_mistakes_are_named(torch, operands):
    gate, x, weight = operands
    down = torch.nn.Linear(192, 64, device="cuda")
    with pytest.raises(ValueError, match="weight requires grad"):
        kiln.sparse_gemv(gate, down.weight)
    with torch.no_grad():
        with pytest.raises(ValueError, match=r"once by weight\.t\(\)\.contiguous\(\)"):
            kiln.sparse_gemv(gate, down.weight)
        with pytest.raises(ValueError, match=r"once by \.contiguous\(\)"):
            kiln.sparse_gemv(gate, down.weight.t())
        torch.testing.assert_close(kiln.sparse_gemv(gate, down.weight.t().contiguous()) + down.bias, down(gate))
    with pytest.raises(ValueError, match="x must be float32"):
        kiln.gated_gemv(gate, x.half(), weight)
    with pytest.raises(ValueError, match="out must be float32"):
        kiln.gated_gemv(gate, x, weight, out=x)
    with pytest.raises(TypeError, match="threshold"):
        kiln.sparse_gemv(gate, weight, "0")


def test_they_compile_into_one_graph(torch, operands):
    gate, x, weight = operands
    compiled = torch.compile(
        lambda gate, x, other: layer(gate.relu(), x, other.t().contiguous()) + 1, fullgraph=True, dynamic=True
    )
    for index in (..., 0):
        result = compiled(gate[index], x[index], weight.t().contiguous())
        assert torch.equal(result, dense_layer(gate[index], x[index], weight) + 1)


def test_they_take_cupy_arrays(cupy):
    weight = cupy.array([[1, 2], [3, 4]], dtype="float16")
    assert layer(cupy.array([1, 2], "float16"), cupy.array([1, -2], "float16"), weight).tolist() == [-30, -40]


@pytest.mark.skipif(os.environ.get("KILN_SANITIZER_TOOL") == "racecheck", reason="it reports hazards in cuBLAS")
def test_the_feed_forward_example(torch, run_python):
    output = run_python(Path(__file__).parents[2] / "examples/feed_forward.py").stdout
    assert "The layers agree" in output and "sparse:" in output
