"""Launches against the fake driver, which has two GPUs. It must be loaded before CUDA is first used."""

import ctypes as c
import sys
import types

import numpy
import pytest

import kiln
from fakes import ExchangeTensor, PlainTensor, ReadOnlyTensor
from samples import scale_rows

anything = kiln.Program("""
struct Pair { int a; float b; };
__global__ void anything(const float* x, unsigned long long n, double real, bool flag, Pair pair) {}
""").kernel("anything")


class Config(c.Structure):
    _fields_ = (("grid", c.c_uint * 3), ("block", c.c_uint * 3), ("shared_bytes", c.c_uint), ("stream", c.c_void_p))


class Pair(c.Structure):
    _fields_ = (("a", c.c_int), ("b", c.c_float))


@pytest.fixture(autouse=True)
def last(driver):
    """The latest launch, with the first 8 bytes of each of its first `count` arguments."""
    seen = types.SimpleNamespace(count=2, device=None)

    @c.CFUNCTYPE(None, c.POINTER(Config), c.c_int, c.POINTER(c.POINTER(c.c_uint64)))
    def observe(config, device, arguments):
        seen.config = Config.from_buffer_copy(config[0])
        seen.device = device
        seen.arguments = [arguments[i][0] for i in range(seen.count)]

    driver.fake_on_launch(observe)
    yield seen
    driver.fake_on_launch(None)
    ExchangeTensor.current_streams.clear()


def scale(x, y, **options):
    scale_rows("float32", 8, True).launch(x, y, 2.0, 1, **{"grid": 1, "block": 8} | options)


@pytest.mark.parametrize("kind", [PlainTensor, ExchangeTensor])
def test_tensors_pass_without_copies_to_their_own_gpu(kind, last):
    x, y = kind(8, device=1), kind(8, device=1)
    references = sys.getrefcount(x), sys.getrefcount(x.array)
    scale(x, y, grid=(2, numpy.int32(3)), block=[4, 5, 6], shared_bytes=100)
    x.capsule = None
    assert (last.device, last.arguments) == (1, [x.address, y.address])
    assert ([*last.config.grid], [*last.config.block], last.config.shared_bytes) == ([2, 3, 1], [4, 5, 6], 100)
    assert (sys.getrefcount(x), sys.getrefcount(x.array)) == references


def test_work_goes_on_the_current_stream_of_the_tensors_gpu(driver, last):
    streams = {device: driver.fake_create_stream(device) for device in (0, 1)}
    ExchangeTensor.current_streams.update(streams)
    for device, stream in streams.items():
        scale(ExchangeTensor(8, device=device), ExchangeTensor(8, device=device))
        assert last.config.stream == stream
    with pytest.raises(ValueError, match=r"argument 2 of .* and argument 1 .* current streams differ"):
        scale(ExchangeTensor(8), PlainTensor(8))


def test_a_chosen_stream_wins_and_an_unknown_framework_is_told_of_it(driver, last):
    stream = driver.fake_create_stream(0)
    x = PlainTensor(8)
    scale(x, x)
    assert (last.config.stream, x.streams) == (None, [1, 1])
    forms = types.SimpleNamespace(cuda_stream=stream), types.SimpleNamespace(__cuda_stream__=lambda: (0, stream))
    for chosen in (stream, types.SimpleNamespace(native_handle=stream), *forms):
        scale(ExchangeTensor(8), x, stream=chosen)
        assert last.config.stream == x.streams[-1] == stream
    with pytest.raises(ValueError, match="the stream is on GPU 0"):
        scale(PlainTensor(8, device=1), None, stream=stream)


def test_numbers_and_structs_arrive_in_the_parameters_types(last):
    last.count = 5
    pair = Pair(-1, 2.0)
    record = numpy.array([(-1, 2.0)], "i4,f4")[0]
    half = numpy.float64(0.5).view("u8")
    for arguments in (
        (c.c_void_p(64), 2**64 - 1, 0.5, True, pair),
        (c.c_void_p(64), numpy.uint64(2**64 - 1), numpy.float16(0.5), numpy.True_, record),
        (c.c_void_p(64), c.c_uint64(2**64 - 1), c.c_float(0.5), 1, bytes(pair)),
    ):
        anything.launch(*arguments, grid=1, block=1)
        assert last.arguments == [64, 2**64 - 1, half, 1, int.from_bytes(bytes(pair), "little")]
    anything.launch(None, 0, 3, False, pair, grid=1, block=1)
    assert last.arguments[0] == 0


