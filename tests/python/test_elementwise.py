import copy
import itertools
import math
from pathlib import Path

import pytest

import kiln

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


def any_bits(torch, name, shape=(3, 1001)):
    """Half are of any bit pattern, so they hold NaN, infinities, subnormals and each integer's extremes."""
    dtype = getattr(torch, name)
    ordinary = (torch.randn(shape, device="cuda") * 3000).to(torch.int64 if "int" in name else dtype).to(dtype)
    if name == "bool":
        return torch.rand(shape, device="cuda") < 0.5
    bits = torch.randint(256, (math.prod(shape) * dtype.itemsize,), device="cuda", dtype=torch.uint8)
    return torch.where(torch.rand(shape, device="cuda") < 0.5, bits.view(dtype).view(shape), ordinary)


def check_identical(torch, actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert torch.equal(actual.flatten().view(torch.uint8), expected.flatten().view(torch.uint8))


@pytest.mark.parametrize("name", DTYPES)
def test_add_and_square_equal_pytorchs_to_the_bit(torch, name):
    torch.manual_seed(3)
    x = any_bits(torch, name)
    check_identical(torch, kiln.square(x), x.square())
    others = [any_bits(torch, other) for other in DTYPES]
    zero_dimensional = [torch.tensor(value, device="cuda") for value in (True, 2049, 1.0004)]
    for y in [*others, *zero_dimensional, True, 3, -70_001, 2**40 + 1, 1.0004, 1e300]:
        check_identical(torch, kiln.add(x, y), x + y)
    check_identical(torch, kiln.add(2.5, x[0, 0]), 2.5 + x[0, 0])


def test_a_new_output_has_pytorchs_memory_order(torch):
    base = torch.randn(4, 5, 6, 7, device="cuda")
    views = [
        base.permute(order).contiguous().permute([order.index(axis) for axis in range(4)])
        for order in ((0, 1, 2, 3), (0, 2, 3, 1), (3, 2, 1, 0))
    ]
    for x, y in itertools.product([*views, base[0, :, :1, :1], views[2][:, :1]], views):
        assert kiln.add(x, y).stride() == (x + y).stride()
        assert torch.equal(kiln.add(x, y), x + y)
    assert kiln.add(base[:0], 1).shape == (0, 5, 6, 7)


def test_an_expression_takes_tensors_scalars_and_outputs_by_name(torch):
    x, y = torch.randint(-9, 9, (2, 5, 7), device="cuda").bfloat16()
    op = copy.deepcopy(kiln.elementwise("a * x + y"))
    assert torch.equal(op(a=2.0, x=x, y=y), 2 * x + y)
    assert torch.equal(op(y=1, x=x, a=y[0]), y[0] * x + 1)
    expected, version = 3 * x + y, y._version
    assert op(a=3, x=x, y=y, out=y) is y
    assert torch.equal(y, expected) and y._version > version

    split = kiln.elementwise("size = fabsf(x); negative = x < 0;", ["size", "negative"], [None, torch.bool])
    size, negative = split(x=x.T)
    check_identical(torch, size, x.T.abs())
    check_identical(torch, negative, x.T < 0)
    with pytest.raises(ValueError, match="negative must be bool"):
        split(x=x, negative=y)


def test_mistakes_are_named(torch):
    x = torch.ones(2, 3, device="cuda")
    op = kiln.elementwise("x + y")
    with pytest.raises(kiln.CompileError, match='"y" is undefined'):
        op(x=x)
    with pytest.raises(ValueError, match=r"x is \[2, 3\] and y is \[2\]"):
        op(x=x, y=x[:, 0])
    with pytest.raises(TypeError, match="y must be a tensor or a number, not str"):
        op(x=x, y="1")
    with pytest.raises(TypeError, match="must be a tensor"):
        op(x=1, y=2)
    with pytest.raises(ValueError, match="y requires grad"):
        op(x=x, y=x.clone().requires_grad_())


@pytest.mark.filterwarnings("ignore")
def test_they_compile_into_one_graph(torch):
    op = kiln.elementwise("s = a * x + y; above = x > y;", ["s", "above"], [None, "bool"])

    def step(x, y, a, out):
        s, above = op(a=a, x=x.T, y=y)
        return kiln.add(kiln.square(above), 1) * 2, kiln.add(s, y, out=out)

    compiled = torch.compile(step, fullgraph=True, dynamic=True)
    for size, a in ((3, 2.0), (5, 0.5)):
        x, y = torch.randn(size, 4, device="cuda"), torch.randn(size, device="cuda").half()
        results = [function(x, y, a, torch.empty(4, size, device="cuda")) for function in (compiled, step)]
        torch.testing.assert_close(*results, rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore")
def test_compiled_calls_keep_memory_order_and_broadcast_to_out(torch):
    op, fill = kiln.elementwise("x + y"), kiln.elementwise("a")

    def step(plain, transposed, outs):
        results = op(y=plain, x=transposed), kiln.add(plain[:, :1], transposed)
        return *results, op(x=plain[0], y=1, out=outs[0]), fill(a=2.0, out=outs[1])

    plain, transposed = torch.randn(4, 5, device="cuda"), torch.randn(5, 4, device="cuda").T
    functions = torch.compile(step, fullgraph=True, backend="aot_eager"), step
    results = [function(plain, transposed, [torch.empty_like(plain) for _ in range(2)]) for function in functions]
    torch.testing.assert_close(*results, rtol=0, atol=0, check_stride=True)


def test_they_take_cupy_arrays(cupy):
    x = cupy.arange(24, dtype="uint32").reshape(2, 3, 4).transpose(1, 2, 0)
    result = kiln.add(x[::-1], x)
    assert (result.strides, result.tolist()) == (x.strides, (x[::-1] + x).tolist())


def test_the_example(torch, run_python):
    assert "right" in run_python(Path(__file__).parents[2] / "examples/elementwise.py").stdout
