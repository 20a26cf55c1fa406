import itertools

import pytest

import kiln
from benchmarks.peers.plain_alignment import with_pytorch


@pytest.fixture
def problem(torch):
    """Scores, mask, text lengths and frame lengths."""
    torch.manual_seed(1)
    tokens, frames = torch.tensor([[150, 1, 77, 0], [403, 9, 77, 0]], device="cuda")
    mask = (torch.arange(150, device="cuda")[:, None] < tokens[:, None, None]) & (
        torch.arange(403, device="cuda") < frames[:, None, None]
    )
    return torch.randn(4, 150, 403, device="cuda"), mask, tokens, frames


def test_it_stands_in_for_the_usual_function(torch, problem):
    scores, mask, tokens, frames = problem
    for dtype, mask_dtype in itertools.product((torch.float32, torch.float16, torch.bfloat16), repeat=2):
        value = scores.to(dtype)
        expected = with_pytorch(value.float(), mask)
        torch.testing.assert_close(kiln.maximum_path(value, mask.to(mask_dtype)), expected.to(dtype), rtol=0, atol=0)
    for dtype in (torch.bool, torch.int32, torch.float64):
        path = kiln.maximum_path(value.mT.contiguous(), mask.mT, dtype, "frames_first")
        assert (path.dtype, path.is_contiguous(), torch.equal(path.mT.float(), expected)) == (dtype, True, True)
    durations = kiln.maximum_path_durations(value.mT, layout="frames_first", text_lengths=tokens, frame_lengths=frames)
    torch.testing.assert_close(durations, expected.sum(2).long())
    out = torch.empty(150, 4, dtype=torch.int32, device="cuda").T
    assert kiln.maximum_path_durations(value, mask, out=out) is out
    assert torch.equal(out, durations)


def test_scores_may_require_grad_and_are_left_alone(torch, problem):
    scores, mask, _, _ = problem
    weights = scores.clone().requires_grad_()
    value = weights.exp()
    path = kiln.maximum_path(value, mask)
    assert not path.requires_grad
    (path * value).sum().backward()
    torch.testing.assert_close(weights.grad, with_pytorch(scores.exp(), mask) * scores.exp())
    with pytest.raises(ValueError, match="out requires grad"):
        kiln.maximum_path(scores, mask, out=weights)
    with pytest.raises(ValueError, match="value is a lazily negated view"):
        kiln.maximum_path(torch.complex(scores, scores).conj().imag, mask)


def test_a_bad_item_raises_unless_there_is_a_status(torch, problem):
    value, mask, _, _ = problem
    with pytest.raises(ValueError, match=r"item 0 has 403 tokens and 150 frames.*frames_first"):
        kiln.maximum_path(value.mT, mask.mT)
    status = torch.empty(4, dtype=torch.int32, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(ValueError, match="give it a status output"):
            kiln.maximum_path(value, mask)
        path = kiln.maximum_path(value, mask, status=status)
    expected = with_pytorch(value, mask)
    mask[2, 0, 5] = False
    expected[2] = 0
    graph.replay()
    assert (status.tolist(), torch.equal(path, expected)) == ([0, 0, 3, 0], True)


def test_scratch_comes_from_pytorch_and_goes_back(torch, problem):
    value, mask, _, _ = problem
    out = torch.empty_like(value)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    kiln.maximum_path(value, mask, out=out)
    assert torch.cuda.memory_allocated() == before
    assert 1 <= 8 * (torch.cuda.max_memory_allocated() - before) / value.numel() < 1.5


def test_cupy_arrays_go_in_and_come_out(torch, cupy, problem):
    value, mask, _, _ = problem
    path = kiln.maximum_path(cupy.from_dlpack(value), cupy.from_dlpack(mask), bool)
    assert type(path) is cupy.ndarray
    assert torch.equal(torch.from_dlpack(path), with_pytorch(value, mask).bool())


@pytest.mark.parametrize("options", [{"dynamic": True, "backend": "aot_eager"}, {"mode": "reduce-overhead"}])
def test_both_forms_compile_into_one_graph(torch, problem, options):
    torch.compiler.reset()
    scores, mask, tokens, frames = problem
    status = torch.ones(4, dtype=torch.int32, device="cuda")

    @torch.compile(fullgraph=True, **options)
    def step(value):
        path = kiln.maximum_path(2 * value, mask)
        lengths = {"text_lengths": tokens, "frame_lengths": frames}
        durations = kiln.maximum_path_durations(value.mT, layout="frames_first", status=status, **lengths)
        return (path * value).sum(), durations

    for shift in range(4):
        value = scores.roll(shift).requires_grad_()
        loss, durations = step(value)
        expected = with_pytorch(value.detach(), mask)
        assert torch.equal(durations, expected.sum(2).long())
        assert torch.equal(torch.autograd.grad(loss, value)[0], expected)
        assert not status.any()


def test_compiled_code_does_not_overwrite_the_scores(torch, problem):
    torch.compiler.reset()
    value, mask, _, _ = problem
    with pytest.raises(ValueError, match=r"out shares an input's memory|path overlaps value"):
        torch.compile(lambda x: kiln.maximum_path(x, mask, out=x[:]), backend="aot_eager")(value)
