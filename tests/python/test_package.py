import ast
import importlib.resources
import pickle

import kiln


def test_importing_loads_no_cuda_and_no_framework(run_python):
    result = run_python("-c", "import kiln, sys; print(*sys.modules, open('/proc/self/maps').read())")
    assert "_native" in result.stdout
    for name in ("libcuda", "libnvrtc", "libcupti", "torch", "cupy", "numpy", "matplotlib"):
        assert name not in result.stdout


def test_the_stubs_name_what_the_module_has():
    package = importlib.resources.files("kiln")
    assert (package / "py.typed").is_file()
    stubs = {getattr(node, "name", "_"): node for node in ast.parse((package / "_native.pyi").read_text()).body}

    def public(names):
        return {name for name in names if not name.startswith("_")}

    def members(node):
        inherited = [name for base in node.bases if base.id.startswith("_") for name in members(stubs[base.id])]
        named = [item for item in node.body if not isinstance(item, ast.Expr)]
        return inherited + [getattr(item, "name", None) or item.target.id for item in named]

    assert public(stubs) == public(vars(kiln._native))
    for name in public(stubs):
        kind = getattr(kiln._native, name)
        if isinstance(kind, type) and not issubclass(kind, Exception):
            assert public(members(stubs[name])) == public(vars(kind)), name


def test_errors_are_typed_and_cross_processes():
    assert issubclass(kiln.ArgumentError, ValueError)
    for kind in (kiln.ArgumentError, kiln.CompileError, kiln.CudaError, kiln.NotCachedError, kiln.VersionError):
        assert isinstance(pickle.loads(pickle.dumps(kind("text"))), kiln.Error)


def test_launching_without_a_gpu_says_so(run_python):
    script = "import kiln; kiln.Program('__global__ void k() {}').kernel('k').launch(grid=1, block=1)"
    errors = run_python("-c", script, status=1, CUDA_VISIBLE_DEVICES="").stderr
    assert "kiln.UnavailableError" in errors
    assert "GPU" in errors
