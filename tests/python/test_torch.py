import itertools
import threading
from pathlib import Path

import pytest

import kiln
from samples import SCALE_SOURCE, exact_embedding, scale_rows, wait


@pytest.mark.parametrize("timestep_dtype", ["float32", "float16", "bfloat16", "int32", "int64"])
def test_the_embedding_matches_pytorch_in_double_precision(torch, timestep_dtype):
    generator = torch.Generator("cuda").manual_seed(1)
    for batch, dim, flip, shift in itertools.product((0, 1, 613), (0, 5, 320, 1025), (False, True), (0.5, 1)):
        t = (torch.rand(2 * batch, device="cuda", generator=generator) * 6e4).to(getattr(torch, timestep_dtype))[::2]
        result = kiln.timestep_embedding(t, dim, flip, shift, 0.9, 1000)
        assert (type(result), result.dtype, result.device) == (torch.Tensor, torch.float32, t.device)
        expected = exact_embedding(torch, t, dim, flip, shift, 0.9, 1000)
        torch.testing.assert_close(result.double(), expected, rtol=0, atol=1e-5)


def test_dtype_and_out_choose_the_output(torch):
    t = torch.arange(7, device="cuda")
    expected = exact_embedding(torch, t, 64)
    torch.testing.assert_close(kiln.timestep_embedding(t, 64, dtype=torch.bfloat16), expected.bfloat16())
    storage = torch.zeros(64, 8, device="cuda", dtype=torch.float16)
    out = storage.T[1:]
    assert kiln.timestep_embedding(t, 64, out=out) is out
    torch.testing.assert_close(out, expected.half())
    assert not storage[:, 0].any()


def test_results_are_ordinary_tensors_from_pytorchs_allocator(torch):
    t = torch.ones(1024, device="cuda")
    before = torch.cuda.memory_allocated()
    result = kiln.timestep_embedding(t, 256)
    assert torch.cuda.memory_allocated() - before == result.nbytes
    assert result.resize_(2, 1024, 256).untyped_storage().resizable()
    del result
    assert torch.cuda.memory_allocated() == before


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_a_users_kernel_matches_pytorch(torch, dtype):
    x = torch.nn.Parameter(torch.randn(9, 200, device="cuda").to(getattr(torch, dtype)))
    y = torch.empty_like(x)
    scale_rows(x.dtype, 200, True).launch(x, y, 2, 9, grid=9, block=64)
    torch.testing.assert_close(y, (2 * x).relu(), rtol=1e-7, atol=0)


def test_work_follows_the_current_stream_on_any_thread(torch):
    t = torch.zeros(1, device="cuda")
    kiln.timestep_embedding(t, 4)
    torch.cuda.synchronize()
    results = []

    def work():
        with torch.cuda.stream(torch.cuda.Stream()):
            wait.launch(200_000, t, 1, grid=1, block=1)
            results.append(kiln.timestep_embedding(t, 4).cpu())
            # With no tensor to go by.
            wait.launch(200_000, None, 0, grid=1, block=1)
            results.append((torch.cuda.current_stream().query(), torch.cuda.default_stream().query()))

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert results[0][0, 0].item() == pytest.approx(0.841471)
    assert results[1] == (False, True)


def test_a_process_can_make_its_first_calls_inside_a_graph(torch, run_python, tmp_path):
    script = f"""if True:
        import kiln, torch
        scale_rows = kiln.Program({SCALE_SOURCE!r}).kernel("scale_rows")
        t = torch.zeros(1, device="cuda")
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            y = kiln.timestep_embedding(t, 4)
            scale_rows(y.dtype, 4, False).launch(y, y, 10, 1, grid=1, block=4)
        del scale_rows
        t.fill_(1)
        graph.replay()
        print(round(y[0, 0].item(), 3), kiln.counters()["misses"])
    """
    assert run_python("-c", script, KILN_CACHE_DIR=str(tmp_path)).stdout == "8.415 2\n"


def test_autograd_is_never_silently_wrong(torch):
    t = torch.ones(3, device="cuda", requires_grad=True)
    with pytest.raises(ValueError, match="t requires grad"):
        kiln.timestep_embedding(t, 8)
    with pytest.raises(ValueError, match="out requires grad"):
        kiln.timestep_embedding(t.detach(), 8, out=torch.ones(3, 8, device="cuda", requires_grad=True))
    with torch.autograd.forward_ad.dual_level(), pytest.raises(ValueError, match="t has a tangent"):
        kiln.timestep_embedding(torch.autograd.forward_ad.make_dual(t.detach(), t.detach()), 8)
    with pytest.raises(TypeError, match="scale must be a number"):
        kiln.timestep_embedding(t.detach(), 8, scale=t[0])
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert not kiln.timestep_embedding(t, 8, out=kiln.timestep_embedding(t, 8)).requires_grad
    saved = torch.ones(3, 8, device="cuda")
    loss = (saved * t[:, None]).sum()
    kiln.timestep_embedding(t.detach(), 8, out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_tensors_that_are_not_plain_gpu_memory_are_named(torch):
    ones = torch.ones(3, device="cuda")
    for t in (
        ones.cpu(),
        ones.cpu().pin_memory(),
        ones.to("meta"),
        ones.to_sparse(),
        ones.to(torch.float8_e4m3fn),
        torch.complex(ones, ones).conj().imag,
        torch.complex(ones, ones).conj().imag[:1],
    ):
        with pytest.raises((TypeError, ValueError), match="timestep_embedding: t "):
            kiln.timestep_embedding(t, 8)


def test_a_fake_tensor_gives_a_fake_result_and_no_pointer(torch):
    from torch._subclasses import FakeTensor, FakeTensorMode

    with FakeTensorMode():
        t = torch.ones(3, device="cuda")
        result = kiln.timestep_embedding(t, 8)
        assert (type(result), result.shape) == (FakeTensor, (3, 8))
        with pytest.raises((TypeError, ValueError), match="argument 2 of wait"):
            wait.launch(0, t, 1, grid=1, block=1)


def test_variables_and_queries(torch):
    kernel = kiln.Program("__device__ float table[3]; __global__ void twice() { table[threadIdx.x] *= 2; }").kernel(
        "twice"
    )
    table = torch.from_dlpack(kernel().variable("table", torch.float32))
    table.fill_(4)
    kernel.launch(grid=1, block=2)
    assert kernel().resources().registers > 0
    assert kernel().blocks_per_multiprocessor(kernel().best_block_size()) > 0
    del kernel
    assert table.tolist() == [8, 8, 4]


def test_a_pytorch_without_the_exchange_api_works(torch):
    class Older(torch.Tensor):
        __dlpack_c_exchange_api__ = None

    t = torch.zeros(1, device="cuda").as_subclass(Older)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        wait.launch(200_000, t, 1, grid=1, block=1)
        result = kiln.timestep_embedding(t, 4)
        assert (type(result), result[0, 0].item()) == (Older, pytest.approx(0.841471))


def test_the_example_runs(torch, run_python):
    example = Path(__file__).parents[2] / "examples/from_pytorch.py"
    assert run_python(example).stdout.startswith("[0.0, 0.0, 2.0, 2.0]\n")


def test_a_profiled_process_exits_cleanly_when_kiln_started_cuda(torch, cupti, run_python):
    script = """if True:
        import kiln
        kiln.device_count()
        import torch
        x = torch.ones(9, device="cuda")
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
            print(kiln.square(x).sum().item())
    """
    # It makes any use of freed memory crash.
    assert run_python("-c", script, MALLOC_PERTURB_="77").stdout == "9.0\n"
