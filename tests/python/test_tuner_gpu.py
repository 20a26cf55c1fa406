import importlib.util
from pathlib import Path

import pytest

import kiln

EXAMPLE = Path(__file__).parents[2] / "examples/rms_norm.py"
accumulate = kiln.Program("""
template <int Items>
__global__ void accumulate(float* sums, const float* x, int count, int step) {
  for (int i = 0, at = blockIdx.x * blockDim.x * Items + threadIdx.x; i < Items; ++i, at += blockDim.x)
    if (at < count) sums[at * step] += x[at];
}
""").kernel("accumulate")


def new_tuner():
    return kiln.Tuner(accumulate, [kiln.Candidate(items, block=128, tile=128 * items) for items in (1, 2, 4)])


def test_tuning_in_place_on_a_side_stream_adds_once(torch):
    with torch.cuda.stream(torch.cuda.Stream()):
        x, sums = torch.rand(100_003, device="cuda"), torch.ones(100_003, 2, device="cuda")
        new_tuner().launch(sums[:, 0], x, len(x), 2, size=len(x), check=lambda: torch.equal(sums[:, 0], x + 1))
        assert torch.equal(sums, torch.stack([x + 1, torch.ones_like(x)], 1))


def test_cupy_arrays_are_copied_too(cupy):
    x, sums = cupy.arange(5000, dtype="float32"), cupy.ones(5000, "float32")
    new_tuner().launch(sums, x, len(x), 1, size=len(x))
    assert (sums == x + 1).all()


def test_a_graph_takes_the_default_of_an_untuned_key(torch):
    x, sums = torch.ones(77, device="cuda"), torch.zeros(77, device="cuda")
    tuner, graph = new_tuner(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        tuner.launch(sums, x, len(x), 1, size=len(x))
    graph.replay()
    assert (sums.tolist(), tuner.choices()) == ([1] * 77, [])


def test_tuning_works_under_pytorchs_profiler(torch, cupti):
    x, sums, tuner = torch.ones(300, device="cuda"), torch.zeros(300, device="cuda"), new_tuner()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        tuner.launch(sums, x, len(x), 1, size=len(x))
    assert sums.tolist() == [1] * 300


@pytest.mark.parametrize(
    ("dtype", "rows", "dim"), [("float32", 3, 36), ("float16", 1001, 1000), ("bfloat16", 7, 16384)]
)
def test_the_rms_norm_is_right(torch, dtype, rows, dim):
    specification = importlib.util.spec_from_file_location("rms_norm", EXAMPLE)
    example = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(example)
    x, weight = (torch.randn(shape, device="cuda").to(getattr(torch, dtype)) for shape in ((rows, dim), dim))
    expected = torch.rms_norm(x.float(), (dim,), weight.float(), 1e-6).to(x.dtype)
    torch.testing.assert_close(example.rms_norm(x, weight), expected)


def test_the_example_tunes_only_in_its_first_run(torch, cupti, run_python, tmp_path):
    for origin in ("(tuned)", "(stored)"):
        assert origin in run_python(EXAMPLE, KILN_CACHE_DIR=str(tmp_path / "cache")).stdout
