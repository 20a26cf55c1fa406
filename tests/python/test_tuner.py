"""Tuning on the fake driver, where a launch doubles the first element and is fastest with a block of 64."""

import copy
import ctypes as c
import itertools
import uuid

import numpy
import pytest

import kiln
from fakes import ExchangeTensor, PlainTensor

SOURCE = """
template <class T, int Unroll>
__global__ void twice(T* x) { static_assert(Unroll > 0, "no unrolling"); }
"""
CANDIDATES = [kiln.Candidate(unroll, block=block, tile=block) for unroll, block in ((1, 32), (0, 64), (1, 64), (2, 96))]


@pytest.fixture(autouse=True)
def launches(driver):
    """The grid, block and shared memory of each launch."""
    seen = []

    @c.CFUNCTYPE(None, c.POINTER(c.c_uint), c.c_int, c.POINTER(c.POINTER(c.POINTER(c.c_float))))
    def observe(config, _device, arguments):
        # Those of the timers have other blocks.
        if config[3] in (32, 64, 96):
            seen.append((config[0], config[3], config[6]))
            arguments[0][0][0] *= 2
            driver.fake_spend(c.c_double(5 + abs(config[3] - 64)))

    driver.fake_on_launch(observe)
    yield seen
    driver.fake_on_launch(None)


@pytest.fixture
def kernel():
    return kiln.Program(f"{SOURCE}// {uuid.uuid4()}").kernel("twice")


def three(kind=ExchangeTensor):
    x = kind(1)
    x.array[0] = 3
    return x


@pytest.mark.parametrize("kind", [PlainTensor, ExchangeTensor])
def test_the_fastest_candidate_runs_once_on_the_data_as_it_was(kind, kernel, launches):
    tuner, x = kiln.Tuner(kernel, iter(CANDIDATES)), three(kind)
    tuner("float32").launch(x, size=100)
    assert (x.array[0], launches[-1]) == (6, (2, 64, 0))
    (choice,) = tuner.choices()
    assert (choice.kernel, choice.device, choice.key, choice.origin) == ("twice<float>", 0, (128, 1, 1), "tuned")
    assert (choice.candidate.arguments, choice.candidate.block) == ((1,), (64, 1, 1))
    assert "no unrolling" in choice.attempts[1].problem
    assert choice.attempts[2].microseconds == pytest.approx(5)
    assert "goes to <1> block 64 tile 64" in str(choice)

    launches.clear()
    later = kiln.Tuner(kernel, CANDIDATES)
    later("float32").launch(x, size=128, shared_bytes=lambda candidate: 4 * candidate.block[0])
    later("float32").launch(x, size=65, shared_bytes=7)
    assert (later.choices()[0].origin, launches) == ("stored", [(2, 64, 256), (2, 64, 7)])
    assert copy.deepcopy(later) is later


def test_a_variant_outlives_its_tuner(kernel, launches):
    variant = kiln.Tuner(kernel, CANDIDATES)("float32")
    variant.launch(three(), size=1, key=(1, 2))
    assert (variant.expression, launches[-1]) == ("twice<float>", (1, 64, 0))


def test_a_check_rejects_by_returning_false_or_a_text_or_by_asserting(kernel, launches):
    def asserting():
        assert launches[-1][1] != 64, "too fast"

    tuner = kiln.Tuner(kernel, CANDIDATES[2:], default=CANDIDATES[0])
    checks = (asserting, lambda: numpy.not_equal(launches[-1][1], 64), lambda: "too fast" * (launches[-1][1] == 64))
    for key, check in enumerate(checks):
        tuner("float32").launch(three(), size=1, key=key, check=check)
        assert launches[-1][1] == 32
    assert ["too fast" in choice.attempts[1].problem for choice in tuner.choices()] == [True, False, True]


def test_an_exception_of_a_hook_comes_through_with_the_data_restored(kernel):
    tuner, x = kiln.Tuner(kernel, CANDIDATES), three()
    with pytest.raises(ZeroDivisionError):
        tuner("float32").launch(x, size=1, check=lambda: 1 / 0)
    with pytest.raises(TypeError, match="check must be a bool, a text or None, not int"):
        tuner("float32").launch(x, size=1, check=lambda: (x.array != 6).sum())
    assert x.array[0] == 3
    tuner("float32").launch(c.c_void_p(x.address), size=1, reset=lambda: x.array.fill(5))
    assert x.array[0] == 10


def test_mistakes_are_named(kernel):
    launch = kiln.Tuner(kernel, CANDIDATES)("float32").launch
    for error, message, mistake in (
        (TypeError, "needs size=", lambda: launch(three())),
        (TypeError, "unexpected keyword argument 'grid'", lambda: launch(three(), grid=1)),
        (TypeError, "key must be an int", lambda: launch(three(), size=1, key="large")),
        (ValueError, "the limit is 8", lambda: launch(three(), size=1, key=[1] * 9)),
        (TypeError, "check must be a callable", lambda: launch(three(), size=1, check=True)),
        (TypeError, "must be a kiln.Candidate, not dict", lambda: kiln.Tuner(kernel, [{}])),
        (ValueError, "at most 1000", lambda: kiln.Tuner(kernel, itertools.repeat(CANDIDATES[0]))),
        (TypeError, "template argument 1", lambda: kiln.Candidate(1.5, block=1)),
        (kiln.Error, "no candidate of twice<float> works", lambda: launch(three(), 2, size=1)),
    ):
        with pytest.raises(error, match=message):
            mistake()
