"""Compiling at run time: messages, the cache on disk, and doing without a compiler."""

import subprocess

import numpy as np
import pytest

import ncnnpy
from ncnnpy.custom import In, Kernel, Out
from ncnnpy.gpu.kernels.user.compiler import to_spirv
from tests.gpu.kernels.user.models import run
from tests.gpu.kernels.user.shaders import from_a_to_b

X = np.arange(8, dtype=np.float32)
PLAIN = from_a_to_b(
    "b[i] = a[i] * gain + shift;",
    "float",
    "float",
    """layout(local_size_x_id = 1) in;
layout(constant_id = 0) const float gain = 1;
layout(push_constant) uniform P { float shift; };""",
)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")


def in_a_new_process(source, **options):
    """As far as the compiler can tell: it has forgotten all that is not on disk."""
    to_spirv.cache_clear()
    return run(lambda x: Kernel(source)(In(x), Out(x.shape), **options), X)


def compiled(*flags):
    command = ["glslc", "-fshader-stage=compute", *flags, "-o", "-", "-"]
    return subprocess.run(command, input=PLAIN.encode(), capture_output=True, check=True).stdout


def test_an_error_shows_the_users_line(tmp_path):
    source = "// A comment\n// before the version.\n" + from_a_to_b("buffer_st1(b, i, mistake);")
    (tmp_path / "mine.comp").write_text(source)
    number = source.splitlines().index("    buffer_st1(b, i, mistake);") + 1
    with pytest.raises(ncnnpy.ModelError) as caught:
        in_a_new_process(tmp_path / "mine.comp")
    assert f"mine.comp:{number}: error: 'mistake'" in str(caught.value)
    assert "\n    buffer_st1(b, i, mistake);\n" in str(caught.value)


def test_only_what_is_not_cached_needs_the_compiler(tmp_path, monkeypatch):
    in_a_new_process(PLAIN, push=[1])
    monkeypatch.setenv("PATH", str(tmp_path))
    np.testing.assert_array_equal(in_a_new_process(PLAIN, push=[2]), X + 2)
    (file,) = (tmp_path / "cache" / "kernels").iterdir()
    file.write_bytes(file.read_bytes()[:-4])
    with pytest.raises(ncnnpy.DeviceError, match=r"`glslc`, which is not on the PATH.*apt install glslc.*SPIR-V"):
        in_a_new_process(PLAIN, push=[2])


def test_a_change_to_an_included_file_is_seen(tmp_path):
    (tmp_path / "mine.comp").write_text(from_a_to_b("b[i] = a[i] * GAIN;", more='#include "outer.glsl"'))
    (tmp_path / "outer.glsl").write_text('#include "inner.glsl"\n')
    for gain in (2, 3):
        (tmp_path / "inner.glsl").write_text(f"#define GAIN {gain}\n")
        np.testing.assert_array_equal(in_a_new_process(tmp_path / "mine.comp"), gain * X)


@pytest.mark.parametrize("flags", [["--target-env=vulkan1.0"], ["--target-env=vulkan1.2", "-O"]], ids=["1.0", "1.2"])
def test_ready_spirv_needs_no_compiler(flags, tmp_path, monkeypatch):
    (tmp_path / "mine.spv").write_bytes(spirv := compiled(*flags))
    monkeypatch.setenv("PATH", str(tmp_path))
    for source in (spirv, tmp_path / "mine.spv"):
        np.testing.assert_array_equal(in_a_new_process(source, constants={0: 3}, push=[1]), 3 * X + 1)


def test_bad_sources_are_refused(tmp_path):
    spirv = compiled("-O")
    with pytest.raises(ncnnpy.ModelError, match="no names for the members"):
        in_a_new_process(spirv, push={"shift": 1})
    with pytest.raises(ncnnpy.ModelError, match="`defines` cannot change it"):
        Kernel(spirv, defines={"A": 1})
    with pytest.raises(ncnnpy.ModelError, match=r"cannot read the kernel .*absent\.comp"):
        Kernel(tmp_path / "absent.comp")
    for length in (4, 21, 200, len(spirv) - 4):
        with pytest.raises(ncnnpy.ModelError, match="its SPIR-V is damaged"):
            in_a_new_process(spirv[:length])