@pytest.mark.parametrize(
    ("position", "value", "error", "words"),
    [
        (1, numpy.zeros(3, "f4"), ValueError, "must be on a CUDA GPU, but is on the CPU"),
        (1, PlainTensor(3, "int32"), ValueError, r"must be float const\*, but is a tensor of int32"),
        (1, PlainTensor(3, "complex64"), TypeError, "has a dtype that Kiln lacks"),
        (1, PlainTensor(3, "U3"), TypeError, "is no plain GPU tensor"),
        (1, 64, ValueError, "the parameter is no number"),
        (1, [1.0], TypeError, "must be a tensor, a number, None or a struct, not list"),
        (2, -1, ValueError, "would not survive"),
        (2, 2.5, ValueError, "would not survive"),
        (2, 2**64, ValueError, "does not fit in 64 bits"),
        (3, "1", TypeError, "not str"),
        (3, 1j, TypeError, "not complex"),
        (4, 2, ValueError, "would not survive"),
        (5, b"1234", ValueError, "sizes of the structs differ"),
    ],
)
def test_a_wrong_argument_is_named_and_nothing_is_launched(position, value, error, words, last):
    arguments = [None, 0, 0.0, True, Pair()]
    arguments[position - 1] = value
    with pytest.raises(error, match=f"argument {position} of anything.*{words}"):
        anything.launch(*arguments, grid=1, block=1)
    assert last.device is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"grid": 1.0}, "grid must be an int, not float"),
        ({"grid": ()}, "grid must have 1 to 3 sizes"),
        ({"grid": 2**70}, "grid does not fit"),
        ({"block": None}, "block must be an int"),
        ({"block": 2000}, "1 to 1024 threads"),
        ({"gird": 1}, "unexpected keyword argument 'gird'"),
        ({"stream": "0"}, "stream must be"),
        ({"shared_bytes": -1}, "shared memory"),
    ],
)
def test_a_wrong_launch_shape_is_named(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        scale(None, None, **options)


def test_counts_devices_and_read_only_tensors_are_checked(last):
    with pytest.raises(ValueError, match="takes 5 arguments"):
        anything.launch(grid=1, block=1)
    with pytest.raises(ValueError, match=r"argument 2 of .* is on GPU 1, but argument 1 is on GPU 0"):
        scale(ExchangeTensor(8), ExchangeTensor(8, device=1))
    with pytest.raises(TypeError, match="needs grid= and block="):
        anything.launch(block=1)
    with pytest.raises(TypeError, match="by position"):
        scale_rows(dim=3)
    constant = ReadOnlyTensor(8)
    with pytest.raises(ValueError, match=r"argument 2 .* const"):
        scale(None, constant)
    scale(constant, None)
    assert last.arguments[0] == constant.address + 4


def test_an_op_allocates_from_the_callers_framework_or_takes_out(last):
    t = ExchangeTensor(3, "int64", device=1)
    result = kiln.timestep_embedding(t, 16, dtype=numpy.float16)
    assert (type(result), result.array.shape, result.array.dtype, result.device) == (ExchangeTensor, (3, 16), "f2", 1)
    assert (last.device, last.arguments) == (1, [result.address, t.address])
    t.array = t.array[::-1]
    assert kiln.timestep_embedding(t, numpy.int64(16), out=result) is result
    with pytest.raises(TypeError, match=r"cannot allocate a .*PlainTensor; pass out="):
        kiln.timestep_embedding(PlainTensor(3), 16)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"t": [1.0]}, "t must be a tensor, not list"),
        ({"t": numpy.zeros(3, "f4")}, "t must be on a CUDA GPU"),
        ({"t": ExchangeTensor((3, 1))}, r"t, the timesteps, must be \[batch\].* float32\[3, 1\]"),
        ({"t": ExchangeTensor((1,) * 9)}, "t has 9 dimensions"),
        ({"t": ExchangeTensor(3, "float64")}, "t, the timesteps, .* not float64"),
        ({"dim": 16.0}, "dim must be an int"),
        ({"dim": -1}, "dim must be from 0"),
        ({"dim": 2**40}, "dim must be from 0"),
        ({"dtype": "int32"}, "dtype must be float32"),
        ({"dtype": "half-ish"}, "dtype: .*half-ish"),
        ({"dtype": 3}, "dtype must be a dtype"),
        ({"scale": "2"}, "scale must be a number"),
        ({"scale": numpy.ones(())}, "scale must be a number"),
        ({"flip_sin_to_cos": numpy.float16}, "flip_sin_to_cos must be a bool"),
        ({"max_period": 0}, "max_period must be positive"),
        ({"out": ExchangeTensor((3, 8))}, r"out must be \[3, 16\], not float32\[3, 8\]"),
        ({"out": ExchangeTensor((3, 16)), "dtype": "float16"}, r"out must be float16\[3, 16\]"),
        ({"out": ExchangeTensor((3, 16), "int32")}, "out must be"),
        ({"out": ExchangeTensor((3, 16), device=1)}, "out is on GPU 1, but t is on GPU 0"),
        ({"out": ReadOnlyTensor((3, 16))}, "out is read-only"),
    ],
)
def test_an_op_names_the_wrong_argument(changes, words, last):
    with pytest.raises((TypeError, ValueError), match=words):
        kiln.timestep_embedding(**{"t": ExchangeTensor(3), "dim": 16} | changes)
    assert last.device is None


