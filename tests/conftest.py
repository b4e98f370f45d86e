"""The devices and precisions that tests run on. A missing Vulkan driver is a failure, not a skip."""

import os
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
