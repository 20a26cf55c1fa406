import triton
import triton.language as tl


@triton.jit
def scale_rows(x: tl.tensor, y: tl.tensor, a: float, dim: tl.constexpr, block: tl.constexpr) -> None:
    columns = tl.arange(0, block)
    at = tl.program_id(0) * dim + columns
    tl.store(y + at, tl.maximum(a * tl.load(x + at, columns < dim).to(tl.float32), 0), columns < dim)


@triton.jit
def embed(out: tl.tensor, t: tl.tensor, rate: float, dim: tl.constexpr, block: tl.constexpr) -> None:
    row = tl.program_id(0)
    columns = tl.program_id(1) * block + tl.arange(0, block)
    angles = tl.load(t + row) * tl.exp(columns * rate)
    tl.store(out + row * dim + columns, tl.sin(angles), columns < dim // 2)
    tl.store(out + row * dim + dim // 2 + columns, tl.cos(angles), columns < dim // 2)


@triton.autotune(
    [triton.Config({"tile": tile}, num_warps=warps) for tile in (1, 2, 4, 8) for warps in (4, 8, 16, 32)],
    key=["rows", "dim"],
    cache_results=True,
)
@triton.jit
def rms_norm(
    out: tl.tensor,
    x: tl.tensor,
    residual: tl.tensor,
    weight: tl.tensor,
    rows: int,
    epsilon: float,
    dim: tl.constexpr,
    block: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    row = tl.program_id(0) * tile + tl.arange(0, tile)[:, None]
    columns = tl.arange(0, block)[None, :]
    at, exists = row * dim + columns, (row < rows) & (columns < dim)
    h = tl.load(x + at, exists, 0).to(tl.float32)
    if residual is not None:
        h += tl.load(residual + at, exists, 0)
    scale = tl.rsqrt(tl.sum(h * h, 1, keep_dims=True) / dim + epsilon)
    tl.store(out + at, h * scale * tl.load(weight + columns, columns < dim), exists)
