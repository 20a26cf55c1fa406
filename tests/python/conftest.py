import ctypes
import os
import subprocess
import sys
import tempfile

import pytest

SKIPPED = 77
_cache = tempfile.TemporaryDirectory(prefix="kiln-test-")
os.environ["KILN_CACHE_DIR"] = _cache.name
for _setting in ("KILN_CACHE_PATH", "KILN_COMPILE", "KILN_RECORD"):
    os.environ.pop(_setting, None)
_outcomes = set()


def pytest_runtest_logreport(report):
    if report.when == "call" or report.skipped:
        _outcomes.add(report.outcome)


def pytest_sessionfinish(session):
    # CTest would show a run of nothing but skips as passed.
    if _outcomes == {"skipped"} and session.exitstatus == 0:
        session.exitstatus = SKIPPED


def _on_gpu(name):
    import importlib

    import kiln

    give_up = pytest.fail if os.environ.get("KILN_REQUIRE_GPU") == "1" else pytest.skip
    if kiln.device_count() == 0:
        give_up("there is no GPU")
    try:
        return importlib.import_module(name)
    except ImportError as error:
        give_up(str(error))


@pytest.fixture(scope="session")
def torch():
    return _on_gpu("torch")


@pytest.fixture(scope="session")
def cupy():
    return _on_gpu("cupy")


@pytest.fixture
def cupti():
    if "NV_SANITIZER_INJECTION_PORT_BASE" in os.environ:
        pytest.skip("compute-sanitizer holds CUPTI")


@pytest.fixture(scope="module")
def driver():
    if "KILN_FAKE_DRIVER" not in os.environ:
        pytest.skip("CTest runs this file with the fake driver")
    library = ctypes.CDLL(os.environ["KILN_FAKE_DRIVER"])
    library.fake_create_stream.restype = ctypes.c_void_p
    return library


@pytest.fixture
def run_python(tmp_path):
    """Runs Python with these arguments and environment variables in an empty folder."""

    def run(*arguments, status=0, **environment):
        result = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        return result

    return run
