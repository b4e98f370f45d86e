"""From GLSL in ncnn's dialect to SPIR-V, by shaderc's `glslc`. What is cached on disk needs no compiler."""

from __future__ import annotations

import hashlib
import re
import shutil
import subprocess
from functools import lru_cache
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import platformdirs

from ncnnpy.errors import DeviceError, ModelError
from ncnnpy.gpu.ir.target import Target
from ncnnpy.graph.kernel import VERSION_LINE, Shader
from ncnnpy.vk.pipelines import read_cached, write_cached

# Without -O: the names of constants and members must stay, and the driver optimises anyway.
_OPTIONS = ("-fshader-stage=compute", "--target-env=vulkan1.1")
_LOCAL_SIZE_BY_ID = "layout(local_size_x_id = 233, local_size_y_id = 234, local_size_z_id = 235) in;"
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<](.+?)[">]', re.MULTILINE)
_MESSAGE = re.compile(r"^<stdin>:(\d+):(.*)", re.MULTILINE)


class Variant(NamedTuple):
    """What `sfp` and `afp` stand for."""

    storage: str
    arithmetic: str

    @classmethod
    def of(cls, shader: Shader, target: Target, wide: bool) -> Variant:
        """`wide` says that an operand is to stay in fp32."""

        def settled(choice: str, fp16: bool) -> str:
            return choice if choice != "auto" else "fp16" if fp16 and not wide else "fp32"

        return cls(settled(shader.storage, target.fp16), settled(shader.arithmetic, target.fp16_arithmetic))

    @property
    def macros(self) -> list[str]:
        holds = {
            "NCNN_fp16_storage": self.storage == "fp16",
            "NCNN_fp16_packed": self.storage == "fp16-packed",
            "NCNN_fp16_arithmetic": self.arithmetic == "fp16",
        }
        return [name for name, true in holds.items() if true]


@lru_cache(maxsize=256)
def to_spirv(shader: Shader, variant: Variant) -> bytes:
    if isinstance(shader.code, bytes):
        return shader.code
    folder = shader.path.parent if shader.path else Path.cwd()
    included = _included(shader.code, folder, folder, set())
    text = _with_dialect(shader, variant, _COMMENT.sub("", "\n".join([shader.code, *included])))
    key = hashlib.sha256(repr((_OPTIONS, text, included)).encode()).hexdigest()[:32]
    file = platformdirs.user_cache_path("ncnnpy") / "kernels" / key
    if not (spirv := read_cached(file)):
        spirv = _compile(text, folder, shader)
        write_cached(file, spirv)
    return spirv


def _with_dialect(shader: Shader, variant: Variant, declarations: str) -> str:
    """Line numbers stay the user's. What the shader's `declarations` have already is not declared again."""
    assert isinstance(shader.code, str)
    version = VERSION_LINE.search(shader.code)
    assert version
    head, body = shader.code[: version.end()], shader.code[version.end() :]
    defines = dict.fromkeys(variant.macros, "1") | dict(shader.defines)
    if re.search(r"\bstruct\s+sfpvec8\b", declarations):
        defines["dialect_shader_declares_sfpvec8"] = "1"
    lines = [f"#define {name} {value}" for name, value in defines.items()]
    lines.append((resources.files(__package__) / "dialect.glsl").read_text())
    if not re.search(r"\blocal_size_[xyz]", declarations):
        lines.append(_LOCAL_SIZE_BY_ID)
    return head + "\n".join([*lines, f"#line {len(head.splitlines()) + 1}", body])


def _included(text: str, beside: Path, folder: Path, seen: set[Path]) -> list[str]:
    """The text of each file that may be included, so that a change to one is a change to the kernel."""
    texts = []
    for name in _INCLUDE.findall(text):
        for file in ((beside / name).resolve(), (folder / name).resolve()):
            if file not in seen and file.is_file():
                seen.add(file)
                contents = file.read_text(errors="replace")
                texts += [contents, *_included(contents, file.parent, folder, seen)]
    return texts


def _compile(text: str, folder: Path, shader: Shader) -> bytes:
    if not (glslc := shutil.which("glslc")):
        raise DeviceError(
            "compiling GLSL needs shaderc's `glslc`, which is not on the PATH. Install it (`apt install glslc`, "
            "`brew install shaderc`, `conda install -c conda-forge shaderc` or the Vulkan SDK), or give Kernel SPIR-V"
        )
    try:
        command = [glslc, *_OPTIONS, "-I", ".", "-o", "-", "-"]
        done = subprocess.run(command, input=text.encode(), capture_output=True, cwd=folder)
    except OSError as error:
        raise DeviceError(f"cannot run {glslc} in {folder}: {error.strerror}") from error
    if done.returncode:
        raise ModelError(f"it does not compile:\n{_quoting_lines(done.stderr.decode(errors='replace'), shader)}")
    return done.stdout


def _quoting_lines(messages: str, shader: Shader) -> str:
    lines = dict(enumerate(str(shader.code).split("\n"), 1))

    def quoted(match: re.Match[str]) -> str:
        return f"{shader.name}:{match[1]}:{match[2]}\n    {lines.get(int(match[1]), '').strip()}"

    return _MESSAGE.sub(quoted, messages).replace("<stdin>", shader.name).strip()
