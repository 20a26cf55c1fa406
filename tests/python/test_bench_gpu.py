import json

import pytest

from kiln import bench
from samples import wait

pytestmark = pytest.mark.usefixtures("cupti")


@pytest.mark.parametrize("mode", ["gpu", "events", "graph", "host_synchronized"])
def test_each_mode_times_work_on_the_frameworks_streams(torch, cupy, mode):
    x, y = torch.zeros(1, device="cuda"), cupy.zeros(1, "float32")

    def work():
        wait.launch(500, x + 1, 1, grid=1, block=1)
        wait.launch(500, y, 1, grid=1, block=1)

    assert bench.measure(work, mode=mode).median == pytest.approx(1000, rel=0.2)
    with torch.cuda.stream(torch.cuda.Stream()):
        timing = bench.measure(lambda: wait.launch(1000, x, 1, grid=1, block=1), mode=mode, cold_l2=False)
    assert timing.median == pytest.approx(1000, rel=0.2)


def test_the_profiler_and_floors_see_pytorchs_kernels(torch, tmp_path):
    ((layout,),) = bench.fuzz_layouts(1, 1, max_elements=10_000)
    x = torch.rand(layout.storage_size, device="cuda").as_strided(layout.shape, layout.strides)
    (kernel,) = bench.profile(x.sin, "sin_kernel", calls=4, trace=tmp_path / "trace.json").kernels
    assert (kernel.count, kernel.mean > 0) == (4, True)
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert min(bench.read_floor(1000).median, bench.write_floor(1000, mode="events").median) > 0
    with pytest.raises(ValueError, match="nothing on the GPU"):
        bench.measure(x.dim)


def test_inside_torch_profiler_it_steps_aside(torch, run_python):
    script = """if True:
        import kiln, torch
        x = torch.ones(9, device="cuda")
        assert kiln.bench.measure(x.sin).median > 0
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            timing = kiln.bench.measure(x.sin)
        print(timing.stepped_aside, timing.median, sum("sin_kernel" in event.name for event in profile.events()))
        assert kiln.bench.measure(x.sin, mode="events").median > 0
    """
    assert run_python("-c", script).stdout == "True nan 2\n"
