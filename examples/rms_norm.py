"""An RMSNorm that is specialized on dtype, dim and a residual flag, and tuned for each size of batch."""

from pathlib import Path

import torch

import kiln

kernel = kiln.Program.from_file(Path(__file__).with_suffix(".cu")).kernel("rms_norm")
shapes = [(threads, block // threads) for threads in (512, 256, 128, 64, 32, 16) for block in (256, 512, 1024)]
tuner = kiln.Tuner(kernel, [kiln.Candidate(*shape, block=shape, tile=shape[1]) for shape in shapes[1:17]])


def rms_norm(x: torch.Tensor, weight: torch.Tensor, residual: torch.Tensor | None = None) -> torch.Tensor:
    rows, dim = x.shape
    out = torch.empty_like(x)
    tuner(x.dtype, dim, residual is not None).launch(out, x, residual, weight, rows, 1e-6, size=rows)
    return out


if __name__ == "__main__":
    x, residual = torch.randn(2, 8192, 4096, device="cuda", dtype=torch.bfloat16)
    weight = torch.rand(4096, device="cuda", dtype=x.dtype)
    expected = torch.rms_norm(x.float() + residual, (4096,), weight.float(), 1e-6)
    torch.testing.assert_close(rms_norm(x, weight, residual), expected.to(x.dtype))
    print(*tuner.choices())
    print(kiln.bench.measure(lambda: rms_norm(x, weight, residual)))
    print(kiln.bench.memory_floor(read=2 * x.nbytes, written=x.nbytes), "for only moving the bytes")
