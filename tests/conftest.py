"""The devices and precisions that tests run on. A missing Vulkan driver is a failure, not a skip."""

import os
import zlib
from pathlib import Path

import pytest

# Pipeline caches, ours and the driver's, stay out of the user's folders and are still warm on the next run.
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parent.parent / ".pytest_cache" / "user")

TARGETS = [("cpu", "fp32"), ("vulkan", "fp32"), ("vulkan", "fp16")]


@pytest.fixture(params=TARGETS, ids="-".join)
def target(request):
    return request.param


@pytest.fixture(params=TARGETS[:2], ids="-".join)
def exact_target(request):
    """For results that rounding to fp16 would change too much to compare, such as int8 and detections."""
    return request.param


def pytest_addoption(parser):
    parser.addoption("--every-precision", action="store_true", help="run each layer test in both Vulkan precisions")


def pytest_collection_modifyitems(config, items):
    """Each case of a layer runs on Vulkan in one of the two precisions, chosen by its name.

    Nearly all of the suite's time is lavapipe compiling pipelines, and the precisions share none.
    """

    def is_spare(item):
        target = getattr(item, "callspec", None) and item.callspec.params.get("target")
        if item.path.parent.name != "builtin" or target not in TARGETS[1:]:
            return False
        case = item.nodeid.replace("-".join(target), "")
        return target != TARGETS[2 if zlib.crc32(case.encode()) % 3 == 0 else 1]

    if not config.getoption("--every-precision"):
        config.hook.pytest_deselected(items=list(filter(is_spare, items)))
        items[:] = [item for item in items if not is_spare(item)]