def test_an_op_takes_its_own_scratch_where_the_framework_has_no_allocator(last):
    value, out = PlainTensor((2, 3, 5)), PlainTensor((2, 3), "int32")
    assert kiln.maximum_path_durations(value, PlainTensor((2, 3, 5), "uint8"), out=out) is out
    assert last.arguments[0] == value.address


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"mask": None}, "either mask, or both"),
        ({"mask": numpy.ones((2, 3, 5))}, "mask must be on a CUDA GPU"),
        ({"mask": None, "text_lengths": [3, 3], "frame_lengths": [5, 5]}, "text_lengths must be a tensor, not list"),
        ({"value": ExchangeTensor((2, 1, 3, 5))}, r"value must be \[batch, tokens, frames\]"),
        ({"layout": "vits"}, 'layout must be "text_first" or "frames_first", not "vits"'),
        ({"layout": True}, "layout must be a str"),
        ({"status": ExchangeTensor(2)}, r"status must be int32\[2\]"),
        ({"out": ExchangeTensor((2, 5, 3))}, r"out must be \[2, 3, 5\]"),
    ],
)
def test_the_alignment_search_names_the_wrong_argument(changes, words, last):
    with pytest.raises((TypeError, ValueError), match=words):
        kiln.maximum_path(**{"value": ExchangeTensor((2, 3, 5)), "mask": ExchangeTensor((2, 3, 5))} | changes)
    assert last.device is None


def test_a_selection_returns_a_named_pair(last):
    last.count = 0
    result = kiln.median(ExchangeTensor((2, 3, 5), device=1), -2)
    assert type(result) is kiln.Selected and last.device == 1
    assert [(part.array.shape, part.array.dtype) for part in result] == [((2, 5), "float32"), ((2, 5), "int64")]
    assert kiln.kthvalue(ExchangeTensor((2, 5)), numpy.int64(5), keepdim=True).values.array.shape == (2, 1)
    values, indices = PlainTensor(2), PlainTensor(2, "int64")
    result = kiln.kthvalue(PlainTensor((2, 5)), 1, out=[values, indices])
    assert result.values is values and result.indices is indices


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"x": [1, 2]}, "kthvalue: x must be a tensor, not list"),
        ({"k": 1.0}, "k must be an int, not float"),
        ({"k": None}, "k must be an int"),
        ({"dim": None}, "dim must be an int"),
        ({"keepdim": "yes"}, "keepdim must be a bool"),
        ({"out": ExchangeTensor(2)}, "out must be a pair"),
        ({"out": (ExchangeTensor(2),)}, "out must be a pair"),
        ({"out": (ExchangeTensor(2), ExchangeTensor(2))}, r"indices must be int64\[2\], not float32\[2\]"),
    ],
)
def test_a_selection_names_the_wrong_argument(changes, words, last):
    with pytest.raises((TypeError, ValueError), match=words):
        kiln.kthvalue(**{"x": ExchangeTensor((2, 5)), "k": 1} | changes)
    assert last.device is None


def test_a_daemon_thread_inside_kiln_lets_the_process_exit(run_python):
    script = """if True:
        import ctypes, os, sys, threading, time, kiln
        ctypes.CDLL(os.environ["KILN_FAKE_DRIVER"])
        kernel = kiln.Program("__global__ void k() {}").kernel("k")
        def launch():
            while True:
                kernel.launch(grid=1, block=1)
        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.05)
        sys.slow_exit = SlowExit()
        kernel.launch(grid=1, block=1)
        threading.Thread(target=launch, daemon=True).start()
        time.sleep(0.05)
    """
    assert run_python("-c", script).stderr == ""
